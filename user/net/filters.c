// SPDX-License-Identifier: MIT
/* Rules are not evaluated: it is enough to know how a chain ends, and whether it can end sooner. */
#include "net/filters.h"

#include <linux/netfilter.h>
#include <linux/netfilter/nf_tables.h>
#include <linux/netfilter/nfnetlink.h>
#include <linux/pkt_cls.h>
#include <linux/rtnetlink.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "net/internal.h"

enum verdict { VERDICT_NONE, VERDICT_DROP, VERDICT_ACCEPT, VERDICT_UNKNOWN };

struct chain {
	struct closed_chain facts;
	uint8_t family;
	enum verdict policy;
	enum verdict ending; /* of the first rule that has no condition */
};

struct chain_search {
	uint8_t family;
	uint32_t hook;
	const struct link *link; /* for the netdev family */
	struct chain *chains;
	size_t count;
};

struct filter_list {
	struct tc_filter *items;
	size_t count;
};

static bool text_is(const struct nlattr *attribute, const char *text)
{
	return attribute && !strcmp(mnl_attr_get_str(attribute), text);
}

static void copy_text(char *text, size_t size, const struct nlattr *attribute)
{
	snprintf(text, size, "%s", attribute ? mnl_attr_get_str(attribute) : "");
}

static void start_dump(struct request *request, uint8_t type, uint8_t family)
{
	struct nfgenmsg *header = request_start(request, NFNL_SUBSYS_NFTABLES << 8 | type,
						NLM_F_DUMP, sizeof(*header));

	header->nfgen_family = family;
}

static bool hooks_link(const struct attributes *hook, const struct link *link)
{
	const struct nlattr *device;

	if (hook->of[NFTA_HOOK_DEVS])
		mnl_attr_for_each_nested(device, hook->of[NFTA_HOOK_DEVS])
			if (text_is(device, link->name))
				return true;
	return text_is(hook->of[NFTA_HOOK_DEV], link->name);
}

static void consider_chain(const struct nlmsghdr *message, void *context)
{
	static const char *const family_names[] = { [NFPROTO_INET] = "inet",
						    [NFPROTO_IPV4] = "ip",
						    [NFPROTO_IPV6] = "ip6",
						    [NFPROTO_NETDEV] = "netdev" };
	const struct nfgenmsg *header = mnl_nlmsg_get_payload(message);
	const struct attributes found = attributes_of(message, sizeof(*header));
	const struct attributes hook = attributes_nested(found.of[NFTA_CHAIN_HOOK]);
	struct chain_search *search = context;
	struct chain *chain;

	if (!hook.of[NFTA_HOOK_HOOKNUM] ||
	    ntohl(attribute_u32(hook.of[NFTA_HOOK_HOOKNUM])) != search->hook ||
	    (header->nfgen_family != search->family &&
	     (search->link || header->nfgen_family != NFPROTO_INET)) ||
	    (search->link && !hooks_link(&hook, search->link)))
		return;
	chain = ARRAY_APPEND(search->chains, search->count);
	chain->family = header->nfgen_family;
	chain->policy = ntohl(attribute_u32(found.of[NFTA_CHAIN_POLICY])) == NF_DROP
				? VERDICT_DROP
				: VERDICT_ACCEPT;
	chain->facts.family = family_names[chain->family];
	copy_text(chain->facts.table, CHAIN_NAME_SIZE, found.of[NFTA_CHAIN_TABLE]);
	copy_text(chain->facts.name, CHAIN_NAME_SIZE, found.of[NFTA_CHAIN_NAME]);
}

static enum verdict verdict_of(const struct attributes *expression)
{
	const struct nlattr *name = expression->of[NFTA_EXPR_NAME];
	const struct attributes data = attributes_nested(expression->of[NFTA_EXPR_DATA]);
	const struct nlattr *verdict;

	if (text_is(name, "reject"))
		return VERDICT_DROP;
	if (text_is(name, "queue") || (text_is(name, "lookup") && data.of[NFTA_LOOKUP_DREG]))
		return VERDICT_UNKNOWN;
	if (!text_is(name, "immediate"))
		return VERDICT_NONE;
	verdict = attributes_nested(data.of[NFTA_IMMEDIATE_DATA]).of[NFTA_DATA_VERDICT];
	if (!verdict)
		return VERDICT_NONE;
	switch (ntohl(attribute_u32(attributes_nested(verdict).of[NFTA_VERDICT_CODE]))) {
	case NF_DROP:
		return VERDICT_DROP;
	case NF_ACCEPT:
		return VERDICT_ACCEPT;
	default:
		return VERDICT_UNKNOWN;
	}
}

