/* SPDX-License-Identifier: MIT */
/* The way back to a client, from the kernel's routing table. */
#ifndef RINGLB_CLIENT_ROUTE_H
#define RINGLB_CLIENT_ROUTE_H

#include "client_groups.h"
#include "maps.h"
#include "parse.h"

enum { CLIENT_HOP_PAIRS = 4096 };

/* A lookup costs more than the rest of a packet, so its answer is kept for the current second. */
struct client_hop {
	struct ip_address delegate;
	__u32 second;
	__u32 reply_origin;
	struct hop hop;
};

struct client_hop_pair {
	struct client_hop newer, older;
};

MAP(client_hops, PERCPU_ARRAY, __u32, struct client_hop_pair, CLIENT_HOP_PAIRS, 0);

struct client_groups client_groups;

/* Whom a route is asked for. */
struct way_back {
	struct ip_address delegate;
	const struct target *target;
	__u32 now;
	bool ipv6;
};

INLINE struct way_back way_back_of(const struct datagram *ip, const struct target *target,
				   __u32 now)
{
	return (struct way_back){ group_delegate(&client_groups, &ip->destination, ip->ipv6, now),
				  target, now, ip->ipv6 };
}

INLINE struct client_hop_pair *client_hop_pair(const struct way_back *way)
{
	const __u64 hash =
		hash_mix(hash_address(settings.secret.client, &way->delegate, way->ipv6));

	/* The origin comes last, as it is known only once the flow's record has arrived. */
	return array_at(&client_hops,
			((hash >> 32) + way->target->reply_origin) % CLIENT_HOP_PAIRS);
}

INLINE bool client_hop_is(const struct client_hop *kept, const struct way_back *way)
{
	return kept->second == way->now && kept->reply_origin == way->target->reply_origin &&
	       address_equal_in(&kept->delegate, &way->delegate, way->ipv6);
}

INLINE const struct hop *client_hop_kept(const struct way_back *way)
{
	const struct client_hop_pair *pair = client_hop_pair(way);

	if (!pair)
		return NULL;
	if (LIKELY(client_hop_is(&pair->newer, way)))
		return &pair->newer.hop;
	return client_hop_is(&pair->older, way) ? &pair->older.hop : NULL;
}

INLINE void client_hop_keep(const struct way_back *way, const struct bpf_fib_lookup *found)
{
	const struct exit *exit = array_at(&exits, found->ifindex);
	struct client_hop_pair *pair = client_hop_pair(way);

	if (!exit || !exit->ifindex || !pair)
		return;

	struct client_hop *kept = &pair->newer;

	pair->older = *kept;
	*kept = (struct client_hop){
		.delegate = way->delegate,
		.second = way->now,
		.reply_origin = way->target->reply_origin,
		.hop = { .vlan = exit->vlan, .room = found->mtu_result, .ifindex = exit->ifindex },
	};
	__builtin_memcpy(kept->hop.macs, found->dmac, ETH_ALEN);
	__builtin_memcpy((__u8 *)kept->hop.macs + ETH_ALEN, found->smac, ETH_ALEN);
}

/*
 * Fills in `route` for a reply of `length` bytes, or returns why there is none. If the reply is too
 * big only the MTU is set. Where XDP can send it by itself, client_hop_kept() then says how.
 */
INLINE enum drop_reason client_route(struct frame frame, const struct way_back *way, __u32 length,
				     struct route *route)
{
	const struct target *target = way->target;
	struct bpf_fib_lookup lookup = {
		.family = way->ipv6 ? FAMILY_IPV6 : FAMILY_IPV4,
		.tot_len = length,
		.ifindex = target->route.ifindex,
	};

	if (way->ipv6) {
		*(struct ip_address *)lookup.ipv6_src = target->service_address;
		*(struct ip_address *)lookup.ipv6_dst = way->delegate;
	} else {
		lookup.ipv4_src = target->service_address.words[3];
		lookup.ipv4_dst = way->delegate.words[3];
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
		client_hop_keep(way, &lookup);
	return DROP_none;
}

#endif
