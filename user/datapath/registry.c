// SPDX-License-Identifier: MIT
/*
 * Gives services and backends the ids that records and tables name them by. A backend is known by
 * its service's address, protocol and ports, and by its own mode, address and port; a change to any
 * of these makes a new one, while the old one drains. Ids are released in tidy.c.
 */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "datapath/internal.h"

static struct pool_key key_of(const struct service *service)
{
	return (struct pool_key){ service->address, service->ports, service->protocol };
}

static int compare_pools(const void *a, const void *b)
{
	return memcmp(a, b, sizeof(struct pool_key));
}

/* With all that never changes; hops.c adds the way out. */
static struct target target_of(const struct service *service, const struct backend *backend)
{
	const bool maps_port =
		service->mode == MODE_NAT && backend->port && backend->port != service->ports.first;

	return (struct target){
		.mode = service->mode,
		.flags = TARGET_UNREACHABLE,
		.port = htons(service->mode == MODE_GUE ? service->gue_port
			      : maps_port		? backend->port
							: 0),
		.service_port = htons(service->ports.first),
		.protocol = service->protocol,
		.ipv6 = !address_is_ipv4(&backend->address),
		.address = backend->address,
		.service_address = service->address,
	};
}

static int compare_targets(const struct target *a, const struct target *b)
{
	const int by_address = address_compare(&a->address, &b->address);

	return by_address ? by_address : a->mode != b->mode ? a->mode - b->mode : a->port - b->port;
}

static int compare_members(const void *a, const void *b, void *targets)
{
	return compare_targets((struct target *)targets + *(const uint16_t *)a,
			       (struct target *)targets + *(const uint16_t *)b);
}

static struct pool *find_pool(const struct datapath *datapath, const struct pool_key *key)
{
	return datapath->pool_count ? bsearch(key, datapath->pools, datapath->pool_count,
					      sizeof(struct pool), compare_pools)
				    : NULL;
}

struct pool *registry_pool(const struct datapath *datapath, const struct service *service)
{
	const struct pool_key key = key_of(service);

	return find_pool(datapath, &key);
}

struct wanted_member {
	struct target target;
	const struct target *targets;
};

static int compare_to_member(const void *key, const void *id)
{
	const struct wanted_member *wanted = key;

	return compare_targets(&wanted->target, &wanted->targets[*(const uint16_t *)id]);
}

/* The id of a backend, or 0. `pool` may be NULL. */
uint16_t registry_member(const struct datapath *datapath, const struct pool *pool,
			 const struct service *service, const struct backend *backend)
{
	const struct wanted_member wanted = { target_of(service, backend), datapath->targets };
	const uint16_t *id = pool && pool->member_count
				     ? bsearch(&wanted, pool->members, pool->member_count,
					       sizeof(*id), compare_to_member)
				     : NULL;

	return id ? *id : 0;
}

uint16_t datapath_backend_id(const struct datapath *datapath, const struct service *service,
			     const struct backend *backend)
{
	return registry_member(datapath, registry_pool(datapath, service), service, backend);
}

static struct pool *ensure_pool(struct datapath *datapath, const struct pool_key *key)
{
	struct pool *pool = find_pool(datapath, key);

	if (pool)
		return pool;
	pool = ARRAY_APPEND(datapath->pools, datapath->pool_count);
	for (; pool > datapath->pools && compare_pools(pool - 1, key) > 0; pool--)
		pool[0] = pool[-1];
	*pool = (struct pool){ .key = *key };
	return pool;
}

static void sort_members(struct datapath *datapath, struct pool *pool)
{
	if (pool->member_count)
		qsort_r(pool->members, pool->member_count, sizeof(*pool->members), compare_members,
			datapath->targets);
}

static void enrol(struct datapath *datapath, struct pool *pool, uint16_t id)
{
	*ARRAY_APPEND(pool->members, pool->member_count) = id;
	datapath->members[id].used = true;
	datapath->member_count++;
}

/* A service without members has no label, yet its totals must be dropped if it is gone. */
static void adopt_forgotten(struct datapath *datapath)
{
	const int totals = bpf_map__fd(datapath->programs->maps.forgotten_stats);
	struct pool_key key;

	for (const void *last = NULL; !bpf_map_get_next_key(totals, last, &key); last = &key)
		ensure_pool(datapath, &key);
}

