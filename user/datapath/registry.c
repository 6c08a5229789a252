// SPDX-License-Identifier: MIT
/*
 * Gives services and backends the ids that records and tables name them by. A backend is known by
 * its service's address, protocol and ports, and by its own mode, address and port; a change to any
 * of these makes a new one, while the old one drains. Ids are released in garbage.c.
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

/* With all that never changes; egress.c adds the route. */
static struct backend_entry entry_of(const struct service *service, const struct backend *backend)
{
	const bool maps_port =
		service->mode == MODE_NAT && backend->port && backend->port != service->ports.first;

	return (struct backend_entry){
		.mode = service->mode,
		.flags = BACKEND_IS_UNREACHABLE,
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

static int compare_entries(const struct backend_entry *a, const struct backend_entry *b)
{
	const int by_address = address_compare(&a->address, &b->address);

	return by_address ? by_address : a->mode != b->mode ? a->mode - b->mode : a->port - b->port;
}

static int compare_backends(const void *a, const void *b, void *entries)
{
	return compare_entries((struct backend_entry *)entries + *(const uint16_t *)a,
			       (struct backend_entry *)entries + *(const uint16_t *)b);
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

struct wanted_backend {
	struct backend_entry entry;
	const struct backend_entry *entries;
};

static int compare_to_backend(const void *key, const void *id)
{
	const struct wanted_backend *wanted = key;

	return compare_entries(&wanted->entry, &wanted->entries[*(const uint16_t *)id]);
}

/* The id of a backend, or 0. `pool` may be NULL. */
uint16_t registry_id(const struct datapath *datapath, const struct pool *pool,
		     const struct service *service, const struct backend *backend)
{
	const struct wanted_backend wanted = { entry_of(service, backend), datapath->entries };
	const uint16_t *id = pool && pool->backend_count
				     ? bsearch(&wanted, pool->ids, pool->backend_count, sizeof(*id),
					       compare_to_backend)
				     : NULL;

	return id ? *id : 0;
}

uint16_t datapath_backend_id(const struct datapath *datapath, const struct service *service,
			     const struct backend *backend)
{
	return registry_id(datapath, registry_pool(datapath, service), service, backend);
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

static void sort_backends(struct datapath *datapath, struct pool *pool)
{
	if (pool->backend_count)
		qsort_r(pool->ids, pool->backend_count, sizeof(*pool->ids), compare_backends,
			datapath->entries);
}

static void enrol(struct datapath *datapath, struct pool *pool, uint16_t id)
{
	*ARRAY_APPEND(pool->ids, pool->backend_count) = id;
	datapath->backends[id].used = true;
	datapath->backend_count++;
}

/* A service without backends has no label, yet its totals must be dropped if it is gone. */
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
		if (!id || id >= BACKEND_IDS || !datapath->entries[id].service ||
		    datapath->entries[id].service >= SERVICE_IDS ||
		    bpf_map_lookup_elem(labels, &id, &datapath->backends[id].label))
			return fail(error,
				    "backend %u in %s is damaged; `ringlb detach` clears the pins",
				    id, datapath->pin_dir);

		const struct backend_entry *entry = &datapath->entries[id];
		const struct backend_label *label = &datapath->backends[id].label;
		const struct pool_key key = { entry->service_address, label->service_ports,
					      entry->protocol };
		struct pool *pool = ensure_pool(datapath, &key);

		datapath->backends[id].health = label->health;
		datapath->backends[id].joined_at = label->joined_at;
		pool->id = entry->service;
		datapath->service_ids_used[pool->id] = true;
		memcpy(pool->name, label->service, sizeof(pool->name));
		enrol(datapath, pool, id);
	}
	for (size_t i = 0; i < datapath->pool_count; i++)
		sort_backends(datapath, &datapath->pools[i]);
	adopt_forgotten(datapath);
	return 0;
}

int registry_check(const struct datapath *datapath, const struct config *config,
		   struct error *error)
{
	size_t pools = datapath->pool_count + datapath->retired_count;
	size_t backends = datapath->backend_count;

	for (size_t i = 0; i < config->service_count; i++) {
		const struct service *service = &config->services[i];
		const struct pool *pool = registry_pool(datapath, service);

		pools += !pool;
		for (size_t j = 0; j < service->backend_count; j++)
			backends += !registry_id(datapath, pool, service, &service->backends[j]);
	}
	if (pools >= SERVICE_IDS)
		return fail(error,
			    "the limit of %d services is reached, counting removed ones whose "
			    "flows are still remembered; try again later",
			    SERVICE_IDS - 1);
	if (backends >= BACKEND_IDS)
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

		sorted.ids = pool->ids;

		uint16_t id = registry_id(datapath, &sorted, service, backend);

		if (!id) {
			while (datapath->backends[*free_id].used)
				++*free_id;
			id = *free_id;
			datapath->entries[id] = entry_of(service, backend);
			datapath->entries[id].service = pool->id;
			enrol(datapath, pool, id);
			result = counters_zero(datapath, id, error);
		}
		datapath->backends[id].config = backend;
		datapath->backends[id].unnamed_sweeps = 0;
	}
	if (pool->backend_count != sorted.backend_count)
		sort_backends(datapath, pool);
	return result;
}

/* Links every pool and backend to its part of the config; those left unlinked are the removed. */
int registry_follow(struct datapath *datapath, const struct config *config, struct error *error)
{
	uint16_t free_id = 1;

	if (registry_check(datapath, config, error))
		return -1;
	for (size_t i = 0; i < datapath->pool_count; i++) {
		struct pool *pool = &datapath->pools[i];

		pool->service = NULL;
		for (size_t j = 0; j < pool->backend_count; j++)
			datapath->backends[pool->ids[j]].config = NULL;
	}
	for (size_t i = 0; i < config->service_count; i++)
		if (follow_service(datapath, &config->services[i], &free_id, error))
			return -1;
	return 0;
}

static enum backend_state label_state(const struct pool_backend *backend)
{
	if (!backend->config)
		return BACKEND_removed;
	if (backend->config->drain)
		return BACKEND_draining;
	return backend->problem ? BACKEND_no_next_hop : BACKEND_active;
}

static int write_label(struct datapath *datapath, const struct pool *pool, __u32 id,
		       struct error *error)
{
	struct pool_backend *backend = &datapath->backends[id];
	struct backend_label label = backend->label;

