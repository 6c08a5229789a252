/* SPDX-License-Identifier: MIT */
/*
 * The middle of the pipeline, which reads no frame:
 *
 *	look up flow -> admit -> select backend -> commit
 *
 * The first three write only to the plan, so `ringlb lookup` is the same without the last.
 */
#ifndef RINGLB_TRACK_H
#define RINGLB_TRACK_H

#include "admit/admit.h"
#include "commit/commit.h"
#include "commit/move.h"
#include "flow/request.h"
#include "select/reply.h"
#include "select/request.h"

INLINE int plan_request(struct plan *plan)
{
	look_up_request(plan);

	const int refusal = admit(plan);

	return refusal == UNDECIDED ? select_request(plan) : refusal;
}

VERIFIED_ONCE int try_request(struct plan *plan)
{
	if (!plan)
		return PASS;

	const int decision = plan_request(plan);

	if (UNLIKELY(decision == drop(DROP_flow_cut)))
		commit_cut(plan);
	if (decision <= PASS)
		return decision;
	if (UNLIKELY(plan->mapping || plan->needs_port) && plan->action == ACTION_CREATE)
		return NEEDS_MAPPING;
	return commit_request(plan, decision) ? decision : LOST_RACE;
}

VERIFIED_ONCE int try_new_mapping(struct plan *plan)
{
	if (!plan || !select_mapped_copy(plan))
		return drop(DROP_flow_table_full);
	if (!commit_claim(plan))
		return LOST_RACE;
	commit_pair(plan, &plan->seen);
	if (commit_request(plan, plan->backend))
		return plan->backend;
	commit_release(plan);
	return LOST_RACE;
}

VERIFIED_ONCE int try_reply(struct plan *plan)
{
	if (!plan)
		return PASS;
	if (!table_look_up(&plan->reply, TABLE_REPLIES, &plan->flow, plan->now) &&
	    !state_lingers(record_state(plan->reply.word)))
		return PASS;

	const int decision = select_reply(plan);

	if (UNLIKELY(decision == drop(DROP_flow_cut)))
		commit_cut(plan);
	return commit_reply(plan) ? decision : LOST_RACE;
}

/* The search for a port asks about this host's sockets, for which it needs the frame. */
INLINE int try_packet(struct frame frame, struct plan *plan, bool is_reply)
{
	if (is_reply)
		return try_reply(plan);

	int decision = try_request(plan);

	if (UNLIKELY(decision == NEEDS_MAPPING) && frame.context) {
		const enum drop_reason reason = frame.is_skb ? skb_find_port(frame.context, plan)
							     : xdp_find_port(frame.context, plan);

		decision = reason ? drop(reason) : try_new_mapping(plan);
	}
	/* A note of a batch has no frame, and no affinity either. */
	if (frame.context && plan->service.flags & SERVICE_BY_CLIENT && decision_forwards(decision))
		commit_affinity(plan, decision);
	return decision;
}

/* The plan comes with its flow, its segment and, for a request, its service. */
INLINE int track(struct frame frame, struct plan *plan, bool is_reply)
{
	move_for_packet(plan, is_reply);

	int decision = try_packet(frame, plan, is_reply);

	if (LIKELY(decision != LOST_RACE))
		return decision;
	decision = try_packet(frame, plan, is_reply);
	if (decision != LOST_RACE)
		return decision;
	/* A record that changes so often is up to date without this packet. */
	if (plan->action == ACTION_UPDATE)
		return (is_reply ? REPLY_FROM : 0) | plan->backend;
	return drop(DROP_flow_table_full);
}

#endif
