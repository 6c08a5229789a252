/* SPDX-License-Identifier: MIT */
/* What the daemon publishes and the programs read. */
#ifndef RINGLB_ABI_H
#define RINGLB_ABI_H

#include "flow_record.h"
#include "grounds.h"
#include "metrics.h"

/* Of everything that is pinned. A change to any of it needs a new number and a migration. */
enum { PIN_FORMAT_VERSION = 2 };

/* Twice the limit, so that a reload can replace every service while the old ones drain. */
enum { SERVICE_IDS = 2048 + 1 };

/*
 * `tables` has each service's table by its id, then for `second-chance` a table whose owners are
 * the slots' other candidates, then one entry that is updated only to wait for packets under way.
 */
enum { CANDIDATE_TABLES = SERVICE_IDS, UNUSED_TABLE = 2 * SERVICE_IDS };

/* How XDP sends a frame by itself. */
struct hop {
	__u32 macs[3]; /* destination and source, as they go on the wire */
	__u32 ifindex;
	__be16 vlan;
	__u16 room; /* the longest packet, before any tunnel; 0 if only the kernel can send this
		       way; written last */
};

/* How the kernel sends it. */
struct route {
	struct ip_address via;
	__u32 ifindex;
	__u32 mtu;
};

enum {
	TARGET_ACTIVE = 1, /* on the ring */
	TARGET_UNREACHABLE = 2,
	TARGET_DOWN = 4, /* only its open TCP connections stay with it */
};
enum unrecorded { UNRECORDED_FLOW, UNRECORDED_SYN };

/*
 * `targets`, by backend id: a backend of one service. What names it never changes while a record
 * or a table can hold the id. Its way out is rewritten in place when the network changes.
 */
struct target {
	struct hop hop;
	__u16 service;
	__u8 mode;
	__u8 flags;
	__be16 port;	     /* nat: 0 keeps the client's; gue: the receiver's */
	__u16 sample_chance; /* of SAMPLE_CERTAINTY; 0 unless someone asks who the clients are */
	__u8 protocol;
	bool ipv6;
	__u16 express_service; /* `service`, or 0 while its flows must take the full road to move */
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
	__u32 reply_origin; /* its service and link, by which rules and VRFs route its replies */
};
_Static_assert(sizeof(struct target) == 128, "two cache lines; direct return needs the first");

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

enum {
	SERVICE_NAT = 1,
	SERVICE_STATELESS = 2,
	SERVICE_BY_CLIENT = 4,
	SERVICE_LEAVING = 8, /* removed: only the flows that it has are served */
	SERVICE_FILTERED = 16,
	SERVICE_STEERED = 64, /* it has client pins */
	SERVICE_SECOND_CHANCE = 128,
};

struct listed_service {
	__u64 steady_mask;
	__u16 id; /* 0 while it has never had a backend */
	__u16 flags;
	__s32 affinity_timeout;
	__u64 rule_set, steering_set;
	struct ip_address address;
	__u32 endpoint; /* directory_endpoint() of its first port */
	__u32 padding[3];
};
_Static_assert(sizeof(struct listed_service) == 64, "one cache line");

/* The key of `rules`, a longest-prefix map. Its value is a __u32: 1 allows, 0 denies. */
struct rule {
	__u32 prefix_length;
	__u32 rule_set[2];
	struct ip_address address;
};

/* A value of `steering`, whose key is a struct rule too: the backends of a client pin. */
struct steering_choice {
	__u16 count;
	__u16 backends[MAX_SPREAD];
};

enum { SAMPLE_CHANCE_BITS = 15, SAMPLE_CERTAINTY = 1 << SAMPLE_CHANCE_BITS };

/* An item of `samples`: a packet that went to a backend. */
struct sample {
	struct ip_address client;
	__u32 length;
	__u16 backend;
	__u16 chance; /* that it had of being taken */
};

/* `exits`, by the ifindex that routes name: the links that stand on an attached interface. */
struct exit {
	__u32 ifindex; /* for XDP to send on; 0 if it cannot */
	__be16 vlan;
	__u8 mac[6];
};

/* Lies over the MAC addresses of a frame that is left to the tc program; see handover.h. */
struct handover {
	__u32 mark;
	__u16 decision;
	__u16 source_mac[3];
};

/* Fixed for the life of a loaded program, so the verifier sees constants. */
struct constants {
	__u64 seconds_per_jiffy; /* in units of 2^-32 */
	__u32 buckets;
	__u32 old_buckets; /* of the table that a resize is emptying; else 0 */
	__u32 handover_mark;
};

struct settings {
	struct hash_key secret; /* of this host, for the flow table */
	struct hash_key ring_key;
	struct lifetimes lifetimes;
	__u64 reply_steady_masks[2]; /* TCP, UDP */
	__u32 clock_offset;
};

/* For the `ringlb_query` program, which the daemon runs by hand. */
enum question {
	QUERY_CLOCK,
	QUERY_COPY_TABLE, /* of the service id in `argument`, into `table_copy` */
	QUERY_REHEARSE,	  /* a packet of `rehearsal.flow`, with the TCP flags in `argument` */
	QUERY_MOVE_LIVE,  /* live flows out of the old table, from the position in `argument` */
	QUERY_MOVE_REST,
};
enum { QUERY_MOVE_RECORDS = 1024 };

struct query {
	enum question question;
	__u32 argument;
};

/* The daemon fills in the flow, and QUERY_REHEARSE the rest. */
struct rehearsal {
	struct flow flow;
	__u32 now;
	__u64 record; /* or 0 */
	__u16 owner, previous, bound;
	int decision;
	enum ground ground;
};

INLINE struct flow flow_from_details(const struct flow_details *details,
				     const struct target *target)
{
	return (struct flow){
		.client = details->client,
		.server = target->service_address,
		.client_port = details->client_port,
		.server_port = details->server_port,
		.protocol = target->protocol,
		.ipv6 = !address_is_ipv4(&target->service_address),
	};
}

#endif
