// SPDX-License-Identifier: MIT
/*
 * Sets of client prefixes, such as allow and deny. A set is keyed by its own digest and never
 * edited, so a service passes from one whole set to another when the service table is switched.
 */
#include <stdlib.h>
#include <string.h>

#include <xxhash.h>

#include "base/memory.h"
#include "datapath/internal.h"

enum { DIGEST_BITS = 64, MAPPED_IPV4_BITS = 96 };
/* A digest that no set has, and so allows nobody. */
enum { EMPTY_SET = 1 };

/* In a longest-prefix map, where IPv4 has its mapped form. */
uint32_t rules_mapped_length(const struct prefix *prefix)
{
	return prefix->length + (address_is_ipv4(&prefix->address) ? MAPPED_IPV4_BITS : 0);
}

static struct rule_set *ensure_set(struct datapath *datapath, const struct bpf_map *map,
				   uint64_t digest)
{
	for (size_t i = 0; i < datapath->rule_set_count; i++)
		if (datapath->rule_sets[i].map == map && datapath->rule_sets[i].digest == digest)
			return &datapath->rule_sets[i];

	struct rule_set *set = ARRAY_APPEND(datapath->rule_sets, datapath->rule_set_count);

	*set = (struct rule_set){ .map = map, .digest = digest };
	return set;
}

/*
 * In the pinned map a whole set has this key, which is shorter than any of its prefixes. Filling it
 * again would, for a moment, allow a prefix that is both allowed and denied.
 */
static struct rule seal_of(uint64_t digest)
{
	return (struct rule){ .prefix_length = DIGEST_BITS - 1,
			      .rule_set = { (__u32)digest, digest >> 32 } };
}

/* Finds the sets in the pinned map. A daemon may have died while it filled one. */
void rules_adopt(struct datapath *datapath)
{
	const struct bpf_map *map = datapath->programs->maps.rules;
	struct rule key;
	uint64_t digest;

	for (const void *last = NULL; !bpf_map_get_next_key(bpf_map__fd(map), last, &key);
	     last = &key) {
		memcpy(&digest, key.rule_set, sizeof(digest));

		struct rule_set *set = ensure_set(datapath, map, digest);

		if (key.prefix_length < DIGEST_BITS)
			set->whole = true;
		else
			*ARRAY_APPEND(set->keys, set->key_count) = key;
	}
}

/* Keeps a set through the next pruning. Returns it if it must be filled, else NULL. */
struct rule_set *rules_begin(struct datapath *datapath, const struct bpf_map *map, uint64_t digest)
{
	struct rule_set *set = ensure_set(datapath, map, digest);
	const bool whole = set->whole;

	set->wanted = set->whole = true;
	return whole ? NULL : set;
}

/* Of two equal prefixes the later stands. After a failure the set must be filled again. */
int rules_put(struct rule_set *set, const struct prefix_list *list, const void *value)
{
	for (size_t i = 0; i < list->count; i++) {
		struct rule *key = ARRAY_APPEND(set->keys, set->key_count);

		key->prefix_length = DIGEST_BITS + rules_mapped_length(&list->items[i]);
		memcpy(key->rule_set, &set->digest, sizeof(key->rule_set));
		key->address = list->items[i].address;
		if (bpf_map_update_elem(bpf_map__fd(set->map), key, value, BPF_ANY)) {
			set->whole = false;
			return -1;
		}
	}
	return 0;
}

static uint64_t digest_list(const struct prefix_list *list, uint64_t seed)
{
	return XXH3_64bits_withSeed(list->items, list->count * sizeof(*list->items), seed);
}

static int fill_set(struct rule_set *set, const struct service *service)
{
	struct prefix everything = { .length = 0 };
	const struct prefix_list everyone = { &everything, 1 };
	const struct rule seal = seal_of(set->digest);
	const __u32 allowed = 1, denied = 0;

	return rules_put(set, &everyone, service->allow.count ? &denied : &allowed) ||
	       rules_put(set, &service->allow, &allowed) ||
	       rules_put(set, &service->deny, &denied) ||
	       bpf_map_update_elem(bpf_map__fd(set->map), &seal, &denied, BPF_ANY);
}

/*
 * Format 2 did not pin the prefixes. A service that is gone by the upgrade then serves only its
 * recorded flows, unless it is known to have others.
 */
static bool rules_are_lost(const struct datapath *datapath, const struct pool *pool)
{
	for (size_t i = 0; i < pool->backend_count; i++)
		if (datapath->entries[pool->ids[i]].unrecorded_at[UNRECORDED_FLOW])
			return false;
	return pool->id && datapath->programs->rodata->constants.old_format2;
}

/*
 * Loads the service's prefixes unless they are there, and keeps them through the next pruning. The
 * digest is 0 if it has none. A removed service keeps those that it had last, also over a restart.
 */
int rules_add(struct datapath *datapath, const struct pool *pool, __u64 *digest,
	      struct error *error)
{
	const struct bpf_map *rules = datapath->programs->maps.rules;
	const int last_sets = bpf_map__fd(datapath->programs->maps.rule_sets);
	const struct service *service = pool->service;
	const __u32 id = pool->id;

	*digest = 0;
	if (!service) {
		if (id && bpf_map_lookup_elem(last_sets, &id, digest))
			return fail(error, "cannot read the prefixes of %s: %m", pool->name);
		if (!*digest && rules_are_lost(datapath, pool)) {
			*digest = EMPTY_SET;
			if (bpf_map_update_elem(last_sets, &id, digest, BPF_ANY))
				return fail(error, "cannot load the prefixes of %s: %m",
					    pool->name);
		}
		if (*digest)
			ensure_set(datapath, rules, *digest)->wanted = true;
		return 0;
	}
	if (service->allow.count || service->deny.count)
		*digest = digest_list(&service->deny, digest_list(&service->allow, 0));

	struct rule_set *set = *digest ? rules_begin(datapath, rules, *digest) : NULL;

	if ((set && fill_set(set, service)) ||
	    (id && bpf_map_update_elem(last_sets, &id, digest, BPF_ANY)))
		return fail(error, "cannot load the prefixes of %s: %m", service->name);
	return 0;
}

/* Removes the sets that rules_begin() has not asked for since the last time. */
void rules_prune(struct datapath *datapath)
{
	for (size_t i = datapath->rule_set_count; i--;) {
		struct rule_set *set = &datapath->rule_sets[i];

		if (set->wanted) {
			set->wanted = false;
			continue;
		}

		const struct rule seal = seal_of(set->digest);

		bpf_map_delete_elem(bpf_map__fd(set->map), &seal);
		for (size_t j = 0; j < set->key_count; j++)
			bpf_map_delete_elem(bpf_map__fd(set->map), &set->keys[j]);
		free(set->keys);
		*set = datapath->rule_sets[--datapath->rule_set_count];
	}
}

/* Leaves them in the map, for programs that go on without us. */
void rules_forget(struct datapath *datapath)
{
	while (datapath->rule_set_count)
		free(datapath->rule_sets[--datapath->rule_set_count].keys);
}
