/* SPDX-License-Identifier: MIT */
/*
 * The short cut that nearly every packet takes: the same steps as the full road, inlined, for a
 * plain packet that changes no state. At the first doubt it gives up, with the frame as it came.
 */
#ifndef RINGLB_EXPRESS_H
#define RINGLB_EXPRESS_H

#include "client_route.h"
#include "forward.h"
#include "requests.h"

/* A result of FULL_ROAD less a decision leaves only the sending to the full road. */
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

/* Of a request, trusting that the packet is plain. */
INLINE bool express_flow(struct layout layout, struct flow *flow)
{
	const __be16 *ports = frame_at(layout.frame, layout.offset + ip_header_bytes(layout.ipv6),
				       2 * sizeof(*ports));
	struct packet packet;

	if (!ports || !express_read(layout, &packet))
		return false;
	packet.source_port = ports[0];
	packet.destination_port = ports[1];
	packet_flow(&packet, false, flow);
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

/* A backend that the short cut may use, or none. */
struct choice {
	struct target *target;
	__u32 backend;
};

INLINE struct choice express_choice(const struct listed_service *service, __u32 backend)
{
	OPAQUE(backend);

	struct target *target = LIKELY(backend) ? array_at(&targets, backend) : NULL;

	if (UNLIKELY(!target || target->express_service != service->id))
		return (struct choice){};
	return (struct choice){ target, backend };
}

INLINE struct choice express_by_record(struct layout layout, const struct listed_service *service,
				       __u32 now)
{
	struct flow flow;

	if (!express_flow(layout, &flow))
		return (struct choice){};
	return express_choice(service,
			      table_steady_backend(TABLE_REQUESTS, secret_hash(&flow),
						   flow.protocol, service->steady_mask, now));
}

INLINE struct choice express_by_ring(struct layout layout, const struct listed_service *service,
				     bool syn, __u32 now)
{
	struct flow flow;

	if (!needs_no_record(service, syn, now) ||
	    (UNLIKELY(service->flags & SERVICE_FILTERED) &&
	     !(express_flow(layout, &flow) && service_admits(service, &flow))) ||
	    !express_flow(layout, &flow))
		return (struct choice){};

	const struct slot slot = match_slot(service, &flow);
	const struct choice choice = express_choice(service, slot.contested ? 0 : slot.owner);

	if (LIKELY(choice.target))
		note_unrecorded(choice.target, syn, now);
	return choice;
}

/* A SYN that does not fit takes the full road, which then counts it. */
INLINE struct choice express_syn(struct layout layout, const struct listed_service *service,
				 __u32 now)
{
	const struct choice choice = express_by_ring(layout, service, true, now);
	struct packet packet;

	if (UNLIKELY(!choice.target || !express_read(layout, &packet) ||
		     !forward_fits(&packet, choice.target, now)))
		return (struct choice){};
	count_new_flow(choice.backend);
	if (!(service->flags & SERVICE_STATELESS))
		COUNT_EVENT(syns_unrecorded);
	return choice;
}

INLINE int express_request(struct layout layout, const struct listed_service *service)
{
	struct packet packet;
	struct choice choice;

	if (!express_check(layout, &packet))
		return FULL_ROAD;

	const __u32 now = clock_now();

	if (UNLIKELY(is_syn(packet.tcp_flags))) {
		choice = express_syn(layout, service, now);
	} else {
		choice = express_by_ring(layout, service, false, now);
		if (!choice.target && LIKELY(!(packet.tcp_flags & TCP_EVENTS)))
			choice = express_by_record(layout, service, now);
	}
	return LIKELY(choice.target) ? express_forward(layout, choice.target, choice.backend, now)
				     : FULL_ROAD;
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

	const struct way_back way = way_back_of(&packet.ip, target, now);
	const struct hop *hop = client_hop_kept(&way);

	if (!hop || !express_read(layout, &packet) || packet.ip.length > hop->room)
		return FULL_ROAD - (REPLY_FROM | (int)backend);
	return forward_reply(layout.frame, &packet, target, backend, hop);
}

/* For a packet to no service. */
INLINE int express_by_source(struct layout layout, const struct directory *directory)
{
	struct packet packet;
	const struct datagram *ip = &packet.ip;
	const struct host *host =
		express_read(layout, &packet) ? match_host(directory, &ip->source, ip->ipv6) : NULL;

	if (!host)
		return XDP_PASS;
	if (host_is_nat_backend(host, ip->protocol))
		return express_reply(layout);
	return host_ports(host, ip->protocol) ? FULL_ROAD : XDP_PASS;
}

INLINE int express_ip(struct frame frame, struct directory *directory, __u32 offset, bool ipv6)
{
	if (!frame_check(&frame, offset + ip_header_bytes(ipv6) + sizeof(struct udp_header)))
		return FULL_ROAD;

	const struct layout layout = { frame, offset, ipv6 };
	struct packet packet;
	const struct datagram *ip = &packet.ip;
	struct flow flow;
	const struct listed_service *service =
		LIKELY(express_flow(layout, &flow)) ? match_shortcut(directory, &flow) : NULL;

	if (UNLIKELY(!service)) {
		if (!express_read(layout, &packet))
			return XDP_PASS;
		if (!is_tcp_or_udp(ip->protocol))
			return ip->protocol == icmp_protocol(ipv6) ||
					       (ipv6 && is_extension_header(ip->protocol))
				       ? FULL_ROAD
				       : XDP_PASS;

		const struct host *host = match_host(directory, &ip->destination, ipv6);

		if (host && express_flow(layout, &flow))
			service = match_service(directory, host, &flow);
		if (host && !service && !express_check(layout, &packet))
			return FULL_ROAD;
	}
	return service ? express_request(layout, service) : express_by_source(layout, directory);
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
