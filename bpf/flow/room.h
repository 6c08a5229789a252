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

struct candidate {
	__u32 bucket;
	__u32 cost; /* of its cheapest record, with the lane's distance from home in the low bits */
	__u8 open;
};

INLINE enum priority priority_of(struct candidate candidate)
{
	return (enum priority)(candidate.cost >> RANK_PRIORITY_SHIFT);
}

INLINE struct candidate bucket_rank(enum flow_table table, __u64 hash, bool second, bool protecting,
				    __u32 now)
{
	const __u32 number = bucket_of(hash, second, constants.buckets), home = home_lane(hash);
	const __u32 full = PRIORITY_LIVE << RANK_PRIORITY_SHIFT;
	const void *bucket = table_bucket(table, number);
	__u64 totals = 0, least = full;

	if (!bucket)
		return (struct candidate){ .cost = full };
#pragma unroll
	for (__u32 lane = 0; lane < BUCKET_RECORDS; lane++) {
		const struct flow_record *record = bucket + lane * table_stride(table);
		const __u64 rank = record_rank(READ_ONCE(record->word), now);

		totals += rank;
		least = lesser(least, (__u32)rank | (lane ^ home));
		OPAQUE(totals);
	}
	/* Of the places that live flows leave, a flood during a pool change may protect only half.
	 */
	if (protecting &&
	    (__u8)(totals >> RANK_PROTECTED_SHIFT) >= (__u8)(totals >> RANK_EVICTABLE_SHIFT))
		least = full;
	return (struct candidate){ number, least, totals >> RANK_OPEN_SHIFT };
}

INLINE bool second_is_better(struct candidate first, struct candidate second)
{
	if (priority_of(first) != priority_of(second))
		return priority_of(second) < priority_of(first);
	return first.open >= CROWDED_BUCKET && second.open < first.open;
}

/* Takes the place of the lowest priority. False if every one holds a live flow. */
INLINE bool room_search(struct place *place, enum flow_table table, bool protecting)
{
	/* Not the packet's time, which in a batch may be long past. */
	const __u32 now = clock_now();
	const __u64 hash = place->key.hash;
	struct candidate best = bucket_rank(table, hash, false, protecting, now);

	if (priority_of(best) != PRIORITY_FREE || best.open >= CROWDED_BUCKET) {
		const struct candidate second = bucket_rank(table, hash, true, protecting, now);

		if (second_is_better(best, second))
			best = second;
	}

	const __u32 position =
		best.bucket * BUCKET_RECORDS + (best.cost ^ home_lane(hash)) % BUCKET_RECORDS;
	const struct flow_record *victim = table_record(table, position);

	if (!victim || priority_of(best) == PRIORITY_LIVE)
		return false;

	const __u64 word = READ_ONCE(victim->word);

	/* If it has changed since it was ranked, commit must lose its race: no record has this
	 * word. */
	place->word = (__u32)record_rank(word, now) <= best.cost ? word : ~0ULL;
	place->position = (__s32)position;
	place->evicts = priority_of(best) != PRIORITY_FREE;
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
