// SPDX-License-Identifier: MIT
/*
 * Runs the checks in turn. A failure is something that this host can see to be wrong; whatever
 * depends on another host, or on traffic that may never come, is a warning at most.
 */
#include <stdlib.h>
#include <string.h>

#include "doctor/exam.h"

static const struct check_entry {
	const char *name;
	bool (*run)(struct exam *exam);
	const char *when_ok;
} checks[] = {
	{ "kernel", check_kernel, "Linux is 6.1 or later" },
	{ "interfaces", check_interfaces, "every interface is up" },
	{ "driver-mode", check_driver_mode,
	  "every interface has native XDP, or tc as `hook` says" },
	{ "driver-losses", check_driver_losses, "no driver reports losing what XDP sends" },
	{ "offloads", check_offloads, "no offload hides a tag or merges packets" },
	{ "next-hops", check_next_hops, "every backend can be reached" },
	{ "reply-routers", check_reply_routers, "every router that replies go through answers" },
	{ "neighbour-table", check_neighbour_table, "the kernel has room for every next hop" },
	{ "forwarding", check_forwarding, "nat replies can follow this host's routes" },
	{ "mtu", check_mtu, "a full-sized packet fits on the way to every backend" },
	{ "dsr-segment", check_dsr_segment, "every dsr backend is on a segment of this host" },
	{ "loops", check_loops, "no backend sends a service's packets back" },
	{ "nat-replies", check_nat_replies, "every nat backend is behind an attached interface" },
	{ "nat-clients", check_nat_clients, "nat replies have a way back through this host" },
	{ "snat-addresses", check_snat_addresses, "replies to every source address come here" },
	{ "service-address", check_service_addresses, "every service address leads to this host" },
	{ "snat-ports", check_snat_ports, "source NAT has ports left for every backend" },
	{ "tc-filters", check_tc_filters, "ringlb's ingress filter is the first to run" },
	{ "firewall", check_firewall, "no nftables chain drops ringlb's packets by default" },
};

static const struct check_entry peer_check = {
	"veth-peers", check_veth_peers, "every peer takes XDP's frames and finishes checksums"
};

static void find_attachments(struct exam *exam)
{
	const struct interface_list *names = &exam->config->interfaces;

	for (size_t i = 0; i < names->count && i < MAX_INTERFACES; i++) {
		const struct link *link = net_link_by_name(exam->net, names->items[i].text);
		struct attachment *attachment = &exam->attachments[exam->attachment_count];

		if (!link)
			continue;
		exam->attachment_count++;
		attachment->named = link;
		attachment->carrier = net_link_carrier(exam->net, link);
		for (size_t j = 0; exam->report && j < exam->report->interface_count; j++)
			if (!strcmp(exam->report->interfaces[j].name.text, link->name))
				attachment->report = &exam->report->interfaces[j];
	}
}

static void run_check(struct exam *exam, const struct check_entry *check)
{
	size_t first = exam->findings.count;

	exam->check = check->name;
	exam->first_finding = first;
	exam->unlisted = 0;
	exam->spare.level = FINDING_WARNING;
	if (check->run(exam) && exam->findings.count == first)
		exam_report(exam, FINDING_OK, "%s", check->when_ok);
	exam->first_finding = exam->findings.count;
	if (exam->unlisted)
		exam_report(exam, exam->spare.level, "and %zu more like these", exam->unlisted);
}

struct findings doctor_examine(const struct config *config, struct net *net,
			       const struct report *report)
{
	struct exam exam = { .config = config, .net = net, .report = report };

	if (!report) {
		for (struct path path = {}; exam_next_path(&exam, &path);)
			continue;
		net_await_answers(net);
	}
	find_attachments(&exam);
	for (size_t i = 0; i < ARRAY_SIZE(checks); i++)
		run_check(&exam, &checks[i]);
	return exam.findings;
}

struct findings doctor_examine_peers(const struct interface_list *interfaces, enum hook hook)
{
	const struct config config = { .interfaces = *interfaces, .hook = hook };
	struct exam exam = { .config = &config, .check = peer_check.name };
	struct error error;

	exam.net = host_snapshot(&error);
	if (exam.net) {
		find_attachments(&exam);
		run_check(&exam, &peer_check);
	} else {
		exam_report(&exam, FINDING_WARNING, "%s", error.text);
	}
	net_close(exam.net);
	return exam.findings;
}

void findings_free(struct findings *findings)
{
	free(findings->items);
	*findings = (struct findings){};
}

const char *finding_level_name(enum finding_level level)
{
	static const char *const names[] = {
		[FINDING_OK] = "ok",
		[FINDING_WARNING] = "warning",
		[FINDING_FAILURE] = "failure",
	};

	return names[level];
}
