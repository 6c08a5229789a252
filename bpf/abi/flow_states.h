/* SPDX-License-Identifier: MIT */
/* The states of a flow, how long each lasts, and which gives way first in a full bucket. */
#ifndef RINGLB_ABI_FLOW_STATES_H
#define RINGLB_ABI_FLOW_STATES_H

#include "abi/types.h"

/*
 * A state is steady if an ordinary packet leaves it as it is. Steady states differ from
 * STATE_TCP_ESTABLISHED only in these bits, so one masked comparison finds them.
 */
enum { STATE_STEADY_FOR_REQUESTS = 1, STATE_STEADY_FOR_REPLIES = 2, STATE_OF_UDP = 4 };

/* The numbers are pinned. flow/transitions.h says how a packet leads from one to the next. */
enum flow_state {
	STATE_FREE,
	STATE_SYN_UNANSWERED = 4, /* nat: no reply yet */
	STATE_SYN,
	STATE_SYN_PROTECTED, /* never evicted: without the record, its ACK would go elsewhere */
	STATE_REOPENING, /* established, yet a new SYN came: the next packet tells which lives */
	STATE_TCP_ESTABLISHED,
	STATE_TCP_UNANSWERED, /* nat: packets after the SYN, but no reply yet */
	STATE_TCP_ADOPTED,    /* met in mid-connection; the client's next packet confirms it */
	STATE_TCP_INHERITED,  /* established, and each packet names a second chance */
	STATE_UDP_ESTABLISHED,
	STATE_UDP_UNANSWERED,
	STATE_UDP_NEW,
	STATE_CLIENT_FIN = 16,
	STATE_SERVER_FIN,
	STATE_CLOSING, /* direct return: the client's FIN is all that we get to see */
	STATE_CLOSED,
	STATE_RESET,
	STATE_CUT,
	STATE_CLIENT_NEW, /* these two are of a client under `affinity: client` */
	STATE_CLIENT_KNOWN,
};

enum { FLOW_STATES = 1 << 5 };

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

/* Eviction priority: the lowest gives way first. */
enum priority {
	PRIORITY_FREE,
	PRIORITY_LAPSED,
	PRIORITY_RESET,
	PRIORITY_ONE_PACKET,
	PRIORITY_CLOSED,
	PRIORITY_UNDER_WAY, /* one packet, whose answer is due any moment */
	PRIORITY_IN_DOUBT,  /* half closed, or just reset by a packet that may be forged */
	PRIORITY_LIVE,	    /* never evicted */
};

/* By the time since its last packet a record is fresh, open, only remembered, then forgotten. */
enum { FRESH_SECONDS = 1 };

struct state_traits {
	__u8 open_for, remembered_for;		     /* enum timeout */
	__u8 when_fresh, when_open, when_remembered; /* enum priority */
};

#define TRAITS(open, remembered, fresh, later, last)                                               \
	{                                                                                          \
		TIMEOUT_##open, TIMEOUT_##remembered, PRIORITY_##fresh, PRIORITY_##later,          \
			PRIORITY_##last                                                            \
	}

static const struct state_traits state_traits[FLOW_STATES] = {
	[STATE_SYN_UNANSWERED] = TRAITS(HANDSHAKE, CLOSED_MEMORY, UNDER_WAY, ONE_PACKET, LAPSED),
	[STATE_SYN] = TRAITS(HANDSHAKE, CLOSED_MEMORY, UNDER_WAY, ONE_PACKET, LAPSED),
	[STATE_SYN_PROTECTED] = TRAITS(HANDSHAKE, CLOSED_MEMORY, LIVE, LIVE, LAPSED),
	[STATE_REOPENING] = TRAITS(TCP, IDLE_MEMORY, LIVE, LIVE, LAPSED),
	[STATE_TCP_ESTABLISHED] = TRAITS(TCP, IDLE_MEMORY, LIVE, LIVE, LAPSED),
	[STATE_TCP_UNANSWERED] = TRAITS(TCP, IDLE_MEMORY, UNDER_WAY, ONE_PACKET, LAPSED),
	[STATE_TCP_ADOPTED] = TRAITS(TCP, IDLE_MEMORY, UNDER_WAY, ONE_PACKET, LAPSED),
	[STATE_TCP_INHERITED] = TRAITS(TCP, IDLE_MEMORY, LIVE, LIVE, LAPSED),
	[STATE_UDP_ESTABLISHED] = TRAITS(UDP, UDP, LIVE, LIVE, FREE),
	[STATE_UDP_UNANSWERED] = TRAITS(UDP, UDP, UNDER_WAY, ONE_PACKET, FREE),
	[STATE_UDP_NEW] = TRAITS(UDP, UDP, UNDER_WAY, ONE_PACKET, FREE),
	[STATE_CLIENT_FIN] = TRAITS(TCP, TCP, LIVE, LIVE, FREE),
	[STATE_SERVER_FIN] = TRAITS(TCP, TCP, LIVE, LIVE, FREE),
	[STATE_CLOSING] = TRAITS(CLOSING, CLOSED_MEMORY, LIVE, LIVE, IN_DOUBT),
	[STATE_CLOSED] = TRAITS(NEVER, CLOSED_MEMORY, CLOSED, CLOSED, CLOSED),
	[STATE_RESET] = TRAITS(NEVER, CLOSED_MEMORY, IN_DOUBT, RESET, RESET),
	[STATE_CUT] = TRAITS(NEVER, CLOSED_MEMORY, RESET, RESET, RESET),
	[STATE_CLIENT_NEW] = TRAITS(AFFINITY, AFFINITY, ONE_PACKET, ONE_PACKET, FREE),
	[STATE_CLIENT_KNOWN] = TRAITS(AFFINITY, AFFINITY, IN_DOUBT, IN_DOUBT, FREE),
};

/*
 * A rank is what the search for room needs to know of a record. Its low half sorts victims: the
 * priority, then a mask that says which bits of the age count, then room for the lane. Its high
 * half has a one in each counter that the record belongs to, so ranks add up to a bucket's totals.
 */
enum {
	RANK_AGE_SHIFT = 3,
	RANK_PRIORITY_SHIFT = 24,
	RANK_OPEN_SHIFT = 32,
	RANK_PROTECTED_SHIFT = 40,
	RANK_EVICTABLE_SHIFT = 48,
};

/* A state's traits under the present config, which the daemon works out. */
struct lifetime {
	__s64 open_for, remembered_for; /* in seconds; below any age if never */
	__u64 ranks[4]; /* by how many of FRESH_SECONDS and those two the age has passed */
} __attribute__((aligned(64)));

struct lifetimes {
	struct lifetime of[FLOW_STATES];
};

#endif
