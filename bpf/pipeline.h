/* SPDX-License-Identifier: MIT */
/*
 * The pipeline, which is compiled for XDP and for tc ingress:
 *
 *	parse -> match service -> track -> route -> rewrite, send and count
 *
 * track.h has the stages in the middle. Only frame access and the last stage differ by hook.
 */
#ifndef RINGLB_PIPELINE_H
#define RINGLB_PIPELINE_H

#include "match/local.h"
#include "route/translation.h"
#include "send/tc.h"
#include "send/xdp.h"
#include "track.h"

INLINE int decide(struct frame frame, struct plan *plan)
{
	const struct packet *packet = &plan->packet;
	const enum match match =
		frame.is_skb && plan->from_host ? match_local(plan) : match_packet(plan);
	int decision = PASS;

	if (match == MATCH_REQUEST && packet->ip.malformed)
		decision = plan->service.flags & SERVICE_REMOVED ? PASS : drop(DROP_malformed);
	else if (match == MATCH_REQUEST || match == MATCH_NAT_REPLY)
		decision = track(frame, plan, match == MATCH_NAT_REPLY);
	else if (match == MATCH_DIRECT_REPLY)
		decision = select_direct_reply(plan);
	if (match == MATCH_REQUEST && decision > PASS &&
	    plan->service.flags & SERVICE_SECOND_CHANCE)
		second_chance_name(plan, decision);
	if (packet->kind == PACKET_TRANSPORT && !packet->ip.more_fragments)
		return decision;
	return match_by_addresses(plan, decision);
}

/* A punt has no room for the second chance. */
INLINE void recall_second_chance(struct plan *plan, int decision)
{
	if (!(decision & REPLY_FROM) && match_packet(plan) == MATCH_REQUEST &&
	    plan->service.flags & SERVICE_SECOND_CHANCE)
		second_chance_name(plan, decision);
}

/*
 * The plan comes with its Ethernet header. `decision` is UNDECIDED unless the packet has been
 * tracked already, by the fast path or before a punt.
 */
INLINE int pipeline(struct frame frame, struct plan *plan, int decision, enum origin origin)
{
	void *const context = frame.context;
	const __be16 type = plan->ethernet.type;
	const __u32 offset = frame.is_skb ? ETH_HLEN : ethernet_bytes(&plan->ethernet);

	plan->packet = (struct packet){};
	plan->now = clock_now();
	plan->batched = false;
	plan->from_host = frame_is_on_loopback(frame);
	if (!(frame.is_skb ? skb_parse(context, type, offset, &plan->packet)
			   : xdp_parse(context, type, offset, &plan->packet)))
		decision = PASS;
	else if (decision == UNDECIDED)
		decision = decide(frame, plan);
	else if (origin == FROM_XDP)
		recall_second_chance(plan, decision);
	if (decision_forwards(decision) && !translation_find(plan, decision))
		decision = drop(DROP_rewrite_failed);
	if (decision_forwards(decision))
		decision = frame.is_skb ? skb_route(context, plan, decision)
					: xdp_route(context, plan, decision);
	return frame.is_skb ? tc_send(context, plan, decision, origin)
			    : xdp_send(context, plan, decision);
}

#endif
