// SPDX-License-Identifier: MIT
/* `lookup`: the data path says where a flow goes, and the ring who would come next. */
#include <stdlib.h>

#include "base/memory.h"
#include "config/parse.h"
#include "config/settings.h"
#include "datapath/lookup.h"
#include "datapath/rings.h"
#include "reports/look.h"
#include "ring/successors.h"

enum { DEFAULT_SUCCESSORS = 3 };

struct inquiry {
	const struct service *service;
	struct flow flow;
	uint32_t successors, spread;
};

static int read_number(const struct request *request, const char *key, uint32_t least,
		       uint32_t most, uint32_t *number, struct error *error)
{
	if (json_object_get(request->settings, key) &&
	    parse_number(json_get_text(request->settings, key), least, most, number, error))
		return fail_within(error, "--%s", key);
	return 0;
}

static bool takes_port_from(const struct service *other, const struct service *service,
			    uint32_t port)
{
	return address_equal(&other->address, &service->address) &&
	       other->protocol == service->protocol && other->ports.first <= port &&
	       port <= other->ports.last &&
	       other->ports.last - other->ports.first < service->ports.last - service->ports.first;
}

static int read_server(const struct config *config, const struct request *request,
		       struct inquiry *inquiry, struct error *error)
{
	const struct service *service = inquiry->service;
	uint32_t port = service->ports.first == service->ports.last ? service->ports.first : 0;

	if (read_number(request, "port", service->ports.first, service->ports.last, &port, error))
		return -1;
	if (!port)
		return fail(error, "service %s has the ports %s; say which with --port",
			    service->name, ports_text(service->ports).text);
	for (size_t i = 0; i < config->service_count; i++)
		if (takes_port_from(&config->services[i], service, port))
			return fail(error, "the narrower service %s takes port %u from %s",
				    config->services[i].name, port, service->name);
	inquiry->flow.server = service->address;
	inquiry->flow.server_port = htons(port);
	inquiry->flow.protocol = service->protocol;
	inquiry->flow.ipv6 = !address_is_ipv4(&service->address);
	return 0;
}

static int read_client(const char *text, struct flow *flow, struct error *error)
{
	uint16_t port;

	if (parse_endpoint(text, &flow->client, &port, error))
		return -1;
	if (address_is_ipv4(&flow->client) == flow->ipv6)
		return fail(error, "the service is IPv%d, so its clients are too",
			    flow->ipv6 ? 6 : 4);
	if (!port)
		return fail(error, "give the client's port too, as in %s",
			    endpoint_text(&flow->client, (struct port_range){ 40000, 40000 }).text);
	flow->client_port = htons(port);
	return 0;
}

static int read_inquiry(const struct config *config, const struct request *request,
			struct inquiry *inquiry, struct error *error)
{
	inquiry->service = config_find_service(config, request->service, error);
	if (!inquiry->service || read_server(config, request, inquiry, error) ||
	    read_client(request->endpoint, &inquiry->flow, error) ||
	    read_number(request, "successors", 1, SUCCESSORS_MAX, &inquiry->successors, error))
		return -1;
	return read_number(request, "spread", 2, SUCCESSORS_MAX, &inquiry->spread, error);
}

static json_t *outlook_json(const struct outlook *outlook)
{
#define REASON_WORDS(name, text) { #name, text },
#define DROP_NAME(name) [DROP_##name] = #name,
	static const struct {
		const char *name, *text;
	} reasons[] = { REASONS(REASON_WORDS) };
	static const char *const drops[] = { [DROP_none] = "none", DROP_REASONS(DROP_NAME) };

	if (!outlook->backend)
		return json_pack("{sn ss}", "backend", "dropped", drops[outlook->dropped]);
	return json_pack("{ss ss ss}", "backend", outlook->backend, "decided_by",
			 reasons[outlook->reason].name, "why", reasons[outlook->reason].text);
}

static json_t *endpoint_json(const struct ip_address *address, __be16 port)
{
	return json_string(
		endpoint_text(address, (struct port_range){ ntohs(port), ntohs(port) }).text);
}

