/* SPDX-License-Identifier: MIT */
/*
 * Keeps one service from filling the table. As a switch shares its buffer among its ports, a
 * service may hold at most twice as many places as are left. Alone it gets two thirds of them,
 * which is a third more than the stated capacity, and each one after it leaves room for the next.
 *
 * Nothing is counted as flows come and go. Only a flow that wants one of a bucket's last places is
 * held to the rule, by a sample of the buckets that follow.
 */
#ifndef RINGLB_FLOW_SHARE_H
#define RINGLB_FLOW_SHARE_H

#include "abi/service_table.h"
#include "flow/room.h"

/* At the stated capacity, the limit is over four standard deviations from such a sample's mean. */
enum { SHARE_OF_WHAT_IS_LEFT = 2, SHARE_SAMPLE_BUCKETS = 16 };

/* Unconfirmed flows can fill the table and then be confirmed, for as long as they are remembered.
 */
enum { CROWDED_SECONDS = 1 << 13 };

/* Before this second, a flow is held to its service's share also when it is confirmed. */
__u32 crowded_until;
/* By service id: the last second in which a sample said so, which spares the next. */
__u32 over_share_at[SERVICE_IDS];

/* The two counts of share_count(). */
enum { SHARE_TAKEN = 1, SHARE_OWN = 1 << 16 };

/* An idle UDP flow counts against its own service, since it may wake, and is room for any other. */
VERIFIED_ONCE int share_count(__u32 is_reply, __u32 number, __u32 service_id)
{
	const union flow_block *bucket = table_bucket(is_reply & TABLE_REPLIES, number);
	const __u32 now = clock_now();
	int counts = 0;

#pragma nounroll
	for (__u32 lane = 0; bucket && lane < BUCKET_RECORDS; lane++) {
		const __u64 word = READ_ONCE(bucket->records[lane].word);
		const struct backend_entry *backend = backend_at(record_backend(word));

		if (!backend || !record_is_live(word, now, &settings.lifetimes))
			continue;
		if (backend->service == service_id)
			counts += SHARE_TAKEN + SHARE_OWN;
		else if (rank_priority(record_rank(word, now)) == PRIORITY_LIVE)
			counts += SHARE_TAKEN;
	}
	return counts;
}

/* Whether the service may not have another live flow in this place. */
VERIFIED_ONCE int share_is_spent(const struct place *place, __u32 is_reply, __u32 service_id,
				 __u32 confirming)
{
	if (!place)
		return false;

	const __u32 first = (__u32)place->position / BUCKET_RECORDS;
	__u32 *spent_at = &over_share_at[at_most(service_id, SERVICE_IDS - 1)];
	__u32 counts = share_count(is_reply, first, service_id);

	if (counts % SHARE_OWN < PACKED_BUCKET)
		return false;
	/* Or a flow of another service might find both of its buckets full. */
	if (confirming && counts / SHARE_OWN == BUCKET_RECORDS - 1)
		return true;
	if (*spent_at == clock_now())
		return true;
#pragma nounroll
	for (__u32 i = 1; i < SHARE_SAMPLE_BUCKETS; i++)
		counts += share_count(is_reply, (first + i) % constants.buckets, service_id);

	const __u32 left = SHARE_SAMPLE_BUCKETS * BUCKET_RECORDS - counts % SHARE_OWN;

	if (counts / SHARE_OWN <= SHARE_OF_WHAT_IS_LEFT * left)
		return false;
	*spent_at = clock_now();
	return true;
}

/* For a new flow, and the room that was found for it. */
INLINE bool share_allows(const struct place *place, enum flow_table table, __u32 service_id)
{
	return LIKELY(place->live < PACKED_BUCKET) ||
	       !share_is_spent(place, table, service_id, false);
}

/* Whether this confirms a flow in a crowded table. A protected SYN has its place already. */
INLINE bool share_is_at_stake(enum flow_state before, enum flow_state after, __u32 now)
{
	return UNLIKELY(now < crowded_until) && state_priority(before) == PRIORITY_UNDER_WAY &&
	       state_priority(after) == PRIORITY_LIVE;
}

#endif
