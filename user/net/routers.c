// SPDX-License-Identifier: MIT
/*
 * The routers that replies go through. A reply takes its MAC from the kernel's neighbour table, and
 * the kernel, which sees none of that traffic, would trust the entry for good. The answers to our
 * probes reach the kernel too, and so bring it a new MAC. Of silence it must be told.
 */
#include <linux/rtnetlink.h>

#include "base/log.h"
#include "base/memory.h"
#include "net/internal.h"

struct router {
	struct entry entry;
	struct next_hop hop;
};

/* The kernel then prefers another path, where its routes allow that. */
static void fail_kernel_entry(struct net *net, const struct entry *entry)
{
	struct request request;
	struct ndmsg *header =
		request_start(&request, RTM_NEWNEIGH, NLM_F_REPLACE, sizeof(*header));

	header->ndm_family = address_family(&entry->address);
	header->ndm_ifindex = entry->ifindex;
	header->ndm_state = NUD_FAILED;
	request_put_address(&request, NDA_DST, &entry->address);
	netlink_ask(&net->requests, &request, NULL, NULL);
}

static void settle(struct net *net, struct router *router)
{
	const struct link *link = net_link_by_index(net, router->entry.ifindex);
	const bool was_silent = router->hop.state == NEXT_HOP_SILENT;

	if (link && link->up && !link->running) {
		router->hop.state = NEXT_HOP_LINK_DOWN;
		return;
	}
	/* Without an address to ask from, silence would prove nothing. */
	if (!link || !link->running || !link->ethernet || !link->arp ||
	    address_family(&router->hop.source) != address_family(&router->hop.via)) {
		router->hop.state = NEXT_HOP_RESOLVING;
		return;
	}
	neighbours_resolve(net, &router->hop);
	if (was_silent == (router->hop.state == NEXT_HOP_SILENT))
		return;
	net->routing_stale = true;
	if (!was_silent)
		fail_kernel_entry(net, &router->entry);
	log_line("the router %s on %s, which replies go through, %s",
		 address_text(&router->hop.via).text, link->name,
		 was_silent ? "answers again" : "does not answer");
}

void routers_settle(struct net *net)
{
	struct entry *entry;

	LIST_FOREACH(entry, &net->routers.entries, in_table)
		settle(net, (struct router *)entry);
}

bool routers_is_silent(const struct net *net, const struct ip_address *address, int ifindex)
{
	const struct router *router = table_find(&net->routers, address, ifindex);

	return router && router->hop.state == NEXT_HOP_SILENT;
}

void net_follow_routers(struct net *net, const struct next_hop *routers, size_t count)
{
	const size_t followed = net->router_count;

	net->router_count = count;
	for (size_t i = 0; i < count; i++) {
		const struct next_hop *hop = &routers[i];
		struct router *router = table_find(&net->routers, &hop->via, hop->ifindex);

		if (!router) {
			router = table_add(&net->routers, &hop->via, hop->ifindex, sizeof(*router));
			router->hop = (struct next_hop){
				.state = NEXT_HOP_RESOLVING,
				.ifindex = hop->ifindex,
				.via = hop->via,
				.source = route_find(net, &hop->via, hop->ifindex).source,
			};
			net->hops_stale = true;
		}
		router->entry.wanted = true;
	}
	table_sweep(&net->routers);
	net->hops_stale |= count < followed;
}

struct next_hop *net_routers(const struct net *net, size_t *count)
{
	struct next_hop *routers = NULL;
	const struct entry *entry;

	*count = 0;
	LIST_FOREACH(entry, &net->routers.entries, in_table)
		*ARRAY_APPEND(routers, *count) = ((const struct router *)entry)->hop;
	return routers;
}
