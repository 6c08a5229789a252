/* SPDX-License-Identifier: MIT */
/* What the files of this module share. */
#ifndef RINGLB_NET_INTERNAL_H
#define RINGLB_NET_INTERNAL_H

#include <linux/rtnetlink.h>
#include <stdlib.h>
#include <string.h>

#include "net/driver.h"
#include "net/host.h"
#include "net/net.h"
#include "net/netlink.h"
#include "net/probe.h"
#include "net/routing.h"
#include "net/table.h"

/* A veth's other end, in another namespace. */
struct peer {
	int namespace, ifindex;
	bool known, is_news;
	struct offloads offloads;
};

struct offload_news {
	struct netlink netlink; /* closed on a kernel without ethtool's netlink */
	bool hears_peers;
	uint32_t bits[OFFLOAD_COUNT]; /* in the kernel's set of features */
	struct peer *peers;
	size_t peer_count;
};

struct net {
	struct netlink requests;
	struct netlink events; /* links, addresses and neighbours */
	struct netlink route_events;
	struct offload_news offload_news;
	struct prober prober;
	int epoll;

	struct link *links; /* by ifindex */
	size_t link_count;
	struct host_address *addresses;
	size_t address_count;
	struct table hops, routers, neighbours;
	size_t router_count;	    /* as last given */
	uint64_t routes_changed_at; /* in microseconds; at first, when following began */

	/* The work that is due, each step causing the next. */
	bool links_stale, addresses_stale, routes_stale, hops_stale;
	bool changed;	  /* and the caller has not been told */
	int route_budget; /* how many more routes may be asked for before the next tick */
	unsigned int ticks;

	/* For routing.h. */
	struct routing routing;
	bool routing_stale;
	unsigned int routing_read_at; /* in ticks */
	struct neighbour_news news;
	bool news_is_complete;
};

/* The protocol of the addresses and routes that we announce. No one has claimed it. */
enum { ANNOUNCED_PROTOCOL = 114 };

/* Puts a new list of links or addresses in the place of the old, and returns it. */
static inline void *net_replace_list(struct net *net, void *old, size_t old_size, void *new,
				     size_t new_size)
{
	if (old_size != new_size || (new_size && memcmp(old, new, new_size) != 0))
		net->changed = net->routes_stale = true;
	free(old);
	return new;
}

/* Each reads its whole list again, and notes in `net` what that makes stale. */
int links_read(struct net *net, struct error *error);
int addresses_read(struct net *net, struct error *error);
/* This host's address on the link that suits a neighbour best; NULL if it has none there. */
const struct ip_address *addresses_facing(const struct net *net, int ifindex,
					  const struct ip_address *neighbour);

/* An ethtool ioctl. */
int driver_ask(const struct net *net, const char *name, void *command);
/* Returns a descriptor to wait on, or -1. */
int offload_news_open(struct net *net);
/* The first before the links are read, and the second after, so that a new veth's peer is kept. */
void offload_news_receive(struct net *net);
void offload_news_settle(struct net *net, bool links_changed);

/* The kernel's answer. READY means only that there is a route, and `mtu` is 0 unless it has one. */
struct next_hop route_find(struct net *net, const struct ip_address *address, int ifindex);
/* Every path of a multipath route, as `ifindex` and `via`. The caller frees them. */
struct next_hop *route_paths(struct net *net, const struct ip_address *address, size_t *count);

/* The router of a route or a path, or else the destination. */
struct ip_address route_via(const struct attributes *found, const struct ip_address *destination);

/* Visits the paths in an RTA_MULTIPATH attribute. */
#define PATHS_FOREACH(path, attribute)                                                             \
	for (const struct rtnexthop *path = mnl_attr_get_payload(attribute);                       \
	     path_is_within(path, attribute); (path) = RTNH_NEXT(path))

static inline bool path_is_within(const struct rtnexthop *path, const struct nlattr *attribute)
{
	const ptrdiff_t left = (const char *)attribute + attribute->nla_len - (const char *)path;

	return left >= (ptrdiff_t)sizeof(*path) && RTNH_OK(path, left);
}

static inline struct attributes path_attributes(const struct rtnexthop *path)
{
	return attributes_within(RTNH_DATA(path), path->rtnh_len - sizeof(*path));
}

/* `length` is in the address's own family. */
struct host_key routing_key(uint32_t scope, const struct ip_address *address, uint32_t length);
void routing_free(struct routing *routing);
/* Adds a family's sources to `routing`, unless they are too many. */
int policy_read(struct net *net, bool ipv6, struct routing *routing);
void neighbour_news_hear(struct net *net, const struct nlmsghdr *message);

/* Sets the hop's state and MAC, and follows its neighbour until a sweep finds it unwanted. */
void neighbours_resolve(struct net *net, struct next_hop *hop);
/* The context of these two is the `struct net`. */
void neighbours_hear_event(const struct nlmsghdr *message, void *context);
void neighbours_hear_claim(const struct claim *claim, void *context);
void neighbours_read(struct net *net);
void neighbours_tick(struct net *net);

void hops_reroute(struct net *net);
void hops_settle(struct net *net);
bool hops_are_resolving(const struct net *net);

void routers_settle(struct net *net);
bool routers_is_silent(const struct net *net, const struct ip_address *address, int ifindex);

#endif
