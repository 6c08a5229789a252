// SPDX-License-Identifier: MIT
/*
 * Decides which slots are contested. In the others the programs may send a packet by the ring
 * alone, so no record there may disagree with it.
 */
#include <stdlib.h>

#include <xxhash.h>

#include "base/memory.h"
#include "datapath/swap.h"

static size_t count_contested(const struct ring_table *table)
{
	size_t count = 0;

	for (size_t i = 0; i < RING_SLOTS; i++)
		count += table->slots[i].contested;
	return count;
}

static int swap_settle(struct datapath *datapath, struct swap *swap, struct pool *pool,
		       struct error *error)
{
	struct ring_table *table = &swap->table;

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
	return swap_add(datapath, swap, pool, error) || swap_in(datapath, swap, error) ? -1 : 0;
}

/* Lets the slots that no record contests any more go without the flow table again. */
int tables_settle(struct datapath *datapath, struct pool *pool, struct error *error)
{
	struct swap *swap = memory_zeroed(1, sizeof(*swap));
	const int result = swap_settle(datapath, swap, pool, error);

	free(swap);
	return result;
}

static bool share_ports(const struct pool_key *a, const struct pool_key *b)
{
	return a->protocol == b->protocol && address_equal(&a->address, &b->address) &&
	       a->ports.first <= b->ports.last && b->ports.first <= a->ports.last;
}

/* For each pool, a digest of the others that have some of its ports, and of which are removed. */
static uint64_t *find_overlaps(const struct datapath *datapath)
{
	const struct pool *pools = datapath->pools;
	uint64_t *digests = memory_zeroed(datapath->pool_count, sizeof(*digests));

	for (size_t i = 0; i < datapath->pool_count; i++) {
		/* Of two that overlap, one has a range. */
		if (pools[i].key.ports.first == pools[i].key.ports.last)
			continue;
		for (size_t j = 0; j < datapath->pool_count; j++) {
			if (i == j || !share_ports(&pools[i].key, &pools[j].key))
				continue;

			const uint64_t pair =
				XXH3_64bits_withSeed(&pools[i].key, sizeof(pools[i].key),
						     !pools[i].service) ^
				XXH3_64bits_withSeed(&pools[j].key, sizeof(pools[j].key),
						     !pools[j].service);

			digests[i] += pair;
			digests[j] += pair;
		}
	}
	return digests;
}

static int swap_contest(struct datapath *datapath, const struct config *config, struct swap *swap,
			struct pool *pool, uint64_t overlaps, struct error *error)
{
	struct ring_table *table = &swap->table;
	const uint64_t reach = client_pins_reach(pool->service);
	const bool everywhere = pool->key_digest != hash_mix(config->hash_key) ||
				pool->by_client != hashes_by_client(pool) ||
				(overlaps && overlaps != pool->overlaps);

	if (!everywhere && (!reach || reach == pool->client_pins_reach))
		return 0;
	if (tables_read(datapath, pool, table, error) < 0)
		return -1;

	const size_t before = count_contested(table);

	if (everywhere)
		for (size_t i = 0; i < RING_SLOTS; i++)
			table->slots[i].contested = true;
	else
		client_pins_contest(config, pool->service, table);
	if (!everywhere && count_contested(table) == before)
		return 0;
	table->key_digest = hash_mix(config->hash_key);
	table->by_client = hashes_by_client(pool);
	return swap_add(datapath, swap, pool, error);
}

/*
 * Contests the slots in which a change is about to put records that disagree with the ring: those
 * of pinned clients, or all if flows change slot or ports pass from one service to another.
 */
int tables_contest(struct datapath *datapath, const struct config *config, struct error *error)
{
	struct swap *swap = memory_zeroed(1, sizeof(*swap));
	uint64_t *overlaps = find_overlaps(datapath);
	struct error later;
	int result = 0;

	for (size_t i = 0; i < datapath->pool_count && !result; i++) {
		if (datapath->pools[i].has_table)
			result = swap_contest(datapath, config, swap, &datapath->pools[i],
					      overlaps[i], error);
		if (!result && swap->count == SWAP_TABLES)
			result = swap_in(datapath, swap, error);
	}
	result |= swap_in(datapath, swap, result ? &later : error);
	for (size_t i = 0; i < datapath->pool_count && !result; i++) {
		struct pool *pool = &datapath->pools[i];

		pool->client_pins_reach = pool->has_table ? client_pins_reach(pool->service) : 0;
		pool->overlaps = pool->has_table ? overlaps[i] : 0;
	}
	free(overlaps);
	free(swap);
	return result;
}