static json_t *record_json(const struct lookup *lookup)
{
	if (!lookup->record.backend)
		return json_null();
	return json_pack("{ss sb si so*}", "backend", lookup->record.backend, "open",
			 lookup->record.open, "idle", (int)lookup->record.idle_seconds, "source",
			 lookup->record.mapped ? endpoint_json(&lookup->record.seen.client,
							       lookup->record.seen.client_port)
					       : NULL);
}

static json_t *lookup_json(const struct inquiry *inquiry, const struct lookup *lookup)
{
	const struct flow *flow = &inquiry->flow;
	const struct client_pin *pin = client_pin_of(inquiry->service, &flow->client);
	json_t *reply = json_pack("{ss so so ss}", "service", inquiry->service->name, "client",
				  endpoint_json(&flow->client, flow->client_port), "server",
				  endpoint_json(&flow->server, flow->server_port), "protocol",
				  protocol_name(inquiry->service->protocol));

	json_object_update_new(
		reply, outlook_json(lookup->record.open ? &lookup->ongoing : &lookup->opening));
	json_object_update_new(reply,
			       json_pack("{so so so si ss? ss? ss? so}", "new",
					 outlook_json(&lookup->opening), "ongoing",
					 outlook_json(&lookup->ongoing), "hash",
					 json_text("%016llx", (unsigned long long)lookup->hash),
					 "slot", (int)lookup->slot, "owner", lookup->owner,
					 "previous_owner", lookup->previous_owner, "affinity",
					 lookup->bound, "record", record_json(lookup)));
	json_object_set_new(reply, "pin", pin ? look_pin_json(pin) : json_null());
	return reply;
}

static json_t *successors_json(const struct ring_spec *spec, const char *const *zones,
			       uint32_t depth, struct succession slot)
{
	json_t *names = json_array();

	if (slot.owner == RING_NOBODY)
		return names;
	ring_successors(spec, zones, depth, &slot, 1);
	for (uint32_t i = 0; i < depth && slot.successors[i] != RING_NOBODY; i++)
		json_array_append_new(names, json_string(spec->members[slot.successors[i]].name));
	return names;
}

static void add_successors(json_t *reply, const struct datapath *datapath,
			   const struct inquiry *inquiry, const struct lookup *lookup)
{
	const struct pool_ring *ring = datapath_ring(datapath, inquiry->service);
	const struct ring_spec *spec = &ring->spec;
	const char **zones = memory_zeroed(spec->member_count, sizeof(*zones));
	struct succession slot = { .slot = lookup->slot, .owner = RING_NOBODY };
	uint16_t heir;

	for (size_t i = 0; i < spec->member_count; i++) {
		zones[i] = datapath_zone(datapath, ring->ids[i]);
		if (ring->ids[i] == lookup->owner_id)
			slot.owner = i;
	}
	heir = slot.owner == RING_NOBODY ? RING_NOBODY : ring_heir(spec, slot.slot, slot.owner);
	json_object_set_new(reply, "successors",
			    successors_json(spec, NULL, inquiry->successors, slot));
	json_object_set_new(reply, "heir",
			    heir == RING_NOBODY ? json_null()
						: json_string(spec->members[heir].name));
	if (inquiry->spread) {
		json_t *spread = successors_json(spec, zones, inquiry->spread - 1, slot);

		if (lookup->owner)
			json_array_insert_new(spread, 0, json_string(lookup->owner));
		json_object_set_new(reply, "spread", spread);
	}
	free((void *)zones);
}

json_t *look_at_flow(struct gateway *gateway, const struct request *request, struct error *error)
{
	struct inquiry inquiry = { .successors = DEFAULT_SUCCESSORS };
	struct lookup lookup;
	json_t *reply;

	if (read_inquiry(gateway->served, request, &inquiry, error) ||
	    datapath_lookup(gateway->datapath, inquiry.service, &inquiry.flow, &lookup, error))
		return NULL;
	reply = lookup_json(&inquiry, &lookup);
	add_successors(reply, gateway->datapath, &inquiry, &lookup);
	return reply;
}
