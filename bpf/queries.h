/* SPDX-License-Identifier: MIT */
/* What the daemon asks the kernel to do for it, because only a BPF program can. */
#ifndef RINGLB_QUERIES_H
#define RINGLB_QUERIES_H

#include "batch.h"
#include "match/packet.h"
#include "route/route.h"

struct query query;
struct dry_run dry_run;
struct ring_table_map table_copy SEC(".maps");

/* Opening an inner map from outside needs CAP_SYS_ADMIN, which the daemon does not keep. */
INLINE int query_copy_table(void)
{
	const struct ring_table *table = ring_table_at(query.argument);
	const __u32 only = 0;

	return table && !bpf_map_update_elem(&table_copy, &only, table, BPF_ANY);
}

/* Any will do that the flow's record does not know. */
#define DRY_RUN_SEQUENCE 0x9e3779b9

/* For `ringlb lookup`. False if it cannot tell, as while records are on the move. */
VERIFIED_ONCE int query_dry_run(struct plan *plan, __u32 tcp_flags)
{
	if (!plan || constants.old_buckets)
		return false;
	plan->flow = dry_run.flow;
	plan->now = dry_run.now = clock_now();
	plan->batched = false;
	plan_segment(plan, plan_is_udp(plan) ? 0 : tcp_flags, DRY_RUN_SEQUENCE, 0);
	if (!match_flow(plan))
		return false;
	if (plan->service.flags & SERVICE_BY_CLIENT)
		dry_run.bound = affinity_find(plan);
	if (table_look_up(&plan->request, TABLE_REQUESTS, &plan->flow, plan->now)) {
		dry_run.record = plan->request.word;
		dry_run.mapping = place_mapping(&plan->request);
	}
	dry_run.decision = plan_request(plan);
	dry_run.owner = plan->slot.owner;
	dry_run.previous = plan->slot.previous;
	dry_run.reason = plan->reason;

	const struct backend_entry *backend = backend_at(decision_backend(dry_run.decision));

	if (dry_run.decision > PASS && !route_exists(backend))
		dry_run.decision = drop(DROP_no_next_hop);
	return true;
}

/*
 * A client's word does not say whose it is, so it can be copied only into a table as large. The old
 * programs may have gone on since an earlier daemon copied it, so the later word stands.
 */
INLINE void query_copy_client(struct plan *plan, __u32 position)
{
	struct flow_record *record = table_record(TABLE_CLIENTS, position);

	if (constants.old_buckets != constants.buckets || !record ||
	    !old_read(&plan->move, TABLE_CLIENTS, position))
		return;

	const __u64 word = READ_ONCE(record->word), old = plan->move.record.word;
	const __u32 now = clock_now();

	if (!word || record_age(word, now) > record_age(old, now))
		record_swap(record, word, old);
}

VERIFIED_ONCE int query_move(struct plan *plan, __u32 position)
{
	if (!plan || position >= (constants.old_buckets + constants.older_buckets) * BUCKET_RECORDS)
		return 0;
	if (query.question == QUERY_COPY_CLIENTS) {
		query_copy_client(plan, position);
		return 0;
	}

	struct move *move = &plan->move;

	if (!old_read(move, TABLE_REQUESTS, position) ||
	    record_is_live(move->record.word, clock_now(), &settings.lifetimes) !=
		    (query.question == QUERY_MOVE_LIVE))
		return 0;

	const struct backend_entry *backend = backend_at(record_backend(move->record.word));

	if (!backend)
		return 0;
	move->flow = flow_from_details(&move->details, backend, move_mapping(move, backend));
	move_flow(plan);
	return move_client(plan, backend->service);
}

INLINE int query_batch(struct plan *plan)
{
	const __u32 only = 0;
	struct batch *batch = bpf_map_lookup_percpu_elem(&batches, &only, query.argument);

	if (!batch)
		return false;
	if (query.question == QUERY_SEAL_BATCH)
		return batch_lock(batch, BATCH_SEALED);
	if (query.question == QUERY_HOLD_BATCH)
		return batch_lock(batch, BATCH_HELD);
	if (query.question == QUERY_COMMIT_BATCH)
		batch_commit_locked(batch, plan);
	else
		__sync_lock_test_and_set(&batch->lock, BATCH_FREE);
	return true;
}

INLINE int query_answer(void)
{
	struct plan *plan = array_at(&plans, PLAN_OF_QUERY);

	if (query.question == QUERY_CLOCK)
		return (int)clock_now();
	if (query.question == QUERY_COPY_TABLE)
		return query_copy_table();
	if (query.question == QUERY_DRY_RUN)
		return query_dry_run(plan, query.argument);
	if (query.question >= QUERY_SEAL_BATCH)
		return query_batch(plan);
#pragma nounroll
	for (__u32 i = 0; i < QUERY_MOVE_RECORDS && constants.old_buckets; i++)
		query_move(plan, query.argument + i);
	return 0;
}

#endif
