/* SPDX-License-Identifier: MIT */
/* Facts about this host that the data path does not need, but a diagnosis does. */
#ifndef RINGLB_NET_HOST_H
#define RINGLB_NET_HOST_H

#include <limits.h>

#include "net/net.h"

/* The links and addresses as they are now. Nothing is followed, so it has no news and no hops. */
struct net *host_snapshot(struct error *error);

struct host_address {
	struct ip_address address;
	uint32_t prefix_length; /* in its own family */
	int ifindex;
	bool tentative; /* not yet proved unique on its link */
	bool announced; /* by ringlb */
};

/* Lasts until the next net_receive() or announce_addresses(). */
const struct host_address *host_addresses(const struct net *net, size_t *count);
bool host_subnet_holds(const struct host_address *own, const struct ip_address *address);

/* Whether the link is this other one, or a VLAN or macvlan on top of it. */
bool host_link_stands_on(const struct net *net, int ifindex, int lower);

/* Reads the numbers of a setting such as "net/ipv4/ip_forward". Returns -1 if there is none. */
int host_sysctl(long *values, size_t count, const char *name);

/* A snapshot of where a veth's peer is, and that namespace's file. Needs CAP_SYS_ADMIN. */
struct net *host_open_peer(struct net *net, const struct link *veth, char path[PATH_MAX],
			   struct error *error);

#endif
