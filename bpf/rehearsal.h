/* SPDX-License-Identifier: MIT */
/*
 * Answers `ringlb lookup`: a made-up packet goes through the code that decides on real ones. In a
 * rehearsal that code finds a place for a record as ever, but stores and counts nothing.
 */
#ifndef RINGLB_REHEARSAL_H
#define RINGLB_REHEARSAL_H

#include "decide.h"

/* Any will do that the flow's record does not know. */
#define REHEARSED_SEQUENCE 0x9e3779b9

struct rehearsal rehearsal;

VERIFIED_ONCE int rehearsal_decide(struct work *work)
{
	return work ? request_decide(work) : PASS;
}

INLINE void rehearsal_note_grounds(struct work *work)
{
	const struct slot slot = match_slot(&work->service, &work->flow);

	rehearsal.owner = slot.owner;
	rehearsal.previous = slot.previous;
	rehearsal.bound = work->service.flags & SERVICE_BY_CLIENT ? affinity_find(work) : 0;
	if (work_find(work))
		rehearsal.record = work->entry.record;
}

/* Returns false if it cannot: a resize moves records even for a packet that changes nothing. */
INLINE int rehearse(__u8 tcp_flags)
{
	struct work *work = array_at(&works, WORK_OF_REHEARSAL);

	if (!work || constants.old_buckets)
		return false;
	work->entry.rehearsal = work->side_entry.rehearsal = true;
	work->flow = rehearsal.flow;
	work->now = rehearsal.now = clock_now();
	work->packet.kind = PACKET_TRANSPORT;
	work->packet.ip.protocol = work->flow.protocol;
	work->packet.tcp_flags = work->flow.protocol == IPPROTO_TCP ? tcp_flags : 0;
	work->packet.sequence = REHEARSED_SEQUENCE;
	if (!decide_service(work))
		return false;
	rehearsal_note_grounds(work);
	rehearsal.decision = rehearsal_decide(work);
	rehearsal.ground = work->ground;

	const struct target *target = array_at(&targets, decision_backend(rehearsal.decision));

	if (rehearsal.decision > 0 && (!target || target->flags & TARGET_UNREACHABLE))
		rehearsal.decision = drop(DROP_no_next_hop);
	return true;
}

#endif
