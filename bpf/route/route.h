/* SPDX-License-Identifier: MIT */
/* The route stage: which way a packet leaves, and whether its TTL and its size let it. */
#ifndef RINGLB_ROUTE_ROUTE_H
#define RINGLB_ROUTE_ROUTE_H

#include "rewrite/tunnel.h"
#include "route/path_mtu.h"
#include "route/return_route.h"

INLINE bool route_exists(const struct backend_entry *backend)
{
	return backend && !(backend->flags & BACKEND_IS_UNREACHABLE);
}

/* A direct-return backend is the packet's destination, and accepts it even with a TTL of 0. */
INLINE bool route_expires(const struct datagram *ip, const struct backend_entry *backend,
			  bool is_reply)
{
	return ip->ttl <= (is_reply || backend->mode == MODE_NAT ? 1 : 0);
}

/* A packet that goes to and fro between two hosts passes each with a TTL of 1 or 2. */
INLINE bool route_may_loop(const struct datagram *ip)
{
	return ip->ttl <= 2;
}

/* For `status`: the request is about to go back to the very backend that it came from. */
INLINE void route_note_loop(const struct plan *plan, struct backend_entry *backend)
{
	const __u64 mac = *(const __u64 *)backend->hop.macs << 16 >> 16;

	if (backend->mode != MODE_NAT && mac && mac == plan->ethernet.source &&
	    address_equal(&backend->route.via, &backend->address))
		backend->looped_at = plan->now;
}

/* How long a request may be to get to its backend. May be negative. */
INLINE __s32 route_room(const struct packet *packet, const struct backend_entry *backend)
{
	if (!mode_is_tunnel(backend->mode))
		return (__s32)backend->route.mtu;
	return (__s32)(path_mtu(backend) - mode_overhead(backend->mode, backend->ipv6) -
		       tunnel_option_bytes(packet, backend->ipv6));
}

/* Of the longest packet that will be on the wire. */
INLINE __u32 route_length(struct frame frame, const struct plan *plan)
{
	const struct packet *packet = &plan->packet;
	const __u32 segment = frame_segment_size(frame);

	return segment && segment < packet->data_length
		       ? packet->ip.length - packet->data_length + segment
		       : packet->ip.length;
}

/* The bytes by which it is too long. Zero or less if it fits. */
INLINE __s32 route_excess(struct frame frame, const struct plan *plan)
{
	return (__s32)route_length(frame, plan) - plan->room;
}

/* The MTU to tell the sender of a packet that is too big. */
INLINE __u32 route_mtu_to_report(const struct plan *plan)
{
	return plan->packet.ip.ipv6 && plan->room < IPV6_MINIMUM_MTU ? IPV6_MINIMUM_MTU
								     : plan->room;
}

/* A packet that is too long goes on in fragments, or if it is merged TCP in shorter segments. */
INLINE enum drop_reason route_check_size(struct frame frame, const struct plan *plan)
{
	const struct datagram *ip = &plan->packet.ip;
	const __s32 excess = route_excess(frame, plan);
	const __u32 segment = frame_segment_size(frame);

	if (excess <= 0 || (segment > (__u32)excess && ip->protocol == IPPROTO_TCP))
		return DROP_none;
	if (!tunnel_may_fragment(ip))
		return DROP_too_big;
	return segment ? DROP_coalesced : DROP_none;
}

/* For a decision that forwards. Fills in the plan's hop, route and room, or decides otherwise. */
INLINE int route_packet(struct frame frame, struct plan *plan, int decision)
{
	struct backend_entry *backend = backend_at(decision_backend(decision));
	const bool is_reply = decision & REPLY_FROM;
	enum drop_reason reason = DROP_none;

	if (!backend || (!is_reply && !route_exists(backend)))
		return drop(DROP_no_next_hop);
	if (is_reply) {
		reason = return_route(frame, plan, backend, route_length(frame, plan));
	} else {
		plan->hop = backend->hop;
		plan->route = backend->route;
		plan->room = route_room(&plan->packet, backend);
		if (UNLIKELY(route_may_loop(&plan->packet.ip)))
			route_note_loop(plan, backend);
	}
	/* A direct-return reply that we cannot route is left to the kernel. */
	if (reason)
		return backend->mode == MODE_NAT ? drop(reason) : PASS;
	if (route_expires(&plan->packet.ip, backend, is_reply))
		return drop(DROP_ttl_expired);
	reason = route_check_size(frame, plan);
	return reason ? drop(reason) : decision;
}

VERIFIED_ONCE int xdp_route(struct xdp_md *context, struct plan *plan, int decision)
{
	return plan ? route_packet(frame_of_xdp(context), plan, decision) : PASS;
}

VERIFIED_ONCE int skb_route(struct __sk_buff *skb, struct plan *plan, int decision)
{
	return plan ? route_packet(frame_of_skb(skb), plan, decision) : PASS;
}

#endif
