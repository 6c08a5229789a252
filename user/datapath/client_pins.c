// SPDX-License-Identifier: MIT
/*
 * A service's client pins, as a set of prefixes that lead to backend ids. The set is worked out
 * afresh from the config at every publish, so it never names a backend that is on its way out.
 */
#include "datapath/client_pins.h"

#include <stdlib.h>
#include <string.h>

#include <xxhash.h>

#include "base/memory.h"
#include "config/client_range.h"
#include "config/match.h"
#include "datapath/internal.h"
#include "ring/successors.h"

struct resolved_pin {
	struct client_range clients;
	struct client_pin_backends choice;
};

static uint32_t slot_of(const struct hash_key *key, const struct ip_address *client)
{
	return flow_slot(key, &(struct flow){ .client = *client, .ipv6 = !address_is_ipv4(client) },
			 true);
}

/* Each pin, with its backend or with the size of its spread. */
static struct resolved_pin *resolve(const struct datapath *datapath, const struct pool *pool,
				    const struct service *service)
{
	const struct index names = index_build(backends_of(service), order_by_name);
	struct resolved_pin *pins = memory_zeroed(service->pin_count, sizeof(*pins));

	for (size_t i = 0; i < service->pin_count; i++) {
		const struct client_pin *pin = &service->pins[i];
		const struct backend *backend = index_find(&names, pin->backend);

		pins[i].clients = pin->clients;
		pins[i].choice.count = backend ? 1 : pin->spread;
		if (backend)
			pins[i].choice.backends[0] = registry_id(datapath, pool, service, backend);
	}
	free(names.sorted);
	return pins;
}

static void choose_spread(struct client_pin_backends *choice, const struct pool_ring *ring,
			  const struct succession *slot)
{
	const uint16_t wanted = choice->count;

	choice->backends[0] = ring->ids[slot->owner];
	for (choice->count = 1;
	     choice->count < wanted && slot->successors[choice->count - 1] != RING_NOBODY;
	     choice->count++)
		choice->backends[choice->count] = ring->ids[slot->successors[choice->count - 1]];
}

/* A range is spread as one client, which has the slot of its first address. */
static void spread(const struct datapath *datapath, const struct pool_ring *ring,
		   struct resolved_pin *pins, size_t count)
{
	const struct hash_key *key = &datapath->programs->bss->settings.ring_key;
	uint16_t *owners = memory_zeroed(RING_SLOTS, sizeof(*owners));
	const char **zones = memory_zeroed(ring->spec.member_count, sizeof(*zones));
	struct succession *slots = memory_zeroed(count, sizeof(*slots));

	ring_build(&ring->spec, owners);
	for (size_t i = 0; i < ring->spec.member_count; i++)
		zones[i] = datapath_zone(datapath, ring->ids[i]);
	for (size_t i = 0; i < count; i++) {
		slots[i].slot = slot_of(key, &pins[i].clients.first);
		slots[i].owner = owners[slots[i].slot];
	}
	ring_successors(&ring->spec, zones, MAX_SPREAD - 1, slots, count);
	for (size_t i = 0; i < count; i++)
		if (pins[i].choice.count > 1)
			choose_spread(&pins[i].choice, ring, &slots[i]);
	free(slots);
	free((void *)zones);
	free(owners);
}

bool client_pins_spreads(const struct service *service)
{
	for (size_t i = 0; i < service->pin_count; i++)
		if (service->pins[i].spread)
			return true;
	return false;
}

/* NULL unless there is a spread, and a ring to spread over. */
static struct pool_ring *ring_to_spread_over(const struct datapath *datapath,
					     const struct config *config,
					     const struct service *service)
{
	if (!client_pins_spreads(service))
		return NULL;

	struct pool_ring *ring = datapath_foresee_ring(datapath, config, service);

	if (ring->spec.member_count)
		return ring;
	free(ring);
	return NULL;
}

