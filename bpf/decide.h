/* SPDX-License-Identifier: MIT */
/* Sorts a parsed packet: for a service, from a backend, or none of our business. */
#ifndef RINGLB_DECIDE_H
#define RINGLB_DECIDE_H

#include "fragments.h"
#include "path_mtu.h"
#include "requests.h"

/* Fills in the service of the flow. False if there is none. */
VERIFIED_ONCE int decide_service(struct work *work)
{
	if (!work)
		return false;

	struct directory *directory = match_directory();
	const struct host *host = match_host(directory, &work->flow.server, work->flow.ipv6);
	const struct listed_service *service =
		host ? match_service(directory, host, &work->flow) : NULL;

	if (service)
		work->service = *service;
	return service != NULL;
}

enum involvement { UNINVOLVED, AS_SERVICE = 1, AS_NAT_BACKEND = 2, AS_PINGED = 4 };

/* What an address is to packets of this protocol, or of any if that is unknown. */
VERIFIED_ONCE int decide_involvement(const struct ip_address *address, __u32 ipv6, __u32 protocol)
{
	const struct host *host = address ? match_host(match_directory(), address, ipv6) : NULL;

	if (!host)
		return UNINVOLVED;
	if (protocol == icmp_protocol(ipv6))
		return host->roles & HOST_ANSWERS_PING ? AS_PINGED : UNINVOLVED;
	if (ipv6 && is_extension_header(protocol))
		return host->ports[0] || host->ports[1] ? AS_SERVICE : UNINVOLVED;
	if (!is_tcp_or_udp(protocol))
		return UNINVOLVED;
	return (host_ports(host, protocol) ? AS_SERVICE : 0) |
	       (host_is_nat_backend(host, protocol) ? AS_NAT_BACKEND : 0);
}

INLINE bool is_sent_by(const struct work *work, __u32 backend)
{
	const struct target *target = array_at(&targets, backend);

	return backend && target && target->mode != MODE_NAT &&
	       *(const __u64 *)target->hop.macs << 16 >> 16 == work->source_mac;
}

/*
 * A direct-return reply that is routed through this gateway. The kernel would drop it as spoofed,
 * so we route it, but only if it comes from a backend that we may have given the flow to.
 */
VERIFIED_ONCE int decide_direct_reply(struct work *work)
{
	if (!work || work->packet.ip.malformed)
		return PASS;

	const struct flow_details *details =
		work_find(work) ? details_at(work->entry.position) : NULL;

	if (details && is_sent_by(work, record_backend(work->entry.record)))
		return REPLY_FROM | (int)record_backend(work->entry.record);
	if (details && is_sent_by(work, details->second_chance))
		return REPLY_FROM | details->second_chance;

	const __u32 steered = steering_find(work);

	if (is_sent_by(work, steered))
		return REPLY_FROM | (int)steered;

	const struct slot slot = match_slot(&work->service, &work->flow);

	if (is_sent_by(work, slot.owner))
		return REPLY_FROM | slot.owner;
	return is_sent_by(work, slot.previous) ? REPLY_FROM | slot.previous : PASS;
}

INLINE int decide_by_ports(struct work *work)
{
	const struct flow *flow = &work->flow;

	packet_flow(&work->packet, false, &work->flow);
	if (decide_service(work)) {
		if (work->packet.ip.malformed)
			return work->service.flags & SERVICE_LEAVING ? PASS : drop(DROP_malformed);
		return request_decide(work);
	}

	packet_flow(&work->packet, true, &work->flow);

	const int involvement = decide_involvement(&flow->server, flow->ipv6, flow->protocol);

	if (involvement & AS_NAT_BACKEND) {
		work->side_flow = work->flow;
		return replies_decide(work);
	}
	return involvement & AS_SERVICE && decide_service(work) ? decide_direct_reply(work) : PASS;
}

/* What is left for the addresses to tell: pings, broken headers and fragments. */
VERIFIED_ONCE int decide_by_addresses(struct work *work, int decision)
{
	if (!work)
		return decision;

	const struct packet *packet = &work->packet;
	const struct datagram *ip = &packet->ip;
	const int to = decide_involvement(&ip->destination, ip->ipv6, ip->protocol);

	if (packet->reported_mtu && decision == PASS)
		path_mtu_learn(packet, work->now);
	if (packet->kind == PACKET_PING)
		return to & AS_PINGED ? ANSWER_PING : PASS;
	if (packet->kind == PACKET_PORTLESS)
		return to & AS_SERVICE ? drop(DROP_malformed) : PASS;
	if (!ip->more_fragments && !ip->fragment_offset)
		return decision;

	const int from = decide_involvement(&ip->source, ip->ipv6, ip->protocol);
	const bool must_be_known = to & AS_SERVICE || from & AS_NAT_BACKEND;

	if (!must_be_known && !(from & AS_SERVICE))
		return decision;
	if (packet->kind == PACKET_LATER_FRAGMENT)
		return fragments_follow(ip, must_be_known ? drop(DROP_fragment_before_first) : PASS,
					work->now);
	fragments_remember(ip, decision, work->now);
	return decision;
}

VERIFIED_ONCE int decide(struct work *work)
{
	if (!work)
		return PASS;

	const struct packet *packet = &work->packet;
	const int decision = packet->kind == PACKET_TRANSPORT || packet->kind == PACKET_ICMP_ERROR
				     ? decide_by_ports(work)
				     : PASS;

	if (packet->kind == PACKET_TRANSPORT && !packet->ip.more_fragments)
		return decision;
	return decide_by_addresses(work, decision);
}

#endif
