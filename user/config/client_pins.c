// SPDX-License-Identifier: MIT
/* A pin is known by its clients. A service has few enough for every search to be a walk. */
#include "config/client_pins.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "config/match.h"
#include "config/parse.h"

struct client_pin *client_pin_find(const struct service *service,
				   const struct client_range *clients)
{
	for (size_t i = 0; service && i < service->pin_count; i++)
		if (!memcmp(&service->pins[i].clients, clients, sizeof(*clients)))
			return &service->pins[i];
	return NULL;
}

const struct client_pin *client_pin_of(const struct service *service,
				       const struct ip_address *client)
{
	const struct client_range alone = { *client, *client };
	const struct client_pin *narrowest = NULL;

	for (size_t i = 0; i < service->pin_count; i++) {
		const struct client_pin *pin = &service->pins[i];

		if (client_range_contains(&pin->clients, &alone) &&
		    (!narrowest || client_range_contains(&narrowest->clients, &pin->clients)))
			narrowest = pin;
	}
	return narrowest;
}

static int check_family(const struct service *service, const struct client_pin *pin,
			struct error *error)
{
	const bool ipv4 = address_is_ipv4(&service->address);

	if (address_is_ipv4(&pin->clients.first) == ipv4 &&
	    address_is_ipv4(&pin->clients.last) == ipv4)
		return 0;
	return fail(error, "the pin of %s can match no client of an IPv%d service",
		    client_range_text(&pin->clients).text, ipv4 ? 4 : 6);
}

static int check_alone(const struct client_pin *pin, struct error *error)
{
	if (address_equal(&pin->clients.last, &(struct ip_address){ 0 }))
		return fail(error, ":: is no client's address; ::/0 means every client");
	if (!*pin->backend == !pin->spread)
		return fail(error, "a pin takes either a backend or a spread");
	if (pin->rebalanced &&
	    (pin->spread || !address_equal(&pin->clients.first, &pin->clients.last)))
		return fail(error, "'rebalanced' is only for one address with a backend");
	return 0;
}

static int check_company(const struct service *service, const struct client_pin *pin,
			 struct error *error)
{
	if (service->pin_count >= MAX_SERVICE_PINS)
		return fail(error, "more than the limit of %d pins in a service", MAX_SERVICE_PINS);
	if (client_pin_find(service, &pin->clients))
		return fail(error, "%s is pinned twice", client_range_text(&pin->clients).text);
	for (size_t i = 0; i < service->pin_count; i++)
		if (client_ranges_cross(&service->pins[i].clients, &pin->clients))
			return fail(error,
				    "%s overlaps the pin of %s; keep them apart, or one wholly "
				    "inside the other",
				    client_range_text(&pin->clients).text,
				    client_range_text(&service->pins[i].clients).text);
	return 0;
}

static bool has_dns_names(const struct service *service)
{
	for (size_t i = 0; i < service->backend_count; i++)
		if (*service->backends[i].host)
			return true;
	return false;
}

/* What DNS gives is not in the config, so any address may turn out to be a backend's. */
static int name_backend(const struct service *service, struct client_pin *pin, struct error *error)
{
	const struct backend *backend = service_find_backend(service, pin->backend, error);
	struct ip_address address;
	struct error unused;
	uint16_t port;

	if (backend && *backend->host)
		return fail(error, "%s is a DNS name; pin to the address of one of its backends",
			    backend->name);
	if (backend && !backend->discovered) {
		strncpy(pin->backend, backend->name, sizeof(pin->backend));
		return 0;
	}
	if (!has_dns_names(service) || parse_endpoint(pin->backend, &address, &port, &unused))
		return backend ? fail(error, "backend %s is only the mark of a drain",
				      backend->name)
			       : -1;
	port = port == service->ports.first ? 0 : port;
	memcpy(pin->backend, endpoint_text(&address, (struct port_range){ port, port }).text,
	       sizeof(pin->backend));
	return 0;
}

int client_pin_add(struct service *service, struct client_pin pin, struct error *error)
{
	if (check_alone(&pin, error) || check_family(service, &pin, error) ||
	    check_company(service, &pin, error) ||
	    (*pin.backend && name_backend(service, &pin, error)))
		return -1;
	*ARRAY_APPEND(service->pins, service->pin_count) = pin;
	return 0;
}

void client_pin_remove(struct service *service, struct client_pin *pin)
{
	const struct client_pin *last = &service->pins[--service->pin_count];

	memmove(pin, pin + 1, (last - pin) * sizeof(*pin));
}

int order_client_pins(const void *a, const void *b)
{
	return memcmp(a, b, sizeof(struct client_range));
}

int client_pins_check(const struct service *service, struct error *error)
{
	for (size_t i = 0; i < service->pin_count; i++)
		if (check_family(service, &service->pins[i], error))
			return -1;
	return 0;
}

/* Either may be NULL. */
static bool same(const struct client_pin *a, const struct client_pin *b)
{
	return a && b ? settings_equal(&client_pin_settings, a, b) : a == b;
}

