/* SPDX-License-Identifier: MIT */
/*
 * The flow table of pin format 2, which an upgrade empties as a resize does. Its hash, buckets and
 * words are today's. It has three tables of bare words, then the details, whose last four bytes
 * are what a record now keeps in `extra`.
 */
#ifndef RINGLB_ABI_FORMAT2_H
#define RINGLB_ABI_FORMAT2_H

#include "abi/flow_record.h"

enum { FORMAT2_BLOCK_BYTES = 64, FORMAT2_BLOCKS_PER_BUCKET = 7 };

INLINE __u64 format2_word_offset(enum flow_table table, __u64 position, __u64 buckets)
{
	return (table * buckets * BUCKET_RECORDS + position) * sizeof(__u64);
}

INLINE __u64 format2_details_offset(__u64 position, __u64 buckets)
{
	return 3 * buckets * FORMAT2_BLOCK_BYTES + position * sizeof(struct flow_details);
}

/* The states that had other numbers. They kept their order within each run. */
enum { FORMAT2_TCP_ESTABLISHED = 4, FORMAT2_UDP_WATCHED = 11, FORMAT2_SYN_UNANSWERED = 12 };

INLINE enum flow_state format2_state(__u32 state)
{
	if (state == STATE_FREE || state >= STATE_CLIENT_FIN)
		return (enum flow_state)state;
	if (state == FORMAT2_UDP_WATCHED)
		return STATE_UDP_ESTABLISHED;
	return state >= FORMAT2_SYN_UNANSWERED
		       ? STATE_SYN_UNANSWERED + state - FORMAT2_SYN_UNANSWERED
		       : STATE_TCP_ESTABLISHED + state - FORMAT2_TCP_ESTABLISHED;
}

INLINE __u64 format2_word(__u64 word)
{
	return record_make(word, format2_state(record_state(word)), record_backend(word),
			   (__u32)word);
}

#endif
