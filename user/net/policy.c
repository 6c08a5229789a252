// SPDX-License-Identifier: MIT
/* Copies the kernel's routing rules: for each source prefix, those that a reply from it meets. */
#include <errno.h>
#include <linux/fib_rules.h>
#include <linux/rtnetlink.h>

#include "base/memory.h"
#include "net/internal.h"

struct policy_rule {
	struct host_address from; /* as a prefix */
	struct host_rule rule;
};

struct rule_dump {
	const struct net *net;
	int family;
	struct policy_rule *items;
	size_t count;
	bool inexact;
};

static struct ip_address mask_of(const struct ip_address *address, uint32_t length)
{
	const size_t bits = 8 * (sizeof(*address) - address_size(address)) + length;
	struct ip_address mask = {};

	for (size_t bit = 0; bit < bits; bit++)
		mask.words[bit / 32] |= htonl(0x80000000U >> bit % 32);
	return mask;
}

/* A reply has no mark, no tunnel and no socket, and has yet to be given an interface. */
static bool never_selects(const struct attributes *found, const struct link *from_link)
{
	const uint32_t mask = found->of[FRA_FWMASK] ? attribute_u32(found->of[FRA_FWMASK]) : 0;
	const struct fib_rule_uid_range *users =
		found->of[FRA_UID_RANGE] ? mnl_attr_get_payload(found->of[FRA_UID_RANGE]) : NULL;

	return attribute_u32(found->of[FRA_FWMARK]) & mask || found->of[FRA_TUN_ID] ||
	       found->of[FRA_OIFNAME] || (users && users->start) ||
	       (found->of[FRA_IIFNAME] && !from_link);
}

static bool is_understood(const struct fib_rule_hdr *header, const struct attributes *found)
{
	/* Newer kernels number the selectors of DSCP and flow labels after the ports. */
	for (size_t type = FRA_IP_PROTO; type < ARRAY_SIZE(found->of); type++)
		if (found->of[type])
			return false;
	return !header->tos && !(header->flags & FIB_RULE_INVERT) && !found->of[FRA_L3MDEV] &&
	       !found->of[FRA_SUPPRESS_IFGROUP] && header->action != FR_ACT_GOTO;
}

static void append_rule(const struct nlmsghdr *message, void *context)
{
	const struct fib_rule_hdr *header = mnl_nlmsg_get_payload(message);
	const struct attributes found = attributes_of(message, sizeof(*header));
	const struct nlattr *name = found.of[FRA_IIFNAME],
			    *suppress = found.of[FRA_SUPPRESS_PREFIXLEN];
	struct rule_dump *dump = context;
	const struct link *link = name ? net_link_by_name(dump->net, mnl_attr_get_str(name)) : NULL;
	struct policy_rule parsed = {
		.from.address = attribute_address(NULL, dump->family),
		.rule.table =
			header->action == FR_ACT_TO_TBL ? attribute_u32(found.of[FRA_TABLE]) : 0,
		/* The kernel's -1 for none becomes 0. */
		.rule.shortest = suppress ? attribute_u32(suppress) + 1 : 0,
	};

	if (header->family != dump->family || header->action == FR_ACT_NOP)
		return;
	if (never_selects(&found, link)) {
		/* As in wg-quick's `not fwmark`, which so selects every reply. */
		if (header->flags & FIB_RULE_INVERT)
			*ARRAY_APPEND(dump->items, dump->count) = parsed;
		return;
	}
	if (!is_understood(header, &found)) {
		dump->inexact = true;
		return;
	}
	parsed.from.address = attribute_address(found.of[FRA_SRC], dump->family);
	parsed.from.prefix_length = header->src_len;
	parsed.rule.to = attribute_address(found.of[FRA_DST], dump->family);
	parsed.rule.to_mask = mask_of(&parsed.rule.to, header->dst_len);
	parsed.rule.ifindex = link ? link->ifindex : 0;
	*ARRAY_APPEND(dump->items, dump->count) = parsed;
}

/* False if more rules apply to the prefix than a packet may walk. */
static bool append_source(const struct rule_dump *dump, const struct host_address *source,
			  struct routing *routing)
{
	struct source_item *item = ARRAY_APPEND(routing->sources, routing->source_count);

	item->key = routing_key(0, &source->address, source->prefix_length);
	for (size_t i = 0; i < dump->count; i++) {
		const struct host_address *from = &dump->items[i].from;

		if (from->prefix_length > source->prefix_length ||
		    !host_subnet_holds(from, &source->address))
			continue;
		if (item->value.count == MAX_SOURCE_RULES)
			return false;
		item->value.rules[item->value.count++] = dump->items[i].rule;
	}
	return true;
}

int policy_read(struct net *net, bool ipv6, struct routing *routing)
{
	struct rule_dump dump = { .net = net, .family = ipv6 ? AF_INET6 : AF_INET };
	const struct host_address any = { .address = attribute_address(NULL, dump.family) };
	const size_t first = routing->source_count;
	struct request request;
	struct fib_rule_hdr *header =
		request_start(&request, RTM_GETRULE, NLM_F_DUMP, sizeof(*header));

	header->family = dump.family;

	int result = netlink_dump(&net->requests, &request, append_rule, &dump, &dump.count);

	/* A kernel without policy routing. */
	if (result == -EAFNOSUPPORT || result == -EOPNOTSUPP) {
		*ARRAY_APPEND(dump.items, dump.count) =
			(struct policy_rule){ any, { .table = RT_TABLE_LOCAL } };
		*ARRAY_APPEND(dump.items, dump.count) =
			(struct policy_rule){ any, { .table = RT_TABLE_MAIN } };
		result = 0;
	}

	bool fits = dump.count <= MAX_HOST_RULES && append_source(&dump, &any, routing);

	for (size_t i = 0; fits && i < dump.count; i++)
		if (dump.items[i].from.prefix_length)
			fits = append_source(&dump, &dump.items[i].from, routing);
	if (!fits)
		routing->source_count = first;
	routing->too_large[ipv6] = !fits;
	routing->inexact[ipv6] |= dump.inexact;
	free(dump.items);
	return result;
}
