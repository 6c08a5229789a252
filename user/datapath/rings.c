// SPDX-License-Identifier: MIT
#include "datapath/rings.h"

#include <stdlib.h>
#include <string.h>

#include <xxhash.h>

#include "base/memory.h"
#include "datapath/internal.h"

static void plan_start(struct ring_plan *plan, const struct config *config,
		       const struct service *service)
{
	plan->spec = (struct ring_spec){ .members = plan->members,
					 .vnodes = service ? service->vnodes : 1,
					 .balance = service ? service->balance : 0,
					 .key = config->hash_key };
}

/* A sum over the members, so that their order does not matter. */
static void plan_digest(struct ring_plan *plan)
{
	const uint64_t settings[] = { plan->spec.vnodes, plan->spec.balance, plan->spec.key };

	plan->digest = XXH3_64bits(settings, sizeof(settings));
	for (size_t i = 0; i < plan->spec.member_count; i++) {
		const struct ring_member *member = &plan->members[i];

		plan->digest +=
			XXH3_64bits_withSeed(member->name, strlen(member->name),
					     ring_ramped_weight(member) << 16 | plan->ids[i]);
	}
}

/* Failing its check on purpose is a common way for a backend to ask for a drain. */
static bool may_have_connections(const struct service *service, const struct backend *backend,
				 uint8_t flags)
{
	if (backend->drain || flags & BACKEND_IS_ACTIVE)
		return true;
	return (flags & (BACKEND_IS_DOWN | BACKEND_IS_UNREACHABLE)) == BACKEND_IS_DOWN &&
	       !backend->backup && service->on_down == ON_DOWN_KEEP;
}

/*
 * Lists the pool's active backends. A `wide` plan has all that may have connections instead, each
 * at its full weight.
 */
void rings_plan(const struct datapath *datapath, const struct config *config,
		const struct pool *pool, bool wide, struct ring_plan *plan)
{
	plan_start(plan, config, pool->service);
	for (size_t i = 0; i < pool->backend_count; i++) {
		const uint16_t id = pool->ids[i];
		const struct pool_backend *known = &datapath->backends[id];
		const struct backend *backend = known->config;
		const uint8_t flags = datapath->entries[id].flags;

		if (!backend || !(wide ? may_have_connections(pool->service, backend, flags)
				       : flags & BACKEND_IS_ACTIVE))
			continue;
		plan->ids[plan->spec.member_count] = id;
		plan->members[plan->spec.member_count++] =
			(struct ring_member){ backend->name, backend->weight,
					      wide ? 0 : known->steps_left };
	}
	plan_digest(plan);
}

/* In one block, so that free() is all that it needs. */
static struct pool_ring *copy_ring(const struct ring_plan *plan, bool by_client)
{
	const size_t count = plan->spec.member_count;
	size_t size =
		sizeof(struct pool_ring) + count * (sizeof(*plan->members) + sizeof(*plan->ids));

	for (size_t i = 0; i < count; i++)
		size += strlen(plan->members[i].name) + 1;

	struct pool_ring *ring = memory_raw(size);
	struct ring_member *members = (void *)(ring + 1);
	uint16_t *ids = mempcpy(members, plan->members, count * sizeof(*members));
	char *name = mempcpy(ids, plan->ids, count * sizeof(*ids));

	*ring = (struct pool_ring){ plan->spec, ids, by_client, plan->digest, time(NULL) };
	ring->spec.members = members;
	for (size_t i = 0; i < count; i++) {
		members[i].name = name;
		name = stpcpy(name, plan->members[i].name) + 1;
	}
	return ring;
}

void rings_remember(struct pool *pool, const struct ring_plan *plan, bool by_client)
{
	if (pool->ring && pool->ring->digest == plan->digest && pool->ring->by_client == by_client)
		return;
	free(pool->last_ring);
	pool->last_ring = pool->ring;
	pool->ring = copy_ring(plan, by_client);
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
	struct ring_plan *plan = memory_raw(sizeof(*plan));
	struct pool_ring *ring;

	plan_start(plan, config, service);
	plan->spec.member_count = eligibility_foresee(datapath, service, plan->members, plan->ids);
	plan_digest(plan);
	ring = copy_ring(plan, service->affinity == AFFINITY_CLIENT);
	free(plan);
	return ring;
}

const char *datapath_zone(const struct datapath *datapath, uint16_t id)
{
	const struct backend *backend = datapath->backends[id].config;

	return backend ? backend->zone : "";
}
