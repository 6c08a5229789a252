// SPDX-License-Identifier: MIT
/*
 * For `second-chance`: each slot's other candidate, found from the present alone so that a balancer
 * with no history has it too. On the ring with the draining and down backends put back, it is the
 * slot's owner if that is another, and else the successor, who had it before its owner joined.
 */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <xxhash.h>

#include "base/memory.h"
#include "datapath/internal.h"
#include "ring/successors.h"

struct survey {
	struct ring_spec spec;
	struct ring_member members[MAX_SERVICE_BACKENDS];
	uint16_t ids[MAX_SERVICE_BACKENDS];
	uint16_t owners[RING_SLOTS];
	struct succession slots[RING_SLOTS];
	struct ring_table table;
};

/* Failing its check on purpose is a common way for a backend to ask for a drain. */
static bool may_have_connections(const struct service *service, const struct backend *backend,
				 uint8_t flags)
{
	if (backend->drain || flags & TARGET_ACTIVE)
		return true;
	return (flags & (TARGET_DOWN | TARGET_UNREACHABLE)) == TARGET_DOWN && !backend->backup &&
	       service->on_down == ON_DOWN_KEEP;
}

/* Returns a digest of all that decides the candidates. */
static uint64_t describe_wider_ring(const struct datapath *datapath, const struct config *config,
				    const struct pool *pool, struct survey *survey)
{
	uint64_t digest = pool->ring_digest;

	survey->spec = (struct ring_spec){ .members = survey->members,
					   .vnodes = pool->service->vnodes,
					   .balance = pool->service->balance,
					   .key = config->hash_key };
	for (size_t i = 0; i < pool->member_count; i++) {
		const uint16_t id = pool->members[i];
		const struct backend *backend = datapath->members[id].backend;

		if (!backend ||
		    !may_have_connections(pool->service, backend, datapath->targets[id].flags))
			continue;
		survey->ids[survey->spec.member_count] = id;
		survey->members[survey->spec.member_count++] =
			(struct ring_member){ .name = backend->name, .weight = backend->weight };
		digest = XXH3_64bits_withSeed(backend->name, strlen(backend->name),
					      digest + ((uint64_t)backend->weight << 16 | id));
	}
	return digest;
}

/* Turns the service's table, in place, into the table of its candidates. */
static void find_candidates(struct survey *survey)
{
	ring_build(&survey->spec, survey->owners);
	for (uint32_t i = 0; i < RING_SLOTS; i++)
		survey->slots[i] = (struct succession){ .slot = i, .owner = survey->owners[i] };
	ring_successors(&survey->spec, NULL, 1, survey->slots, RING_SLOTS);
	for (uint32_t i = 0; i < RING_SLOTS; i++) {
		uint16_t candidate = survey->owners[i];

		if (candidate != RING_NOBODY &&
		    survey->ids[candidate] == survey->table.slots[i].owner)
			candidate = survey->slots[i].successors[0];
		survey->table.slots[i] =
			(struct slot){ .owner = candidate == RING_NOBODY ? 0
									 : survey->ids[candidate] };
	}
}

static int follow_pool(struct datapath *datapath, const struct config *config, struct pool *pool,
		       struct survey *survey, struct error *error)
{
	const uint64_t digest = describe_wider_ring(datapath, config, pool, survey);
	const __u32 id = CANDIDATE_TABLES + pool->id;

	if (pool->has_candidates && digest == pool->candidate_digest)
		return 0;
	if (tables_read(datapath, pool, &survey->table, error) < 0)
		return -1;
	find_candidates(survey);

	const int fd = tables_create(pool, &survey->table, error);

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
	struct survey *survey = NULL;
	int result = 0;

	for (size_t i = 0; i < datapath->pool_count && !result; i++) {
		struct pool *pool = &datapath->pools[i];
		const __u32 id = CANDIDATE_TABLES + pool->id;

		if (pool->service && pool->service->second_chance && pool->member_count) {
			survey = survey ?: memory_zeroed(1, sizeof(*survey));
			result = follow_pool(datapath, config, pool, survey, error);
		} else if (pool->has_candidates) {
			bpf_map_delete_elem(bpf_map__fd(datapath->programs->maps.tables), &id);
			pool->has_candidates = false;
		}
	}
	free(survey);
	return result;
}
