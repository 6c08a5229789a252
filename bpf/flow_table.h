/* SPDX-License-Identifier: MIT */
/* Finds, adds and replaces records. All CPUs share the table and take no lock. */
#ifndef RINGLB_FLOW_TABLE_H
#define RINGLB_FLOW_TABLE_H

#include "maps.h"

enum {
	NOWHERE = -1,
	/* Below this the first bucket is taken unseen, so that most lookups touch one line. */
	CROWDED_BUCKET = 6,
	/* Of a flow's 16 places, so that a flood during a pool change cannot pin them all. */
	MAX_PINNED = 8,
	FRESH_SECONDS = 1,
};

#define TAG_MASK (~0ULL << RECORD_TAG_SHIFT)

/* A record as it was read, and where. */
struct entry {
	__u64 hash;
	__u64 record;
	__s32 position;
	__u16 table;	/* enum flow_table */
	bool rehearsal; /* records change only here, and not in the table */
};

INLINE __u64 *record_at(__u32 index, __u32 lane)
{
	union flow_line *line = array_at(&flows, index);

	return line ? &line->records[lane] : NULL;
}

INLINE struct flow_details *details_in(void *map, __u32 buckets, __u32 position)
{
	union flow_line *line = array_at(map, details_line(position, buckets));

	return line ? &line->details[position % 2] : NULL;
}

INLINE struct flow_details *details_at(__u32 position)
{
	return details_in(&flows, constants.buckets, position);
}

/* The first record that equals `wanted` under `mask`, in the order that insertion prefers. */
INLINE __u64 *table_scan(void *map, __u32 buckets, struct entry *entry, __u64 wanted, __u64 mask)
{
#pragma nounroll
	for (__u32 second = 0; second < 2; second++) {
		const __u32 index = bucket_line(entry->table, entry->hash, second, buckets);
		union flow_line *line = array_at(map, index);

		if (!line)
			return NULL;
#pragma nounroll
		for (__u32 step = 0; step < BUCKET_RECORDS; step++) {
			const __u32 lane = (bucket_lane(entry->hash) + step) % BUCKET_RECORDS;
			const __u64 record = READ_ONCE(line->records[lane]);

			if (LIKELY(!((record ^ wanted) & mask)) && record) {
				entry->record = record;
				entry->position = (__s32)(index * BUCKET_RECORDS + lane);
				return &line->records[lane];
			}
		}
	}
	return NULL;
}

/* The backend of a flow whose record needs no bookkeeping for an ordinary packet; else 0. */
INLINE __u32 table_steady_backend(enum flow_table table, __u64 hash, __u8 protocol, __u64 mask,
				  __u32 now)
{
	const enum flow_state state =
		protocol == IPPROTO_TCP ? STATE_TCP_ESTABLISHED : STATE_UDP_ESTABLISHED;
	const __u64 wanted = record_make(hash, state, 0, now);
	struct entry entry = { .hash = hash, .table = table };
	/* Most flows are in the very first place, which is worth a look without the loop. */
	__u64 *place =
		record_at(bucket_line(table, hash, false, constants.buckets), bucket_lane(hash));

	if (UNLIKELY(!place))
		return 0;
	entry.record = READ_ONCE(*place);
	if (UNLIKELY((entry.record ^ wanted) & mask))
		place = table_scan(&flows, constants.buckets, &entry, wanted, mask);
	if (UNLIKELY(!place))
		return 0;
	/* Within an epoch only the lowest bits of the time change, and no state hangs on them. */
	if (UNLIKELY((__u8)entry.record != (__u8)wanted))
		*(volatile __u8 *)place = (__u8)wanted;
	return record_backend(entry.record);
}

/* False if another CPU changed the record first. A new time alone does not count as a change. */
INLINE bool table_replace(struct entry *entry, __u64 record)
{
	__u64 *place = record_at((__u32)entry->position / BUCKET_RECORDS,
				 (__u32)entry->position % BUCKET_RECORDS);

	if (!place)
		return false;

	const __u64 found = entry->rehearsal
				    ? entry->record
				    : __sync_val_compare_and_swap(place, entry->record, record);

	if (found != entry->record && ((found ^ entry->record) >> RECORD_BACKEND_SHIFT ||
				       __sync_val_compare_and_swap(place, found, record) != found))
		return false;
	entry->record = record;
	return true;
}

/* Of one bucket. */
struct survey {
	__u64 cheapest; /* the record that is worth least */
	__u32 cost;	/* its worth, and below that its youth */
	__u8 lane, open, pinned;
	bool second;
};

enum { COST_WORTH_SHIFT = 20 };

