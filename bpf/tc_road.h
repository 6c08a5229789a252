/* SPDX-License-Identifier: MIT */
/*
 * Sends what XDP has decided on but cannot send: through any kind of link, to a neighbour that is
 * still to be resolved, merged by GRO, or in fragments. Netfilter sees none of it.
 */
#ifndef RINGLB_TC_ROAD_H
#define RINGLB_TC_ROAD_H

#include <linux/pkt_cls.h>

#include "answer.h"
#include "client_route.h"
#include "decide.h"
#include "forward.h"
#include "split.h"

/* The frame was used up to make fragments. Not a drop, so not TC_ACT_SHOT. */
enum { TC_SPENT = TC_ACT_STOLEN };

INLINE int tc_drop(enum drop_reason reason)
{
	count_drop(reason);
	return TC_ACT_SHOT;
}

/* A merged packet's checksum is still to be finished, which would spoil the quote. */
VERIFIED_ONCE int tc_too_big(struct __sk_buff *skb, const struct packet *packet, __u32 mtu)
{
	const struct frame frame = frame_of_skb(skb);
	const struct exit *exit = array_at(&exits, skb->ifindex);
	__u64 own_mac = 0;

	count_drop(DROP_too_big);
	if (!packet || !exit || skb->gso_size || !answer_drop(frame, packet, DROP_too_big, mtu))
		return TC_ACT_SHOT;
	__builtin_memcpy(&own_mac, exit->mac, ETH_ALEN);
	return answer_address(frame, own_mac) ? (int)bpf_redirect(skb->ifindex, 0) : TC_ACT_SHOT;
}

INLINE int tc_send(const struct route *route)
{
	struct bpf_redir_neigh neighbour = { .nh_family = FAMILY_IPV6 };

	if (address_is_ipv4(&route->via)) {
		neighbour.nh_family = FAMILY_IPV4;
		neighbour.ipv4_nh = route->via.words[3];
	} else {
		*(struct ip_address *)neighbour.ipv6_nh = route->via;
	}
	return (int)bpf_redirect_neigh(route->ifindex, &neighbour, sizeof(neighbour), 0);
}

/* Of the longest packet that will be on the wire. */
INLINE __u32 tc_segment_length(const struct __sk_buff *skb, const struct packet *packet)
{
	return skb->gso_size ? packet->ip.length - packet->data_length + skb->gso_size
			     : packet->ip.length;
}

INLINE bool tc_write_tunnel(struct frame frame, const struct packet *packet,
			    const struct target *target, struct tunnel_extras extras, bool ipv6,
			    enum mode mode)
{
	__be16 *type = frame_at(frame, 2 * ETH_ALEN, sizeof(*type) + tunnel_reach(ipv6, mode));

	if (!type)
		return false;
	*type = ethernet_type(ipv6);
	tunnel_write(type + 1, packet, target, extras, ipv6, mode);
	return true;
}

/*
 * Has the kernel cut a merged TCP packet into segments that are shorter by `excess`, as it could
 * neither fragment nor quote them. Making room lowers the segment size, and giving it back need not
 * raise it again.
 */
VERIFIED_ONCE int tc_shorten_segments(struct __sk_buff *skb, int excess)
{
	enum { MOST_ROOM = 4095, MOST_STEPS = 4 };

#pragma nounroll
	for (int i = 0; i < MOST_STEPS && excess > 0; i++, excess -= MOST_ROOM) {
		const int step = excess < MOST_ROOM ? excess : MOST_ROOM;

		if (bpf_skb_adjust_room(skb, step, BPF_ADJ_ROOM_MAC, 0) ||
		    bpf_skb_adjust_room(skb, -step, BPF_ADJ_ROOM_MAC, BPF_F_ADJ_ROOM_FIXED_GSO))
			return false;
	}
	return excess <= 0;
}

