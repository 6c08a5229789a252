// SPDX-License-Identifier: MIT
/* The followed addresses: a route, its link and its neighbour make a next hop. */
#include <stdlib.h>
#include <string.h>

#include "net/internal.h"

struct followed {
	struct entry entry;
	struct next_hop route;
	struct next_hop hop; /* what the caller is told */
};

static bool is_broken(const struct next_hop *hop)
{
	return hop->state == NEXT_HOP_SILENT || hop->state == NEXT_HOP_LINK_DOWN;
}

static struct next_hop complete(struct net *net, struct next_hop hop)
{
	const struct link *link = net_link_by_index(net, hop.ifindex);

	if (hop.state != NEXT_HOP_READY)
		return hop;
	if (!link) {
		hop.state = NEXT_HOP_RESOLVING; /* the news of it is on its way */
		return hop;
	}
	if (!hop.mtu || hop.mtu > link->mtu)
		hop.mtu = link->mtu;
	if (!link->running)
		hop.state = NEXT_HOP_LINK_DOWN;
	else if (link->ethernet)
		neighbours_resolve(net, &hop);
	/* Where nobody can be asked, the kernel sends to the link's own MAC. */
	if (link->running && !link->arp && hop.state != NEXT_HOP_READY) {
		hop.state = NEXT_HOP_READY;
		memcpy(hop.mac, link->mac, ETH_ALEN);
	}
	return hop;
}

/* The kernel keeps to its choice among equal paths even when that one is broken. */
static struct next_hop find_detour(struct net *net, const struct ip_address *address,
				   const struct next_hop *broken)
{
	size_t count;
	struct next_hop *paths = route_paths(net, address, &count);
	struct next_hop hop = *broken;

	for (size_t i = 0; i < count && is_broken(&hop); i++) {
		const struct next_hop *path = &paths[(ntohl(address->words[3]) + i) % count];
		struct next_hop route = route_find(net, address, path->ifindex);

		if (route.state != NEXT_HOP_READY)
			continue;
		route.ifindex = path->ifindex;
		route.via = path->via;
		hop = complete(net, route);
	}
	free(paths);
	return is_broken(&hop) ? *broken : hop;
}

static struct next_hop resolve(struct net *net, const struct followed *followed)
{
	const struct next_hop hop = complete(net, followed->route);

	if (is_broken(&hop) && !address_equal(&hop.via, &followed->entry.address))
		return find_detour(net, &followed->entry.address, &hop);
	return hop;
}

static bool hops_equal(const struct next_hop *a, const struct next_hop *b)
{
	return a->state == b->state && a->ifindex == b->ifindex && a->mtu == b->mtu &&
	       address_equal(&a->via, &b->via) && address_equal(&a->source, &b->source) &&
	       !memcmp(a->mac, b->mac, ETH_ALEN);
}

void hops_settle(struct net *net)
{
	struct entry *entry;

	LIST_FOREACH(entry, &net->hops.entries, in_table) {
		struct followed *followed = (struct followed *)entry;
		const struct next_hop hop = resolve(net, followed);

		/* The old way stands until the new router answers, or a route change would
		 * take the backend out of the ring for a moment. */
		if (hop.state == NEXT_HOP_RESOLVING || hops_equal(&hop, &followed->hop))
			continue;
		followed->hop = hop;
		net->changed = true;
	}
	routers_settle(net);
	table_sweep(&net->neighbours);
	net->hops_stale = false;
}

void hops_reroute(struct net *net)
{
	struct entry *entry;

	LIST_FOREACH(entry, &net->hops.entries, in_table) {
		((struct followed *)entry)->route = route_find(net, &entry->address, 0);
		net->route_budget--;
	}
	net->routes_stale = false;
	net->hops_stale = true;
}

bool hops_are_resolving(const struct net *net)
{
	const struct entry *entry;

	LIST_FOREACH(entry, &net->hops.entries, in_table)
		if (((const struct followed *)entry)->hop.state == NEXT_HOP_RESOLVING)
			return true;
	return false;
}

struct next_hop net_next_hop(struct net *net, const struct ip_address *address)
{
	struct followed *followed = table_find(&net->hops, address, 0);

	if (!followed) {
		followed = table_add(&net->hops, address, 0, sizeof(*followed));
		followed->route = route_find(net, address, 0);
		followed->hop = resolve(net, followed);
		net->hops_stale = true;
	}
	followed->entry.wanted = true;
	return followed->hop;
}

void net_forget_unasked(struct net *net)
{
	table_sweep(&net->hops);
	net->hops_stale = true;
}
