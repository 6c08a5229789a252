// SPDX-License-Identifier: MIT
/* Builds each service's next table from its ring and its last table, and swaps it in. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <xxhash.h>

#include "base/memory.h"
#include "datapath/swap.h"

/* So many are built in a moment, for which anything else can wait. */
enum { QUICK_TABLES = 32 };

/* Returns 1, or 0 if the service has none. */
int tables_read(struct datapath *datapath, const struct pool *pool, struct ring_table *table,
		struct error *error)
{
	const int found = programs_ask(datapath, QUERY_COPY_TABLE, pool->id);
	const __u32 only = 0;

	if (found < 0 ||
	    (found &&
	     bpf_map_lookup_elem(bpf_map__fd(datapath->programs->maps.table_copy), &only, table)))
		return fail(error, "cannot read the table of %s: %m", pool->name);
	return found;
}

uint32_t datapath_fingerprint(const struct datapath *datapath, const struct service *service)
{
	const struct pool *pool = registry_pool(datapath, service);

	return pool && pool->has_table ? pool->fingerprint : 0;
}

/* The fingerprint goes by the owners' endpoints, as their ids depend on this host's history. */
static void take_stock(struct datapath *datapath, struct pool *pool, const struct ring_table *table)
{
	uint64_t digest = 0;

	for (size_t i = 0; i < pool->backend_count; i++) {
		struct pool_backend *backend = &datapath->backends[pool->ids[i]];
		const struct backend_entry *entry = &datapath->entries[pool->ids[i]];

		backend->slots = 0;
		backend->is_previous = backend->to_forget = false;
		backend->endpoint_digest = XXH3_64bits_withSeed(
			&entry->address, sizeof(entry->address), entry_nat_port(entry));
	}
	pool->contested = false;
	for (size_t i = 0; i < RING_SLOTS; i++) {
		const struct ring_slot slot = table->slots[i];
		struct pool_backend *owner = &datapath->backends[slot.owner];

		owner->slots++;
		digest = digest * 1000003 + owner->endpoint_digest;
		if (slot.contested) {
			datapath->backends[table->previous[i] % BACKEND_IDS].is_previous = true;
			pool->contested = true;
		}
	}
	pool->has_table = true;
	pool->fingerprint =
		digest ? hash_mix(digest ^ (table->key_digest + table->by_client)) >> 32 : 0;
	pool->ring_digest = table->ring_digest;
	pool->key_digest = table->key_digest;
	pool->by_client = table->by_client;
}

int tables_adopt(struct datapath *datapath, struct error *error)
{
	struct ring_table *table = memory_zeroed(1, sizeof(*table));
	int found = 0;

	for (size_t i = 0; i < datapath->pool_count && found >= 0; i++) {
		found = tables_read(datapath, &datapath->pools[i], table, error);
		if (found > 0)
			take_stock(datapath, &datapath->pools[i], table);
		datapath->pools[i].has_candidates =
			programs_find_table(datapath, CANDIDATE_TABLES + datapath->pools[i].id);
	}
	free(table);
	return found < 0 ? -1 : 0;
}

/* Returns a map that holds the table. */
int tables_create(const struct pool *pool, const struct ring_table *table, struct error *error)
{
	const __u32 only = 0;
	const int fd = bpf_map_create(BPF_MAP_TYPE_ARRAY, "ring_table", sizeof(only),
				      sizeof(*table), 1, NULL);

	if (fd >= 0 && !bpf_map_update_elem(fd, &only, table, BPF_ANY))
		return fd;
	fail(error, "cannot make a table for %s: %m", pool->name);
	if (fd >= 0)
		close(fd);
	return -1;
}

int swap_add(struct datapath *datapath, struct swap *swap, struct pool *pool, struct error *error)
{
	const int fd = tables_create(pool, &swap->table, error);

	if (fd < 0)
		return -1;
	take_stock(datapath, pool, &swap->table);
	swap->pools[swap->count] = pool;
	swap->ids[swap->count] = pool->id;
	swap->fds[swap->count++] = fd;
	swap->built++;
	return 0;
}

