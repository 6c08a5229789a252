// SPDX-License-Identifier: MIT
#include "net/export.h"

#include <limits.h>
#include <linux/rtnetlink.h>
#include <stdlib.h>
#include <string.h>

#include <xxhash.h>

#include "base/memory.h"
#include "net/internal.h"

struct exports exports_of(const char *pin_dir)
{
	char path[PATH_MAX] = "";
	const char *name = realpath(pin_dir, path) ?: pin_dir;

	return (struct exports){ .metric = 1 + XXH32(name, strlen(name), 0) % INT32_MAX };
}

bool exports_have(const struct exports *exports, const struct ip_address *address)
{
	for (size_t i = 0; i < exports->count; i++)
		if (address_equal(&exports->addresses[i], address))
			return true;
	return false;
}

static struct rtmsg *start_request(struct request *request, uint16_t type, uint16_t flags)
{
	struct rtmsg *header = request_start(request, type, flags, sizeof(*header));

	header->rtm_table = EXPORT_TABLE;
	header->rtm_protocol = ANNOUNCED_PROTOCOL;
	header->rtm_type = RTN_BLACKHOLE;
	return header;
}

static void parse_export(const struct nlmsghdr *message, void *context)
{
	const struct rtmsg *header = mnl_nlmsg_get_payload(message);
	const struct attributes found = attributes_of(message, sizeof(*header));
	struct exports *exports = context;

	if (attribute_u32(found.of[RTA_PRIORITY]) == exports->metric)
		*ARRAY_APPEND(exports->addresses, exports->count) =
			attribute_address(found.of[RTA_DST], header->rtm_family);
}

/* Only then does the kernel filter a dump, and the main table may hold a full BGP feed. */
static void check_strictly(struct net *net, int on)
{
	mnl_socket_setsockopt(net->requests.socket, NETLINK_GET_STRICT_CHK, &on, sizeof(on));
}

int exports_read(struct net *net, struct exports *exports, struct error *error)
{
	struct request request;
	int result;

	start_request(&request, RTM_GETROUTE, NLM_F_DUMP);
	check_strictly(net, true);
	result = netlink_dump(&net->requests, &request, parse_export, exports, &exports->count);
	check_strictly(net, false);
	if (result)
		return fail(error, "cannot read routing table %d: %s", EXPORT_TABLE,
			    net->requests.refusal);
	return 0;
}

/* Adds or deletes the routes that `these` has and `those` lacks. */
static int change_each(struct net *net, uint16_t type, const struct exports *these,
		       const struct exports *those, struct error *error)
{
	const bool adding = type == RTM_NEWROUTE;
	int result = 0;

	for (size_t i = 0; i < these->count; i++) {
		const struct ip_address *address = &these->addresses[i];
		struct request request;
		struct rtmsg *header;

		if (exports_have(those, address))
			continue;
		header = start_request(&request, type, adding ? NLM_F_CREATE | NLM_F_EXCL : 0);
		header->rtm_family = address_family(address);
		header->rtm_dst_len = address_size(address) * 8;
		request_put_address(&request, RTA_DST, address);
		mnl_attr_put_u32(&request.header, RTA_PRIORITY, these->metric);
		if (netlink_ask(&net->requests, &request, NULL, NULL))
			result = fail(error, "cannot %s the route for %s: %s",
				      adding ? "announce" : "withdraw", address_text(address).text,
				      net->requests.refusal);
	}
	return result;
}

int exports_change(struct net *net, const struct exports *present, const struct exports *wanted,
		   struct error *error)
{
	return change_each(net, RTM_NEWROUTE, wanted, present, error) |
	       change_each(net, RTM_DELROUTE, present, wanted, error);
}