int registry_adopt(struct datapath *datapath, struct error *error)
{
	const int labels = bpf_map__fd(datapath->programs->maps.backends);
	__u32 id = 0;

	for (const __u32 *last = NULL; !bpf_map_get_next_key(labels, last, &id); last = &id) {
		if (!id || id >= BACKEND_IDS || !datapath->targets[id].service ||
		    datapath->targets[id].service >= SERVICE_IDS ||
		    bpf_map_lookup_elem(labels, &id, &datapath->members[id].label))
			return fail(error,
				    "backend %u in %s is damaged; `ringlb detach` clears the pins",
				    id, datapath->pin_dir);

		const struct target *target = &datapath->targets[id];
		const struct backend_label *label = &datapath->members[id].label;
		const struct pool_key key = { target->service_address, label->service_ports,
					      target->protocol };
		struct pool *pool = ensure_pool(datapath, &key);

		datapath->members[id].health = label->health;
		datapath->members[id].joined_at = label->joined_at;
		pool->id = target->service;
		datapath->service_ids_used[pool->id] = true;
		memcpy(pool->name, label->service, sizeof(pool->name));
		enrol(datapath, pool, id);
	}
	for (size_t i = 0; i < datapath->pool_count; i++)
		sort_members(datapath, &datapath->pools[i]);
	adopt_forgotten(datapath);
	return 0;
}

int registry_check(const struct datapath *datapath, const struct config *config,
		   struct error *error)
{
	size_t pools = datapath->pool_count + datapath->retired_count;
	size_t members = datapath->member_count;

	for (size_t i = 0; i < config->service_count; i++) {
		const struct service *service = &config->services[i];
		const struct pool *pool = registry_pool(datapath, service);

		pools += !pool;
		for (size_t j = 0; j < service->backend_count; j++)
			members += !registry_member(datapath, pool, service, &service->backends[j]);
	}
	if (pools >= SERVICE_IDS)
		return fail(error,
			    "the limit of %d services is reached, counting removed ones whose "
			    "flows are still remembered; try again later",
			    SERVICE_IDS - 1);
	if (members >= BACKEND_IDS)
		return fail(error,
			    "the limit of %d backends is reached, counting removed ones whose "
			    "flows are still remembered; try again later",
			    BACKEND_IDS - 1);
	return 0;
}

/* Low ids first, so that the dump of an array starts with what matters. `free_id` only rises. */
static int follow_service(struct datapath *datapath, const struct service *service,
			  uint16_t *free_id, struct error *error)
{
	const struct pool_key key = key_of(service);
	struct pool *pool = ensure_pool(datapath, &key);
	struct pool sorted = *pool;
	int result = 0;

	pool->service = service;
	memcpy(pool->name, service->name, sizeof(pool->name));
	for (uint16_t id = 1; service->backend_count && !pool->id; id++)
		if (!datapath->service_ids_used[id])
			datapath->service_ids_used[pool->id = id] = true;

	for (size_t i = 0; i < service->backend_count && !result; i++) {
		const struct backend *backend = &service->backends[i];

		sorted.members = pool->members;

		uint16_t id = registry_member(datapath, &sorted, service, backend);

		if (!id) {
			while (datapath->members[*free_id].used)
				++*free_id;
			id = *free_id;
			datapath->targets[id] = target_of(service, backend);
			datapath->targets[id].service = pool->id;
			enrol(datapath, pool, id);
			result = counters_zero(datapath, id, error);
		}
		datapath->members[id].backend = backend;
		datapath->members[id].unnamed_sweeps = 0;
	}
	if (pool->member_count != sorted.member_count)
		sort_members(datapath, pool);
	return result;
}

/* Links every pool and member to its part of the config; those left unlinked are the removed. */
int registry_follow(struct datapath *datapath, const struct config *config, struct error *error)
{
	uint16_t free_id = 1;

	if (registry_check(datapath, config, error))
		return -1;
	for (size_t i = 0; i < datapath->pool_count; i++) {
		struct pool *pool = &datapath->pools[i];

		pool->service = NULL;
		for (size_t j = 0; j < pool->member_count; j++)
			datapath->members[pool->members[j]].backend = NULL;
	}
	for (size_t i = 0; i < config->service_count; i++)
		if (follow_service(datapath, &config->services[i], &free_id, error))
			return -1;
	return 0;
}

