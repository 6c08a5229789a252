/* SPDX-License-Identifier: MIT */
/*
 * The layout of the flow table, which the programs write and the daemon reads.
 *
 * A record's state is one 64-bit word, so one compare-and-swap changes it. Eight records make a
 * bucket, and a flow may lie in either of two buckets. One array holds, in this order, the request
 * records, the reply records, the details of each request record, and the clients' bare words.
 */
#ifndef RINGLB_ABI_FLOW_RECORD_H
#define RINGLB_ABI_FLOW_RECORD_H

#include "abi/flow_hash.h"
#include "abi/flow_states.h"

enum flow_table {
	TABLE_REQUESTS, /* client to service: the authority on a flow's state */
	TABLE_REPLIES,	/* client to nat backend: a copy that replies can find */
	TABLE_CLIENTS,	/* a client's backend under `affinity: client` */
};

enum {
	BUCKET_RECORDS = 8,
	BUCKET_FLOWS = 4, /* at the stated capacity; the slack is what lets every flow in */
};

/*
 * The bucket, the tag in the word and the check together tell flows apart by some 70 bits, so no
 * code handles a collision. A client has only the word: two that collide just share a backend.
 */
struct flow_record {
	__u64 word;
	__u32 check; /* flow_check() */
	union {
		__u32 extra; /* a nat request's mapping, or its copy's link; see mapping.h */
		/* Of a direct-return request. */
		struct {
			__u16 reopened_to;   /* the backend that the reopening SYN went to */
			__u16 second_chance; /* another that may have the connection, or 0 */
		};
		__u32 return_route; /* of a reply; see route/return_route.h */
	};
};

/* A record's second half as one number, so that `extra` is never taken for another flow's. */
INLINE __u64 *record_tail(struct flow_record *record)
{
	return (__u64 *)record + 1;
}

INLINE __u64 tail_make(__u32 check, __u32 extra)
{
	return (__u64)extra << 32 | check;
}

/* No steady packet reads these, but for the reply of a mapped flow. */
struct flow_details {
	struct ip_address client;
	union {
		struct {
			__be16 client_port, server_port;
		};
		__u32 ports;
	};
	union {
		__u32 syn_sequence;
		__u32 last_ack; /* in STATE_LAST_ACK: what acknowledges the backend's FIN */
	};
	/* Of the client's FIN or reset, of a SYN that reopens, or that which confirms the flow. */
	__u32 watched_sequence;
	__u32 return_route; /* of a mapped flow, whose copy has no room for it */
};

union flow_block {
	struct flow_record records[BUCKET_RECORDS];
	struct flow_details details[BUCKET_RECORDS / 2];
	__u64 words[2 * BUCKET_RECORDS];
};
_Static_assert(sizeof(union flow_block) == 128, "a bucket is two cache lines");

/* A position is a bucket's number times BUCKET_RECORDS, plus a lane. These count bytes. */
INLINE __u64 details_offset(__u64 position, __u64 buckets)
{
	return 2 * buckets * sizeof(union flow_block) + position * sizeof(struct flow_details);
}

INLINE __u64 word_offset(enum flow_table table, __u64 position, __u64 buckets)
{
	if (table == TABLE_CLIENTS)
		return 4 * buckets * sizeof(union flow_block) + position * sizeof(__u64);
	return (table * buckets * BUCKET_RECORDS + position) * sizeof(struct flow_record);
}

INLINE __u32 blocks_for(__u32 buckets)
{
	return 4 * buckets + (buckets + 1) / 2;
}

INLINE __u32 buckets_in(__u32 blocks)
{
	return 2 * blocks / 9;
}

/* A word, from the top: 26 bits of the flow's hash, 5 of state, 15 of backend id, 18 of seconds. */
enum { RECORD_BACKEND_SHIFT = 18, RECORD_STATE_SHIFT = 33, RECORD_TAG_SHIFT = 38 };
enum { BACKEND_IDS = 1 << 15, RECORD_TIME_MASK = (1 << 18) - 1 };

/* Another CPU may stamp a record after this one has read the clock. */
enum { RECORD_AGE_SLACK = 1024 };