/* The kernel would give every segment the same one. RFC 6935 lets a tunnel go without. */
INLINE void tc_omit_gue_checksum(struct frame frame)
{
	struct udp_header *udp =
		frame_at(frame, ETH_HLEN + sizeof(struct ipv6_header), sizeof(*udp));

	if (udp)
		udp->checksum = 0;
}

/* The kernel must know of the tunnel to segment a packet, and then refuses to let us split it. */
VERIFIED_ONCE int tc_encapsulate(struct __sk_buff *skb, const struct packet *packet, __u32 backend,
				 __u32 fits)
{
	const struct frame frame = frame_of_skb(skb);
	const struct target *target = array_at(&targets, backend);

	if (!packet || !target)
		return false;

	const struct datagram *ip = &packet->ip;
	const bool ipv6 = target->ipv6;
	const enum mode mode = target->mode == MODE_GUE ? MODE_GUE : MODE_IPIP;
	const __u64 flags = BPF_F_ADJ_ROOM_FIXED_GSO |
			    (ipv6 ? BPF_F_ADJ_ROOM_ENCAP_L3_IPV6 : BPF_F_ADJ_ROOM_ENCAP_L3_IPV4) |
			    (mode == MODE_GUE ? BPF_F_ADJ_ROOM_ENCAP_L4_UDP : 0);
	int sum = 0;

	if (tunnel_needs_inner_sum(target) && !skb->gso_size)
		sum = packet->checksum_covers_all ? tunnel_implied_sum(frame, ip)
						  : payload_sum(skb, ip->offset, ip->length);
	if (sum < 0 ||
	    bpf_skb_adjust_room(
		    skb, (__s32)(mode_overhead(mode, ipv6) + tunnel_option_bytes(packet, ipv6)),
		    BPF_ADJ_ROOM_MAC, fits ? flags : 0))
		return false;

	const struct tunnel_extras extras = { tunnel_entropy(packet), (__u16)bpf_get_prandom_u32(),
					      (__u16)sum };

	if (!TUNNEL_SPECIALISED(target, tc_write_tunnel, frame, packet, target, extras))
		return false;
	if (tunnel_needs_inner_sum(target) && skb->gso_size)
		tc_omit_gue_checksum(frame);
	return true;
}

VERIFIED_ONCE int tc_translate(struct __sk_buff *skb, const struct packet *packet, int decision)
{
	const struct target *target = array_at(&targets, decision_backend(decision));

	if (!packet || !target)
		return 0;
	if (decision & REPLY_FROM)
		forward_rewrite_reply(frame_of_skb(skb), packet, target);
	else if (target->mode == MODE_NAT)
		nat_translate(frame_of_skb(skb), packet, target, false);
	return 0;
}

INLINE bool tc_split_outer(struct __sk_buff *skb, const struct target *target)
{
	struct datagram outer = {};

	if (!skb_parse_datagram(skb, ETH_HLEN, target->ipv6, &outer))
		return false;
	outer.fragment_id = bpf_get_prandom_u32();
	return split(skb, &outer, (int)path_mtu(target, clock_now()), STAGE_OUTER_FRAGMENT);
}

/* Rewrites and sends a packet that may go on, by a route with `room` for so many bytes. */
INLINE int tc_deliver(struct __sk_buff *skb, const struct packet *packet, int decision,
		      const struct target *target, const struct route *route, __s32 room)
{
	const bool fits = (__s32)tc_segment_length(skb, packet) <= room;
	const bool in_tunnel = !(decision & REPLY_FROM) && mode_is_tunnel(target->mode);

	if (!fits && !packet->ip.ipv6)
		return split(skb, &packet->ip, room, STAGE_INNER_FRAGMENT) ? TC_SPENT : TC_ACT_SHOT;
	if (!in_tunnel)
		tc_translate(skb, packet, decision);
	else if (!tc_encapsulate(skb, packet, decision, fits))
		return TC_ACT_SHOT;
	if (fits)
		return tc_send(route);
	return in_tunnel && tc_split_outer(skb, target) ? TC_SPENT : TC_ACT_SHOT;
}

