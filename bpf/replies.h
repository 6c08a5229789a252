/* SPDX-License-Identifier: MIT */
/* nat replies: the copy of a flow's record that they can find, and what they do to the flow. */
#ifndef RINGLB_REPLIES_H
#define RINGLB_REPLIES_H

#include "decision.h"
#include "flow_states.h"
#include "resize.h"

/*
 * What a flow's copy becomes. An established copy that a new flow finds is a namesake's, on the
 * same backend. It is then watched, which here means that it serves both and outlasts the end of
 * either.
 */
INLINE enum flow_state state_of_copy(const struct work *work, enum flow_state state, __u32 backend)
{
	const __u64 copy = work->side_entry.record;
	const bool is_tcp = work->side_flow.protocol == IPPROTO_TCP;
	const enum flow_state established = is_tcp ? STATE_TCP_ESTABLISHED : STATE_UDP_ESTABLISHED;
	const enum flow_state watched = established | STATE_NEVER_STEADY;

	if (record_backend(copy) == backend &&
	    record_is_open(copy, work->now, &settings.lifetimes) &&
	    (record_state(copy) == watched ||
	     (record_state(copy) == established && state_is_unconfirmed(state))))
		return watched;
	return state == watched ? established : state;
}

INLINE bool replies_store(struct work *work, enum flow_state state, __u32 backend)
{
	return table_store(&work->side_entry, state_of_copy(work, state, backend), backend,
			   work->now);
}

/* Brings the copy of the flow's record up to date. Returns why it could not, or DROP_none. */
VERIFIED_ONCE int replies_mirror(struct work *work)
{
	const struct target *target =
		work ? array_at(&targets, record_backend(work->entry.record)) : NULL;

	if (!target || target->mode != MODE_NAT)
		return DROP_none;

	struct entry *copy = &work->side_entry;

	work_key_by_backend(work, target);
	if (work_find_side(work, TABLE_REPLIES) &&
	    record_backend(copy->record) != record_backend(work->entry.record) &&
	    record_is_open(copy->record, work->now, &settings.lifetimes))
		return DROP_reply_tuple_taken;
	/* Losing a race for a copy that is there leaves one just as new. */
	if (!replies_store(work, record_state(work->entry.record),
			   record_backend(work->entry.record)) &&
	    copy->position == NOWHERE)
		return DROP_flow_table_full;
	return DROP_none;
}

/* The request record is the authority, unless it was evicted or its port was reused. */
INLINE void replies_track(struct work *work, __u32 backend)
{
#pragma nounroll
	for (int attempt = 0; attempt < 2; attempt++) {
		work_find(work);

		const bool recorded = record_backend(work->entry.record) == backend;
		const __u64 record = recorded ? work->entry.record : work->side_entry.record;
		const enum flow_state state =
			state_after_reply(record_state(record), &work->packet);

		if (!recorded || table_store(&work->entry, state, backend, work->now)) {
			replies_store(work, state, backend);
			return;
		}
	}
}

/* Decides on a packet from a nat backend, whose flow is the side flow. */
VERIFIED_ONCE int replies_decide(struct work *work)
{
	if (!work)
		return PASS;
	resize_move_side(work, TABLE_REPLIES);
	if (!work_find_side(work, TABLE_REPLIES))
		return PASS;

	const struct packet *packet = &work->packet;
	const __u64 record = work->side_entry.record;
	const __u32 backend = record_backend(record);
	const struct target *target = array_at(&targets, backend);

	if (!target)
		return PASS;
	if (packet->ip.malformed)
		return drop(DROP_malformed);
	if (packet->tcp_flags & TCP_SYN &&
	    !record_is_open(record, work->now, &settings.lifetimes)) {
		/* No SYN came through the service: the client has reused the port directly. */
		table_replace(&work->side_entry, 0);
		return PASS;
	}
	if (record_state(record) == STATE_CUT)
		return drop(DROP_flow_cut);
	if (packet->kind != PACKET_ICMP_ERROR) {
		work_key_by_service(work, target);
		resize_move_request(work);
		replies_track(work, backend);
	}
	return REPLY_FROM | (int)backend;
}

#endif
