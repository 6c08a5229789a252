/* SPDX-License-Identifier: MIT */
/* Adds and replaces records. All CPUs share the table and take no lock. */
#ifndef RINGLB_FLOW_TABLE_H
#define RINGLB_FLOW_TABLE_H

#include "flow_lookup.h"

enum {
	/*
	 * Below this the first bucket is taken unseen, so that most lookups touch one line. At 6,
	 * one fill of a million flows in 700 would overflow.
	 */
	CROWDED_BUCKET = 5,
	FRESH_SECONDS = 1,
};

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
	__u8 lane, open, pinned, spare;
	bool second, pinning;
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
		survey->spare += cost >> COST_WORTH_SHIFT != WORTH_LIVE;
		if (cost < survey->cost) {
			survey->cost = cost;
			survey->cheapest = record;
			survey->lane = lane;
		}
	}
	/* Of the places that live flows leave, a flood during a pool change may pin only half. */
	if (survey->pinning && survey->pinned >= survey->spare)
		survey->cost = WORTH_LIVE << COST_WORTH_SHIFT;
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
		struct survey best = { .pinning = pinning };
		struct survey second = { .pinning = pinning, .second = true };

		table_survey(&best, entry, now);
		if (best.cost || best.open >= CROWDED_BUCKET) {
			table_survey(&second, entry, now);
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

INLINE __u64 table_record_for(const struct entry *entry, __u64 record)
{
	return UNLIKELY(entry->namesake) ? record_never_steady(record) : record;
}

/* Writes over the record that table_find() gave, or adds one. */
INLINE bool table_store(struct entry *entry, enum flow_state state, __u32 backend, __u32 now)
{
	const __u64 record = table_record_for(entry, record_make(entry->hash, state, backend, now));

	if (entry->position == NOWHERE)
		return table_insert(entry, record, now, state == STATE_SYN_PINNED);
	return record == entry->record || table_replace(entry, record);
}

#endif
