// SPDX-License-Identifier: MIT
/*
 * Runs the checks in turn. A failure is something that this host can see to be wrong; whatever
 * depends on another host, or on traffic that may never come, is a warning at most.
 */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "doctor/exam.h"

enum { MAX_LISTED = 12 };

static const struct check_entry {
	const char *name;
	bool (*run)(struct exam *exam);
	const char *when_ok;
} checks[] = {
	{ "kernel", check_kernel, "Linux is 6.1 or later" },
	{ "interfaces", check_interfaces, "every interface is up" },
	{ "driver-mode", check_driver_mode, "XDP runs in the driver on every interface" },
	{ "offloads", check_offloads, "no offload hides a tag or merges packets" },
	{ "next-hops", check_next_hops, "every backend can be reached" },
	{ "neighbour-table", check_neighbour_table, "the kernel has room for every next hop" },
	{ "forwarding", check_forwarding, "IP forwarding is on where nat replies arrive" },
	{ "mtu", check_mtu, "a full-sized packet fits on the way to every backend" },
	{ "dsr-segment", check_dsr_segment, "every dsr backend is on a segment of this host" },
	{ "nat-replies", check_nat_replies, "every nat backend is behind an attached interface" },
	{ "nat-clients", check_nat_clients, "clients and nat backends are on different subnets" },
	{ "service-address", check_service_addresses, "every service address leads to this host" },
	{ "tc-filters", check_tc_filters, "ringlb's ingress filter is the first to run" },
	{ "firewall", check_firewall, "no nftables chain drops ringlb's packets by default" },
};

static const struct check_entry peer_check = {
	"veth-peers", check_veth_peers, "every peer takes XDP's frames and finishes checksums"
};

struct finding *exam_report(struct exam *exam, enum finding_level level, const char *format, ...)
{
	struct findings *findings = &exam->findings;
	struct finding finding = { .check = exam->check, .level = level };
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(finding.what, sizeof(finding.what), format, arguments);
	va_end(arguments);
	text_make_printable(finding.what);
	/* Many backends lead to one fault of a link. */
	for (size_t i = exam->first_finding; i < findings->count; i++)
		if (!strcmp(findings->items[i].what, finding.what))
			return &exam->spare;
	if (findings->count - exam->first_finding < MAX_LISTED)
		return memcpy(ARRAY_APPEND(findings->items, findings->count), &finding,
			      sizeof(finding));
	exam->unlisted += strcmp(exam->spare.what, finding.what) != 0;
	memcpy(exam->spare.what, finding.what, sizeof(finding.what));
	if (level > exam->spare.level)
		exam->spare.level = level;
	return &exam->spare;
}

void finding_prescribe(struct finding *finding, const char *format, ...)
{
	va_list arguments;
	int length;

	va_start(arguments, format);
	length = vsnprintf(finding->remedy, sizeof(finding->remedy), format, arguments);
	va_end(arguments);
	/* Part of a command may do harm. */
	if ((size_t)length >= sizeof(finding->remedy))
		finding->remedy[0] = '\0';
	text_make_printable(finding->remedy);
}

struct shell_word shell_word(const char *text)
{
	static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
				    "0123456789_-+=.,:/@";
	const char *quote = text[strspn(text, plain)] ? "'" : "";
	struct shell_word word;
	char *end = stpcpy(word.text, quote);

	for (; *text && end + sizeof("'\\'''") <= word.text + sizeof(word.text); text++)
		end = *text == '\'' ? stpcpy(end, "'\\''") : mempcpy(end, text, 1);
	stpcpy(end, quote);
	return word;
}

bool exam_sees(const struct exam *exam, int ifindex)
{
	for (size_t i = 0; i < exam->attachment_count; i++) {
		const struct link *link = exam->attachments[i].named;

		if (host_link_stands_on(exam->net, ifindex, link->ifindex) ||
		    link->master == ifindex)
			return true;
	}
	return false;
}

bool exam_is_under(const struct exam *exam, const struct link *link, const struct link *upper)
{
	return host_link_stands_on(exam->net, upper->ifindex, link->ifindex) ||
	       host_link_stands_on(exam->net, upper->ifindex, link->master);
}

bool exam_next_path(struct exam *exam, struct path *path)
{
	const struct config *config = exam->config;
	size_t service = path->service ? path->service - config->services : 0;
	size_t backend = path->service ? path->backend - path->service->backends + 1 : 0;

	for (; service < config->service_count; service++, backend = 0) {
		if (backend == config->services[service].backend_count)
			continue;
		path->service = &config->services[service];
		path->backend = &path->service->backends[backend];
		path->hop = net_next_hop(exam->net, &path->backend->address);
		path->link = net_link_by_index(exam->net, path->hop.ifindex);
		return true;
	}
	return false;
}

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

struct findings doctor_examine_peers(const struct interface_list *interfaces)
{
	const struct config config = { .interfaces = *interfaces };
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
