// SPDX-License-Identifier: MIT
#include "daemon/selection.h"

#include <stdio.h>

struct key {
	char text[3 * NAME_SIZE];
};

/* With the address, since a removed backend may share its name with the one that replaced it. */
static struct key key_of(const char *service, const char *backend, const struct ip_address *address)
{
	struct key key;

	snprintf(key.text, sizeof(key.text), "%s\n%s\n%s", service, backend,
		 address_text(address).text);
	return key;
}

void selection_add(struct selection *selection, const char *service, const char *backend,
		   const struct ip_address *address)
{
	if (!selection->keys)
		selection->keys = json_object();
	json_object_set_new_nocheck(selection->keys, key_of(service, backend, address).text,
				    json_true());
}

bool selection_has(const struct selection *selection, const struct service_report *service,
		   const struct backend_report *backend)
{
	return selection->keys &&
	       json_object_get(selection->keys,
			       key_of(service->name, backend->name, &backend->address).text);
}

void selection_free(struct selection *selection)
{
	json_decref(selection->keys);
	selection->keys = NULL;
}