INLINE __u64 record_make(__u64 hash, enum flow_state state, __u32 backend, __u32 now)
{
	return hash >> RECORD_TAG_SHIFT << RECORD_TAG_SHIFT | (__u64)state << RECORD_STATE_SHIFT |
	       (__u64)backend << RECORD_BACKEND_SHIFT | (now & RECORD_TIME_MASK);
}

INLINE bool record_has_tag(__u64 word, __u64 hash)
{
	return !((word ^ hash) >> RECORD_TAG_SHIFT);
}

INLINE enum flow_state record_state(__u64 word)
{
	return (enum flow_state)(word >> RECORD_STATE_SHIFT & (FLOW_STATES - 1));
}

INLINE __u32 record_backend(__u64 word)
{
	return word >> RECORD_BACKEND_SHIFT & (BACKEND_IDS - 1);
}

/* Negative if the record was stamped after `now` was read. */
INLINE __s64 record_age(__u64 word, __u32 now)
{
	return (__s64)(((__u64)now + RECORD_AGE_SLACK - word) & RECORD_TIME_MASK) -
	       RECORD_AGE_SLACK;
}

/* A power of two above SERVICE_IDS. */
enum { LIFETIME_SETS = 1 << 12 };

/* The traits of the states, as the daemon has worked them out. */
struct lifetimes {
	__u64 ranks[FLOW_STATES][4]; /* by how many of a lifetime's limits the age has passed */
	__u16 set_of[BACKEND_IDS];   /* its service's id if that has timeouts of its own, else 0 */
	struct lifetime sets[LIFETIME_SETS][FLOW_STATES];
};

INLINE const struct lifetime *record_lifetime(__u64 word, const struct lifetimes *lifetimes)
{
	return &lifetimes->sets[lifetimes->set_of[record_backend(word)] % LIFETIME_SETS]
			       [record_state(word)];
}

INLINE bool record_is_open(__u64 word, __u32 now, const struct lifetimes *lifetimes)
{
	return record_age(word, now) <= record_lifetime(word, lifetimes)->open_for;
}

INLINE bool record_is_remembered(__u64 word, __u32 now, const struct lifetimes *lifetimes)
{
	return record_age(word, now) <= record_lifetime(word, lifetimes)->remembered_for;
}

/* Whether a nat backend's packets still find it. */
INLINE bool record_lasts(__u64 word, __u32 now, const struct lifetimes *lifetimes)
{
	return record_is_remembered(word, now, lifetimes) || state_lingers(record_state(word));
}

/* Open, and confirmed by its client. */
INLINE bool record_is_live(__u64 word, __u32 now, const struct lifetimes *lifetimes)
{
	return record_is_open(word, now, lifetimes) && record_state(word) != STATE_SYN_PROTECTED &&
	       state_priority(record_state(word)) == PRIORITY_LIVE;
}

/*
 * Whether an ordinary packet going this way changes nothing but the lowest bits of the time, those
 * of `epoch_mask`. Once in each epoch it does more, which brings the flow's other records up to
 * date.
 */
INLINE bool record_is_steady(__u64 word, enum flow_table table, __u8 epoch_mask, __u32 now)
{
	const __u64 either = STATE_OF_UDP | (table == TABLE_REQUESTS ? STATE_STEADY_FOR_REQUESTS
								     : STATE_STEADY_FOR_REPLIES);

	return (word >> RECORD_STATE_SHIFT & (FLOW_STATES - 1) & ~either) ==
		       STATE_TCP_ESTABLISHED &&
	       (((__u32)word ^ now) & RECORD_TIME_MASK) <= epoch_mask;
}

/* The number of a flow's first or second bucket. */
INLINE __u32 bucket_of(__u64 hash, bool second, __u32 buckets)
{
	const __u32 first = (__u64)(__u32)hash * buckets >> 32;
	const __u32 sum = (hash >> RECORD_TAG_SHIFT) * buckets >> (64 - RECORD_TAG_SHIFT);

	if (!second)
		return first;
	return sum - first + (buckets & (__s32)(sum - first) >> 31);
}

/* Where in a bucket a flow is put if it can be, and looked for first. */
INLINE __u32 home_lane(__u64 hash)
{
	return hash >> 32 & (BUCKET_RECORDS - 1);
}

#endif