bool client_pins_equal(const struct service *a, const struct service *b)
{
	bool equal = a->pin_count == b->pin_count;

	for (size_t i = 0; equal && i < a->pin_count; i++)
		equal = same(&a->pins[i], client_pin_find(b, &a->pins[i].clients));
	return equal;
}

/* Gives the pin's backend the name that it has in the later version. False if it is not there. */
static bool follow(struct client_pin *pin, const struct matches *backends)
{
	bool may_come_from_dns = false;

	for (size_t i = 0; *pin->backend && i < backends->count; i++) {
		const struct backend *earlier = backends->items[i].old_file;
		const struct backend *later = backends->items[i].effective;

		if (earlier && !earlier->discovered && !strcmp(earlier->name, pin->backend)) {
			if (later)
				strncpy(pin->backend, later->name, sizeof(pin->backend));
			return later && !*later->host;
		}
		may_come_from_dns |= later && *later->host;
	}
	return pin->spread || may_come_from_dns;
}

void client_pins_follow(struct service *service, const struct service *before)
{
	const struct matches backends = match_changes(backends_of(before), backends_of(service));

	for (size_t i = service->pin_count; i--;)
		if (!follow(&service->pins[i], &backends))
			client_pin_remove(service, &service->pins[i]);
	free(backends.items);
}

struct pin_merge {
	struct service *service;
	const struct service *old_file, *effective, *new_file;
	struct matches edited_backends; /* from the old file to the effective config */
	struct remarks *dropped;
};

/* Also when it names the same backend, but commands gave that name to another. */
static bool was_changed(const struct pin_merge *merge, const struct client_range *clients)
{
	const struct client_pin *old_file = client_pin_find(merge->old_file, clients);
	const struct client_pin *effective = client_pin_find(merge->effective, clients);

	if (!old_file || !same(old_file, effective))
		return old_file != effective;

	struct client_pin followed = *old_file;

	return !follow(&followed, &merge->edited_backends) || !same(&followed, effective);
}

/* Whether the commands, and not the file, have the last word on these clients. */
static bool commands_decide(const struct pin_merge *merge, const struct client_range *clients)
{
	return was_changed(merge, clients) && same(client_pin_find(merge->old_file, clients),
						   client_pin_find(merge->new_file, clients));
}

static void note_dropped(const struct pin_merge *merge, const struct client_pin *pin,
			 const char *what, const char *reason)
{
	remarks_add(merge->dropped, "%s: %s (%s)", client_pin_subject(merge->service, pin).text,
		    what, reason);
}

static void take_pins(const struct pin_merge *merge, const struct service *from, bool by_command)
{
	const struct matches backends =
		match_changes(backends_of(from), backends_of(merge->service));
	struct error error;

	for (size_t i = 0; i < from->pin_count; i++) {
		struct client_pin pin = from->pins[i];

		if (commands_decide(merge, &pin.clients) != by_command)
			continue;
		if (!follow(&pin, &backends))
			note_dropped(merge, &pin, client_pin_aim(&pin).text, "the backend is gone");
		else if (client_pin_add(merge->service, pin, &error))
			note_dropped(merge, &pin, client_pin_aim(&pin).text, error.text);
	}
	free(backends.items);
}

/* Looks at the clients of each pin in `among`, unless `seen` has them too. */
static void note_overridden(const struct pin_merge *merge, const struct service *among,
			    const struct service *seen)
{
	for (size_t i = 0; among && i < among->pin_count; i++) {
		const struct client_range *clients = &among->pins[i].clients;
		const struct client_pin *old_file = client_pin_find(merge->old_file, clients);
		const struct client_pin *effective = client_pin_find(merge->effective, clients);
		const struct client_pin *new_file = client_pin_find(merge->new_file, clients);

		if (!client_pin_find(seen, clients) && !same(old_file, effective) &&
		    !same(old_file, new_file) && !same(effective, new_file))
			note_dropped(merge, &among->pins[i],
				     effective ? client_pin_aim(effective).text : "its removal",
				     "the file's entry changed");
	}
}

void client_pins_merge(struct service *service, const struct service *old_file,
		       const struct service *effective, const struct service *new_file,
		       struct remarks *dropped)
{
	const struct pin_merge merge = { service,
					 old_file,
					 effective,
					 new_file,
					 match_changes(backends_of(old_file),
						       backends_of(effective)),
					 dropped };

	take_pins(&merge, new_file, false);
	take_pins(&merge, effective, true);
	note_overridden(&merge, effective, NULL);
	note_overridden(&merge, old_file, effective);
	free(merge.edited_backends.items);
}

struct client_pin_text client_pin_subject(const struct service *service,
					  const struct client_pin *pin)
{
	struct client_pin_text result;

	snprintf(result.text, sizeof(result.text), "pin %s/%s", service->name,
		 client_range_text(&pin->clients).text);
	return result;
}

struct client_pin_text client_pin_aim(const struct client_pin *pin)
{
	struct client_pin_text result;

	if (pin->spread)
		snprintf(result.text, sizeof(result.text), "spread over %u", pin->spread);
	else
		snprintf(result.text, sizeof(result.text), "to %s%s", pin->backend,
			 pin->rebalanced ? ", by rebalance" : "");
	return result;
}
