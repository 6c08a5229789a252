// SPDX-License-Identifier: MIT
/*
 * For `second-chance`: each slot's other candidate, found from the present alone so that a balancer
 * with no history has it too. On the ring with the draining and down backends put back, it is the
 * slot's owner if that is another, and else the successor, who had it before its owner joined.
 */
#include <stdlib.h>
#include <unistd.h>

#include "base/memory.h"
#include "datapath/internal.h"
#include "ring/successors.h"

struct workspace {
	struct ring_plan wide;
	uint16_t owners[RING_SLOTS];
	struct succession slots[RING_SLOTS];
	struct ring_table table;
};

/* Turns the service's table, in place, into the table of its candidates. */
static void find_candidates(struct workspace *workspace)
{
	ring_build(&workspace->wide.spec, workspace->owners);
	for (uint32_t i = 0; i < RING_SLOTS; i++)
		workspace->slots[i] =
			(struct succession){ .slot = i, .owner = workspace->owners[i] };
	ring_successors(&workspace->wide.spec, NULL, 1, workspace->slots, RING_SLOTS);
	for (uint32_t i = 0; i < RING_SLOTS; i++) {
		uint16_t candidate = workspace->owners[i];

		if (candidate != RING_NOBODY &&
		    workspace->wide.ids[candidate] == workspace->table.slots[i].owner)
			candidate = workspace->slots[i].successors[0];
		workspace->table.slots[i] = (struct ring_slot){
			.owner = candidate == RING_NOBODY ? 0 : workspace->wide.ids[candidate]
		};
	}
}

static int follow_pool(struct datapath *datapath, const struct config *config, struct pool *pool,
		       struct workspace *workspace, struct error *error)
{
	rings_plan(datapath, config, pool, true, &workspace->wide);

	const uint64_t digest = hash_mix(pool->ring_digest) + workspace->wide.digest;
	const __u32 id = CANDIDATE_TABLES + pool->id;

	if (pool->has_candidates && digest == pool->candidate_digest)
		return 0;
	if (tables_read(datapath, pool, &workspace->table, error) < 0)
		return -1;
	find_candidates(workspace);

	const int fd = tables_create(pool, &workspace->table, error);

	if (fd < 0)
		return -1;

	const int result =
		bpf_map_update_elem(bpf_map__fd(datapath->programs->maps.tables), &id, &fd, BPF_ANY)
			? fail(error, "cannot swap in the second chances of %s: %m", pool->name)
			: 0;

	close(fd);
	if (!result) {
		pool->has_candidates = true;
		pool->candidate_digest = digest;
	}
	return result;
}

int candidates_publish(struct datapath *datapath, const struct config *config, struct error *error)
{
	struct workspace *workspace = NULL;
	int result = 0;

	for (size_t i = 0; i < datapath->pool_count && !result; i++) {
		struct pool *pool = &datapath->pools[i];
		const __u32 id = CANDIDATE_TABLES + pool->id;

		if (pool->service && pool->service->second_chance && pool->backend_count) {
			workspace = workspace ?: memory_zeroed(1, sizeof(*workspace));
			result = follow_pool(datapath, config, pool, workspace, error);
		} else if (pool->has_candidates) {
			bpf_map_delete_elem(bpf_map__fd(datapath->programs->maps.tables), &id);
			pool->has_candidates = false;
		}
	}
	free(workspace);
	return result;
}
