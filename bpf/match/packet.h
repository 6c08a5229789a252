/* SPDX-License-Identifier: MIT */
/* The match stage: is a packet for a service, from a backend, or none of our business? */
#ifndef RINGLB_MATCH_PACKET_H
#define RINGLB_MATCH_PACKET_H

#include "match/fragments.h"
#include "match/service.h"
#include "plan.h"
#include "rewrite/answer.h"
#include "route/path_mtu.h"

enum match { MATCH_NONE, MATCH_REQUEST, MATCH_NAT_REPLY, MATCH_DIRECT_REPLY };

/* Fills in the service of the plan's flow. False if there is none. */
VERIFIED_ONCE int match_flow(struct plan *plan)
{
	if (!plan)
		return false;

	struct service_table *table = match_service_table();
	const struct host *host = match_host(table, &plan->flow.server, plan->flow.ipv6);
	const struct service_entry *service = host ? match_service(table, host, &plan->flow) : NULL;

	if (service)
		plan->service = *service;
	return service != NULL;
}

/* An enum role. */
VERIFIED_ONCE int match_role(const struct ip_address *address, __u32 ipv6, __u32 protocol)
{
	return address ? host_role(match_host(match_service_table(), address, ipv6), ipv6, protocol)
		       : ROLE_NONE;
}

/* Whether a packet to a service's port is a reply to a mapping that had the port first. */
VERIFIED_ONCE int match_mapped_reply(struct plan *plan)
{
	if (!plan)
		return false;
	packet_flow(&plan->packet, true, &plan->seen);

	const struct hit copy = table_find(TABLE_REPLIES, flow_key(&plan->seen));

	return copy.record && is_link(copy.record->extra) &&
	       record_lasts(copy.word, plan->now, &settings.lifetimes);
}

/* Fills in the plan's flow, and its service if it has one. Only a packet with ports can match. */
INLINE enum match match_packet(struct plan *plan)
{
	const struct flow *flow = &plan->flow;

	if (plan->packet.kind != PACKET_TRANSPORT && !plan_is_error(plan))
		return MATCH_NONE;
	packet_flow(&plan->packet, false, &plan->flow);
	if (match_flow(plan) &&
	    !(plan->service.flags & SERVICE_ON_SOURCE && match_mapped_reply(plan)))
		return MATCH_REQUEST;
	packet_flow(&plan->packet, true, &plan->flow);

	const enum role role = match_role(&flow->server, flow->ipv6, flow->protocol);

	if (role & ROLE_NAT_BACKEND)
		return MATCH_NAT_REPLY;
	return role & ROLE_SERVICE && match_flow(plan) ? MATCH_DIRECT_REPLY : MATCH_NONE;
}

/* What is left for the addresses to tell: pings, narrow paths, broken headers and fragments. */
VERIFIED_ONCE int match_by_addresses(struct plan *plan, int decision)
{
	if (!plan)
		return decision;

	const struct packet *packet = &plan->packet;
	const struct datagram *ip = &packet->ip;
	const enum role to = match_role(&ip->destination, ip->ipv6, ip->protocol);

	if (packet->reported_mtu && decision == PASS)
		path_mtu_learn(packet, plan->now);
	if (packet->kind == PACKET_PING)
		return to & ROLE_PINGED && is_one_host(&ip->source, ip->ipv6) ? ANSWER_PING : PASS;
	if (packet->kind == PACKET_PORTLESS)
		return to & ROLE_SERVICE ? drop(DROP_malformed) : PASS;
	if (!ip->more_fragments && !ip->fragment_offset)
		return decision;

	const enum role from = match_role(&ip->source, ip->ipv6, ip->protocol);

	if (!((to | from) & ROLE_SERVICE) && !(from & ROLE_NAT_BACKEND) && !plan->from_host)
		return decision;
	if (packet->kind != PACKET_LATER_FRAGMENT) {
		fragments_remember(ip, decision, plan->now);
		return decision;
	}

	const bool may_be_ours = to & ROLE_SERVICE ||
				 (from & ROLE_NAT_BACKEND && fragment_may_be_reply(ip, plan->now));

	return fragments_follow(ip, may_be_ours ? drop(DROP_fragment_before_first) : PASS,
				plan->now);
}

#endif
