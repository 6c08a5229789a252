/* SPDX-License-Identifier: MIT */
/* The backends, the ways to them, and the ring tables that name them. All of it is pinned. */
#ifndef RINGLB_ABI_BACKEND_H
#define RINGLB_ABI_BACKEND_H

#include "abi/flow_record.h"

/* Twice the limit, so that a reload can replace every service while the old ones drain. */
enum { SERVICE_IDS = 2048 + 1 };

/* How a frame is sent without the kernel's neighbour table. */
struct hop {
	__u32 macs[3]; /* destination and source, as they go on the wire */
	__u32 ifindex;
	__be16 vlan;
	/* The longest packet, before any tunnel; 0 if only the kernel can send this way. */
	__u16 room;
};

/* How the kernel sends it. */
struct route {
	struct ip_address via;
	__u32 ifindex;
	__u32 mtu;
};

enum {
	BACKEND_IS_ACTIVE = 1, /* on the ring */
	BACKEND_IS_UNREACHABLE = 2,
	BACKEND_IS_DOWN = 4, /* only its open TCP connections stay with it */
};
enum unrecorded { UNRECORDED_FLOW, UNRECORDED_SYN };

/*
 * `backend_entries`, by id: a backend of one service. What names it never changes while a record or
 * a table can hold the id. Its hop and route are rewritten in place when the network changes.
 */
struct backend_entry {
	struct hop hop;
	__u16 service;
	__u8 mode;
	__u8 flags;
	__be16 port;	     /* nat: 0 keeps the client's; gue: the receiver's */
	__u16 sample_chance; /* of SAMPLE_CERTAINTY; 0 unless someone asks who the clients are */
	__u8 protocol;
	bool ipv6;
	__u16 fast_service; /* `service`, or 0 while its flows must not count as steady, to move */
	struct ip_address address;
	struct ip_address source; /* of a tunnel */
	struct ip_address service_address;
	struct route route;
	/* From these times follows how long slots must remember it as their previous owner. */
	__u32 lost_slots_at;
	__u32 unrecorded_at[2]; /* by enum unrecorded */
	__u32 fallen_back_at;
	__be16 service_port;
	__u16 padding;
	__u32 looped_at; /* when it last sent a request back here; else 0 */
};
_Static_assert(sizeof(struct backend_entry) == 128, "direct return needs the first of two lines");

/*
 * `tables` has each service's table by its id, then for `second-chance` a table whose owners are
 * the slots' other candidates, then one entry that is updated only to wait for packets under way.
 */
enum { CANDIDATE_TABLES = SERVICE_IDS, UNUSED_TABLE = 2 * SERVICE_IDS };

/* A slot is settled unless it is contested. */
struct ring_slot {
	__u16 owner : 15;
	__u16 contested : 1; /* it has a previous owner, or a record disagrees with it */
};

/* The one value of each map in `tables`. Immutable. */
struct ring_table {
	struct ring_slot slots[RING_SLOTS];
	__u16 previous[RING_SLOTS]; /* apart, so that the owners take half as much cache */
	__u64 ring_digest;	    /* of all that decides the owners */
	/* What decides a flow's slot. */
	__u64 key_digest;
	bool by_client;
};

/* The flow as its nat backend sees it, unless it has a mapping. */
INLINE struct flow flow_to_backend(const struct flow *flow, const struct backend_entry *backend)
{
	struct flow seen = *flow;

	seen.server = backend->address;
	if (backend->port)
		seen.server_port = backend->port;
	return seen;
}

/* The reverse. */
INLINE struct flow flow_to_service(const struct flow *flow, const struct backend_entry *backend)
{
	struct flow sent = *flow;

	sent.server = backend->service_address;
	if (backend->port)
		sent.server_port = backend->service_port;
	return sent;
}

#endif
