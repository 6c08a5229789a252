// SPDX-License-Identifier: MIT
/* Copies the kernel's routing tables, with one path for each prefix. */
#include <linux/icmpv6.h>
#include <linux/rtnetlink.h>
#include <sys/param.h>

#include "base/memory.h"
#include "net/internal.h"

/* A full BGP feed changes all the time, and is as large as before. */
enum { TOO_LARGE_RETRY_TICKS = 5000 / NET_TICK_MS };

/* One path of one route. Of those to a prefix, the lowest rank is taken, and then the first. */
struct candidate {
	struct route_item item;
	uint64_t rank;
	size_t position;
};

struct route_dump {
	struct net *net;
	struct netlink netlink;
	int family;
	struct candidate *items;
	size_t count;
	bool inexact;
};

struct host_key routing_key(uint32_t scope, const struct ip_address *address, uint32_t length)
{
	return (struct host_key){ HOST_KEY_BITS - 8 * address_size(address) + length, scope,
				  !address_is_ipv4(address), *address };
}

static uint64_t rank_of(const struct attributes *route, bool broken)
{
	const uint8_t preference = route->of[RTA_PREF] ? mnl_attr_get_u8(route->of[RTA_PREF]) : 0;

	return (uint64_t)attribute_u32(route->of[RTA_PRIORITY]) << 3 | broken << 2 |
	       (preference == ICMPV6_ROUTER_PREF_LOW) << 1 |
	       (preference != ICMPV6_ROUTER_PREF_HIGH);
}

/* `path` is the route's own attributes, unless it has several. */
static void append_path(struct route_dump *dump, const struct rtmsg *header,
			const struct attributes *route, const struct attributes *path, int ifindex,
			unsigned int flags)
{
	const struct ip_address prefix = attribute_address(route->of[RTA_DST], dump->family);
	const struct link *link = net_link_by_index(dump->net, ifindex);
	const uint32_t mtu = attribute_u32(attributes_nested(route->of[RTA_METRICS]).of[RTAX_MTU]);
	struct host_route value = { .length = header->rtm_dst_len, .kind = ROUTE_REFUSES };

	if (flags & RTNH_F_DEAD)
		return;
	if (header->rtm_type == RTN_THROW)
		value.kind = ROUTE_THROWS;
	if (header->rtm_type == RTN_UNICAST && link && !path->of[RTA_ENCAP]) {
		value.kind = path->of[RTA_VIA] || path->of[RTA_GATEWAY] ? ROUTE_BY_ROUTER
									: ROUTE_ON_LINK;
		value.router = route_via(path, &prefix);
		value.ifindex = ifindex;
		value.mtu = MIN(MIN(mtu ?: link->mtu, link->mtu), UINT16_MAX);
	}
	/* Without nexthop_compat_mode, a route names its nexthop object and nothing else. */
	dump->inexact |= header->rtm_type == RTN_UNICAST && !ifindex;

	const bool broken =
		flags & RTNH_F_LINKDOWN || routers_is_silent(dump->net, &value.router, ifindex);
	const struct candidate candidate = {
		{ routing_key(attribute_u32(route->of[RTA_TABLE]), &prefix, value.length), value },
		rank_of(route, broken),
		dump->count,
	};

	*ARRAY_APPEND(dump->items, dump->count) = candidate;
	dump->netlink.abandoned = dump->count > MAX_HOST_ROUTES;
}

static void append_route(const struct nlmsghdr *message, void *context)
{
	const struct rtmsg *header = mnl_nlmsg_get_payload(message);
	const struct attributes route = attributes_of(message, sizeof(*header));
	const struct nlattr *paths = route.of[RTA_MULTIPATH];
	struct route_dump *dump = context;

	if (header->rtm_family != dump->family || header->rtm_flags & RTM_F_CLONED)
		return;
	if (header->rtm_tos || header->rtm_src_len) {
		dump->inexact = true;
	} else if (!paths) {
		append_path(dump, header, &route, &route, (int)attribute_u32(route.of[RTA_OIF]),
			    header->rtm_flags);
	} else {
		PATHS_FOREACH(path, paths) {
			const struct attributes own = path_attributes(path);

			append_path(dump, header, &route, &own, path->rtnh_ifindex,
				    path->rtnh_flags);
		}
	}
}

static int compare_candidates(const void *left, const void *right)
{
	const struct candidate *a = left, *b = right;

	return memcmp(&a->item.key, &b->item.key, sizeof(a->item.key))
		       ?: (a->rank > b->rank) - (a->rank < b->rank)
		       ?: (a->position > b->position) - (a->position < b->position);
}

static void take_best(struct route_dump *dump, struct routing *routing)
{
	if (dump->count)
		qsort(dump->items, dump->count, sizeof(*dump->items), compare_candidates);
	for (size_t i = 0; i < dump->count; i++)
		if (!i || memcmp(&dump->items[i].item.key, &dump->items[i - 1].item.key,
				 sizeof(struct host_key)) != 0)
			*ARRAY_APPEND(routing->routes, routing->route_count) = dump->items[i].item;
}

/* On a socket of its own, which it can abandon in the middle of a large table. */
static int read_family(struct net *net, bool ipv6, struct routing *routing)
{
	struct route_dump dump = { .net = net, .family = ipv6 ? AF_INET6 : AF_INET };
	struct request request;
	struct rtmsg *header = request_start(&request, RTM_GETROUTE, NLM_F_DUMP, sizeof(*header));
	struct error ignored;

	header->rtm_family = dump.family;
	if (netlink_open(&dump.netlink, NETLINK_ROUTE, &ignored))
		return -1;

	int result = netlink_dump(&dump.netlink, &request, append_route, &dump, &dump.count);

	routing->too_large[ipv6] = dump.netlink.abandoned;
	routing->inexact[ipv6] = dump.inexact;
	if (!result)
		result = policy_read(net, ipv6, routing);
	if (!result && !routing->too_large[ipv6])
		take_best(&dump, routing);
	netlink_close(&dump.netlink);
	free(dump.items);
	return routing->too_large[ipv6] ? 0 : result;
}

static bool lists_equal(const void *a, size_t a_count, const void *b, size_t b_count, size_t size)
{
	return a_count == b_count && (!a_count || !memcmp(a, b, a_count * size));
}

static bool routing_equal(const struct routing *a, const struct routing *b)
{
	return lists_equal(a->sources, a->source_count, b->sources, b->source_count,
			   sizeof(*a->sources)) &&
	       lists_equal(a->routes, a->route_count, b->routes, b->route_count,
			   sizeof(*a->routes));
}

void routing_free(struct routing *routing)
{
	free(routing->sources);
	free(routing->routes);
}

const struct routing *net_routing(struct net *net)
{
	struct routing *known = &net->routing, fresh = {};

	if ((known->version && !net->routing_stale) ||
	    ((known->too_large[0] || known->too_large[1]) &&
	     net->ticks - net->routing_read_at < TOO_LARGE_RETRY_TICKS))
		return known;
	/* After a failure the old copy stays, still stale, until the next call. */
	if (read_family(net, false, &fresh) || read_family(net, true, &fresh)) {
		routing_free(&fresh);
		return known;
	}
	fresh.version = known->version + (!known->version || !routing_equal(known, &fresh));
	routing_free(known);
	*known = fresh;
	net->routing_stale = false;
	net->routing_read_at = net->ticks;
	return known;
}
