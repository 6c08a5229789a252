/* SPDX-License-Identifier: MIT */
/* What the daemon asks the kernel to do for it, because only a BPF program can. */
#ifndef RINGLB_QUERIES_H
#define RINGLB_QUERIES_H

#include "rehearsal.h"

struct query query;
struct ring_table_map table_copy SEC(".maps");

/* Opening an inner map from outside needs CAP_SYS_ADMIN, which the daemon does not keep. */
INLINE int query_copy_table(void)
{
	const struct ring_table *table = match_table(query.argument);
	const __u32 only = 0;

	return table && !bpf_map_update_elem(&table_copy, &only, table, BPF_ANY);
}

VERIFIED_ONCE int query_move_flow(__u32 position)
{
	const union flow_line *line = array_at(&old_flows, position / BUCKET_RECORDS);
	const __u64 record = line ? line->records[position % BUCKET_RECORDS] : 0;
	const __u32 now = clock_now();

	if (!record_is_remembered(record, now, &settings.lifetimes) ||
	    record_is_live(record, now, &settings.lifetimes) != (query.question == QUERY_MOVE_LIVE))
		return 0;

	const struct flow_details *details =
		details_in(&old_flows, constants.old_buckets, position);
	const struct target *target = array_at(&targets, record_backend(record));
	struct work *work = array_at(&works, WORK_OF_QUERY);

	if (!details || !target || !work)
		return 0;
	work->flow = flow_from_details(details, target);
	work->now = now;
	resize_move_request(work);
	resize_move_client(work, target->service);
	work_key_by_backend(work, target);
	if (target->mode == MODE_NAT)
		resize_move_side(work, TABLE_REPLIES);
	return 0;
}

INLINE int query_answer(void)
{
	if (query.question == QUERY_CLOCK)
		return (int)clock_now();
	if (query.question == QUERY_COPY_TABLE)
		return query_copy_table();
	if (query.question == QUERY_REHEARSE)
		return rehearse(query.argument);
#pragma nounroll
	for (__u32 i = 0; i < QUERY_MOVE_RECORDS && constants.old_buckets; i++)
		query_move_flow(query.argument + i);
	return 0;
}

#endif