VERIFIED_ONCE int tc_forward(struct __sk_buff *skb, const struct packet *packet, int decision,
			     __u32 stage)
{
	const struct target *target = array_at(&targets, decision_backend(decision));
	const bool is_reply = decision & REPLY_FROM;

	if (!packet || !target)
		return tc_drop(DROP_no_next_hop);

	const struct datagram *ip = &packet->ip;
	const __u32 length = tc_segment_length(skb, packet);
	const struct way_back way = way_back_of(ip, target, clock_now());
	struct route route = target->route;
	const enum drop_reason reason =
		is_reply ? client_route(frame_of_skb(skb), &way, length, &route) : DROP_none;

	if (reason)
		return tc_drop(reason);

	const __s32 room = is_reply ? (__s32)route.mtu : forward_room(packet, target, way.now);
	const __s32 excess = (__s32)length - room;
	const bool resegment =
		excess > 0 && skb->gso_size > (__u32)excess && ip->protocol == IPPROTO_TCP;
	const __u32 mtu = resegment ? 0 : forward_mtu_to_report(ip, length, room);

	if (mtu)
		return tc_too_big(skb, packet, mtu);
	if (excess > 0 && skb->gso_size && !(resegment && tc_shorten_segments(skb, excess)))
		return tc_drop(DROP_coalesced);
	/* Ethernet padding must not end up inside a tunnel or a fragment. */
	if (bpf_skb_vlan_pop(skb) || (skb->len > ip->offset + ip->length &&
				      bpf_skb_change_tail(skb, ip->offset + ip->length, 0)))
		return tc_drop(DROP_rewrite_failed);

	const int verdict = tc_deliver(skb, packet, decision, target, &route, room);

	if (verdict == TC_ACT_SHOT)
		return tc_drop(DROP_rewrite_failed);
	if (stage == STAGE_PROBE)
		__sync_fetch_and_add(&probes_sent, 1);
	if (stage != STAGE_WHOLE)
		return verdict;

	const __u32 count = forward_count(decision_backend(decision), ip->length, is_reply);

	if (!is_reply && sample_is_due(target, count))
		sample_take(decision_backend(decision), &ip->source, ip->length);
	return verdict;
}

/* The hand-over has no room for it. */
INLINE void tc_recall_second_chance(struct work *work, __u32 backend)
{
	packet_flow(&work->packet, false, &work->flow);
	work->now = clock_now();
	if (decide_service(work) && work->service.flags & SERVICE_SECOND_CHANCE)
		second_chance_name(work, backend);
}

INLINE int tc_road(struct __sk_buff *skb)
{
	const struct handover *header = frame_at(frame_of_skb(skb), 0, sizeof(*header));

	if (!header)
		return TC_ACT_UNSPEC;

	const enum stage stage = handover_stage(skb, header);
	const int decision = header->decision;

	if (stage == STAGE_FOREIGN)
		return TC_ACT_UNSPEC;
	if (stage == STAGE_OUTER_FRAGMENT) {
		const struct target *target = array_at(&targets, decision_backend(decision));

		return target ? tc_send(&target->route) : TC_ACT_SHOT;
	}

	struct work *work = array_at(&works, WORK_OF_PACKET);

	if (!work)
		return TC_ACT_SHOT;
	work->packet = (struct packet){};
	if (bpf_skb_pull_data(skb, skb->len < MAX_HEADER_OFFSET ? skb->len : MAX_HEADER_OFFSET) ||
	    !skb_parse(skb, skb->protocol, ETH_HLEN, &work->packet))
		return tc_drop(DROP_rewrite_failed);
	if (stage == STAGE_WHOLE && !(decision & REPLY_FROM))
		tc_recall_second_chance(work, decision);
	return tc_forward(skb, &work->packet, decision, stage);
}

#endif
