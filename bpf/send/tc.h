/* SPDX-License-Identifier: MIT */
/*
 * Rewrites, sends and counts in tc: through any kind of link, to a neighbour that is still to be
 * resolved, merged by GRO, or in fragments. Netfilter sees none of it.
 */
#ifndef RINGLB_SEND_TC_H
#define RINGLB_SEND_TC_H

#include <linux/if_packet.h>
#include <linux/pkt_cls.h>

#include "count/sampling.h"
#include "rewrite/proxy.h"
#include "rewrite/skb.h"
#include "send/refuse.h"

/* The frame was used up to make fragments. Not a drop, so not TC_ACT_SHOT. */
enum { TC_SPENT = TC_ACT_STOLEN };

__u32 probes_sent;

INLINE int tc_drop(enum drop_reason reason)
{
	count_drop(reason);
	return TC_ACT_SHOT;
}

/* Unlike a plain redirect this brings a route, without which a local source would be martian. */
INLINE int tc_deliver_here(struct __sk_buff *skb)
{
	bpf_skb_change_type(skb, PACKET_HOST);
	return (int)bpf_redirect_neigh(LOOPBACK_IFINDEX, NULL, 0, 0);
}

/* To the same MAC as XDP would, if there is one. The route's link adds any tag. */
VERIFIED_ONCE int tc_transmit(struct __sk_buff *skb, const struct hop *hop,
			      const struct route *route)
{
	struct bpf_redir_neigh neighbour = { .nh_family = FAMILY_IPV6 };
	__u32 *macs = frame_at(frame_of_skb(skb), 0, sizeof(hop->macs));

	if (!hop || !route || !macs)
		return TC_ACT_SHOT;
	if (route->ifindex == LOOPBACK_IFINDEX)
		return tc_deliver_here(skb);
	if (hop->room) {
		__builtin_memcpy(macs, hop->macs, sizeof(hop->macs));
		return (int)bpf_redirect(route->ifindex, 0);
	}
	if (address_is_ipv4(&route->via)) {
		neighbour.nh_family = FAMILY_IPV4;
		neighbour.ipv4_nh = route->via.words[3];
	} else {
		*(struct ip_address *)neighbour.ipv6_nh = route->via;
	}
	return (int)bpf_redirect_neigh(route->ifindex, &neighbour, sizeof(neighbour), 0);
}

/* The fragments come back through tc, which finds the decision where a punt has it. */
INLINE int tc_fragment(struct __sk_buff *skb, const struct datagram *ip, int decision, __s32 mtu,
		       enum origin origin)
{
	struct punt_header *header = frame_at(frame_of_skb(skb), 0, sizeof(*header));

	if (!header)
		return TC_ACT_SHOT;
	header->decision = decision;
	return fragment_packet(skb, ip, mtu, origin) ? TC_SPENT : TC_ACT_SHOT;
}

INLINE int tc_fragment_outer(struct __sk_buff *skb, struct plan *plan, __u32 id)
{
	const struct backend_entry *backend = backend_at(id);
	struct datagram *outer = &plan->packet.quoted; /* no longer needed */

	*outer = (struct datagram){};
	if (!backend || !skb_parse_datagram(skb, ETH_HLEN, backend->ipv6, outer))
		return TC_ACT_SHOT;
	outer->fragment_id = bpf_get_prandom_u32();
	return tc_fragment(skb, outer, (int)id, (__s32)path_mtu(backend), FROM_OUTER_FRAGMENTING);
}

INLINE int tc_rewrite_and_send(struct __sk_buff *skb, struct plan *plan, int decision,
			       bool in_tunnel)
{
	const struct packet *packet = &plan->packet;
	const struct datagram *ip = &packet->ip;
	const __u32 id = decision_backend(decision);
	const __s32 excess = route_excess(frame_of_skb(skb), plan);
	const bool fits = excess <= 0 || skb->gso_size;

	/* Ethernet padding must not end up inside a tunnel or a fragment. */
	if (bpf_skb_vlan_pop(skb) ||
	    (skb->len > ip->offset + ip->length &&
	     bpf_skb_change_tail(skb, ip->offset + ip->length, 0)) ||
	    (fits && excess > 0 && !skb_shorten_segments(skb, excess)))
		return TC_ACT_SHOT;
	if (!fits && !ip->ipv6)
		return tc_fragment(skb, ip, decision, plan->room, FROM_INNER_FRAGMENTING);
	if (!in_tunnel)
		skb_rewrite_bare(skb, packet, &plan->end, decision);
	else if (!skb_encapsulate(skb, packet, id, fits))
		return TC_ACT_SHOT;
	if (fits)
		return tc_transmit(skb, &plan->hop, &plan->route);
	return in_tunnel ? tc_fragment_outer(skb, plan, id) : TC_ACT_SHOT;
}

INLINE bool tc_parse_again(struct __sk_buff *skb, struct plan *plan)
{
	const __be16 type = ethernet_type(plan->packet.ip.ipv6);

	return skb_parse(skb, type, ETH_HLEN, &plan->packet);
}

VERIFIED_ONCE int tc_forward(struct __sk_buff *skb, struct plan *plan, int decision, __u32 origin)
{
	const __u32 id = decision_backend(decision);
	const struct backend_entry *backend = backend_at(id);
	const bool is_reply = decision & REPLY_FROM;

	if (!plan || !backend)
		return tc_drop(DROP_rewrite_failed);

	const struct datagram *ip = &plan->packet.ip;
	const __u32 length = ip->length;

	if (origin != FROM_BEHIND_HEADER && proxy_is_concerned(plan, decision)) {
		const enum proxy_result result = proxy_rewrite(skb, plan, decision);

		if (result == PROXY_REFUSED)
			return tc_drop(DROP_malformed);
		if (result == PROXY_FAILED ||
		    (result == PROXY_REBUILT && !tc_parse_again(skb, plan)))
			return tc_drop(DROP_rewrite_failed);
	}

	const int verdict = tc_rewrite_and_send(skb, plan, decision,
						!is_reply && mode_is_tunnel(backend->mode));

	if (verdict == TC_ACT_SHOT)
		return tc_drop(DROP_rewrite_failed);
	if (origin == FROM_PROBE)
		__sync_fetch_and_add(&probes_sent, 1);
	if (origin != FROM_XDP && origin != FROM_WIRE)
		return verdict;

	const __u32 count = count_packet(id, length, is_reply);

	if (!is_reply && sample_is_due(backend, count))
		sample_take(id, &ip->source, length);
	return verdict;
}

VERIFIED_ONCE int tc_refuse(struct __sk_buff *skb, const struct plan *plan, int decision)
{
	if (!plan || !refuse_or_answer(frame_of_skb(skb), plan, decision))
		return TC_ACT_SHOT;
	return plan->from_host ? tc_deliver_here(skb) : (int)bpf_redirect(skb->ifindex, 0);
}

INLINE int tc_send(struct __sk_buff *skb, struct plan *plan, int decision, enum origin origin)
{
	/* A frame whose MAC is overwritten cannot go on to the kernel. */
	if (decision == PASS)
		return origin == FROM_WIRE ? TC_ACT_UNSPEC : tc_drop(DROP_no_route_to_client);
	return decision_forwards(decision) ? tc_forward(skb, plan, decision, origin)
					   : tc_refuse(skb, plan, decision);
}

#endif
