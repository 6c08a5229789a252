/* SPDX-License-Identifier: MIT */
/* The writes that claim a mapping and keep it. */
#ifndef RINGLB_COMMIT_MAPPING_H
#define RINGLB_COMMIT_MAPPING_H

#include "commit/write.h"
#include "flow/transitions.h"
#include "plan.h"

INLINE __u32 bucket_count_tag(__u64 hash, bool second)
{
	const union flow_block *bucket =
		table_bucket(TABLE_REPLIES, bucket_of(hash, second, constants.buckets));
	__u32 count = 0;

	if (!bucket)
		return 0;
#pragma unroll
	for (__u32 lane = 0; lane < BUCKET_RECORDS; lane++)
		count += is_negative((__s64)((READ_ONCE(bucket->records[lane].word) ^ hash) >>
					     RECORD_TAG_SHIFT) -
				     1);
	return count;
}

/*
 * Two CPUs may put the same new port in different places. Each has swapped its word before it
 * counts, so at least one sees the other.
 */
INLINE bool copy_has_rival(__u64 hash)
{
	const bool one_bucket = bucket_of(hash, false, constants.buckets) ==
				bucket_of(hash, true, constants.buckets);

	return bucket_count_tag(hash, false) + bucket_count_tag(hash, true) > 1U + one_bucket;
}

INLINE void commit_release(const struct plan *plan)
{
	struct flow_record *copy = table_record(TABLE_REPLIES, plan->reply.position);

	if (copy)
		record_swap(
			copy,
			record_make(plan->reply.key.hash, plan->state, plan->backend, plan->now),
			0);
}

/* Takes the port for a new flow, before its request record is written. */
VERIFIED_ONCE int commit_claim(const struct plan *plan)
{
	struct flow_record *copy = plan ? table_write(&plan->reply, TABLE_REPLIES, plan->state,
						      plan->backend, plan->now)
					: NULL;

	if (!copy)
		return false;
	WRITE_ONCE(copy->extra, link_make(plan->request.position, 0));
	if (LIKELY(!copy_has_rival(plan->reply.key.hash)))
		return true;
	commit_release(plan);
	return false;
}

/* What a mapped flow learns from a reply, once its records have their new state. */
VERIFIED_ONCE int commit_mapped_reply(const struct plan *plan)
{
	if (!plan)
		return 0;

	const struct packet *packet = &plan->packet;
	const __u32 position = plan->request.position;
	struct flow_record *record = table_record(TABLE_REQUESTS, position);
	struct flow_record *copy = table_record(TABLE_REPLIES, plan->reply.position);
	struct flow_details *details = table_details(position);

	if (!record || !copy || !details)
		return 0;
	if (mapping_has(plan->mapping, MAPPING_HEADER_DUE) &&
	    !state_is_over(record_state(plan->request.word)) &&
	    (packet->tcp_flags & (TCP_SYN | TCP_RST | TCP_ACK)) == TCP_ACK &&
	    (__s32)(packet->acknowledgement - details->syn_sequence) > 0)
		__sync_val_compare_and_swap(&record->extra, plan->mapping,
					    plan->mapping &
						    ~mapping_make(0, 0, MAPPING_HEADER_DUE));
	if (plan->state == record_state(plan->request.word))
		return 0;
	if (plan->state == STATE_LAST_ACK)
		details->last_ack = packet->sequence + packet->data_length + 1;
	if (plan->state == STATE_TIME_WAIT)
		__sync_val_compare_and_swap(&copy->extra, link_make(position, 0),
					    link_make(position, packet->acknowledgement));
	return 0;
}

#endif
