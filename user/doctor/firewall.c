// SPDX-License-Identifier: MIT
/*
 * Checks of what can drop a packet after XDP has let go of it.
 *
 * A packet that is handed over meets the tc ingress filters before ours. Coming from tc, it skips
 * the netdev egress chains of the way out, but not those of a link below that. A direct-return
 * reply meets the forward chains if it is routed through this host by an interface that is not
 * attached. Nothing else of a service's sees netfilter, though the probes of its next hops do.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "doctor/exam.h"
#include "net/filters.h"

/* The kernel knows a filter by the name of its program, followed by the program's id. */
#define OWN_FILTER_PREFIX "ringlb"
#define ADMIT "accept comment " FILTERS_COMMENT

/* A priority holds one kind of filter. The daemon puts its own back as soon as it can. */
static void report_missing_filter(struct exam *exam, const struct link *link,
				  const struct tc_filter *first)
{
	const bool displaced = first && first->priority == 1;
	struct finding *finding = exam_report(
		exam, FINDING_FAILURE,
		"ringlb's tc filter is gone from %s, so the packets that XDP hands to the kernel "
		"are "
		"lost%s",
		link->name,
		displaced ? ". Another is in its place; add that again at priority 2" : "");

	if (displaced)
		finding_prescribe(finding, "tc filter delete dev %s ingress priority 1",
				  shell_word(link->name).text);
	else
		finding_prescribe(finding, "ringlb reload");
}

static void check_ingress(struct exam *exam, const struct link *link)
{
	size_t count, ours = 0;
	struct tc_filter *filters = filters_at_ingress(exam->net, link, &count);

	while (ours < count &&
	       strncmp(filters[ours].program, OWN_FILTER_PREFIX, strlen(OWN_FILTER_PREFIX)) != 0)
		ours++;
	if (ours == count)
		report_missing_filter(exam, link, count ? filters : NULL);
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

		if (!attachment->report || !attachment->report->attached)
			continue;
		applies = true;
		check_ingress(exam, attachment->carrier);
	}
	return applies;
}

static void prescribe_rule(struct finding *finding, const struct closed_chain *chain,
			   const char *rule)
{
	finding_prescribe(finding, "nft insert rule %s %s %s %s", chain->family,
			  shell_word(chain->table).text, shell_word(chain->name).text, rule);
}

static void check_probes(struct exam *exam, const struct path *path)
{
	const bool ipv4 = address_is_ipv4(&path->hop.via);
	struct closed_chain chain;

	if (!filters_find_closed_egress(path->link, &chain))
		return;
	prescribe_rule(exam_report(exam, chain.has_exceptions ? FINDING_WARNING : FINDING_FAILURE,
				   "a next hop on %s is silent, and the egress chain %s of table "
				   "netdev %s %s %s",
				   path->link->name, chain.name, chain.table,
				   chain.has_exceptions ? "may drop" : "drops",
				   ipv4 ? "ARP" : "neighbour discovery"),
		       &chain,
		       ipv4 ? "meta protocol arp accept"
			    : "icmpv6 type '{ nd-neighbor-solicit, nd-neighbor-advert }' accept");
}

static void check_links_below(struct exam *exam, const struct link *way_out)
{
	size_t count;
	const struct link *links = net_links(exam->net, &count);
	struct closed_chain chain;

	for (const struct link *link = links; link < links + count; link++) {
		if (link == way_out || !exam_is_under(exam, link, way_out) ||
		    !filters_find_closed_egress(link, &chain))
			continue;
		/* Nothing marks them there, so no one rule would admit them and nothing else. */
		exam_report(
			exam, FINDING_WARNING,
			"the egress chain %s of table netdev %s drops by default on %s, below %s, "
			"and judges the packets that XDP hands to the kernel; end a rule for the "
			"services' and backends' addresses with `" ADMIT "`",
			chain.name, chain.table, link->name, way_out->name);
	}
}

static void check_forward(struct exam *exam, const struct path *path)
{
	const struct ip_address *address = &path->service->address;
	char rule[sizeof("ip6 saddr  " ADMIT) + sizeof(struct address_text)];
	struct closed_chain chain;

	if (!filters_find_closed_forward(address_family(address), &chain))
		return;
	snprintf(rule, sizeof(rule), "%s saddr %s " ADMIT, address_is_ipv4(address) ? "ip" : "ip6",
		 address_text(address).text);
	prescribe_rule(exam_report(exam, FINDING_WARNING,
				   "the forward chain %s of table %s %s drops by default; if the "
				   "backends of %s reply through %s, which is not attached, it "
				   "judges their replies",
				   chain.name, chain.family, chain.table, path->service->name,
				   path->link->name),
		       &chain, rule);
}

bool check_firewall(struct exam *exam)
{
	size_t count;
	const struct link *links = net_links(exam->net, &count);
	struct {
		bool sends, silent[2];
	} *seen = memory_zeroed(count, sizeof(*seen));
	const struct service *checked = NULL;

	for (struct path path = {}; exam_next_path(exam, &path);) {
		bool *silent;

		if (!path.link)
			continue;
		seen[path.link - links].sends = true;
		silent = &seen[path.link - links].silent[address_is_ipv4(&path.hop.via)];
		if (path.hop.state == NEXT_HOP_SILENT && !*silent) {
			*silent = true;
			check_probes(exam, &path);
		}
		if (path.service->mode != MODE_NAT && path.service != checked &&
		    !exam_sees(exam, path.link->ifindex)) {
			checked = path.service;
			check_forward(exam, &path);
		}
	}
	for (size_t i = 0; i < exam->attachment_count; i++)
		seen[exam->attachments[i].named - links].sends = true;
	for (size_t i = 0; i < count; i++)
		if (seen[i].sends)
			check_links_below(exam, &links[i]);
	free(seen);
	return true;
}
