/* SPDX-License-Identifier: MIT */
/* The daemon's copy of the kernel's rules, routes and neighbours. See route/host_routes.h. */
#ifndef RINGLB_ABI_HOST_ROUTES_H
#define RINGLB_ABI_HOST_ROUTES_H

#include "abi/types.h"

enum {
	/* In each family. */
	MAX_HOST_ROUTES = 16384,
	MAX_HOST_RULES = 1024,
	MAX_SOURCE_RULES = 16, /* that apply to one source address */
	/* In all. Replies to any others go through tc. */
	MAX_HOST_NEIGHBOURS = 65536,
};

/* The key of all three maps. */
struct host_key {
	__u32 prefix_length; /* of all that follows; 0 for a neighbour */
	__u32 scope;	     /* a route's table, a neighbour's ifindex; 0 for a source */
	__u32 ipv6;
	struct ip_address address;
};

enum { HOST_KEY_BITS = 8 * (sizeof(struct host_key) - sizeof(__u32)) };

struct host_rule {
	struct ip_address to, to_mask;
	__u32 ifindex;	/* that the packet must have come by; 0 for any */
	__u32 table;	/* 0 if the rule refuses the packet */
	__u32 shortest; /* of the prefixes that it accepts, as in suppress_prefixlength */
};

/* `host_rules`, by the longest prefix of the source: the rules that apply to it, in order. */
struct source_rules {
	__u32 count;
	struct host_rule rules[MAX_SOURCE_RULES];
};

enum host_route_kind { ROUTE_REFUSES, ROUTE_THROWS, ROUTE_ON_LINK, ROUTE_BY_ROUTER };

/* `host_routes`, by table and the longest prefix of the destination. */
struct host_route {
	struct ip_address router;
	__u32 ifindex;
	__u16 mtu;
	__u8 length; /* of its prefix, in its own family */
	__u8 kind;   /* enum host_route_kind */
};

/* `host_neighbours` */
struct host_neighbour {
	__u8 mac[6];
};

#endif
