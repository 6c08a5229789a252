/* SPDX-License-Identifier: MIT */
/*
 * XDP's fast path: the pipeline for plain TCP and UDP, with the family and the offsets as constants
 * and nothing copied out of the frame. It is compiled twice. The steady half sends the packets that
 * change no state. The other half takes those that do, and has track() decide all but the simplest.
 * At the first doubt either leaves the frame as it came to the slow path, with any decision.
 */
#ifndef RINGLB_FAST_PATH_H
#define RINGLB_FAST_PATH_H

#include "fast/reply.h"
#include "fast/request.h"

/* For a packet to no service. */
INLINE int fast_by_source(struct layout layout, const struct service_table *table, bool steady)
{
	struct packet packet;
	const struct datagram *ip = &packet.ip;
	const struct host *host =
		fast_read(layout, &packet) ? match_host(table, &ip->source, ip->ipv6) : NULL;

	if (!host)
		return XDP_PASS;
	if (host_is_nat_backend(host, ip->protocol))
		return fast_reply(layout, steady);
	return host_ports(host, ip->protocol) ? SLOW_PATH : XDP_PASS;
}

/* One check for this length covers every header. The few shorter frames take the slow path. */
INLINE __u32 fast_reach(__u32 offset, bool ipv6)
{
	return offset + ip_header_bytes(ipv6) + sizeof(struct tcp_header);
}

INLINE int fast_ip(struct frame frame, struct service_table *table, __u32 offset, bool ipv6,
		   bool steady)
{
	if (fast_reach(offset, ipv6) > frame.checked &&
	    !frame_check(&frame, fast_reach(offset, ipv6)))
		return SLOW_PATH;

	const struct layout layout = { frame, offset, ipv6 };
	struct packet packet;
	const struct datagram *ip = &packet.ip;
	struct flow flow;
	const struct service_entry *service =
		LIKELY(fast_flow(layout, false, &flow)) ? match_single_port(table, &flow) : NULL;

	if (UNLIKELY(!service)) {
		if (!fast_read(layout, &packet))
			return XDP_PASS;
		if (!is_tcp_or_udp(ip->protocol))
			return protocol_may_be_ours(ip->protocol, ipv6) ? SLOW_PATH : XDP_PASS;

		const struct host *host = match_host(table, &ip->destination, ipv6);

		if (host && fast_flow(layout, false, &flow))
			service = match_service(table, host, &flow);
		if (host && !service && !fast_check(layout, &packet))
			return SLOW_PATH;
	}
	if (!service)
		return fast_by_source(layout, table, steady);
	return steady ? fast_steady_request(layout, service) : fast_request(layout, service);
}

INLINE int fast_ethernet(struct frame frame, const struct ethernet *ethernet, __u32 length,
			 bool steady)
{
	struct service_table *table = match_service_table();

	/* The other half gets only frames that have passed this. */
	if (steady && UNLIKELY(!match_ethernet(table, ethernet)))
		return SLOW_PATH;
	if (LIKELY(ethernet->type == ethernet_type(false)))
		return fast_ip(frame, table, length, false, steady);
	return ethernet->type == ethernet_type(true) ? fast_ip(frame, table, length, true, steady)
						     : XDP_PASS;
}

INLINE int fast_path(struct xdp_md *context, bool steady)
{
	struct frame frame = frame_hold(frame_of_xdp(context));
	struct ethernet ethernet;

	if (!frame_check(&frame, fast_reach(ETH_HLEN, false)) || !parse_ethernet(frame, &ethernet))
		return SLOW_PATH;
	/* A second copy of this half would make the program too long for its jumps. */
	if (!steady && ethernet.tagged)
		return SLOW_PATH;
	return UNLIKELY(ethernet.tagged)
		       ? fast_ethernet(frame, &ethernet, ETH_HLEN + VLAN_TAG_BYTES, steady)
		       : fast_ethernet(frame, &ethernet, ETH_HLEN, steady);
}

#endif
