// SPDX-License-Identifier: MIT
/*
 * An event only says what to read again: links and addresses are dumped whole, and the kernel is
 * asked for the route to each followed address. So a lost event needs no path of its own, and
 * policy rules, nexthop objects and whatever comes next are the kernel's to understand.
 *
 * Route events have a socket to themselves that wakes nobody. It is looked at on each tick, and
 * may overflow freely, so a full BGP feed costs no more than one change does.
 */
#include <linux/rtnetlink.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/memory.h"
#include "net/internal.h"

enum {
	ROUTES_PER_TICK = 4096,
	/* A learnt path MTU or redirect comes and goes without an event. */
	REROUTE_TICKS = 30000 / NET_TICK_MS,
};

static int subscribe(struct netlink *netlink, const int *groups, struct error *error)
{
	if (netlink_open(netlink, NETLINK_ROUTE, error))
		return -1;
	for (int group; (group = *groups); groups++)
		if (mnl_socket_setsockopt(netlink->socket, NETLINK_ADD_MEMBERSHIP, &group,
					  sizeof(group)))
			return fail(error, "cannot follow the network's changes: %m");
	return 0;
}

static int watch(const struct net *net, int fd)
{
	return epoll_ctl(net->epoll, EPOLL_CTL_ADD, fd, &(struct epoll_event){ .events = EPOLLIN });
}

static int start_following(struct net *net, struct error *error)
{
	static const int groups[] = { RTNLGRP_LINK, RTNLGRP_IPV4_IFADDR, RTNLGRP_IPV6_IFADDR,
				      RTNLGRP_NEIGH, RTNLGRP_NONE };
	static const int route_groups[] = { RTNLGRP_IPV4_ROUTE, RTNLGRP_IPV6_ROUTE,
					    RTNLGRP_IPV4_RULE,	RTNLGRP_IPV6_RULE,
					    RTNLGRP_NEXTHOP,	RTNLGRP_NONE };

	if (prober_open(&net->prober, error) || subscribe(&net->events, groups, error) ||
	    subscribe(&net->route_events, route_groups, error))
		return -1;
	net->epoll = epoll_create1(EPOLL_CLOEXEC);
	if (net->epoll < 0 || watch(net, mnl_socket_get_fd(net->events.socket)) ||
	    watch(net, net->prober.arp) || watch(net, net->prober.discovery))
		return fail(error, "cannot wait for the network's changes: %m");
	return 0;
}

static struct net *open_net(bool follow, struct error *error)
{
	struct net *net = memory_zeroed(1, sizeof(*net));

	net->epoll = net->prober.arp = net->prober.discovery = -1;
	net->route_budget = ROUTES_PER_TICK;
	if ((follow && start_following(net, error)) ||
	    netlink_open(&net->requests, NETLINK_ROUTE, error) || links_read(net, error) ||
	    addresses_read(net, error)) {
		net_close(net);
		return NULL;
	}
	net->changed = net->routes_stale = false;
	net->routes_changed_at = clock_microseconds();
	return net;
}

struct net *net_open(struct error *error)
{
	struct net *net = open_net(true, error);
	const int offload_news = net ? offload_news_open(net) : -1;

	if (offload_news >= 0)
		watch(net, offload_news);
	return net;
}

struct net *host_snapshot(struct error *error)
{
	return open_net(false, error);
}

void net_close(struct net *net)
{
	if (!net)
		return;
	if (net->epoll >= 0)
		close(net->epoll);
	prober_close(&net->prober);
	netlink_close(&net->requests);
	netlink_close(&net->events);
	netlink_close(&net->route_events);
	netlink_close(&net->offload_news.netlink);
	free(net->offload_news.peers);
	table_clear(&net->hops);
	table_clear(&net->routers);
	table_clear(&net->neighbours);
	routing_free(&net->routing);
	free(net->news.items);
	free(net->links);
	free(net->addresses);
	free(net);
}

int net_fd(const struct net *net)
{
	return net->epoll;
}

static void hear_event(const struct nlmsghdr *message, void *context)
{
	struct net *net = context;

	switch (message->nlmsg_type) {
	case RTM_NEWLINK:
	case RTM_DELLINK:
		/* A link that went down and up looks the same, but lost routes unannounced. */
		net->links_stale = net->routes_stale = true;
		break;
	case RTM_NEWADDR:
	case RTM_DELADDR:
		net->addresses_stale = net->routes_stale = true;
		break;
	default:
		neighbours_hear_event(message, net);
		neighbour_news_hear(net, message);
	}
}

static bool follow_hops(struct net *net)
{
	bool changed;

	prober_drain(&net->prober, neighbours_hear_claim, net);
	if (netlink_drain(&net->route_events, NULL, NULL)) {
		net->routes_stale = true;
		net->routes_changed_at = clock_microseconds();
	}
	net->routing_stale |= net->routes_stale;
	if (net->routes_stale && net->route_budget > 0)
		hops_reroute(net);
	if (net->hops_stale)
		hops_settle(net);
	changed = net->changed;
	net->changed = false;
	return changed;
}

bool net_receive(struct net *net)
{
	struct error ignored; /* the old list stays, still stale, until the next call */

	offload_news_receive(net);
	if (netlink_drain(&net->events, hear_event, net) < 0) {
		net->links_stale = net->addresses_stale = net->routes_stale = true;
		net->news_is_complete = false;
		neighbours_read(net);
	}
	offload_news_settle(net, net->links_stale && !links_read(net, &ignored));
	if (net->addresses_stale)
		addresses_read(net, &ignored);
	return follow_hops(net);
}

bool net_tick(struct net *net)
{
	if (net->route_budget < 0)
		net->route_budget += ROUTES_PER_TICK;
	else
		net->route_budget = ROUTES_PER_TICK;
	if (++net->ticks % REROUTE_TICKS == 0)
		net->routes_stale = true;
	/* An answer that waited while this process did not run must count before silence does. */
	prober_drain(&net->prober, neighbours_hear_claim, net);
	neighbours_tick(net);
	return follow_hops(net);
}

uint32_t net_seconds_since_route_change(const struct net *net)
{
	return (clock_microseconds() - net->routes_changed_at) / 1000000;
}

void net_await_answers(struct net *net)
{
	uint64_t last_tick = clock_microseconds();
	bool changed = net_receive(net);

	while (hops_are_resolving(net)) {
		const int wait = NET_TICK_MS - (int)((clock_microseconds() - last_tick) / 1000);

		if (wait > 0) {
			poll(&(struct pollfd){ .fd = net->epoll, .events = POLLIN }, 1, wait);
			changed |= net_receive(net);
		} else {
			changed |= net_tick(net);
			last_tick = clock_microseconds();
		}
	}
	net->changed = changed;
}
