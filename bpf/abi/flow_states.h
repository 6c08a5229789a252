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
	STATE_ABORTED,		  /* reset while it was unconfirmed or closed */
	STATE_SYN_UNANSWERED = 4, /* nat: no reply yet */
	STATE_SYN,
	STATE_SYN_PROTECTED, /* never evicted: without the record, its ACK would go elsewhere */
	STATE_REOPENING, /* established, yet a new SYN came: the next packet tells which lives */
	STATE_TCP_ESTABLISHED,
	STATE_TCP_UNANSWERED, /* nat: packets after the SYN, but no reply yet */
	STATE_TCP_ADOPTED,    /* met in mid-connection; the client has yet to confirm it */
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
	/* A mapped flow is followed to its last ACK, after which its port is free. */
	STATE_LAST_ACK,	 /* the client closed first, and has yet to acknowledge the backend's FIN */
	STATE_FINISHED,	 /* it has */
	STATE_TIME_WAIT, /* the backend closed first, and has acknowledged the client's FIN */
};

enum { FLOW_STATES = 1 << 5 };

enum timeout {
	TIMEOUT_NEVER,
	TIMEOUT_MOMENT,
	TIMEOUT_TCP,
	TIMEOUT_UDP,
	TIMEOUT_HANDSHAKE,
	TIMEOUT_CLOSING,
	TIMEOUT_CLOSED_MEMORY,
	TIMEOUT_IDLE_MEMORY,
	TIMEOUT_EITHER_MEMORY, /* the longer of those two */
	TIMEOUT_AFFINITY,      /* the longest of any service */
	TIMEOUT_COUNT,
};

/* Eviction priority: the lowest gives way first. */
enum priority {
	PRIORITY_FREE,
	PRIORITY_SPARE, /* almost surely dead: it counts as free, but goes after what is */
	PRIORITY_LAPSED,
	PRIORITY_RESET,
	PRIORITY_ONE_PACKET,
	PRIORITY_CLOSED,
	PRIORITY_IDLE,	    /* a UDP flow, or half closed; see spare_the_idle() in flow/room.h */
	PRIORITY_UNDER_WAY, /* one packet, whose answer is due any moment */
	PRIORITY_IN_DOUBT,  /* just reset by a packet that may be forged, or a known client */
	PRIORITY_LIVE,	    /* never evicted */
};

/*
 * By the time since its last packet a record is fresh, open, only remembered, then forgotten. Some
 * cease to be open while they are still fresh.
 */
enum { FRESH_SECONDS = 1 };

struct state_traits {
	__u8 fresh_for, open_for, remembered_for;    /* enum timeout */
	__u8 when_fresh, when_open, when_remembered; /* enum priority */
};

#define TRAITS(open, remembered, fresh, later, last)                                               \
	{                                                                                          \
		TIMEOUT_MOMENT, TIMEOUT_##open, TIMEOUT_##remembered, PRIORITY_##fresh,            \
			PRIORITY_##later, PRIORITY_##last                                          \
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
	[STATE_UDP_ESTABLISHED] = TRAITS(UDP, UDP, LIVE, IDLE, FREE),
	[STATE_UDP_UNANSWERED] = TRAITS(UDP, UDP, UNDER_WAY, ONE_PACKET, FREE),
	[STATE_UDP_NEW] = TRAITS(UDP, UDP, UNDER_WAY, ONE_PACKET, FREE),
	[STATE_CLIENT_FIN] = TRAITS(TCP, TCP, LIVE, LIVE, FREE),
	[STATE_SERVER_FIN] = TRAITS(TCP, TCP, LIVE, LIVE, FREE),
	/* Nearly always closed both ways, but the backend may yet have its answer to send. */
	[STATE_CLOSING] = { TIMEOUT_CLOSED_MEMORY, TIMEOUT_CLOSING, TIMEOUT_EITHER_MEMORY,
			    PRIORITY_IDLE, PRIORITY_LIVE, PRIORITY_SPARE },
	[STATE_CLOSED] = TRAITS(NEVER, CLOSED_MEMORY, CLOSED, CLOSED, CLOSED),
	[STATE_LAST_ACK] = TRAITS(NEVER, CLOSED_MEMORY, CLOSED, CLOSED, CLOSED),
	[STATE_FINISHED] = TRAITS(NEVER, CLOSED_MEMORY, LAPSED, LAPSED, LAPSED),
	[STATE_TIME_WAIT] = TRAITS(NEVER, CLOSED_MEMORY, CLOSED, CLOSED, CLOSED),
	[STATE_RESET] = TRAITS(NEVER, CLOSED_MEMORY, IN_DOUBT, RESET, RESET),
	[STATE_ABORTED] = TRAITS(NEVER, CLOSED_MEMORY, RESET, RESET, RESET),
	[STATE_CUT] = TRAITS(NEVER, CLOSED_MEMORY, RESET, RESET, RESET),
	[STATE_CLIENT_NEW] = TRAITS(AFFINITY, AFFINITY, ONE_PACKET, ONE_PACKET, FREE),
	[STATE_CLIENT_KNOWN] = TRAITS(AFFINITY, AFFINITY, IN_DOUBT, IN_DOUBT, FREE),
};

/*
 * A nat backend may speak on such a connection at any time, and without a record that would look
 * like its own traffic. So the records linger, for replies alone, until their places are needed.
 */
INLINE bool state_lingers(enum flow_state state)
{
	return state == STATE_TCP_ESTABLISHED || state == STATE_TCP_ADOPTED ||
	       state == STATE_CLIENT_FIN;
}

/* Whether both ends may hold a connection. The addresses of a handshake may well be forged. */
INLINE bool state_is_connected(enum flow_state state)
{
	return state_traits[state % FLOW_STATES].open_for == TIMEOUT_TCP;
}

/* Just after a packet. */
INLINE enum priority state_priority(enum flow_state state)
{
	const struct state_traits *traits = &state_traits[state % FLOW_STATES];

	return traits->fresh_for == TIMEOUT_MOMENT ? traits->when_fresh : traits->when_open;
}

/*
 * A rank is what the search for room needs to know of a record. Its low half sorts victims: the
 * priority, then a mask that says which bits of the age count, then room for the lane. Its high
 * half has a one in each counter that the record belongs to, so ranks add up to a bucket's totals.
 */
enum {
	RANK_AGE_SHIFT = 3,
	RANK_PRIORITY_SHIFT = 24,
	RANK_COUNTER_MASK = 15,
	RANK_OPEN_SHIFT = 32,
	RANK_PROTECTED_SHIFT = 40,
	RANK_EVICTABLE_SHIFT = 48,
	RANK_IDLE_SHIFT = 56,
	RANK_UNDER_WAY_SHIFT = 60,
};

/* A state's timeouts under the present config, in seconds. Below any age if never. */
struct lifetime {
	__s32 fresh_for, open_for, remembered_for;
} __attribute__((aligned(16)));

#endif
