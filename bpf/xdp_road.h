/* SPDX-License-Identifier: MIT */
/* The full road of a packet in XDP: parse, decide, then forward, hand over, answer or drop. */
#ifndef RINGLB_XDP_ROAD_H
#define RINGLB_XDP_ROAD_H

#include "answer.h"
#include "client_route.h"
#include "decide.h"
#include "forward.h"
#include "handover.h"

INLINE int xdp_send_back(struct xdp_md *context)
{
	const struct frame frame = frame_of_xdp(context);
	struct ethernet ethernet;

	return parse_ethernet(frame, &ethernet) && answer_address(frame, ethernet.destination)
		       ? XDP_TX
		       : XDP_DROP;
}

VERIFIED_ONCE int xdp_drop(struct xdp_md *context, const struct packet *packet, __u32 reason,
			   __u32 mtu)
{
	count_drop(reason);
	return packet && answer_drop(frame_of_xdp(context), packet, reason, mtu)
		       ? xdp_send_back(context)
		       : XDP_DROP;
}

VERIFIED_ONCE int xdp_answer_ping(struct xdp_md *context, const struct packet *packet)
{
	if (!packet || !is_one_host(&packet->ip.source, packet->ip.ipv6))
		return XDP_PASS;
	if (rate_count(RATE_PINGS, clock_now()) > ANSWERS_PER_SECOND)
		return xdp_drop(context, packet, DROP_ping_rate_limited, 0);
	COUNT_EVENT(pings_answered);
	return answer_ping(frame_of_xdp(context), &packet->ip) ? xdp_send_back(context) : XDP_DROP;
}

/* For a packet that XDP cannot send by itself, by a way with `room` for so many bytes. */
INLINE int xdp_hand_over(struct xdp_md *context, const struct packet *packet, int decision,
			 __s32 room)
{
	const __u32 mtu = forward_mtu_to_report(&packet->ip, packet->ip.length, room);

	if (mtu)
		return xdp_drop(context, packet, DROP_too_big, mtu);
	return handover_from_xdp(context, decision, (__s32)packet->ip.length > room);
}

/* Linux 6.1, and some drivers since, lose a redirected frame that spans several buffers. */
INLINE bool xdp_can_send(struct xdp_md *context, const struct datagram *ip, const struct hop *hop)
{
	return hop->ifindex == context->ingress_ifindex ||
	       frame_starts_with(frame_of_xdp(context), ip->offset + ip->length);
}

VERIFIED_ONCE int xdp_request(struct xdp_md *context, const struct packet *packet, __u32 backend,
			      __u32 generic)
{
	const struct target *target = array_at(&targets, backend);
	const __u32 now = clock_now();

	if (!packet || !target || target->flags & TARGET_UNREACHABLE)
		return xdp_drop(context, packet, DROP_no_next_hop, 0);
	if (forward_expires(&packet->ip, target, false))
		return xdp_drop(context, packet, DROP_ttl_expired, 0);
	/* In generic mode this may be many packets merged, and only tc can see how long each is. */
	if (generic)
		return handover_from_xdp(context, (int)backend, false);
	if (!forward_fits(packet, target, now) ||
	    !xdp_can_send(context, &packet->ip, &target->hop) ||
	    (tunnel_needs_inner_sum(target) && !packet->checksum_covers_all))
		return xdp_hand_over(context, packet, (int)backend,
				     forward_room(packet, target, now));

	if (mode_is_tunnel(target->mode))
		return TUNNEL_SPECIALISED(target, forward_in_tunnel, frame_of_xdp(context), packet,
					  target, backend);
	return forward_bare(frame_of_xdp(context), packet, target, backend);
}

VERIFIED_ONCE int xdp_reply(struct xdp_md *context, const struct packet *packet, __u32 backend,
			    __u32 generic)
{
	const struct target *target = array_at(&targets, backend);
	struct route route = {};

	if (!packet || !target)
		return XDP_PASS;

	const struct datagram *ip = &packet->ip;
	const struct way_back way = way_back_of(ip, target, clock_now());
	const struct hop *hop = client_hop_kept(&way);

	if (!hop || ip->length > hop->room) {
		const enum drop_reason reason =
			client_route(frame_of_xdp(context), &way, ip->length, &route);

		/* A direct-return reply that we cannot route is left to the kernel. */
		if (reason)
			return target->mode == MODE_NAT ? xdp_drop(context, packet, reason, 0)
							: XDP_PASS;
		hop = client_hop_kept(&way);
	}
	if (forward_expires(ip, target, true))
		return xdp_drop(context, packet, DROP_ttl_expired, 0);
	if (generic)
		return handover_from_xdp(context, REPLY_FROM | (int)backend, false);
	if (!hop || ip->length > hop->room)
		return xdp_hand_over(context, packet, REPLY_FROM | (int)backend, (__s32)route.mtu);
	if (!xdp_can_send(context, ip, hop))
		return handover_from_xdp(context, REPLY_FROM | (int)backend, false);
	return forward_reply(frame_of_xdp(context), packet, target, backend, hop);
}

INLINE int xdp_carry_out(struct xdp_md *context, const struct packet *packet, int decision,
			 bool generic)
{
	if (decision == PASS)
		return XDP_PASS;
	if (decision < 0)
		return xdp_drop(context, packet, decision_reason(decision), 0);
	if (decision == ANSWER_PING)
		return xdp_answer_ping(context, packet);
	if (decision & REPLY_FROM)
		return xdp_reply(context, packet, decision_backend(decision), generic);
	return xdp_request(context, packet, decision, generic);
}

/* `decision` is PASS unless the short cut got that far. */
INLINE int xdp_full_road(struct xdp_md *context, int decision)
{
	const struct frame frame = frame_of_xdp(context);
	struct work *work = array_at(&works, WORK_OF_PACKET);
	const __u64 *macs = frame_at(frame, ETH_ALEN - 2, sizeof(*macs));
	struct ethernet ethernet;

	if (!work || !macs || !parse_ethernet(frame, &ethernet))
		return XDP_PASS;

	const enum arrival arrival = match_ethernet(match_directory(), &ethernet);

	work->packet = (struct packet){};
	work->source_mac = *macs >> 16;
	work->now = clock_now();
	if (handover_is_forged(ethernet.destination))
		return xdp_drop(context, &work->packet, DROP_forged_handover, 0);
	if (arrival == ARRIVAL_FOREIGN ||
	    !xdp_parse(context, ethernet.type, ETH_HLEN + (ethernet.tagged ? VLAN_TAG_BYTES : 0),
		       &work->packet))
		return XDP_PASS;
	return xdp_carry_out(context, &work->packet, decision == PASS ? decide(work) : decision,
			     arrival == ARRIVAL_GENERIC);
}

#endif
