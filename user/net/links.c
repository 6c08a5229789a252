// SPDX-License-Identifier: MIT
/* The host's links. */
#include "net/internal.h"

#include <linux/if.h>
#include <linux/rtnetlink.h>
#include <net/if_arp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

struct link_list {
	struct link *items;
	size_t count;
};

static enum link_kind parse_kind(const struct nlattr *name)
{
	static const char *const names[] = {
		[LINK_VETH] = "veth",	  [LINK_VLAN] = "vlan",	      [LINK_BOND] = "bond",
		[LINK_BRIDGE] = "bridge", [LINK_MACVLAN] = "macvlan",
	};

	for (size_t kind = LINK_OTHER + 1; name && kind < ARRAY_SIZE(names); kind++)
		if (!strcmp(mnl_attr_get_str(name), names[kind]))
			return kind;
	return LINK_OTHER;
}

static void parse_xdp(const struct nlattr *nest, struct link *link)
{
	static const uint16_t program_of[] = {
		[LINK_XDP_NATIVE] = IFLA_XDP_DRV_PROG_ID,
		[LINK_XDP_GENERIC] = IFLA_XDP_SKB_PROG_ID,
		[LINK_XDP_OFFLOADED] = IFLA_XDP_HW_PROG_ID,
	};
	const struct attributes xdp = attributes_nested(nest);

	for (size_t mode = LINK_XDP_NATIVE; !link->xdp && mode < ARRAY_SIZE(program_of); mode++) {
		link->xdp_program_id = attribute_u32(xdp.of[program_of[mode]]);
		link->xdp = link->xdp_program_id ? mode : LINK_XDP_NONE;
	}
}

/* The programs read and write only 802.1Q tags, and leave others to the VLAN's own device. */
static void parse_vlan(const struct nlattr *nest, struct link *link)
{
	const struct attributes vlan = attributes_nested(nest);

	if (mnl_attr_get_u16(vlan.of[IFLA_VLAN_PROTOCOL]) == htons(ETH_P_8021Q))
		link->vlan = mnl_attr_get_u16(vlan.of[IFLA_VLAN_ID]);
	else
		link->kind = LINK_VLAN_8021AD;
}

static void parse_link(const struct nlmsghdr *message, void *context)
{
	const struct ifinfomsg *header = mnl_nlmsg_get_payload(message);
	const struct attributes found = attributes_of(message, sizeof(*header));
	const struct attributes info = attributes_nested(found.of[IFLA_LINKINFO]);
	const int other = (int)attribute_u32(found.of[IFLA_LINK]);
	struct link *link = context;

	memset(link, 0, sizeof(*link));
	link->ifindex = header->ifi_index;
	snprintf(link->name, sizeof(link->name), "%s", mnl_attr_get_str(found.of[IFLA_IFNAME]));
	link->kind = parse_kind(info.of[IFLA_INFO_KIND]);
	link->ethernet = header->ifi_type == ARPHRD_ETHER && found.of[IFLA_ADDRESS];
	link->arp = link->ethernet && !(header->ifi_flags & IFF_NOARP);
	link->up = header->ifi_flags & IFF_UP;
	/* IFF_RUNNING would follow the carrier up to a second late. */
	link->running = header->ifi_flags & IFF_LOWER_UP;
	if (link->ethernet)
		memcpy(link->mac, mnl_attr_get_payload(found.of[IFLA_ADDRESS]), ETH_ALEN);
	link->mtu = attribute_u32(found.of[IFLA_MTU]);
	link->max_mtu = attribute_u32(found.of[IFLA_MAX_MTU]);
	link->master = (int)attribute_u32(found.of[IFLA_MASTER]);
	if (link->kind == LINK_VETH) {
		link->peer = other;
		link->peer_elsewhere = found.of[IFLA_LINK_NETNSID];
		link->peer_namespace = (int)attribute_u32(found.of[IFLA_LINK_NETNSID]);
	}
	if ((link->kind == LINK_VLAN || link->kind == LINK_MACVLAN) && !found.of[IFLA_LINK_NETNSID])
		link->lower = other;
	if (link->kind == LINK_VLAN)
		parse_vlan(info.of[IFLA_INFO_DATA], link);
	parse_xdp(found.of[IFLA_XDP], link);
}

