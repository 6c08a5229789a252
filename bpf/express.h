/* SPDX-License-Identifier: MIT */
/*
 * The short cut that nearly every packet takes: the same steps as the full road, inlined, for a
 * plain packet that changes no state. At the first doubt it gives up, having touched nothing.
 */
#ifndef RINGLB_EXPRESS_H
#define RINGLB_EXPRESS_H

#include "client_route.h"
#include "forward.h"
#include "requests.h"

enum { FULL_ROAD = -1, TCP_EVENTS = TCP_SYN | TCP_FIN | TCP_RST };

/* Where the IP header is. Constant, as express() spells out each case. */
struct layout {
	struct frame frame;
	__u32 offset;
	bool ipv6;
};

/*
 * Each stage reads the headers afresh, and the compiler drops what that stage does not use. This is
 * cheaper than carrying the fields along, for which BPF has too few registers.
 */
INLINE bool express_read(struct layout layout, struct packet *packet)
{
	asm volatile("" ::: "memory");
	*packet = (struct packet){ .kind = PACKET_TRANSPORT };
	if (!parse_ip(layout.frame, layout.offset, layout.ipv6, &packet->ip))
		return false;
	packet->ip.payload_offset = layout.offset + ip_header_bytes(layout.ipv6);
	packet->ip.more_fragments = false;
	return true;
}

/* False unless the packet is plain, sound TCP or UDP. */
INLINE bool express_check(struct layout layout, struct packet *packet)
{
	return LIKELY(express_read(layout, packet) && packet->ip.plain &&
		      frame_starts_with(layout.frame, layout.offset + packet->ip.length) &&
		      parse_transport(layout.frame, packet));
}

INLINE int express_tunnel(struct layout layout, const struct target *target, __u32 backend,
			  bool ipv6, enum mode mode)
{
	struct packet packet;

	if (!express_read(layout, &packet))
		return FULL_ROAD;
	/* IP in IPv4 has no field that needs the ports. */
	if (mode == MODE_GUE || ipv6)
		parse_transport(layout.frame, &packet);
	if (mode == MODE_GUE && ipv6 && !packet.checksum_covers_all)
		return FULL_ROAD;
	return forward_in_tunnel(layout.frame, &packet, target, backend, ipv6, mode);
}

INLINE int express_forward(struct layout layout, const struct target *target, __u32 backend,
			   __u32 now)
{
	struct packet packet;

	layout.frame = frame_hold(layout.frame);
	if (!express_read(layout, &packet) || !forward_fits(&packet, target, now))
		return FULL_ROAD;
	if (mode_is_tunnel(target->mode))
		return TUNNEL_SPECIALISED(target, express_tunnel, layout, target, backend);
	if (!express_read(layout, &packet) || forward_expires(&packet.ip, target, false))
		return FULL_ROAD;
	return forward_bare(layout.frame, &packet, target, backend);
}

/* Counts a SYN that gets no record. False if it must take the full road, which then counts it. */
INLINE bool express_count_syn(struct layout layout, const struct listed_service *service,
			      __u32 backend, __u32 now)
{
	const struct target *target = array_at(&targets, backend);
	struct packet packet;

	if (!target || target->express_service != service->id || !express_read(layout, &packet) ||
	    !forward_fits(&packet, target, now))
		return false;
	count_new_flow(backend);
	return true;
}

INLINE int express_request(struct layout layout, const struct listed_service *service,
			   const struct flow *flow, __u8 tcp_flags)
{
	const __u32 now = clock_now();
	__u32 backend = 0;

	if (UNLIKELY(tcp_flags & TCP_EVENTS || service->flags & SERVICE_STATELESS)) {
		backend = backend_without_record(service, flow, is_syn(tcp_flags), now);
		if (!backend && tcp_flags & TCP_EVENTS)
			return FULL_ROAD;
		if (is_syn(tcp_flags) && !express_count_syn(layout, service, backend, now))
			return FULL_ROAD;
	}
	if (!backend)
		backend = table_steady_backend(TABLE_REQUESTS, secret_hash(flow), flow->protocol,
					       service->steady_mask, now);

	struct target *target = array_at(&targets, backend);

	if (UNLIKELY(!backend || !target || target->express_service != service->id))
		return FULL_ROAD;
	return express_forward(layout, target, backend, now);
}

INLINE int express_reply(struct layout layout)
{
	struct packet packet;
	struct flow flow;

	if (!express_check(layout, &packet) || packet.tcp_flags & TCP_EVENTS)
		return FULL_ROAD;
	packet_flow(&packet, true, &flow);

	const __u32 now = clock_now();
	const __u32 backend =
		table_steady_backend(TABLE_REPLIES, secret_hash(&flow), flow.protocol,
				     flow.protocol == IPPROTO_TCP ? settings.reply_steady_masks[0]
								  : settings.reply_steady_masks[1],
				     now);
	const struct target *target = array_at(&targets, backend);

	layout.frame = frame_hold(layout.frame);
	if (!backend || !target || !express_read(layout, &packet) ||
	    !is_reply_from(target, &packet.ip.source) || forward_expires(&packet.ip, target, true))
		return FULL_ROAD;

	const struct hop *hop = client_hop_kept(&packet.ip, target, now);

	if (!hop || !express_read(layout, &packet) || packet.ip.length > hop->room)
		return FULL_ROAD;
	return forward_reply(layout.frame, &packet, target, backend, hop);
}

INLINE int express_ip(struct frame frame, struct directory *directory, __u32 offset, bool ipv6)
{
	const struct layout layout = { frame, offset, ipv6 };
	struct packet packet;
	const struct datagram *ip = &packet.ip;
	struct flow flow;

	if (!express_read(layout, &packet))
		return XDP_PASS;
	if (UNLIKELY(!is_tcp_or_udp(ip->protocol)))
		return ip->protocol == icmp_protocol(ipv6) ||
				       (ipv6 && is_extension_header(ip->protocol))
			       ? FULL_ROAD
			       : XDP_PASS;

	const struct host *host = match_host(directory, &ip->destination, ipv6);

	if (host) {
		if (!express_check(layout, &packet))
			return FULL_ROAD;
		packet_flow(&packet, false, &flow);

		const struct listed_service *service = match_service(directory, host, &flow);

		if (LIKELY(service))
			return express_request(layout, service, &flow, packet.tcp_flags);
	}

	host = express_read(layout, &packet) ? match_host(directory, &ip->source, ipv6) : NULL;
	if (!host)
		return XDP_PASS;
	if (host_is_nat_backend(host, ip->protocol))
		return express_reply(layout);
	return host_port_page(host, ip->protocol) ? FULL_ROAD : XDP_PASS;
}

INLINE int express_ethernet(struct frame frame, const struct ethernet *ethernet, __u32 length)
{
	struct directory *directory = match_directory();

	if (UNLIKELY(match_ethernet(directory, ethernet) != ARRIVAL_NATIVE))
		return FULL_ROAD;
	if (ethernet->type == ethernet_type(false))
		return express_ip(frame, directory, length, false);
	return ethernet->type == ethernet_type(true) ? express_ip(frame, directory, length, true)
						     : XDP_PASS;
}

INLINE int express(struct xdp_md *context)
{
	const struct frame frame = frame_hold(frame_of_xdp(context));
	struct ethernet ethernet;

	if (!parse_ethernet(frame, &ethernet))
		return XDP_PASS;
	return UNLIKELY(ethernet.tagged)
		       ? express_ethernet(frame, &ethernet, ETH_HLEN + VLAN_TAG_BYTES)
		       : express_ethernet(frame, &ethernet, ETH_HLEN);
}

#endif
