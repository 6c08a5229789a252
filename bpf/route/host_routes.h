/* SPDX-License-Identifier: MIT */
/*
 * Routes a reply on a host without IP forwarding, where bpf_fib_lookup() refuses to. Such a host's
 * tables are small, so the daemon keeps a copy of them here. The maps are not pinned: a new daemon
 * fills its own before it takes over.
 */
#ifndef RINGLB_ROUTE_HOST_ROUTES_H
#define RINGLB_ROUTE_HOST_ROUTES_H

#include "abi/host_routes.h"
#include "plan.h"

/* With room for two families, and for new entries beside those that they replace. */
MAP(host_rules, LPM_TRIE, struct host_key, struct source_rules, 4 * MAX_HOST_RULES,
    BPF_F_NO_PREALLOC);
MAP(host_routes, LPM_TRIE, struct host_key, struct host_route, 4 * MAX_HOST_ROUTES,
    BPF_F_NO_PREALLOC);
MAP(host_neighbours, HASH, struct host_key, struct host_neighbour, MAX_HOST_NEIGHBOURS,
    BPF_F_NO_PREALLOC);

INLINE bool host_rule_selects(const struct host_rule *rule, const struct ip_address *destination,
			      __u32 ifindex)
{
	__u32 difference = 0;

#pragma unroll
	for (int i = 0; i < 4; i++)
		difference |= (destination->words[i] ^ rule->to.words[i]) & rule->to_mask.words[i];
	return !difference && (!rule->ifindex || rule->ifindex == ifindex);
}

/* `key` has the destination. */
INLINE const struct host_route *host_route_find(const struct source_rules *source,
						struct host_key *key, __u32 ifindex)
{
#pragma nounroll
	for (__u32 i = 0; i < MAX_SOURCE_RULES && i < source->count; i++) {
		const struct host_rule *rule = &source->rules[at_most(i, MAX_SOURCE_RULES - 1)];

		if (!host_rule_selects(rule, &key->address, ifindex))
			continue;
		key->scope = rule->table;
		if (!key->scope)
			break;

		const struct host_route *route = bpf_map_lookup_elem(&host_routes, key);

		if (route && route->kind == ROUTE_REFUSES)
			break;
		if (route && route->kind != ROUTE_THROWS && route->length >= rule->shortest)
			return route;
	}
	return NULL;
}

/* `key` has the next hop. */
INLINE int host_route_resolve(struct host_key *key, struct bpf_fib_lookup *fib)
{
	key->prefix_length = 0;
	key->scope = fib->ifindex;
	key->ipv6 = !address_is_ipv4(&key->address);
	fib->family = key->ipv6 ? FAMILY_IPV6 : FAMILY_IPV4;
	if (key->ipv6)
		*(struct ip_address *)fib->ipv6_dst = key->address;
	else
		fib->ipv4_dst = key->address.words[3];

	const struct host_neighbour *neighbour = bpf_map_lookup_elem(&host_neighbours, key);

	if (!neighbour)
		return BPF_FIB_LKUP_RET_NO_NEIGH;
	__builtin_memcpy(fib->dmac, neighbour->mac, ETH_ALEN);

	const struct egress_link *link = bpf_map_lookup_elem(&egress_links, &key->scope);

	if (link)
		__builtin_memcpy(fib->smac, link->mac, ETH_ALEN);
	return BPF_FIB_LKUP_RET_SUCCESS;
}

/*
 * Answers as bpf_fib_lookup() does, but always with the MTU, and so never FRAG_NEEDED. It answers
 * FWD_DISABLED too when the host's tables were too large to copy.
 */
VERIFIED_ONCE int host_route_lookup(struct bpf_fib_lookup *fib)
{
	if (!fib)
		return BPF_FIB_LKUP_RET_NOT_FWDED;

	const bool ipv6 = fib->family == FAMILY_IPV6;
	struct host_key key = { .prefix_length = HOST_KEY_BITS, .ipv6 = ipv6 };

	key.address = ipv6 ? *(struct ip_address *)fib->ipv6_src : address_from_ipv4(fib->ipv4_src);

	const struct source_rules *source = bpf_map_lookup_elem(&host_rules, &key);

	if (!source)
		return BPF_FIB_LKUP_RET_FWD_DISABLED;
	key.address = ipv6 ? *(struct ip_address *)fib->ipv6_dst : address_from_ipv4(fib->ipv4_dst);
	/* No router passes a packet on to fe80::/10. */
	if ((key.address.words[0] & bpf_htonl(0xffc00000)) == bpf_htonl(0xfe800000))
		return BPF_FIB_LKUP_RET_NOT_FWDED;

	const struct host_route *route = host_route_find(source, &key, fib->ifindex);

	if (!route)
		return BPF_FIB_LKUP_RET_NOT_FWDED;
	fib->ifindex = route->ifindex;
	fib->mtu_result = route->mtu;
	if (route->kind == ROUTE_BY_ROUTER)
		key.address = route->router;
	return host_route_resolve(&key, fib);
}

#endif