int swap_in(struct datapath *datapath, struct swap *swap, struct error *error)
{
	__u32 swapped = swap->count;
	int result;

	if (!swap->count)
		return 0;
	/* A flow in a slot that is about to move must have its record by then. */
	result = batches_hold(datapath, error);
	if (!result && bpf_map_update_batch(bpf_map__fd(datapath->programs->maps.tables), swap->ids,
					    swap->fds, &swapped, NULL))
		result = fail(error, "cannot swap in the table of %s: %m", swap->pools[0]->name);
	if (result) {
		struct error ignored;

		/* Stock was taken of tables that are not all in use. */
		for (size_t i = 0; i < swap->count; i++)
			swap->pools[i]->has_table = false;
		tables_adopt(datapath, &ignored);
	} else {
		datapath->grace_owed = false;
	}
	while (swap->count)
		close(swap->fds[--swap->count]);
	return result;
}

/* A slot that moves remembers its oldest previous owner: flows begun since then have records. */
static void move_slots(struct datapath *datapath, struct swap *swap, uint32_t now)
{
	for (size_t i = 0; i < RING_SLOTS; i++) {
		struct ring_slot *slot = &swap->table.slots[i];
		uint16_t *previous = &swap->table.previous[i];
		const uint16_t owner =
			swap->owners[i] == RING_NOBODY ? 0 : swap->plan.ids[swap->owners[i]];

		if (owner == slot->owner)
			continue;
		if (slot->owner && !*previous) {
			datapath->entries[slot->owner].lost_slots_at = now;
			if (!(datapath->entries[slot->owner].flags & BACKEND_IS_DOWN))
				*previous = slot->owner;
			slot->contested = true;
		}
		if (*previous == owner)
			*previous = 0;
		slot->owner = owner;
	}
}

static bool has_backend_to_forget(const struct datapath *datapath, const struct pool *pool)
{
	for (size_t i = 0; i < pool->backend_count; i++)
		if (datapath->backends[pool->ids[i]].to_forget)
			return true;
	return false;
}

static void forget_previous_owners(const struct datapath *datapath, struct ring_table *table)
{
	for (size_t i = 0; i < RING_SLOTS; i++)
		if (datapath->backends[table->previous[i]].to_forget)
			table->previous[i] = 0;
}

static int swap_revise(struct datapath *datapath, const struct config *config, struct swap *swap,
		       struct pool *pool, struct error *error)
{
	struct ring_table *table = &swap->table;
	const struct ring_plan *plan = &swap->plan;

	rings_plan(datapath, config, pool, false, &swap->plan);

	const bool rebuilding = !pool->has_table || plan->digest != pool->ring_digest;
	const bool forgetting = has_backend_to_forget(datapath, pool);
	uint32_t now;

	/* The old pool serves until its replacement has answered, so that no flow finds none. */
	if (pool->has_table && pool->resolving && !plan->spec.member_count)
		return 0;
	rings_remember(pool, plan, hashes_by_client(pool));
	if (!rebuilding && !forgetting)
		return 0;
	memset(table, 0, sizeof(*table));
	if (programs_clock(datapath, &now, error) ||
	    (pool->has_table && tables_read(datapath, pool, table, error) < 0))
		return -1;
	if (forgetting)
		forget_previous_owners(datapath, table);
	if (rebuilding) {
		ring_build_in(&swap->scratch, &plan->spec, swap->owners);
		move_slots(datapath, swap, now);
	}
	table->ring_digest = plan->digest;
	table->key_digest = hash_mix(config->hash_key);
	table->by_client = hashes_by_client(pool);
	return swap_add(datapath, swap, pool, error);
}

void datapath_set_yield(struct datapath *datapath, void (*yield)(void *context), void *context)
{
	datapath->yield = yield;
	datapath->yield_context = context;
}

/* The pools point into `config` already, so that is the one to report. */
static void yield_to_caller(struct datapath *datapath, const struct config *config)
{
	const struct config *published = datapath->config;

	datapath->config = config;
	datapath->yield(datapath->yield_context);
	datapath->config = published;
}

/* Replaces the tables that are out of date, or with `first_only` just makes the missing ones. */
int tables_publish(struct datapath *datapath, const struct config *config, bool first_only,
		   struct error *error)
{
	struct swap *swap = memory_zeroed(1, sizeof(*swap));
	struct error later;
	int result = 0;

	for (size_t i = 0; i < datapath->pool_count && !result; i++) {
		struct pool *pool = &datapath->pools[i];

		if (pool->backend_count && !(first_only && pool->has_table))
			result = swap_revise(datapath, config, swap, pool, error);
		if (!result && swap->count == SWAP_TABLES)
			result = swap_in(datapath, swap, error);
		if (swap->built > QUICK_TABLES && datapath->yield)
			yield_to_caller(datapath, config);
	}
	result |= swap_in(datapath, swap, result ? &later : error);
	free(swap);
	return result;
}
