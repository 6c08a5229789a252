// SPDX-License-Identifier: MIT
/* Asks the kernel how it would send to an address. */
#include <linux/rtnetlink.h>

#include "base/memory.h"
#include "net/internal.h"

struct path_list {
	struct next_hop *items;
	size_t count;
	const struct ip_address *destination;
};

static void ask_route(struct net *net, const struct ip_address *address, int ifindex,
		      unsigned int flags, netlink_reader *read, void *context)
{
	struct request request;
	struct rtmsg *header = request_start(&request, RTM_GETROUTE, 0, sizeof(*header));

	header->rtm_family = address_family(address);
	header->rtm_dst_len = address_size(address) * 8;
	header->rtm_flags = flags;
	request_put_address(&request, RTA_DST, address);
	if (ifindex)
		mnl_attr_put_u32(&request.header, RTA_OIF, ifindex);
	/* Blackhole, unreachable and prohibit routes are refusals, and so are never read. */
	netlink_ask(&net->requests, &request, read, context);
}

struct ip_address route_via(const struct attributes *found, const struct ip_address *destination)
{
	if (found->of[RTA_VIA]) {
		const struct rtvia *via = mnl_attr_get_payload(found->of[RTA_VIA]);

		return address_from_bytes(via->rtvia_family, via->rtvia_addr);
	}
	if (found->of[RTA_GATEWAY])
		return attribute_address(found->of[RTA_GATEWAY], address_family(destination));
	return *destination;
}

static void parse_route(const struct nlmsghdr *message, void *context)
{
	const struct rtmsg *header = mnl_nlmsg_get_payload(message);
	const struct attributes found = attributes_of(message, sizeof(*header));
	struct next_hop *route = context;

	if (header->rtm_type == RTN_LOCAL || header->rtm_type == RTN_ANYCAST)
		route->state = NEXT_HOP_LOCAL;
	/* Without a source address this host can neither ask for a neighbour nor open a tunnel. */
	if (header->rtm_type != RTN_UNICAST || !found.of[RTA_PREFSRC])
		return;
	route->state = NEXT_HOP_READY;
	route->ifindex = (int)attribute_u32(found.of[RTA_OIF]);
	route->via = route_via(&found, &route->via);
	route->source = attribute_address(found.of[RTA_PREFSRC], header->rtm_family);
	route->mtu = attribute_u32(attributes_nested(found.of[RTA_METRICS]).of[RTAX_MTU]);
}

struct next_hop route_find(struct net *net, const struct ip_address *address, int ifindex)
{
	struct next_hop route = { .state = NEXT_HOP_NO_ROUTE, .via = *address };

	ask_route(net, address, ifindex, 0, parse_route, &route);
	return route;
}

static void parse_paths(const struct nlmsghdr *message, void *context)
{
	const struct nlattr *all = attributes_of(message, sizeof(struct rtmsg)).of[RTA_MULTIPATH];
	struct path_list *list = context;

	if (!all)
		return;
	PATHS_FOREACH(path, all) {
		const struct attributes found = path_attributes(path);
		struct next_hop *hop = ARRAY_APPEND(list->items, list->count);

		hop->ifindex = path->rtnh_ifindex;
		hop->via = route_via(&found, list->destination);
	}
}

struct next_hop *route_paths(struct net *net, const struct ip_address *address, size_t *count)
{
	struct path_list list = { .destination = address };

	ask_route(net, address, 0, RTM_F_FIB_MATCH, parse_paths, &list);
	*count = list.count;
	return list.items;
}
