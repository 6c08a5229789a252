/* SPDX-License-Identifier: MIT */
/*
 * The layout of the flow table, which the programs write and the daemon reads.
 *
 * A record is one 64-bit word, so one compare-and-swap changes it. Eight make a bucket, which is
 * a cache line, and a flow may lie in either of two buckets. One array of such lines holds three
 * tables of buckets and then the details of each request record, which no steady packet touches.
 */
#ifndef RINGLB_FLOW_RECORD_H
#define RINGLB_FLOW_RECORD_H

#include "flow_hash.h"

enum flow_table {
	TABLE_REQUESTS, /* client to service: the authority on a flow's state */
	TABLE_REPLIES,	/* client to nat backend: a copy that replies can find */
	TABLE_CLIENTS,	/* a client's backend under `affinity: client` */
	TABLE_COUNT,
};

enum {
	BUCKET_RECORDS = 8,
	BUCKET_FLOWS = 4, /* at the stated capacity; the slack is what lets every flow in */
	LINES_PER_BUCKET = TABLE_COUNT + BUCKET_RECORDS / 2,
};

struct flow_details {
	struct ip_address client;
	__be16 client_port, server_port;
	__u32 syn_sequence;
	__u32 watched_sequence; /* of the client's FIN, or of the SYN that is reopening the flow */
	__u16 reopened_to;	/* the backend that this SYN went to */
	__u16 second_chance;	/* the other backend that may have the connection, or 0 */
};

union flow_line {
	__u64 records[BUCKET_RECORDS];
	struct flow_details details[2];
};
_Static_assert(sizeof(union flow_line) == 64, "a bucket is one cache line");

/* From the top: 26 bits of the flow's hash, 5 of state, 15 of backend id, 18 of seconds. */
enum { RECORD_BACKEND_SHIFT = 18, RECORD_STATE_SHIFT = 33, RECORD_TAG_SHIFT = 38 };
enum { BACKEND_IDS = 1 << 15, RECORD_STATES = 1 << 5, RECORD_TIME_MASK = (1 << 18) - 1 };

/*
 * A steady state is one that an ordinary packet leaves as it is. Each differs from ESTABLISHED in
 * one bit, so a single masked comparison tells that a packet needs no bookkeeping.
 */
enum { STATE_STEADY_FOR_REQUESTS = 1, STATE_STEADY_FOR_REPLIES = 2, STATE_NEVER_STEADY = 3 };

enum flow_state {
	STATE_FREE,
	STATE_TCP_ESTABLISHED = 4,
	STATE_TCP_UNANSWERED, /* nat: packets after the SYN, but no reply yet */
	STATE_TCP_ADOPTED,    /* met in mid-connection; the client's next packet confirms it */
	STATE_TCP_WATCHED, /* established, but never steady: it has a second chance or a namesake */
	STATE_UDP_ESTABLISHED = 8,
	STATE_UDP_UNANSWERED,
	STATE_UDP_NEW,
	STATE_UDP_WATCHED, /* it has a namesake */
	STATE_SYN_UNANSWERED = 12,
	STATE_SYN,
	STATE_SYN_PINNED, /* without the record, its ACK would go elsewhere */
	STATE_REOPENING,  /* established, yet a new SYN came: the next packet tells who is right */
	STATE_CLIENT_FIN,
	STATE_SERVER_FIN,
	STATE_CLOSING, /* direct return: the client's FIN is all that we get to see */
	STATE_CLOSED,
	STATE_RESET,
	STATE_CUT,
	STATE_CLIENT_NEW,
	STATE_CLIENT_KNOWN,
};

enum timeout {
	TIMEOUT_NEVER,
	TIMEOUT_TCP,
	TIMEOUT_UDP,
	TIMEOUT_HANDSHAKE,
	TIMEOUT_CLOSING,
	TIMEOUT_CLOSED_MEMORY,
	TIMEOUT_IDLE_MEMORY,
	TIMEOUT_AFFINITY, /* the longest of any service */
	TIMEOUT_COUNT,
};