	strncpy(label.service, pool->name, sizeof(label.service));
	if (backend->config)
		strncpy(label.backend, backend->config->name, sizeof(label.backend));
	if (!*label.address)
		memcpy(label.address, address_text(&datapath->entries[id].address).text,
		       sizeof(label.address));
	label.since = label.since ?: (__u32)time(NULL);
	label.state = label_state(backend);
	label.service_ports = pool->key.ports;
	label.health = backend->health;
	label.joined_at = backend->joined_at;
	if (backend->new_reason)
		strncpy(label.health_reason, backend->new_reason, HEALTH_REASON_SIZE - 1);
	if (memcmp(&label, &backend->label, sizeof(label)) != 0 &&
	    bpf_map_update_elem(bpf_map__fd(datapath->programs->maps.backends), &id, &label,
				BPF_ANY))
		return fail(error, "cannot register backend %s: %m", label.backend);
	backend->label = label;
	free(backend->new_reason);
	backend->new_reason = NULL;
	return 0;
}

/* An id is taken, for any later daemon too, from when its label is written. */
int registry_write_labels(struct datapath *datapath, struct error *error)
{
	for (size_t i = 0; i < datapath->pool_count; i++)
		for (size_t j = 0; j < datapath->pools[i].backend_count; j++)
			if (write_label(datapath, &datapath->pools[i], datapath->pools[i].ids[j],
					error))
				return -1;
	return 0;
}

static void backend_clear(struct pool_backend *backend)
{
	free(backend->problem);
	free(backend->new_reason);
	*backend = (struct pool_backend){ 0 };
}

/* For a backend that no record and no table names. */
void registry_release(struct datapath *datapath, struct pool *pool, size_t index)
{
	const __u32 id = pool->ids[index];

	if (bpf_map_delete_elem(bpf_map__fd(datapath->programs->maps.backends), &id) &&
	    errno != ENOENT)
		return;
	counters_keep(datapath, pool, id);
	snat_forget(datapath, id);
	datapath->entries[id] = (struct backend_entry){ .flags = BACKEND_IS_UNREACHABLE };
	backend_clear(&datapath->backends[id]);
	datapath->backend_count--;
	memmove(&pool->ids[index], &pool->ids[index + 1],
		(--pool->backend_count - index) * sizeof(*pool->ids));
}

static void pool_free(const struct datapath *datapath, const struct pool *pool)
{
	for (size_t i = 0; i < pool->backend_count; i++)
		backend_clear(&datapath->backends[pool->ids[i]]);
	free(pool->ids);
	free(pool->ring);
	free(pool->last_ring);
}

void registry_close(const struct datapath *datapath)
{
	for (size_t i = 0; i < datapath->pool_count; i++)
		pool_free(datapath, &datapath->pools[i]);
	free(datapath->pools);
	free(datapath->backends);
}

/* Call it once no packet can be reading a service table that lists them by id. */
void registry_release_empty_pools(struct datapath *datapath)
{
	size_t kept = 0;

	for (size_t i = 0; i < datapath->pool_count; i++) {
		struct pool *pool = &datapath->pools[i];

		if (!pool->backend_count) {
			if (pool->has_table)
				retired_add(datapath, pool->id);
			else
				datapath->service_ids_used[pool->id] = false;
			pool_free(datapath, pool);
			*pool = (struct pool){ .key = pool->key, .service = pool->service };
		}
		if (pool->backend_count || pool->service)
			datapath->pools[kept++] = *pool;
		else
			bpf_map_delete_elem(bpf_map__fd(datapath->programs->maps.forgotten_stats),
					    &pool->key);
	}
	datapath->pool_count = kept;
}
