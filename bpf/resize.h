/* SPDX-License-Identifier: MIT */
/*
 * Moves records out of the old flow table during a resize. The daemon asks for every flow in turn,
 * and a packet whose flow's turn has not come moves it first. Otherwise this is dead code.
 */
#ifndef RINGLB_RESIZE_H
#define RINGLB_RESIZE_H

#include "work.h"

/* For an entry that table_find() has filled in. */
VERIFIED_ONCE int resize_move_record(struct entry *entry, const struct flow *flow, __u32 now)
{
	if (!entry || !flow || entry->position != NOWHERE)
		return 0;

	struct entry old = {};

	if (!table_find(&old, entry->table, flow, now, true) ||
	    !table_insert(entry, table_record_for(entry, old.record), now, false) ||
	    entry->table != TABLE_REQUESTS)
		return 0;

	const struct flow_details *from =
		details_in(&old_flows, constants.old_buckets, old.position);
	struct flow_details *to = details_at(entry->position);

	if (from && to)
		*to = *from;
	return 0;
}

INLINE void resize_move_side(struct work *work, enum flow_table table)
{
	if (!constants.old_buckets)
		return;
	work_find_side(work, table);
	resize_move_record(&work->side_entry, &work->side_flow, work->now);
}

INLINE void resize_move_request(struct work *work)
{
	if (!constants.old_buckets)
		return;
	work_find(work);
	resize_move_record(&work->entry, &work->flow, work->now);
}

INLINE void resize_move_client(struct work *work, __u16 service_id)
{
	if (!constants.old_buckets)
		return;
	work_key_by_client(work, service_id);
	resize_move_side(work, TABLE_CLIENTS);
}

#endif
