// SPDX-License-Identifier: MIT
/* What the `pin` and `rebalance` commands do to a config. */
#include <stdio.h>
#include <string.h>

#include "config/client_pins.h"
#include "config/settings.h"
#include "gateway/edit.h"

static int replace(struct service *service, const struct client_pin *pin, struct error *error)
{
	struct client_pin *earlier = client_pin_find(service, &pin->clients);

	if (earlier)
		client_pin_remove(service, earlier);
	return client_pin_add(service, *pin, error);
}

/* Only `served` knows which backends DNS gives now, and only `service` the names that give them. */
static const struct backend *find_backend(const struct service *service,
					  const struct service *served, const char *word,
					  struct error *error)
{
	struct error unused;

	return service_find_backend(served, word, error)
		       ?: service_find_backend(service, word, &unused);
}

static int add_pin(struct service *service, const struct service *served,
		   const struct request *request, struct error *error)
{
	const char *word = json_string_value(json_array_get(request->backends, 0));
	const struct backend *backend = word ? find_backend(service, served, word, error) : NULL;
	struct client_pin pin = { 0 };

	if ((word && !backend) || client_range_parse(request->endpoint, &pin.clients, error) ||
	    json_apply_settings(&client_pin_flags, &pin, request->settings, error))
		return -1;
	if (backend)
		memcpy(pin.backend, backend->name, sizeof(pin.backend));
	return replace(service, &pin, error);
}

static int remove_pin(struct service *service, const char *text, struct error *error)
{
	struct client_range clients;
	struct client_pin *pin;

	if (client_range_parse(text, &clients, error))
		return -1;
	pin = client_pin_find(service, &clients);
	if (!pin)
		return fail(error, "service %s has no pin of %s; see `ringlb pin list`",
			    service->name, client_range_text(&clients).text);
	client_pin_remove(service, pin);
	return 0;
}

/* `aim` is "BACKEND SHARE", or "" to drop the pin. */
static int rebalance_client(struct service *service, const char *client, const char *aim,
			    struct error *error)
{
	const int name_length = (int)strcspn(aim, " ");
	struct client_pin pin = { 0 };
	const struct client_pin *holder;

	if (client_range_parse(client, &pin.clients, error))
		return -1;
	/* The plan was made a moment ago, and an operator may have come in between. */
	holder = client_pin_of(service, &pin.clients.first);
	if (holder && !holder->rebalanced)
		return fail(error, "an operator has just pinned %s; try again",
			    client_range_text(&holder->clients).text);
	if (!*aim)
		return remove_pin(service, client, error);
	if (!aim[name_length])
		return fail(error, "bad request: a move has no share");
	snprintf(pin.backend, sizeof(pin.backend), "%.*s", name_length, aim);
	if (settings_set(&client_pin_settings, &pin, "rebalanced", aim + name_length + 1, error))
		return -1;
	return replace(service, &pin, error);
}

int edit_pins(struct config *config, const struct edit *edit, struct error *error)
{
	const struct request *request = edit->request;
	struct service *service = config_find_service(config, request->service, error);
	const char *client;
	const json_t *aim;

	if (!service)
		return -1;
	if (request->kind == REQUEST_PIN_ADD)
		return add_pin(service, &edit->served->services[service - config->services],
			       request, error);
	if (request->kind == REQUEST_PIN_REMOVE)
		return remove_pin(service, request->endpoint, error);
	json_object_foreach(request->settings, client, aim)
		if (rebalance_client(service, client, json_string_value(aim), error))
			return -1;
	return 0;
}