static void consider_rule(const struct nlmsghdr *message, void *context)
{
	const struct attributes found = attributes_of(message, sizeof(struct nfgenmsg));
	const struct nlattr *notes = found.of[NFTA_RULE_USERDATA], *item;
	struct chain *chain = context;
	enum verdict verdict = VERDICT_NONE;
	bool conditional = false;

	if (chain->ending || !found.of[NFTA_RULE_EXPRESSIONS])
		return;
	mnl_attr_for_each_nested(item, found.of[NFTA_RULE_EXPRESSIONS]) {
		const struct attributes expression = attributes_nested(item);
		const struct nlattr *name = expression.of[NFTA_EXPR_NAME];

		verdict = verdict_of(&expression);
		if (verdict)
			break;
		conditional |= !text_is(name, "counter") && !text_is(name, "log");
	}
	if (!conditional && verdict != VERDICT_UNKNOWN)
		chain->ending = verdict;
	if (verdict == VERDICT_NONE || verdict == VERDICT_DROP)
		return;
	chain->facts.has_exceptions = true;
	if (notes && memmem(mnl_attr_get_payload(notes), mnl_attr_get_payload_len(notes),
			    FILTERS_COMMENT, strlen(FILTERS_COMMENT)))
		chain->facts.admits_ringlb = true;
}

static bool is_closed(struct netlink *netlink, struct chain *chain)
{
	struct request request;

	start_dump(&request, NFT_MSG_GETRULE, chain->family);
	mnl_attr_put_strz(&request.header, NFTA_RULE_TABLE, chain->facts.table);
	mnl_attr_put_strz(&request.header, NFTA_RULE_CHAIN, chain->facts.name);
	return !netlink_ask(netlink, &request, consider_rule, chain) &&
	       !chain->facts.admits_ringlb &&
	       (chain->ending ? chain->ending : chain->policy) == VERDICT_DROP;
}

/* A kernel that cannot answer has no nftables, and so no chains. */
static bool find_closed(struct chain_search search, struct closed_chain *result)
{
	struct netlink netlink;
	struct request request;
	struct error ignored;
	bool found = false;

	if (netlink_open(&netlink, NETLINK_NETFILTER, &ignored))
		return false;
	start_dump(&request, NFT_MSG_GETCHAIN, NFPROTO_UNSPEC);
	netlink_ask(&netlink, &request, consider_chain, &search);
	for (size_t i = 0; i < search.count && !found; i++) {
		found = is_closed(&netlink, &search.chains[i]);
		*result = search.chains[i].facts;
	}
	free(search.chains);
	netlink_close(&netlink);
	return found;
}

bool filters_find_closed_forward(int family, struct closed_chain *chain)
{
	const struct chain_search search = { .family = family == AF_INET ? NFPROTO_IPV4
									 : NFPROTO_IPV6,
					     .hook = NF_INET_FORWARD };

	return find_closed(search, chain);
}

bool filters_find_closed_egress(const struct link *link, struct closed_chain *chain)
{
	const struct chain_search search = { .family = NFPROTO_NETDEV,
					     .hook = NF_NETDEV_EGRESS,
					     .link = link };

	return find_closed(search, chain);
}

static void append_filter(const struct nlmsghdr *message, void *context)
{
	const struct tcmsg *header = mnl_nlmsg_get_payload(message);
	const struct attributes found = attributes_of(message, sizeof(*header));
	struct filter_list *list = context;
	struct tc_filter *filter;

	/* Without a handle it only heads the filters of a priority. Only chain 0 runs unbidden. */
	if (!header->tcm_handle || attribute_u32(found.of[TCA_CHAIN]))
		return;
	filter = ARRAY_APPEND(list->items, list->count);
	filter->priority = TC_H_MAJ(header->tcm_info) >> 16;
	filter->handle = header->tcm_handle;
	copy_text(filter->kind, sizeof(filter->kind), found.of[TCA_KIND]);
	if (text_is(found.of[TCA_KIND], "bpf"))
		copy_text(filter->program, sizeof(filter->program),
			  attributes_nested(found.of[TCA_OPTIONS]).of[TCA_BPF_NAME]);
}

struct tc_filter *filters_at_ingress(struct net *net, const struct link *link, size_t *count)
{
	struct filter_list list = {};
	struct request request;
	struct tcmsg *header = request_start(&request, RTM_GETTFILTER, NLM_F_DUMP, sizeof(*header));

	header->tcm_ifindex = link->ifindex;
	header->tcm_parent = TC_H_MAKE(TC_H_CLSACT, TC_H_MIN_INGRESS);
	netlink_ask(&net->requests, &request, append_filter, &list);
	*count = list.count;
	return list.items;
}
