/* SPDX-License-Identifier: MIT */
/* The kernel's rules, routes and neighbours, in the form in which the programs look them up. */
#ifndef RINGLB_NET_ROUTING_H
#define RINGLB_NET_ROUTING_H

#include "abi/host_routes.h"
#include "net/net.h"

struct source_item {
	struct host_key key;
	struct source_rules value;
};

struct route_item {
	struct host_key key;
	struct host_route value;
};

struct neighbour_item {
	struct host_key key;
	struct host_neighbour value;
	bool resolved;
};

struct routing {
	struct source_item *sources;
	size_t source_count;
	struct route_item *routes;
	size_t route_count;
	/* By family, IPv6 second. */
	bool too_large[2]; /* so none of it is here */
	bool inexact[2];   /* some rule or route is of a kind that is left out */
	uint32_t version;  /* changes with any of the above; 0 until they could be read */
};

/* Reads them again if they may have changed. The lists last until the next call. */
const struct routing *net_routing(struct net *net);

struct neighbour_news {
	struct neighbour_item *items;
	size_t count;
	bool whole; /* these are all that there are; else they are changes, the oldest first */
};

/* Since the last call, or all if `whole` is asked for or news was lost. The caller frees them. */
struct neighbour_news net_neighbour_news(struct net *net, bool whole);

#endif
