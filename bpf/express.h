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

INLINE int express_request(struct xdp_md *context, const struct packet *packet,
			   const struct listed_service *service, const struct flow *flow)
{
	const __u64 hash = secret_hash(flow);
	const __u32 now = clock_now();
	const bool steady = !(packet->tcp_flags & TCP_EVENTS);
	__u32 backend = 0;

	if (UNLIKELY(!steady || service->flags & SERVICE_STATELESS) &&
	    !(service->flags & SERVICE_FILTERED))
		backend = backend_without_record(service, flow, packet_is_syn(packet), now);

	const bool recorded = !backend;

	if (recorded && steady)
		backend = table_steady_backend(TABLE_REQUESTS, hash, flow->protocol,
					       service->steady_mask, now);

	struct target *target = array_at(&targets, backend);

	if (UNLIKELY(!backend || !target || target->service != service->id ||
		     forward_expires(&packet->ip, target, false) ||
		     !forward_fits(packet, target, now)))
		return FULL_ROAD;
	if (!recorded)
		note_skipped_record(service, target, packet_is_syn(packet), now);
	return forward_request(context, packet, target, backend, (__u16)hash);
}

INLINE int express_reply(struct xdp_md *context, const struct packet *packet)
{
	const __u32 now = clock_now();
	struct flow flow;

	packet_flow(packet, true, &flow);
	if (packet->tcp_flags & TCP_EVENTS)
		return FULL_ROAD;

	const __u32 backend =
		table_steady_backend(TABLE_REPLIES, secret_hash(&flow), flow.protocol,
				     flow.protocol == IPPROTO_TCP ? settings.reply_steady_masks[0]
								  : settings.reply_steady_masks[1],
				     now);
	const struct target *target = array_at(&targets, backend);

	if (!backend || !target || !is_reply_from(target, &flow) ||
	    forward_expires(&packet->ip, target, true))
		return FULL_ROAD;

	const struct hop *hop = client_hop_kept(&packet->ip, target, now);

	if (!hop || packet->ip.length > hop->mtu)
		return FULL_ROAD;
	return forward_reply(context, packet, target, backend, hop);
}

/* Whole, well formed, and with no options between the IP header and the transport header. */
INLINE bool express_parse(struct frame frame, struct packet *packet)
{
	struct datagram *ip = &packet->ip;
	const __u32 plain_offset = ip->offset + ip_header_bytes(ip->ipv6);

	if (UNLIKELY(ip->malformed || ip->payload_offset != plain_offset || ip->more_fragments ||
		     ip->fragment_offset))
		return false;
	ip->payload_offset = plain_offset;
	packet->kind = PACKET_TRANSPORT;
	return LIKELY(parse_transport(frame, packet) &&
		      frame_holds(frame, ip->offset + ip->length));
}

INLINE int express_ip(struct xdp_md *context, struct directory *directory, __u32 offset, bool ipv6)
{
	const struct frame frame = frame_of_xdp(context);
	struct packet packet = {};
	const struct datagram *ip = &packet.ip;
	struct flow flow;

	if (!parse_ip(frame, offset, ipv6, &packet.ip))
		return XDP_PASS;
	if (UNLIKELY(!is_tcp_or_udp(ip->protocol)))
		return ip->protocol == icmp_protocol(ipv6) ||
				       (ipv6 && is_extension_header(ip->protocol))
			       ? FULL_ROAD
			       : XDP_PASS;

	const struct host *host = match_host(directory, &ip->destination, ipv6);

	if (host) {
		if (!express_parse(frame, &packet))
			return FULL_ROAD;
		packet_flow(&packet, false, &flow);

		const struct listed_service *service = match_service(directory, host, &flow);

		if (LIKELY(service))
			return express_request(context, &packet, service, &flow);
	}

	host = match_host(directory, &ip->source, ipv6);
	if (!host)
		return XDP_PASS;
	if (host_is_nat_backend(host, ip->protocol))
		return express_parse(frame, &packet) ? express_reply(context, &packet) : FULL_ROAD;
	return host_port_page(host, ip->protocol) ? FULL_ROAD : XDP_PASS;
}

INLINE int express(struct xdp_md *context)
{
	struct directory *directory = match_directory();
	struct ethernet ethernet;

	if (!parse_ethernet(frame_of_xdp(context), &ethernet))
		return XDP_PASS;
	if (UNLIKELY(match_ethernet(directory, &ethernet) != ARRIVAL_NATIVE))
		return FULL_ROAD;

	/* Spelt out, so that every offset is a constant. */
	if (ethernet.type == bpf_htons(ETH_P_IP))
		return ethernet.tagged
			       ? express_ip(context, directory, ETH_HLEN + VLAN_TAG_BYTES, false)
			       : express_ip(context, directory, ETH_HLEN, false);
	if (ethernet.type == bpf_htons(ETH_P_IPV6))
		return ethernet.tagged
			       ? express_ip(context, directory, ETH_HLEN + VLAN_TAG_BYTES, true)
			       : express_ip(context, directory, ETH_HLEN, true);
	return XDP_PASS;
}

#endif
