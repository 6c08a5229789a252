/* SPDX-License-Identifier: MIT */
/*
 * Finds the place for a new record, and writes nothing. The records of a bucket are ranked without
 * a branch, since no branch on them could be predicted.
 */
#ifndef RINGLB_FLOW_ROOM_H
#define RINGLB_FLOW_ROOM_H

#include "flow/lookup.h"

/*
 * With fewer open flows than this the first bucket is taken, so that most lookups stop there. At 6,
 * one fill of a million flows in 700 would overflow.
 */
enum { CROWDED_BUCKET = 5 };

/* The low half is the cost of evicting the record; see RANK_AGE_SHIFT. */
INLINE __u64 record_rank(__u64 word, __u32 now)
{
	const struct lifetime *lifetime = &settings.lifetimes.of[record_state(word)];
	const __s64 age = record_age(word, now);
	__u64 passed = is_negative(FRESH_SECONDS - age) + is_negative(lifetime->open_for - age) +
		       is_negative(lifetime->remembered_for - age);

	return lifetime->ranks[passed] & ~((__u64)(age + RECORD_AGE_SLACK) << RANK_AGE_SHIFT);
}

/*
 * The high half has the bucket's totals. The low half is the cost of its cheapest record, and ends
 * in that record's lane xor the home lane, so that of equal records the nearest to home wins.
 */
INLINE __u64 bucket_rank(const struct place *place, enum flow_table table, bool second,
			 bool protecting, __u32 now)
{
	const __u32 full = PRIORITY_LIVE << RANK_PRIORITY_SHIFT;
	const void *bucket = table_bucket(
		table, bucket_of(READ_ONCE(place->key.hash), second, constants.buckets));
	const __u32 home = home_lane(READ_ONCE(place->key.hash));
	__u64 totals = 0, least = full;

	if (!bucket)
		return full;
#pragma unroll
	for (__u32 lane = 0; lane < BUCKET_RECORDS; lane++) {
		const struct flow_record *record = bucket + lane * table_stride(table);
		const __u64 rank = record_rank(READ_ONCE(record->word), now);
		__u32 distance = home;

		OPAQUE(distance);
		totals += rank;
		least = lesser(least, (__u32)rank | (lane ^ distance));
		OPAQUE(totals);
	}
	/* Of the places that live flows leave, a flood during a pool change may protect only half.
	 */
	if (protecting &&
	    (__u8)(totals >> RANK_PROTECTED_SHIFT) >= (__u8)(totals >> RANK_EVICTABLE_SHIFT))
		least = full;
	return totals >> 32 << 32 | least;
}

INLINE enum priority rank_priority(__u64 rank)
{
	return (enum priority)((__u32)rank >> RANK_PRIORITY_SHIFT);
}

INLINE __u8 rank_open(__u64 rank)
{
	return rank >> RANK_OPEN_SHIFT;
}

INLINE bool second_is_better(__u64 first, __u64 second)
{
	if (rank_priority(first) != rank_priority(second))
		return rank_priority(second) < rank_priority(first);
	return rank_open(first) >= CROWDED_BUCKET && rank_open(second) < rank_open(first);
}

/* Takes the place of the lowest priority. False if every one holds a live flow. */
INLINE bool room_search(struct place *place, enum flow_table table, bool protecting)
{
	/* Not the packet's time, which in a batch may be long past. */
	const __u32 now = clock_now();
	__u64 best = bucket_rank(place, table, false, protecting, now);
	bool second = false;

	if (rank_priority(best) != PRIORITY_FREE || rank_open(best) >= CROWDED_BUCKET) {
		const __u64 other = bucket_rank(place, table, true, protecting, now);

		second = second_is_better(best, other);
		if (second)
			best = other;
	}

	const __u64 hash = READ_ONCE(place->key.hash);
	const __u32 position = bucket_of(hash, second, constants.buckets) * BUCKET_RECORDS +
			       (best ^ home_lane(hash)) % BUCKET_RECORDS;
	const struct flow_record *victim = table_record(table, position);

	if (!victim || rank_priority(best) == PRIORITY_LIVE)
		return false;

	const __u64 word = READ_ONCE(victim->word);

	/* If it has changed since it was ranked, commit must lose its race: no record has this
	 * word. */
	place->word = (__u32)record_rank(word, now) <= (__u32)best ? word : ~0ULL;
	place->position = (__s32)position;
	place->evicts = rank_priority(best) != PRIORITY_FREE;
	return true;
}

VERIFIED_ONCE int room_for_flow(struct place *place, __u32 is_reply, __u32 protecting)
{
	return place && room_search(place, is_reply & TABLE_REPLIES, protecting);
}

VERIFIED_ONCE int room_for_client(struct place *place)
{
	return place && room_search(place, TABLE_CLIENTS, false);
}

/* After table_look_up(). A record of the flow's own, even a forgotten one, is written over. */
INLINE bool table_find_room(struct place *place, enum flow_table table, bool protecting)
{
	if (place->position != NOWHERE)
		return true;
	return table == TABLE_CLIENTS ? room_for_client(place)
				      : room_for_flow(place, table, protecting);
}

#endif
