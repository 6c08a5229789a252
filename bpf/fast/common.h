/* SPDX-License-Identifier: MIT */
/* What requests and replies share in the fast path: reading the frame, and calling track(). */
#ifndef RINGLB_FAST_COMMON_H
#define RINGLB_FAST_COMMON_H

#include "track.h"

/* In place of an XDP verdict. Those for the slow path carry the decision so far. */
enum { NOT_STEADY = -1, BATCH_IS_DUE = -2, SLOW_PATH_BASE = -DROP_REASON_COUNT - 2 };

INLINE int slow_path(int decision)
{
	return SLOW_PATH_BASE - decision;
}

#define SLOW_PATH slow_path(UNDECIDED)

/* Where the IP header is. Constant, as fast_path() spells out each case. */
struct layout {
	struct frame frame;
	__u32 offset;
	bool ipv6;
};

/*
 * Each step reads the headers afresh, and the compiler drops what that step does not use. This is
 * cheaper than carrying the fields along, for which BPF has too few registers.
 */
INLINE bool fast_read(struct layout layout, struct packet *packet)
{
	asm volatile("" ::: "memory");
	*packet = (struct packet){ .kind = PACKET_TRANSPORT };
	if (!parse_ip(layout.frame, layout.offset, layout.ipv6, &packet->ip))
		return false;
	packet->ip.payload_offset = layout.offset + ip_header_bytes(layout.ipv6);
	packet->ip.more_fragments = false;
	return true;
}

/* Right only for a packet that passes fast_check(), which may be asked afterwards. */
INLINE bool fast_flow(struct layout layout, bool is_reply, struct flow *flow)
{
	const __u32 *ports = frame_at(layout.frame, layout.offset + ip_header_bytes(layout.ipv6),
				      sizeof(*ports));
	struct packet packet;

	if (!ports || !fast_read(layout, &packet))
		return false;
	packet_flow(&packet, is_reply, flow);
	flow->ports = is_reply ? *ports << 16 | *ports >> 16 : *ports;
	return true;
}

INLINE void fast_ports(struct layout layout, struct packet *packet)
{
	const __be16 *ports = frame_at(layout.frame, packet->ip.payload_offset, 2 * sizeof(*ports));

	if (ports) {
		packet->source_port = ports[0];
		packet->destination_port = ports[1];
	}
}

/* Right on the same condition as fast_flow(). A datagram counts as a plain ACK. */
INLINE __u8 fast_tcp_flags(struct layout layout)
{
	struct packet packet;

	if (!fast_read(layout, &packet) || packet.ip.protocol != IPPROTO_TCP)
		return TCP_ACK;

	const struct tcp_header *tcp =
		frame_at(layout.frame, packet.ip.payload_offset, sizeof(*tcp));

	return LIKELY(tcp) ? tcp->flags : 0;
}

/* False unless the packet is plain, sound TCP or UDP. */
INLINE bool fast_check(struct layout layout, struct packet *packet)
{
	return LIKELY(fast_read(layout, packet)) && LIKELY(packet->ip.plain) &&
	       LIKELY(frame_starts_with(layout.frame, layout.offset + packet->ip.length)) &&
	       LIKELY(parse_transport(layout.frame, packet));
}

/* `service` is NULL for a reply. */
INLINE int fast_track(struct layout layout, const struct service_entry *service)
{
	struct plan *plan = array_at(&plans, PLAN_OF_PACKET);
	struct packet packet;

	if (!plan || !fast_check(layout, &packet))
		return UNDECIDED;
	plan_segment(plan, packet.tcp_flags, packet.sequence, packet.data_length);
	plan->packet.acknowledgement = packet.acknowledgement;
	fast_flow(layout, !service, &plan->flow);
	if (service)
		plan->service = *service;
	plan->now = clock_now();
	plan->batched = false;
	return track(layout.frame, plan, !service);
}

#endif
