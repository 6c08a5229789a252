// SPDX-License-Identifier: MIT
/*
 * Checks of what can drop a packet after XDP has let go of it.
 *
 * A packet that is handed over meets the tc ingress filters before ours, and the netdev egress
 * chains of the way out. A direct-return reply meets the forward chains, but only if it is routed
 * through this host by an interface that is not attached. Nothing else of a service's sees
 * netfilter.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "doctor/exam.h"
#include "net/filters.h"

/* The kernel knows a filter by the name of its program, followed by the program's id. */
#define OWN_FILTER_PREFIX "ringlb"

static void check_ingress(struct exam *exam, const struct link *link)
{
	size_t count, ours = 0;
	struct tc_filter *filters = filters_at_ingress(exam->net, link, &count);

	while (ours < count &&
	       strncmp(filters[ours].program, OWN_FILTER_PREFIX, strlen(OWN_FILTER_PREFIX)) != 0)
		ours++;
	if (ours == count)
		finding_prescribe(exam_report(exam, FINDING_FAILURE,
					      "ringlb's tc filter is gone from %s, so the packets "
					      "that XDP hands to the kernel are lost",
					      link->name),
				  "ringlb reload");
	else if (ours)
		finding_prescribe(
			exam_report(exam, FINDING_WARNING,
				    "the tc filter %s runs before ringlb's on %s; unless "
				    "it returns TC_ACT_UNSPEC, the packets that XDP hands "
				    "to the kernel are lost. Add it again at priority 2",
				    filters[0].program[0] ? filters[0].program : filters[0].kind,
				    link->name),
			"tc filter delete dev %s ingress priority %u handle %#x %s",
			shell_word(link->name).text, filters[0].priority, filters[0].handle,
			filters[0].kind);
	free(filters);
}

bool check_tc_filters(struct exam *exam)
{
	bool applies = false;

	for (size_t i = 0; i < exam->attachment_count; i++) {
		const struct attachment *attachment = &exam->attachments[i];

		if (!attachment->report || attachment->report->xdp == LINK_XDP_NONE)
			continue;
		applies = true;
		check_ingress(exam, attachment->carrier);
	}
	return applies;
}

static void prescribe_rule(struct finding *finding, const struct closed_chain *chain,
			   const char *match)
{
	finding_prescribe(finding, "nft insert rule %s %s %s %s accept comment " FILTERS_COMMENT,
			  chain->family, shell_word(chain->table).text,
			  shell_word(chain->name).text, match);
}

static void check_egress(struct exam *exam, const struct link *link)
{
	struct closed_chain chain;

	if (!filters_find_closed_egress(link, &chain))
		return;
	/* What this host sends by itself came in on no interface, and stays under the policy. */
	prescribe_rule(exam_report(exam, chain.has_exceptions ? FINDING_WARNING : FINDING_FAILURE,
				   "the egress chain %s of table netdev %s drops %s on %s, and so "
				   "%s the packets that XDP hands to the kernel. It must also pass "
				   "ARP and neighbour discovery",
				   chain.name, chain.table,
				   chain.has_exceptions ? "by default" : "everything", link->name,
				   chain.has_exceptions ? "may drop" : "drops"),
		       &chain, "meta iif != 0");
}

static void check_forward(struct exam *exam, const struct path *path)
{
	const struct ip_address *address = &path->service->address;
	char match[sizeof("ip6 saddr ") + sizeof(struct address_text)];
	struct closed_chain chain;

	if (!filters_find_closed_forward(address_family(address), &chain))
		return;
	snprintf(match, sizeof(match), "%s saddr %s", address_is_ipv4(address) ? "ip" : "ip6",
		 address_text(address).text);
	prescribe_rule(exam_report(exam, FINDING_WARNING,
				   "the forward chain %s of table %s %s drops by default; if the "
				   "backends of %s reply through %s, which is not attached, it "
				   "judges their replies",
				   chain.name, chain.family, chain.table, path->service->name,
				   path->link->name),
		       &chain, match);
}

bool check_firewall(struct exam *exam)
{
	size_t count;
	const struct link *links = net_links(exam->net, &count);
	bool *used = memory_zeroed(count, sizeof(*used));
	const struct service *checked = NULL;

	for (struct path path = {}; exam_next_path(exam, &path);) {
		if (!path.link)
			continue;
		used[path.link - links] = true;
		if (path.service->mode == MODE_NAT || path.service == checked ||
		    exam_sees(exam, path.link->ifindex))
			continue;
		checked = path.service;
		check_forward(exam, &path);
	}
	for (size_t i = 0; i < exam->attachment_count; i++) {
		used[exam->attachments[i].named - links] = true;
		used[exam->attachments[i].carrier - links] = true;
	}
	for (size_t i = 0; i < count; i++)
		if (used[i])
			check_egress(exam, &links[i]);
	free(used);
	return true;
}
