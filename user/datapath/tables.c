// SPDX-License-Identifier: MIT
/* Builds each service's next table from its ring and its last table, and swaps it in. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <xxhash.h>

#include "base/memory.h"
#include "datapath/internal.h"
#include "ring/scratch.h"

/* Each update of `tables` waits for packets under way, so they are made many at a time. */
enum { BATCH_TABLES = 128 };
/* So many are built in a moment, for which anything else can wait. */
enum { QUICK_TABLES = 32 };

struct batch {
	struct pool *pools[BATCH_TABLES];
	__u32 ids[BATCH_TABLES];
	int fds[BATCH_TABLES];
	__u32 count;
	size_t built; /* in this batch and those before */
	struct ring_table table;
	struct ring_plan plan;
	union ring_scratch scratch;
	uint16_t owners[RING_SLOTS];
};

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

	for (size_t i = 0; i < pool->member_count; i++) {
		struct member *member = &datapath->members[pool->members[i]];
		const struct target *target = &datapath->targets[pool->members[i]];

		member->slots = 0;
		member->is_previous = member->to_forget = false;
		member->endpoint_digest = XXH3_64bits_withSeed(
			&target->address, sizeof(target->address), target_nat_port(target));
	}
	pool->contested = false;
	for (size_t i = 0; i < RING_SLOTS; i++) {
		const struct ring_slot slot = table->slots[i];
		struct member *owner = &datapath->members[slot.owner];

		owner->slots++;
		digest = digest * 1000003 + owner->endpoint_digest;
		if (slot.contested) {
			datapath->members[table->previous[i] % BACKEND_IDS].is_previous = true;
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

static int batch_add(struct datapath *datapath, struct batch *batch, struct pool *pool,
		     struct error *error)
{
	const int fd = tables_create(pool, &batch->table, error);

	if (fd < 0)
		return -1;
	take_stock(datapath, pool, &batch->table);
	batch->pools[batch->count] = pool;
	batch->ids[batch->count] = pool->id;
	batch->fds[batch->count++] = fd;
	batch->built++;
	return 0;
}

static int batch_swap(struct datapath *datapath, struct batch *batch, struct error *error)
{
	__u32 swapped = batch->count;
	int result = 0;

	if (!batch->count)
		return 0;
	if (bpf_map_update_batch(bpf_map__fd(datapath->programs->maps.tables), batch->ids,
				 batch->fds, &swapped, NULL)) {
		struct error ignored;

		result = fail(error, "cannot swap in the table of %s: %m", batch->pools[0]->name);
		/* Stock was taken of tables that are not all in use. */
		for (size_t i = 0; i < batch->count; i++)
			batch->pools[i]->has_table = false;
		tables_adopt(datapath, &ignored);
	} else {
		datapath->grace_owed = false;
	}
	while (batch->count)
		close(batch->fds[--batch->count]);
	return result;
}

/* A slot that moves remembers its oldest previous owner: flows begun since then have records. */
static void move_slots(struct datapath *datapath, struct batch *batch, uint32_t now)
{
	for (size_t i = 0; i < RING_SLOTS; i++) {
		struct ring_slot *slot = &batch->table.slots[i];
		uint16_t *previous = &batch->table.previous[i];
		const uint16_t owner =
			batch->owners[i] == RING_NOBODY ? 0 : batch->plan.ids[batch->owners[i]];

		if (owner == slot->owner)
			continue;
		if (slot->owner && !*previous) {
			datapath->targets[slot->owner].lost_slots_at = now;
			if (!(datapath->targets[slot->owner].flags & TARGET_DOWN))
				*previous = slot->owner;
			slot->contested = true;
		}
		if (*previous == owner)
			*previous = 0;
		slot->owner = owner;
	}
}

static bool has_member_to_forget(const struct datapath *datapath, const struct pool *pool)
{
	for (size_t i = 0; i < pool->member_count; i++)
		if (datapath->members[pool->members[i]].to_forget)
			return true;
	return false;
}

static void forget_previous_owners(const struct datapath *datapath, struct ring_table *table)
{
	for (size_t i = 0; i < RING_SLOTS; i++)
		if (datapath->members[table->previous[i]].to_forget)
			table->previous[i] = 0;
}

/* Whether another service, a removed one above all, may have left records of this one's ports. */
static bool overlaps_older(const struct datapath *datapath, const struct pool *pool)
{
	for (const struct pool *other = datapath->pools;
	     other < datapath->pools + datapath->pool_count; other++)
		if (other->has_table && other->key.protocol == pool->key.protocol &&
		    address_equal(&other->key.address, &pool->key.address) &&
		    other->key.ports.first <= pool->key.ports.last &&
		    pool->key.ports.first <= other->key.ports.last)
			return true;
	return false;
}

static int batch_revise(struct datapath *datapath, const struct config *config, struct batch *batch,
			struct pool *pool, struct error *error)
{
	struct ring_table *table = &batch->table;
	const struct ring_plan *plan = &batch->plan;

	rings_plan(datapath, config, pool, false, &batch->plan);

	const uint64_t key_digest = hash_mix(config->hash_key);
	const bool by_client =
		pool->service ? pool->service->affinity == AFFINITY_CLIENT : pool->by_client;
	const bool rebuilding = !pool->has_table || plan->digest != pool->ring_digest;
	const bool rekeying =
		pool->has_table && (key_digest != pool->key_digest || by_client != pool->by_client);
	const bool forgetting = has_member_to_forget(datapath, pool);
	uint32_t now;

	/* The old pool serves until its replacement has answered, so that no flow finds none. */
	if (pool->has_table && pool->resolving && !plan->spec.member_count)
		return 0;
	rings_remember(pool, plan, by_client);
	if (!rebuilding && !rekeying && !forgetting)
		return 0;
	memset(table, 0, sizeof(*table));
	if (programs_clock(datapath, &now, error) ||
	    (pool->has_table && tables_read(datapath, pool, table, error) < 0))
		return -1;
	if (forgetting)
		forget_previous_owners(datapath, table);
	if (rebuilding) {
		ring_build_in(&batch->scratch, &plan->spec, batch->owners);
		move_slots(datapath, batch, now);
	}
	/* Records may then lie in any slot. */
	if (rekeying || (!pool->has_table && overlaps_older(datapath, pool)))
		for (size_t i = 0; i < RING_SLOTS; i++)
			table->slots[i].contested = true;
	table->ring_digest = plan->digest;
	table->key_digest = key_digest;
	table->by_client = by_client;
	return batch_add(datapath, batch, pool, error);
}

void datapath_set_interlude(struct datapath *datapath, void (*interlude)(void *context),
			    void *context)
{
	datapath->interlude = interlude;
	datapath->interlude_context = context;
}

/* The pools point into `config` already, so that is the one to report. */
static void hold_interlude(struct datapath *datapath, const struct config *config)
{
	const struct config *published = datapath->config;

	datapath->config = config;
	datapath->interlude(datapath->interlude_context);
	datapath->config = published;
}

/* Replaces the tables that are out of date, or with `first_only` just makes the missing ones. */
int tables_publish(struct datapath *datapath, const struct config *config, bool first_only,
		   struct error *error)
{
	struct batch *batch = memory_zeroed(1, sizeof(*batch));
	struct error later;
	int result = 0;

	for (size_t i = 0; i < datapath->pool_count && !result; i++) {
		struct pool *pool = &datapath->pools[i];

		if (pool->member_count && !(first_only && pool->has_table))
			result = batch_revise(datapath, config, batch, pool, error);
		if (!result && batch->count == BATCH_TABLES)
			result = batch_swap(datapath, batch, error);
		if (batch->built > QUICK_TABLES && datapath->interlude)
			hold_interlude(datapath, config);
	}
	result |= batch_swap(datapath, batch, result ? &later : error);
	free(batch);
	return result;
}

static size_t count_contested(const struct ring_table *table)
{
	size_t count = 0;

	for (size_t i = 0; i < RING_SLOTS; i++)
		count += table->slots[i].contested;
	return count;
}

static int batch_settle(struct datapath *datapath, struct batch *batch, struct pool *pool,
			struct error *error)
{
	struct ring_table *table = &batch->table;

	if (tables_read(datapath, pool, table, error) < 0)
		return -1;

	const size_t before = count_contested(table);

	/* Only a slot with a previous owner can gain a record that disagrees while we look. */
	for (size_t i = 0; i < RING_SLOTS; i++)
		table->slots[i].contested = table->previous[i] != 0;
	if (count_contested(table) == before)
		return 0;
	if (flows_mark_contested(datapath, pool, table, error))
		return -1;
	if (count_contested(table) == before)
		return 0;
	return batch_add(datapath, batch, pool, error) || batch_swap(datapath, batch, error) ? -1
											     : 0;
}

/* Lets the slots that no record contests any more go without the flow table again. */
int tables_settle(struct datapath *datapath, struct pool *pool, struct error *error)
{
	struct batch *batch = memory_zeroed(1, sizeof(*batch));
	const int result = batch_settle(datapath, batch, pool, error);

	free(batch);
	return result;
}

static int contest(struct datapath *datapath, struct pool *pool, struct error *error)
{
	struct batch *batch = memory_zeroed(1, sizeof(*batch));
	bool failed = tables_read(datapath, pool, &batch->table, error) < 0;
	const size_t before = count_contested(&batch->table);

	steering_contest(datapath, pool->service, &batch->table);
	if (!failed && count_contested(&batch->table) != before)
		failed = batch_add(datapath, batch, pool, error) ||
			 batch_swap(datapath, batch, error);
	free(batch);
	return failed ? -1 : 0;
}

/* Before a directory brings client pins, makes the slots of their clients use the flow table. */
int tables_contest(struct datapath *datapath, struct error *error)
{
	for (struct pool *pool = datapath->pools; pool < datapath->pools + datapath->pool_count;
	     pool++) {
		const uint64_t reach = pool->has_table ? steering_reach(pool->service) : 0;

		if (reach && reach != pool->steering_reach && contest(datapath, pool, error))
			return -1;
		pool->steering_reach = reach;
	}
	return 0;
}
