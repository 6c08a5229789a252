/* SPDX-License-Identifier: MIT */
/* The writes to the flow table. All CPUs share it and take no lock. */
#ifndef RINGLB_COMMIT_WRITE_H
#define RINGLB_COMMIT_WRITE_H

#include "flow/lookup.h"

INLINE bool record_swap(struct flow_record *record, __u64 seen, __u64 word)
{
	return word == seen || __sync_val_compare_and_swap(&record->word, seen, word) == seen;
}

/*
 * Puts `word` in the place. NULL if another CPU changed the record first, where a new time alone
 * does not count as a change of the flow's own record.
 */
INLINE struct flow_record *table_swap(const struct place *place, enum flow_table table, __u64 word)
{
	struct flow_record *record = table_record(table, place->position);

	if (!record || LIKELY(record_swap(record, place->word, word)))
		return record;

	const __u64 found = READ_ONCE(record->word);

	return place->found && !((found ^ place->word) >> RECORD_BACKEND_SHIFT) &&
			       record_swap(record, found, word)
		       ? record
		       : NULL;
}

/* Until its check is written too, a new record is found by no flow. */
INLINE struct flow_record *table_write(const struct place *place, enum flow_table table,
				       enum flow_state state, __u32 backend, __u32 now)
{
	struct flow_record *record =
		table_swap(place, table, record_make(place->key.hash, state, backend, now));

	if (record && table != TABLE_CLIENTS &&
	    (!place->found || record_backend(place->word) != backend))
		WRITE_ONCE(*record_tail(record), tail_make(place->key.check, 0));
	return record;
}

/*
 * For a steady record; true if it is the flow's first packet in this second. No state hangs on the
 * time's low byte, so it needs no compare-and-swap.
 */
INLINE bool table_refresh(struct hit hit, __u32 now)
{
	if (LIKELY((__u8)hit.word >= (__u8)now))
		return false;
	WRITE_ONCE(*(__u8 *)&hit.record->word, (__u8)now);
	return true;
}

#endif
