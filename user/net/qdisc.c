// SPDX-License-Identifier: MIT
#include "net/qdisc.h"

#include <linux/pkt_sched.h>
#include <linux/rtnetlink.h>

#include "net/netlink.h"

enum { MARK_CHAIN = 0x726c62 };

struct chains {
	bool mark, others;
};

static void note_chain(const struct nlmsghdr *message, void *context)
{
	const struct attributes found = attributes_of(message, sizeof(struct tcmsg));
	struct chains *chains = context;

	if (attribute_u32(found.of[TCA_CHAIN]) == MARK_CHAIN)
		chains->mark = true;
	else
		chains->others = true;
}

/* Lists the chains of one side; without `chains`, makes the mark there. */
static int ask(int ifindex, uint32_t side, struct chains *chains)
{
	struct request request;
	struct tcmsg *header = request_start(&request, chains ? RTM_GETCHAIN : RTM_NEWCHAIN,
					     chains ? NLM_F_DUMP : NLM_F_CREATE, sizeof(*header));
	struct netlink netlink;
	struct error ignored;
	int result;

	header->tcm_ifindex = ifindex;
	header->tcm_parent = TC_H_MAKE(TC_H_CLSACT, side);
	if (!chains)
		mnl_attr_put_u32(&request.header, TCA_CHAIN, MARK_CHAIN);
	result = netlink_open(&netlink, NETLINK_ROUTE, &ignored)
			 ?: netlink_ask(&netlink, &request, chains ? note_chain : NULL, chains);
	netlink_close(&netlink);
	return result;
}

void qdisc_mark(int ifindex)
{
	ask(ifindex, TC_H_MIN_INGRESS, NULL);
}

/* Every filter is in a chain, and a chain that nobody asked for goes with its last filter. */
bool qdisc_is_spent(int ifindex)
{
	struct chains chains = { 0 };

	return !ask(ifindex, TC_H_MIN_INGRESS, &chains) &&
	       !ask(ifindex, TC_H_MIN_EGRESS, &chains) && chains.mark && !chains.others;
}
