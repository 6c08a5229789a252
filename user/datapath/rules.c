// SPDX-License-Identifier: MIT
/*
 * The allow and deny prefixes. A set of them is keyed by its own digest and never edited, so a
 * service passes from one whole set to another when the directory is switched.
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

static int put(const struct datapath *datapath, struct rule_set *set, const struct prefix *prefix,
	       __u32 allowed)
{
	struct rule *key = ARRAY_APPEND(set->keys, set->key_count);

	key->prefix_length = DIGEST_BITS + rules_mapped_length(prefix);
	memcpy(key->rule_set, &set->digest, sizeof(key->rule_set));
	key->address = prefix->address;
	return bpf_map_update_elem(bpf_map__fd(datapath->programs->maps.rules), key, &allowed,
				   BPF_ANY);
}

static int put_list(const struct datapath *datapath, struct rule_set *set,
		    const struct prefix_list *list, bool allowed)
{
	for (size_t i = 0; i < list->count; i++)
		if (put(datapath, set, &list->items[i], allowed))
			return -1;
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
	const struct prefix everyone = { 0 };

	*digest = digest_list(&service->deny, digest_list(&service->allow, 0));
	for (size_t i = 0; i < datapath->rule_set_count; i++) {
		if (datapath->rule_sets[i].digest == *digest) {
			datapath->rule_sets[i].wanted = true;
			return 0;
		}
	}

	struct rule_set *set = ARRAY_APPEND(datapath->rule_sets, datapath->rule_set_count);

	set->digest = *digest;
	/* Of two equal prefixes the later stands. */
	if (put(datapath, set, &everyone, !service->allow.count) ||
	    put_list(datapath, set, &service->allow, true) ||
	    put_list(datapath, set, &service->deny, false)) {
		set->digest = 0;
		return fail(error, "cannot load the prefixes of %s: %m", service->name);
	}
	set->wanted = true;
	return 0;
}

/* Removes the sets that rules_add() has not asked for since the last time. */
void rules_prune(struct datapath *datapath)
{
	for (size_t i = datapath->rule_set_count; i--;) {
		struct rule_set *set = &datapath->rule_sets[i];

		if (set->wanted) {
			set->wanted = false;
			continue;
		}
		for (size_t j = 0; j < set->key_count; j++)
			bpf_map_delete_elem(bpf_map__fd(datapath->programs->maps.rules),
					    &set->keys[j]);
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
