/* SPDX-License-Identifier: MIT */
/* What else the daemon and the programs tell each other. None of it is pinned. */
#ifndef RINGLB_ABI_GLOBALS_H
#define RINGLB_ABI_GLOBALS_H

#include "abi/mapping.h"
#include "abi/reasons.h"

/* Fixed for the life of a loaded program, so the verifier sees constants. */
struct constants {
	__u64 seconds_per_jiffy; /* in units of 2^-32 */
	__u32 buckets;
	__u32 old_buckets;   /* of the table that a resize or an upgrade is emptying; else 0 */
	__u32 older_buckets; /* of the one that format 2 was itself still emptying; else 0 */
	__u32 punt_mark;
	bool old_format2;    /* see format2.h */
	bool slow_path_only; /* for tests */
};

struct settings {
	struct hash_key secret; /* of this host, for the flow table */
	struct hash_key ring_key;
	__u32 clock_offset;
	__u32 first_tc_cpu; /* from this one on, a driver would lose redirects; 0: none would */
	__u8 reply_epoch_masks[2]; /* TCP, UDP */
	struct lifetimes lifetimes;
};

struct rate_window {
	__u32 second, count;
};

enum { SAMPLE_CHANCE_BITS = 15, SAMPLE_CERTAINTY = 1 << SAMPLE_CHANCE_BITS };

/* An item of `samples`: a packet that went to a backend. */
struct sample {
	struct ip_address client;
	__u32 length;
	__u16 backend;
	__u16 chance; /* that it had of being taken */
};

/* `egress_links`, by the ifindex that routes name: the links that stand on an attached interface.
 */
struct egress_link {
	__u32 ifindex; /* for XDP to send on; 0 if it cannot */
	__be16 vlan;
	__u8 mac[6];
	bool tc_alone;
};

enum { RETURN_HOP_BITS = 14, RETURN_HOPS = 1 << RETURN_HOP_BITS };

/* `return_hops`: the next hops that replies have taken lately. See route/return_route.h. */
struct return_hop {
	struct hop hop;
	struct route route;
	__u32 used_at; /* or RETURN_HOP_BUSY */
	bool is_router;
} __attribute__((aligned(64)));

#define RETURN_HOP_BUSY 0xffffffffU

/* Lies over the MAC addresses of a frame that is left to the tc program; see send/punt.h. */
struct punt_header {
	__u32 mark;
	__u16 decision;
	__u16 source_mac[3];
};

/* For the `ringlb_query` program, which the daemon runs by hand. */
enum question {
	QUERY_CLOCK,
	QUERY_COPY_TABLE, /* of the service id in `argument`, into `table_copy` */
	QUERY_DRY_RUN,	  /* a packet of `dry_run.flow`, with the TCP flags in `argument` */
	/* Out of the old flow table, QUERY_MOVE_RECORDS positions from the one in `argument`. */
	QUERY_COPY_CLIENTS,
	QUERY_MOVE_LIVE,
	QUERY_MOVE_REST,
	/* Of the CPU in `argument`. The first two answer whether it has, or may add, a note. */
	QUERY_SEAL_BATCH,
	QUERY_HOLD_BATCH,
	QUERY_COMMIT_BATCH,
	QUERY_RELEASE_BATCH,
};
enum { QUERY_MOVE_RECORDS = 1024 };

struct query {
	enum question question;
	__u32 argument;
};

/* The daemon fills in the flow, and QUERY_DRY_RUN the rest. */
struct dry_run {
	struct flow flow;
	__u32 now;
	__u64 record;  /* its word, or 0 */
	__u32 mapping; /* of that record, or 0 */
	__u16 owner, previous, bound;
	int decision;
	enum reason reason;
};

#endif
