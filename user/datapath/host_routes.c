// SPDX-License-Identifier: MIT
/*
 * Keeps the programs' copy of the kernel's rules, routes and neighbours, by which nat replies go
 * where IP forwarding is off. It is kept where forwarding is on too, which may change at any time.
 */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "datapath/internal.h"
#include "net/routing.h"

static int compare_keys(const void *a, const void *b)
{
	return memcmp(a, b, sizeof(struct host_key));
}

/* Deletes every key but these, which it sorts. */
static void keep_only(int map, struct host_key *keys, size_t count)
{
	struct host_key *others = NULL, key;
	size_t other_count = 0;

	qsort(keys, count, sizeof(*keys), compare_keys);
	for (const void *last = NULL; !bpf_map_get_next_key(map, last, &key); last = &key)
		if (!bsearch(&key, keys, count, sizeof(*keys), compare_keys))
			*ARRAY_APPEND(others, other_count) = key;
	for (size_t i = 0; i < other_count; i++)
		bpf_map_delete_elem(map, &others[i]);
	free(others);
}

/*
 * Each item is a key and then its value. New ones go in before old ones go out, so that a packet
 * always finds one. Sets errno.
 */
static int replace_all(const struct bpf_map *map, const void *items, size_t count, size_t size)
{
	struct host_key *keys = memory_zeroed(count + 1, sizeof(*keys));
	int failure = 0;

	for (size_t i = 0; i < count; i++) {
		const struct host_key *key = (const void *)((const char *)items + i * size);

		keys[i] = *key;
		failure = bpf_map_update_elem(bpf_map__fd(map), key, key + 1, BPF_ANY) ?: failure;
	}
	keep_only(bpf_map__fd(map), keys, count);
	free(keys);
	errno = -failure;
	return failure;
}

/* One that finds no room is left to tc, which asks the kernel. */
static void copy_neighbours(const struct datapath *datapath, bool whole)
{
	const struct bpf_map *map = datapath->programs->maps.host_neighbours;
	const struct neighbour_news news = net_neighbour_news(datapath->net, whole);

	if (news.whole)
		replace_all(map, news.items, news.count, sizeof(*news.items));
	for (size_t i = 0; !news.whole && i < news.count; i++) {
		const struct neighbour_item *item = &news.items[i];

		if (!item->resolved ||
		    bpf_map_update_elem(bpf_map__fd(map), &item->key, &item->value, BPF_ANY))
			bpf_map_delete_elem(bpf_map__fd(map), &item->key);
	}
	free(news.items);
}

int datapath_copy_routes(struct datapath *datapath, struct error *error)
{
	const struct balancer_bpf *programs = datapath->programs;

	if (!datapath->has_nat)
		return 0;
	copy_neighbours(datapath, !datapath->routing_version);

	const struct routing *routing = net_routing(datapath->net);

	if (!routing->version)
		return fail(error, "cannot read this host's routes");
	if (routing->version == datapath->routing_version)
		return 0;
	if (replace_all(programs->maps.host_routes, routing->routes, routing->route_count,
			sizeof(*routing->routes)) ||
	    replace_all(programs->maps.host_rules, routing->sources, routing->source_count,
			sizeof(*routing->sources)))
		return fail(error, "cannot publish this host's routes: %m");
	datapath->routing_version = routing->version;
	return 0;
}

int host_routes_follow(struct datapath *datapath, struct error *error)
{
	datapath->has_nat = false;
	for (size_t i = 0; i < datapath->pool_count; i++)
		for (size_t j = 0; j < datapath->pools[i].backend_count; j++)
			datapath->has_nat |=
				datapath->entries[datapath->pools[i].ids[j]].mode == MODE_NAT;
	return datapath_copy_routes(datapath, error);
}
