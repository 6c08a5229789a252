/* SPDX-License-Identifier: MIT */
/*
 * This host's own packets, which enter the pipeline at the loopback device. Two kinds are ours:
 *
 * - Those to a nat service, unless it has `snat: none`.
 * - Those to a nat backend from a port that a mapping has, which the kernel cannot know. Such a
 *   connection is given another port, as a flow of a service that has only that backend.
 */
#ifndef RINGLB_MATCH_LOCAL_H
#define RINGLB_MATCH_LOCAL_H

#include "flow/old_table.h"
#include "match/packet.h"

/* The backend of the plan's flow if that has a mapping, else 0. */
VERIFIED_ONCE int local_flow_backend(struct plan *plan)
{
	if (!plan)
		return 0;

	const struct hit hit = table_find(TABLE_REQUESTS, flow_key(&plan->flow));

	return record_lasts(hit.word, plan->now, &settings.lifetimes) &&
			       record_mapping(hit.record, hit.word)
		       ? (int)record_backend(hit.word)
		       : 0;
}

/* The backend of the mapping that has the plan's flow as its translation, else 0. */
VERIFIED_ONCE int local_port_holder(struct plan *plan)
{
	if (!plan)
		return 0;

	const struct hit copy = table_find(TABLE_REPLIES, flow_key(&plan->flow));

	return copy.record && record_lasts(copy.word, plan->now, &settings.lifetimes) &&
			       is_link(copy.record->extra)
		       ? (int)record_backend(copy.word)
		       : 0;
}

/* As these two, while a resize has yet to move the mapping. */
INLINE __u32 local_unmoved_backend(struct plan *plan, bool by_translation)
{
	return constants.old_buckets && old_find_flow(plan, by_translation) &&
			       plan->move.record.extra
		       ? record_backend(plan->move.record.word)
		       : 0;
}

/* An enum match, as from match_packet(). */
VERIFIED_ONCE int match_local(struct plan *plan)
{
	if (!plan || plan->packet.kind != PACKET_TRANSPORT)
		return MATCH_NONE;

	const struct flow *flow = &plan->flow;

	packet_flow(&plan->packet, false, &plan->flow);
	if (match_flow(plan))
		return plan->service.flags & SERVICE_TAKES_LOCAL || local_flow_backend(plan)
			       ? MATCH_REQUEST
			       : MATCH_NONE;
	if (!(match_role(&flow->server, flow->ipv6, flow->protocol) & ROLE_NAT_BACKEND))
		return MATCH_NONE;

	__u32 id = local_flow_backend(plan) ?: local_unmoved_backend(plan, false);

	if (!id && (plan_is_syn(plan) || plan_is_udp(plan)))
		id = local_port_holder(plan) ?: local_unmoved_backend(plan, true);

	const struct backend_entry *backend = backend_at(id);

	if (!id || !backend)
		return MATCH_NONE;
	plan->service.id = backend->service;
	plan->service.flags = SERVICE_NAT | SERVICE_DIRECT;
	plan->slot = (struct slot){ .owner = id };
	return MATCH_REQUEST;
}

/* For a frame that this host has sent, with its Ethernet header in the plan. */
VERIFIED_ONCE int local_is_ours(struct __sk_buff *skb, struct plan *plan)
{
	if (!plan)
		return false;

	struct packet *packet = &plan->packet;
	const bool ipv6 = plan->ethernet.type == ethernet_type(true);

	if (plan->ethernet.tagged || !parse_ip(frame_of_skb(skb), ETH_HLEN, ipv6, &packet->ip) ||
	    !match_host(match_service_table(), &packet->ip.destination, ipv6))
		return false;
	*packet = (struct packet){};
	plan->now = clock_now();
	if (!skb_parse(skb, plan->ethernet.type, ETH_HLEN, packet))
		return false;
	return packet->kind == PACKET_LATER_FRAGMENT ? fragments_are_taken(&packet->ip)
						     : match_local(plan);
}

#endif
