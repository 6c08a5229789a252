// SPDX-License-Identifier: MIT
/*
 * Sets of client prefixes, such as allow and deny. A set is keyed by its own digest and never
 * edited, so a service passes from one whole set to another when the directory is switched.
 */
#include <stdlib.h>
#include <string.h>

#include <xxhash.h>

#include "base/memory.h"
#include "datapath/internal.h"

enum { DIGEST_BITS = 64, MAPPED_IPV4_BITS = 96 };

/* In a longest-prefix map, where IPv4 has its mapped form. */
uint32_t rules_mapped_length(const struct prefix *prefix)
{
	return prefix->length + (address_is_ipv4(&prefix->address) ? MAPPED_IPV4_BITS : 0);
}

/* Keeps a set through the next pruning. Returns it if it is new and must be filled, else NULL. */
struct rule_set *rules_begin(struct datapath *datapath, const struct bpf_map *map, uint64_t digest)
{
	for (size_t i = 0; i < datapath->rule_set_count; i++) {
		if (datapath->rule_sets[i].map == map && datapath->rule_sets[i].digest == digest) {
			datapath->rule_sets[i].wanted = true;
			return NULL;
		}
	}

	struct rule_set *set = ARRAY_APPEND(datapath->rule_sets, datapath->rule_set_count);

	*set = (struct rule_set){ .map = map, .digest = digest, .wanted = true };
	return set;
}

/* Of two equal prefixes the later stands. A failure leaves the set to the next pruning. */
int rules_put(struct rule_set *set, const struct prefix_list *list, const void *value)
{
	for (size_t i = 0; i < list->count; i++) {
		struct rule *key = ARRAY_APPEND(set->keys, set->key_count);

		key->prefix_length = DIGEST_BITS + rules_mapped_length(&list->items[i]);
		memcpy(key->rule_set, &set->digest, sizeof(key->rule_set));
		key->address = list->items[i].address;
		if (bpf_map_update_elem(bpf_map__fd(set->map), key, value, BPF_ANY)) {
			set->digest = 0;
			set->wanted = false;
			return -1;
		}
	}
	return 0;
}

static uint64_t digest_list(const struct prefix_list *list, uint64_t seed)
{
	return XXH3_64bits_withSeed(list->items, list->count * sizeof(*list->items), seed);
}

/* Loads the service's prefixes unless they are there, and keeps them through the next pruning. */
int rules_add(struct datapath *datapath, const struct service *service, __u64 *digest,
	      struct error *error)
{
	struct prefix everything = { .length = 0 };
	const struct prefix_list everyone = { &everything, 1 };
	const __u32 allowed = 1, denied = 0;

	*digest = digest_list(&service->deny, digest_list(&service->allow, 0));

	struct rule_set *set = rules_begin(datapath, datapath->programs->maps.rules, *digest);

	if (set &&
	    (rules_put(set, &everyone, service->allow.count ? &denied : &allowed) ||
	     rules_put(set, &service->allow, &allowed) || rules_put(set, &service->deny, &denied)))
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
