// SPDX-License-Identifier: MIT
/* Lists every destination prefix that a route or a rule names. */
#include <errno.h>
#include <linux/fib_rules.h>
#include <linux/rtnetlink.h>
#include <stdlib.h>

#include "base/memory.h"
#include "net/internal.h"

/* So one reader does for both. */
_Static_assert((int)FRA_DST == RTA_DST && sizeof(struct fib_rule_hdr) == sizeof(struct rtmsg) &&
		       offsetof(struct fib_rule_hdr, dst_len) ==
			       offsetof(struct rtmsg, rtm_dst_len),
	       "rules and routes start alike");

struct reading {
	struct netlink netlink;
	int family;
	struct routed_prefix *items;
	size_t count;
};

static enum route_reach reach_of(const struct nlmsghdr *message, const struct attributes *found)
{
	const struct rtmsg *header = mnl_nlmsg_get_payload(message);
	const struct ip_address unset = attribute_address(NULL, header->rtm_family);
	enum route_reach reach = REACH_SEVERAL_WAYS;
	size_t count;

	if (message->nlmsg_type != RTM_NEWROUTE || header->rtm_type != RTN_UNICAST ||
	    found->of[RTA_GATEWAY] || found->of[RTA_VIA])
		return REACH_ONE_WAY;

	struct next_hop *paths = route_paths_in(message, &unset, &count);

	for (size_t i = 0; i < count; i++)
		if (address_equal(&paths[i].via, &unset))
			reach = REACH_EACH_ITS_OWN;
	free(paths);
	return count ? reach : REACH_EACH_ITS_OWN;
}

static void read_prefix(const struct nlmsghdr *message, void *context)
{
	const struct rtmsg *header = mnl_nlmsg_get_payload(message);
	const struct attributes found = attributes_of(message, sizeof(*header));
	struct reading *reading = context;

	if (header->rtm_family != reading->family ||
	    (message->nlmsg_type == RTM_NEWROUTE && header->rtm_flags & RTM_F_CLONED))
		return;
	*ARRAY_APPEND(reading->items, reading->count) = (struct routed_prefix){
		.address = attribute_address(found.of[RTA_DST], reading->family),
		.length = header->rtm_dst_len,
		.reach = reach_of(message, &found),
	};
	reading->netlink.abandoned = reading->count > MAX_ROUTED_PREFIXES;
}

static bool read_all(struct reading *reading, uint16_t type)
{
	struct request request;
	struct rtmsg *header = request_start(&request, type, NLM_F_DUMP, sizeof(*header));

	header->rtm_family = reading->family;

	const int result = netlink_ask(&reading->netlink, &request, read_prefix, reading);

	/* A kernel may be built without rules. */
	return !result || result == -EOPNOTSUPP || result == -EAFNOSUPPORT;
}

/* On a socket of its own, since only closing it ends a dump early. */
bool net_routed_prefixes(bool ipv6, struct routed_prefix **prefixes, size_t *count)
{
	struct reading reading = { .family = ipv6 ? AF_INET6 : AF_INET };
	struct error ignored;
	const bool complete = !netlink_open(&reading.netlink, NETLINK_ROUTE, &ignored) &&
			      read_all(&reading, RTM_GETRULE) && read_all(&reading, RTM_GETROUTE);

	netlink_close(&reading.netlink);
	*prefixes = reading.items;
	*count = reading.count;
	return complete;
}