VERIFIED_ONCE int table_survey(struct survey *survey, const struct entry *entry, __u32 now)
{
	if (!survey || !entry)
		return 0;

	const union flow_line *line = array_at(
		&flows, bucket_line(entry->table, entry->hash, survey->second, constants.buckets));

	survey->cost = WORTH_LIVE << COST_WORTH_SHIFT;
	if (!line)
		return 0;
#pragma nounroll
	for (__u32 step = 0; step < BUCKET_RECORDS; step++) {
		const __u32 lane = (bucket_lane(entry->hash) + step) % BUCKET_RECORDS;
		const __u64 record = READ_ONCE(line->records[lane]);
		__u32 cost = 0;

		if (record && record_is_remembered(record, now, &settings.lifetimes)) {
			const struct state_traits *traits = &state_traits[record_state(record)];
			const __s32 age = record_age(record, now);
			__u32 worth = traits->when_over;

			if (record_is_open(record, now, &settings.lifetimes)) {
				worth = traits->when_open;
				survey->open++;
				survey->pinned += record_state(record) == STATE_SYN_PINNED;
			}
			if (age <= FRESH_SECONDS)
				worth = traits->when_fresh;
			cost = (worth << COST_WORTH_SHIFT) + RECORD_TIME_MASK - age;
		}
		if (cost < survey->cost) {
			survey->cost = cost;
			survey->cheapest = record;
			survey->lane = lane;
		}
	}
	return 0;
}

INLINE bool second_is_better(const struct survey *first, const struct survey *second)
{
	const __u32 first_worth = first->cost >> COST_WORTH_SHIFT;
	const __u32 second_worth = second->cost >> COST_WORTH_SHIFT;

	if (first_worth != second_worth)
		return second_worth < first_worth;
	return first->open >= CROWDED_BUCKET && second->open < first->open;
}

/* An evicted flow may be alive all the same, and then only its slot knows its backend. */
INLINE void table_note_eviction(__u64 record, __u32 now)
{
	struct target *target = array_at(&targets, record_backend(record));
	const enum flow_state state = record_state(record);

	COUNT_EVENT(flows_evicted);
	if (!target || !record_is_open(record, now, &settings.lifetimes))
		return;
	if (state == STATE_SYN)
		stamp(&target->unrecorded_at[UNRECORDED_SYN], now);
	else if (state == STATE_TCP_ADOPTED)
		stamp(&target->unrecorded_at[UNRECORDED_FLOW], now);
}

/* Puts a record in the place that is worth least. False if every one holds a live flow. */
VERIFIED_ONCE int table_insert(struct entry *entry, __u64 record, __u32 now, __u32 pinning)
{
	if (!entry)
		return false;
#pragma nounroll
	for (int attempt = 0; attempt < 2; attempt++) {
		struct survey best = {}, second = { .second = true };

		table_survey(&best, entry, now);
		if (best.cost || best.open >= CROWDED_BUCKET || (pinning && best.pinned)) {
			table_survey(&second, entry, now);
			if (pinning && best.pinned + second.pinned >= MAX_PINNED)
				break;
			if (second_is_better(&best, &second))
				best = second;
		}
		if (best.cost >> COST_WORTH_SHIFT == WORTH_LIVE)
			break;
		entry->record = best.cheapest;
		entry->position = (__s32)(bucket_line(entry->table, entry->hash, best.second,
						      constants.buckets) *
						  BUCKET_RECORDS +
					  best.lane);
		if (!table_replace(entry, record))
			continue;
		if (best.cost && entry->table == TABLE_REQUESTS && !entry->rehearsal)
			table_note_eviction(best.cheapest, now);
		return true;
	}
	entry->record = 0;
	entry->position = NOWHERE;
	return false;
}

/* Fills in `entry`, with NOWHERE if there is no record. True if there is one and it counts. */
VERIFIED_ONCE int table_find(struct entry *entry, __u32 table, const struct flow *flow, __u32 now)
{
	if (!entry || !flow)
		return false;
	*entry = (struct entry){ .hash = secret_hash(flow),
				 .position = NOWHERE,
				 .table = table,
				 .rehearsal = entry->rehearsal };
	return table_scan(&flows, constants.buckets, entry, entry->hash, TAG_MASK) &&
	       record_is_remembered(entry->record, now, &settings.lifetimes);
}

/* Writes over the record that table_find() gave, or adds one. */
INLINE bool table_store(struct entry *entry, enum flow_state state, __u32 backend, __u32 now)
{
	const __u64 record = record_make(entry->hash, state, backend, now);

	if (entry->position == NOWHERE)
		return table_insert(entry, record, now,
				    state == STATE_SYN_PINNED && entry->table == TABLE_REQUESTS);
	return record == entry->record || table_replace(entry, record);
}

#endif
