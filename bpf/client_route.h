/* SPDX-License-Identifier: MIT */
/* The way back to a client, from the kernel's routing table. */
#ifndef RINGLB_CLIENT_ROUTE_H
#define RINGLB_CLIENT_ROUTE_H

#include "maps.h"
#include "parse.h"

enum { CLIENT_HOP_BITS = 12 };

/* A lookup costs more than the rest of a packet, so its answer is kept for the current second. */
struct client_hop {
	struct ip_address client;
	__u32 second;
	__u32 service;
	struct hop hop;
};

struct client_hop_pair {
	struct client_hop newer, older;
};

MAP(client_hops, PERCPU_ARRAY, __u32, struct client_hop_pair, 1 << CLIENT_HOP_BITS, 0);

INLINE struct client_hop_pair *client_hop_pair(const struct datagram *ip)
{
	const __u64 hash =
		hash_mix(hash_address(settings.secret.client, &ip->destination, ip->ipv6));

	return array_at(&client_hops, hash >> (64 - CLIENT_HOP_BITS));
}

INLINE bool client_hop_is(const struct client_hop *kept, const struct datagram *ip,
			  const struct target *target, __u32 now)
{
	return address_equal(&kept->client, &ip->destination) && kept->second == now &&
	       kept->service == target->service;
}

INLINE const struct hop *client_hop_kept(const struct datagram *ip, const struct target *target,
					 __u32 now)
{
	const struct client_hop_pair *pair = client_hop_pair(ip);

	if (!pair)
		return NULL;
	if (LIKELY(client_hop_is(&pair->newer, ip, target, now)))
		return &pair->newer.hop;
	return client_hop_is(&pair->older, ip, target, now) ? &pair->older.hop : NULL;
}

INLINE void client_hop_keep(const struct datagram *ip, const struct target *target,
			    const struct bpf_fib_lookup *found, __u32 now)
{
	const struct exit *exit = array_at(&exits, found->ifindex);
	struct client_hop_pair *pair = client_hop_pair(ip);

	if (!exit || !exit->ifindex || !pair)
		return;

	struct client_hop *kept = &pair->newer;

	pair->older = *kept;
	*kept = (struct client_hop){
		.client = ip->destination,
		.second = now,
		.service = target->service,
		.hop = { .vlan = exit->vlan, .room = found->mtu_result, .ifindex = exit->ifindex },
	};
	__builtin_memcpy(kept->hop.macs, found->dmac, ETH_ALEN);
	__builtin_memcpy((__u8 *)kept->hop.macs + ETH_ALEN, found->smac, ETH_ALEN);
}

/*
 * Fills in `route` for a reply of `length` bytes, or returns why there is none. If the reply is too
 * big only the MTU is set. Where XDP can send it by itself, client_hop_kept() then says how.
 */
INLINE enum drop_reason client_route(struct frame frame, const struct datagram *ip, __u32 length,
				     const struct target *target, struct route *route)
{
	struct bpf_fib_lookup lookup = {
		.family = ip->ipv6 ? FAMILY_IPV6 : FAMILY_IPV4,
		.tot_len = length,
		.ifindex = target->route.ifindex,
	};

	if (ip->ipv6) {
		*(struct ip_address *)lookup.ipv6_src = target->service_address;
		*(struct ip_address *)lookup.ipv6_dst = ip->destination;
	} else {
		lookup.ipv4_src = target->service_address.words[3];
		lookup.ipv4_dst = ip->destination.words[3];
	}

	const long result = bpf_fib_lookup(frame.context, &lookup, sizeof(lookup), 0);

	if (result == BPF_FIB_LKUP_RET_FWD_DISABLED)
		return DROP_forwarding_off;
	if (result != BPF_FIB_LKUP_RET_SUCCESS && result != BPF_FIB_LKUP_RET_NO_NEIGH &&
	    result != BPF_FIB_LKUP_RET_FRAG_NEEDED)
		return DROP_no_route_to_client;
	route->via = lookup.family == FAMILY_IPV6 ? *(struct ip_address *)lookup.ipv6_dst
						  : address_from_ipv4(lookup.ipv4_dst);
	route->ifindex = lookup.ifindex;
	route->mtu = lookup.mtu_result;
	if (result == BPF_FIB_LKUP_RET_SUCCESS && !frame.is_skb)
		client_hop_keep(ip, target, &lookup, clock_now());
	return DROP_none;
}

#endif
