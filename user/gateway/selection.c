// SPDX-License-Identifier: MIT
#include "gateway/selection.h"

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

void selection_remove(struct selection *selection, const char *service, const char *backend,
		      const struct ip_address *address)
{
	json_object_del(selection->keys, key_of(service, backend, address).text);
}

json_t *selection_keys(const struct selection *selection)
{
	json_t *keys = json_array();
	const json_t *value;
	const char *key;

	json_object_foreach(selection->keys, key, value)
		json_array_append_new(keys, json_string(key));
	return keys;
}

struct selected selection_parse(const char *key)
{
	struct selected selected = { "", "" };

	_Static_assert(NAME_SIZE == 64, "the format's widths");
	sscanf(key, "%63s %*s %63s", selected.service, selected.address);
	return selected;
}