static void append_link(const struct nlmsghdr *message, void *context)
{
	struct link_list *list = context;

	parse_link(message, ARRAY_APPEND(list->items, list->count));
}

static int compare_links(const void *a, const void *b)
{
	return ((const struct link *)a)->ifindex - ((const struct link *)b)->ifindex;
}

int links_read(struct net *net, struct error *error)
{
	struct link_list list = {};
	struct request request;

	request_start(&request, RTM_GETLINK, NLM_F_DUMP, sizeof(struct ifinfomsg));
	mnl_attr_put_u32(&request.header, IFLA_EXT_MASK, RTEXT_FILTER_SKIP_STATS);
	if (netlink_dump(&net->requests, &request, append_link, &list, &list.count)) {
		free(list.items);
		return fail(error, "cannot list the interfaces: %s", net->requests.refusal);
	}
	qsort(list.items, list.count, sizeof(struct link), compare_links);
	net->links = net_replace_list(net, net->links, net->link_count * sizeof(struct link),
				      list.items, list.count * sizeof(struct link));
	net->link_count = list.count;
	net->links_stale = false;
	return 0;
}

const struct link *net_links(const struct net *net, size_t *count)
{
	*count = net->link_count;
	return net->links;
}

const struct link *net_link_by_index(const struct net *net, int ifindex)
{
	const struct link key = { .ifindex = ifindex };

	return bsearch(&key, net->links, net->link_count, sizeof(key), compare_links);
}

const struct link *net_link_by_name(const struct net *net, const char *name)
{
	for (size_t i = 0; i < net->link_count; i++)
		if (!strcmp(net->links[i].name, name))
			return &net->links[i];
	return NULL;
}

const struct link *net_link_carrier(const struct net *net, const struct link *link)
{
	const struct link *lower =
		link->kind == LINK_VLAN ? net_link_by_index(net, link->lower) : NULL;

	return lower ? lower : link;
}

bool host_link_stands_on(const struct net *net, int ifindex, int lower)
{
	const struct link *link = net_link_by_index(net, ifindex);

	while (link && link->ifindex != lower)
		link = net_link_by_index(net, link->lower);
	return link;
}

static void start_link_request(struct request *request, uint16_t type, const struct link *link)
{
	struct ifinfomsg *header = request_start(request, type, 0, sizeof(*header));

	header->ifi_index = link->ifindex;
}

struct link net_link_now(struct net *net, const struct link *link)
{
	struct link now = *link;
	struct request request;

	start_link_request(&request, RTM_GETLINK, link);
	netlink_ask(&net->requests, &request, parse_link, &now);
	return now;
}

bool net_link_has_vlans(const struct net *net, const struct link *link)
{
	for (size_t i = 0; i < net->link_count; i++)
		if (net->links[i].kind == LINK_VLAN && net->links[i].lower == link->ifindex)
			return true;
	return false;
}

/* Replaces only the expected program, where -1 is none. */
static int replace_native_program(struct net *net, const struct link *link, int expected_fd, int fd)
{
	struct request request;
	struct nlattr *nest;

	start_link_request(&request, RTM_SETLINK, link);
	nest = mnl_attr_nest_start(&request.header, IFLA_XDP);
	mnl_attr_put_u32(&request.header, IFLA_XDP_FD, fd);
	mnl_attr_put_u32(&request.header, IFLA_XDP_EXPECTED_FD, expected_fd);
	mnl_attr_put_u32(&request.header, IFLA_XDP_FLAGS, XDP_FLAGS_DRV_MODE | XDP_FLAGS_REPLACE);
	mnl_attr_nest_end(&request.header, nest);
	return netlink_ask(&net->requests, &request, NULL, NULL);
}

/* A bpf_link is refused with an errno alone; the same request over netlink brings the words. */
void net_explain_xdp_refusal(struct net *net, const struct link *link, int program_fd,
			     struct error *reason)
{
	if (replace_native_program(net, link, -1, program_fd)) {
		fail(reason, "%s", net->requests.refusal);
		return;
	}
	replace_native_program(net, link, program_fd, -1);
	fail(reason, "the driver refused once, and then no more");
}