static enum backend_state label_state(const struct member *member)
{
	if (!member->backend)
		return BACKEND_removed;
	if (member->backend->drain)
		return BACKEND_draining;
	return member->problem ? BACKEND_no_next_hop : BACKEND_active;
}

static int write_label(struct datapath *datapath, const struct pool *pool, __u32 id,
		       struct error *error)
{
	struct member *member = &datapath->members[id];
	struct backend_label label = member->label;

	strncpy(label.service, pool->name, sizeof(label.service));
	if (member->backend)
		strncpy(label.backend, member->backend->name, sizeof(label.backend));
	if (!*label.address)
		memcpy(label.address, address_text(&datapath->targets[id].address).text,
		       sizeof(label.address));
	label.since = label.since ?: (__u32)time(NULL);
	label.state = label_state(member);
	label.service_ports = pool->key.ports;
	label.health = member->health;
	label.joined_at = member->joined_at;
	if (member->new_reason)
		strncpy(label.health_reason, member->new_reason, HEALTH_REASON_SIZE - 1);
	if (memcmp(&label, &member->label, sizeof(label)) != 0 &&
	    bpf_map_update_elem(bpf_map__fd(datapath->programs->maps.backends), &id, &label,
				BPF_ANY))
		return fail(error, "cannot register backend %s: %m", label.backend);
	member->label = label;
	free(member->new_reason);
	member->new_reason = NULL;
	return 0;
}

/* An id is taken, for any later daemon too, from when its label is written. */
int registry_write_labels(struct datapath *datapath, struct error *error)
{
	for (size_t i = 0; i < datapath->pool_count; i++)
		for (size_t j = 0; j < datapath->pools[i].member_count; j++)
			if (write_label(datapath, &datapath->pools[i],
					datapath->pools[i].members[j], error))
				return -1;
	return 0;
}

static void member_clear(struct member *member)
{
	free(member->problem);
	free(member->new_reason);
	*member = (struct member){ 0 };
}

/* For a member that no record and no table names. */
void registry_release(struct datapath *datapath, struct pool *pool, size_t index)
{
	const __u32 id = pool->members[index];

	if (bpf_map_delete_elem(bpf_map__fd(datapath->programs->maps.backends), &id) &&
	    errno != ENOENT)
		return;
	counters_keep(datapath, pool, id);
	datapath->targets[id] = (struct target){ .flags = TARGET_UNREACHABLE };
	member_clear(&datapath->members[id]);
	datapath->member_count--;
	memmove(&pool->members[index], &pool->members[index + 1],
		(--pool->member_count - index) * sizeof(*pool->members));
}

static void pool_free(const struct datapath *datapath, const struct pool *pool)
{
	for (size_t i = 0; i < pool->member_count; i++)
		member_clear(&datapath->members[pool->members[i]]);
	free(pool->members);
	free(pool->ring);
	free(pool->last_ring);
}

void registry_close(const struct datapath *datapath)
{
	for (size_t i = 0; i < datapath->pool_count; i++)
		pool_free(datapath, &datapath->pools[i]);
	free(datapath->pools);
	free(datapath->members);
}

/* Call it once no packet can be reading a directory that lists them by id. */
void registry_release_empty_pools(struct datapath *datapath)
{
	size_t kept = 0;

	for (size_t i = 0; i < datapath->pool_count; i++) {
		struct pool *pool = &datapath->pools[i];

		if (!pool->member_count) {
			if (pool->has_table)
				retired_add(datapath, pool->id);
			else
				datapath->service_ids_used[pool->id] = false;
			pool_free(datapath, pool);
			*pool = (struct pool){ .key = pool->key, .service = pool->service };
		}
		if (pool->member_count || pool->service)
			datapath->pools[kept++] = *pool;
		else
			bpf_map_delete_elem(bpf_map__fd(datapath->programs->maps.forgotten_stats),
					    &pool->key);
	}
	datapath->pool_count = kept;
}