/* What is lost with a record. The least gives way first. */
enum worth {
	WORTH_NOTHING,
	WORTH_LAPSED,
	WORTH_RESET,
	WORTH_ONE_PACKET,
	WORTH_CLOSED,
	WORTH_UNDER_WAY, /* one packet, whose answer is due any moment */
	WORTH_IN_DOUBT,	 /* half closed, or just reset by a packet that may be forged */
	WORTH_LIVE,	 /* never evicted */
};

struct state_traits {
	__u8 open_for, remembered_for;	       /* enum timeout */
	__u8 when_fresh, when_open, when_over; /* enum worth */
} __attribute__((aligned(8)));

#define TRAITS(open, remembered, fresh, later, over)                                               \
	{                                                                                          \
		TIMEOUT_##open, TIMEOUT_##remembered, WORTH_##fresh, WORTH_##later, WORTH_##over   \
	}

static const struct state_traits state_traits[RECORD_STATES] = {
	[STATE_TCP_ESTABLISHED] = TRAITS(TCP, IDLE_MEMORY, LIVE, LIVE, LAPSED),
	[STATE_TCP_UNANSWERED] = TRAITS(TCP, IDLE_MEMORY, UNDER_WAY, ONE_PACKET, LAPSED),
	[STATE_TCP_ADOPTED] = TRAITS(TCP, IDLE_MEMORY, UNDER_WAY, ONE_PACKET, LAPSED),
	[STATE_TCP_WATCHED] = TRAITS(TCP, IDLE_MEMORY, LIVE, LIVE, LAPSED),
	[STATE_UDP_ESTABLISHED] = TRAITS(UDP, UDP, LIVE, LIVE, NOTHING),
	[STATE_UDP_UNANSWERED] = TRAITS(UDP, UDP, UNDER_WAY, ONE_PACKET, NOTHING),
	[STATE_UDP_NEW] = TRAITS(UDP, UDP, UNDER_WAY, ONE_PACKET, NOTHING),
	[STATE_UDP_WATCHED] = TRAITS(UDP, UDP, LIVE, LIVE, NOTHING),
	[STATE_SYN_UNANSWERED] = TRAITS(HANDSHAKE, CLOSED_MEMORY, UNDER_WAY, ONE_PACKET, LAPSED),
	[STATE_SYN] = TRAITS(HANDSHAKE, CLOSED_MEMORY, UNDER_WAY, ONE_PACKET, LAPSED),
	[STATE_SYN_PINNED] = TRAITS(HANDSHAKE, CLOSED_MEMORY, LIVE, LIVE, LAPSED),
	[STATE_REOPENING] = TRAITS(TCP, IDLE_MEMORY, LIVE, LIVE, LAPSED),
	[STATE_CLIENT_FIN] = TRAITS(TCP, TCP, LIVE, LIVE, NOTHING),
	[STATE_SERVER_FIN] = TRAITS(TCP, TCP, LIVE, LIVE, NOTHING),
	[STATE_CLOSING] = TRAITS(CLOSING, CLOSED_MEMORY, LIVE, LIVE, IN_DOUBT),
	[STATE_CLOSED] = TRAITS(NEVER, CLOSED_MEMORY, CLOSED, CLOSED, CLOSED),
	[STATE_RESET] = TRAITS(NEVER, CLOSED_MEMORY, IN_DOUBT, RESET, RESET),
	[STATE_CUT] = TRAITS(NEVER, CLOSED_MEMORY, RESET, RESET, RESET),
	[STATE_CLIENT_NEW] = TRAITS(AFFINITY, AFFINITY, ONE_PACKET, ONE_PACKET, NOTHING),
	[STATE_CLIENT_KNOWN] = TRAITS(AFFINITY, AFFINITY, IN_DOUBT, IN_DOUBT, NOTHING),
};

/* In seconds, by enum timeout. TIMEOUT_NEVER is below any age. */
struct lifetimes {
	__s32 seconds[TIMEOUT_COUNT];
};

