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
/* The places that so many live flows leave are not for every service; see flow/share.h. */
enum { PACKED_BUCKET = 6 };

INLINE __u32 has_passed(__s32 age, __s32 limit)
{
	__u32 left = limit - age;

	OPAQUE(left);
	return left >> 31;
}

/* The low half is the cost of evicting the record; see RANK_AGE_SHIFT. */
INLINE __u64 record_rank(__u64 word, __u32 now)
{
	const struct lifetimes *lifetimes = &settings.lifetimes;

	/* Or the compiler would keep a pointer to each of its arrays on the stack. */
	OPAQUE_POINTER(lifetimes);

	const struct lifetime *lifetime = record_lifetime(word, lifetimes);
	const __s32 age = (__s32)record_age(word, now);
	const __u32 passed = has_passed(age, lifetime->fresh_for) +
			     has_passed(age, lifetime->open_for) +
			     has_passed(age, lifetime->remembered_for);

	return lifetimes->ranks[record_state(word)][passed] &
	       ~((__u64)(__u32)(age + RECORD_AGE_SLACK) << RANK_AGE_SHIFT);
}

INLINE enum priority rank_priority(__u64 rank)
{
	return (enum priority)((__u32)rank >> RANK_PRIORITY_SHIFT);
}

INLINE __u8 rank_count(__u64 rank, int shift)
{
	return rank >> shift & RANK_COUNTER_MASK;
}

INLINE __u8 rank_open(__u64 rank)
{
	return rank_count(rank, RANK_OPEN_SHIFT);
}

INLINE __u8 rank_live(__u64 rank)
{
	return BUCKET_RECORDS - rank_count(rank, RANK_EVICTABLE_SHIFT);
}

/*
 * Idle records give up no more than a bucket's last places, and only while they outnumber the flows
 * under way. From there on a flood displaces its own kind. Returns the cost of the oldest of that,
 * as bucket_rank() does.
 */
INLINE __u32 spare_the_idle(const void *bucket, __u32 home, __u32 now)
{
	__u64 least = PRIORITY_LIVE << RANK_PRIORITY_SHIFT;

#pragma nounroll
	for (__u32 lane = 0; lane < BUCKET_RECORDS; lane++) {
		const struct flow_record *record = bucket + lane * sizeof(*record);
		const __u64 rank = record_rank(READ_ONCE(record->word), now);

		least = lesser(least, (__u64)rank_count(rank, RANK_IDLE_SHIFT) << 32 | (__u32)rank |
					      (lane ^ home));
	}
	return least;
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
	if (table != TABLE_CLIENTS && rank_priority(least) == PRIORITY_IDLE &&
	    rank_count(totals, RANK_UNDER_WAY_SHIFT) >=
		    lesser(rank_count(totals, RANK_IDLE_SHIFT), BUCKET_RECORDS - PACKED_BUCKET))
		least = spare_the_idle(bucket, home, now);
	/* Of the places that live flows leave, a flood during a pool change may protect only half.
	 */
	if (protecting &&
	    rank_count(totals, RANK_PROTECTED_SHIFT) >= rank_count(totals, RANK_EVICTABLE_SHIFT))
		least = full;
	return totals >> 32 << 32 | least;
}

INLINE bool second_is_better(__u64 first, __u64 second)
{
	const bool packed = rank_live(first) >= PACKED_BUCKET;

	if (packed != (rank_live(second) >= PACKED_BUCKET) &&
	    rank_priority(packed ? second : first) != PRIORITY_LIVE)
		return packed;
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
	place->evicts = rank_priority(best) > PRIORITY_SPARE;
	place->open = rank_open(best);
	place->live = rank_live(best);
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
