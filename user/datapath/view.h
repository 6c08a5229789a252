/* SPDX-License-Identifier: MIT */
/* The flow table, mapped into the daemon for one walk. */
#ifndef RINGLB_DATAPATH_VIEW_H
#define RINGLB_DATAPATH_VIEW_H

#include "datapath/internal.h"

struct view {
	char *bytes;
	size_t size;
	uint32_t buckets, now;
	size_t positions; /* in each table */
	const struct lifetimes *lifetimes;
	const struct backend_entry *entries;
};

int view_open(struct datapath *datapath, struct view *view, struct error *error);
int view_open_part(struct datapath *datapath, struct view *view, size_t first, size_t end,
		   struct error *error);
int view_close(const struct view *view);

/* Of a client's record, only the word is there. */
INLINE struct flow_record *view_record(const struct view *view, enum flow_table table,
				       size_t position)
{
	return (void *)(view->bytes + word_offset(table, position, view->buckets));
}

INLINE __u64 view_word(const struct view *view, enum flow_table table, size_t position)
{
	return __atomic_load_n(&view_record(view, table, position)->word, __ATOMIC_RELAXED);
}

INLINE struct flow_details *view_details(const struct view *view, size_t position)
{
	return (void *)(view->bytes + details_offset(position, view->buckets));
}

INLINE bool view_is_nat(const struct view *view, const struct flow_record *record)
{
	return view->entries[record_backend(record->word)].mode == MODE_NAT;
}

/* The other backend that a record names, or 0. */
INLINE uint16_t view_second_chance(const struct view *view, enum flow_table table, size_t position)
{
	const struct flow_record *record = view_record(view, table, position);

	return table == TABLE_REQUESTS && !view_is_nat(view, record)
		       ? record->second_chance % BACKEND_IDS
		       : 0;
}

/* Of a request record, or 0. */
INLINE uint32_t view_mapping(const struct view *view, size_t position)
{
	const struct flow_record *record = view_record(view, TABLE_REQUESTS, position);

	return view_is_nat(view, record) ? record->extra : 0;
}

/* This host's own connection to a backend is no flow of a service. */
INLINE bool view_is_direct(const struct view *view, size_t position)
{
	return mapping_has(view_mapping(view, position), MAPPING_DIRECT);
}

INLINE struct flow view_flow(const struct view *view, size_t position, __u64 record)
{
	return flow_from_details(view_details(view, position),
				 &view->entries[record_backend(record)],
				 view_mapping(view, position));
}

INLINE bool view_replace(const struct view *view, enum flow_table table, size_t position,
			 __u64 seen, __u64 word)
{
	return __sync_bool_compare_and_swap(&view_record(view, table, position)->word, seen, word);
}

#endif