INLINE __u64 record_make(__u64 hash, enum flow_state state, __u32 backend, __u32 now)
{
	return hash >> RECORD_TAG_SHIFT << RECORD_TAG_SHIFT | (__u64)state << RECORD_STATE_SHIFT |
	       (__u64)backend << RECORD_BACKEND_SHIFT | (now & RECORD_TIME_MASK);
}

INLINE enum flow_state record_state(__u64 record)
{
	return (enum flow_state)(record >> RECORD_STATE_SHIFT & (RECORD_STATES - 1));
}

/* The same record, in a state that no request can skip the bookkeeping in. */
INLINE __u64 record_never_steady(__u64 record)
{
	const __u32 state = record_state(record) & ~STATE_STEADY_FOR_REQUESTS;

	if (state != STATE_TCP_ESTABLISHED && state != STATE_UDP_ESTABLISHED)
		return record;
	return record | record_make(0, (enum flow_state)STATE_NEVER_STEADY, 0, 0);
}

INLINE __u32 record_backend(__u64 record)
{
	return record >> RECORD_BACKEND_SHIFT & (BACKEND_IDS - 1);
}

/* Negative if the record was stamped after `now` was read. */
INLINE __s32 record_age(__u64 record, __u32 now)
{
	const __u32 slack = 1024;

	return (__s32)((now - (__u32)record + slack) & RECORD_TIME_MASK) - (__s32)slack;
}

INLINE bool record_is_within(__u64 record, __u32 now, const struct lifetimes *lifetimes,
			     __u8 timeout)
{
	return record_age(record, now) <= lifetimes->seconds[timeout & (TIMEOUT_COUNT - 1)];
}

INLINE bool record_is_open(__u64 record, __u32 now, const struct lifetimes *lifetimes)
{
	return record_is_within(record, now, lifetimes,
				state_traits[record_state(record)].open_for);
}

INLINE bool record_is_remembered(__u64 record, __u32 now, const struct lifetimes *lifetimes)
{
	return record_is_within(record, now, lifetimes,
				state_traits[record_state(record)].remembered_for);
}

/* Open, and confirmed by more than one packet. */
INLINE bool record_is_live(__u64 record, __u32 now, const struct lifetimes *lifetimes)
{
	return record_is_open(record, now, lifetimes) && record_state(record) != STATE_SYN_PINNED &&
	       state_traits[record_state(record)].when_open == WORTH_LIVE;
}

/*
 * The bits in which a record must equal an established one stamped just now, for a packet to skip
 * the bookkeeping. That is then done once in each `epoch` seconds, a power of two up to 256.
 */
INLINE __u64 record_steady_mask(__u32 steady_bit, __u32 epoch)
{
	return ~record_make(0, (enum flow_state)steady_bit, BACKEND_IDS - 1, epoch - 1);
}

/* As such a mask: every record has a backend, and the one that it is compared with has none. */
#define RECORD_NONE_STEADY (~0ULL)

/*
 * The line of a flow's first or second bucket. The tag alone leads from either to the other, so two
 * flows with one tag share both buckets or none, and neither can hide the other unseen.
 */
INLINE __u32 bucket_line(enum flow_table table, __u64 hash, bool second, __u32 buckets)
{
	const __u32 first = (__u64)(__u32)hash * buckets >> 32;
	const __u32 sum = (hash >> RECORD_TAG_SHIFT) * buckets >> (64 - RECORD_TAG_SHIFT);

	if (!second)
		return table * buckets + first;
	return table * buckets + (sum >= first ? sum - first : sum + buckets - first);
}

/* Where in a bucket a flow is put if it can be, and looked for first. */
INLINE __u32 bucket_lane(__u64 hash)
{
	return hash >> 32 & (BUCKET_RECORDS - 1);
}

/* A position counts records from the start of the array. Its details are at `position % 2`. */
INLINE __u32 details_line(__u32 position, __u32 buckets)
{
	return TABLE_COUNT * buckets + position / 2;
}

#endif