static uint64_t digest_of(const struct datapath *datapath, const struct pool_ring *ring,
			  const struct resolved_pin *pins, size_t count)
{
	uint64_t digest =
		XXH3_64bits_withSeed(pins, count * sizeof(*pins), ring ? ring->digest : 0);

	for (size_t i = 0; ring && i < ring->spec.member_count; i++) {
		const char *zone = datapath_zone(datapath, ring->ids[i]);

		digest = XXH3_64bits_withSeed(zone, strlen(zone), digest);
	}
	return digest;
}

static int compare_outer_first(const void *a, const void *b)
{
	const struct resolved_pin *left = a, *right = b;

	return address_compare(&left->clients.first, &right->clients.first)
		       ?: address_compare(&right->clients.last, &left->clients.last);
}

/* A prefix of an inner range is never wider than the outer range's there, and wins a tie. */
static int put_all(struct rule_set *set, struct resolved_pin *pins, size_t count)
{
	int result = 0;

	qsort(pins, count, sizeof(*pins), compare_outer_first);
	for (size_t i = 0; i < count && !result; i++) {
		const struct prefix_list prefixes = client_range_prefixes(&pins[i].clients);

		result = rules_put(set, &prefixes, &pins[i].choice);
		free(prefixes.items);
	}
	return result;
}

/* As rules_add(). */
int client_pins_add(struct datapath *datapath, const struct config *config, const struct pool *pool,
		    __u64 *digest, struct error *error)
{
	const size_t count = pool->service->pin_count;
	struct pool_ring *ring = ring_to_spread_over(datapath, config, pool->service);
	struct resolved_pin *pins = resolve(datapath, pool, pool->service);
	int result = 0;

	*digest = digest_of(datapath, ring, pins, count);

	struct rule_set *set = rules_begin(datapath, datapath->programs->maps.client_pins, *digest);

	if (set && ring)
		spread(datapath, ring, pins, count);
	if (set && put_all(set, pins, count))
		result = fail(error, "cannot load the pins of %s: %m", pool->name);
	free(pins);
	free(ring);
	return result;
}

struct client_pin_report *datapath_client_pins(const struct datapath *datapath,
					       const struct config *config,
					       const struct service *service)
{
	struct client_pin_report *reports = memory_zeroed(service->pin_count, sizeof(*reports));
	struct pool_ring *ring = ring_to_spread_over(datapath, config, service);
	struct resolved_pin *pins = resolve(datapath, registry_pool(datapath, service), service);

	if (ring)
		spread(datapath, ring, pins, service->pin_count);
	for (size_t i = 0; i < service->pin_count; i++) {
		const struct client_pin_backends *choice = &pins[i].choice;

		for (const __u16 *id = choice->backends; id < choice->backends + choice->count;
		     id++)
			if (datapath->entries[*id].flags & BACKEND_IS_ACTIVE)
				reports[i].backends[reports[i].count++] =
					datapath->backends[*id].label.backend;
	}
	free(pins);
	free(ring);
	return reports;
}

/* Of all that decides which slots client_pins_contest() marks; 0 without pins. */
uint64_t client_pins_reach(const struct service *service)
{
	uint64_t digest = 0;

	for (size_t i = 0; service && i < service->pin_count; i++)
		digest =
			XXH3_64bits_withSeed(&service->pins[i].clients, sizeof(struct client_range),
					     digest + service->affinity);
	return digest;
}

/* False if there are more clients than it is worth going through. */
static bool contest_by_client(const struct hash_key *key, const struct service *service,
			      struct ring_table *table)
{
	size_t left = RING_SLOTS;

	for (size_t i = 0; i < service->pin_count; i++) {
		const struct client_range *clients = &service->pins[i].clients;
		struct ip_address client = clients->first;

		do {
			if (!left--)
				return false;
			table->slots[slot_of(key, &client)].contested = true;
		} while (client_range_next(clients, &client));
	}
	return true;
}

/* Marks every slot in which a pinned client may get a record that disagrees with the owner. */
void client_pins_contest(const struct config *config, const struct service *service,
			 struct ring_table *table)
{
	const struct hash_key key = hash_key_from_seed(config->hash_key);

	if (table->by_client && service->affinity == AFFINITY_CLIENT &&
	    contest_by_client(&key, service, table))
		return;
	for (size_t i = 0; i < RING_SLOTS; i++)
		table->slots[i].contested = true;
}
