// SPDX-License-Identifier: MIT
#include "datapath/rings.h"

#include <stdlib.h>
#include <string.h>

#include <xxhash.h>

#include "base/memory.h"
#include "datapath/internal.h"

/* A sum over the members, so that their order does not matter. */
static uint64_t digest_of(const struct ring_spec *spec, const uint16_t *ids)
{
	const uint64_t settings[] = { spec->vnodes, spec->balance, spec->key };
	uint64_t digest = XXH3_64bits(settings, sizeof(settings));

	for (size_t i = 0; i < spec->member_count; i++) {
		const struct ring_member *member = &spec->members[i];

		digest += XXH3_64bits_withSeed(member->name, strlen(member->name),
					       ring_ramped_weight(member) << 16 | ids[i]);
	}
	return digest;
}

static struct pool_ring *copy_ring(const struct ring_spec *spec, const uint16_t *ids,
				   bool by_client)
{
	struct pool_ring *ring = memory_zeroed(1, sizeof(*ring));
	struct ring_member *members =
		memory_copy(spec->members, spec->member_count, sizeof(*members));

	for (size_t i = 0; i < spec->member_count; i++)
		members[i].name = memory_string(members[i].name);
	*ring = (struct pool_ring){ *spec, memory_copy(ids, spec->member_count, sizeof(*ids)),
				    by_client, digest_of(spec, ids), time(NULL) };
	ring->spec.members = members;
	return ring;
}

void pool_ring_free(struct pool_ring *ring)
{
	if (!ring)
		return;
	for (size_t i = 0; i < ring->spec.member_count; i++)
		free((void *)ring->spec.members[i].name);
	free((void *)ring->spec.members);
	free(ring->ids);
	free(ring);
}

void rings_remember(struct pool *pool, const struct ring_spec *spec, const uint16_t *ids,
		    bool by_client)
{
	if (pool->ring && pool->ring->digest == digest_of(spec, ids) &&
	    pool->ring->by_client == by_client)
		return;
	pool_ring_free(pool->last_ring);
	pool->last_ring = pool->ring;
	pool->ring = copy_ring(spec, ids, by_client);
}

void rings_forget(const struct pool *pool)
{
	pool_ring_free(pool->ring);
	pool_ring_free(pool->last_ring);
}

const struct pool_ring *datapath_ring(const struct datapath *datapath,
				      const struct service *service)
{
	static const struct pool_ring empty;
	const struct pool *pool = registry_pool(datapath, service);

	return pool && pool->ring ? pool->ring : &empty;
}

const struct pool_ring *datapath_last_ring(const struct datapath *datapath,
					   const struct service *service)
{
	const struct pool *pool = registry_pool(datapath, service);

	return pool ? pool->last_ring : NULL;
}

struct pool_ring *datapath_foresee_ring(const struct datapath *datapath,
					const struct config *config, const struct service *service)
{
	struct ring_member *members = memory_zeroed(service->backend_count, sizeof(*members));
	uint16_t *ids = memory_zeroed(service->backend_count, sizeof(*ids));
	struct ring_spec spec = { members, 0, service->vnodes, service->balance, config->hash_key };
	struct pool_ring *ring;

	spec.member_count = standing_foresee(datapath, service, members, ids);
	ring = copy_ring(&spec, ids, service->affinity == AFFINITY_CLIENT);
	free(ids);
	free(members);
	return ring;
}

const char *datapath_zone(const struct datapath *datapath, uint16_t id)
{
	const struct backend *backend = datapath->members[id].backend;

	return backend ? backend->zone : "";
}
