// SPDX-License-Identifier: MIT
/* Checks of the kernel, and of the interfaces that ringlb attaches to. */
#include <stdio.h>
#include <string.h>
#include <sys/utsname.h>

#include "base/kernel.h"
#include "doctor/exam.h"
#include "net/driver.h"

#define UNTAGGED_HARM ", so XDP cannot tell VLANs apart"

typedef bool link_check(struct exam *exam, const struct attachment *attachment,
			const struct link *link);

bool check_kernel(struct exam *exam)
{
	struct utsname system;
	struct error error;

	uname(&system);
	/* Some vendors bring the features back to an older version. */
	if (strverscmp(system.release, "6.1") < 0)
		exam_report(exam, exam->report ? FINDING_WARNING : FINDING_FAILURE,
			    "this is Linux %s; ringlb needs 6.1 or later", system.release);
	if (!exam->report && (kernel_check_preemption(&error) || kernel_check_btf(&error)))
		exam_report(exam, FINDING_FAILURE, "%s", error.text);
	return true;
}

/* A VLAN cannot come up before its lower link. */
static void prescribe_up(const struct exam *exam, struct finding *finding, const struct link *link)
{
	const struct link *lower = net_link_by_index(exam->net, link->lower);

	if (lower && !lower->up)
		prescribe_up(exam, finding, lower);
	finding_prescribe(finding, "ip link set dev %s up", shell_word(link->name).text);
}

bool check_interfaces(struct exam *exam)
{
	const struct interface_list *names = &exam->config->interfaces;

	for (size_t i = 0; i < names->count; i++) {
		const char *name = names->items[i].text;
		const struct link *link = net_link_by_name(exam->net, name);

		if (!link)
			exam_report(exam, FINDING_FAILURE, "there is no interface %s", name);
		else if (!link->up)
			prescribe_up(exam, exam_report(exam, FINDING_FAILURE, "%s is down", name),
				     link);
		else if (!link->running)
			exam_report(exam, FINDING_FAILURE, "%s has no carrier", name);
	}
	return names->count;
}

/* What stands in XDP's way only sends an interface to tc, unless `hook` insists. */
static enum finding_level level_for_xdp(const struct exam *exam)
{
	return exam->config->hook == HOOK_XDP ? FINDING_FAILURE : FINDING_WARNING;
}

bool check_driver_mode(struct exam *exam)
{
	for (size_t i = 0; i < exam->attachment_count; i++) {
		const struct interface_report *report = exam->attachments[i].report;
		const char *name = exam->attachments[i].named->name;

		if (!report)
			exam_report(exam, FINDING_WARNING,
				    "the hook of %s is known only while the daemon runs", name);
		else if (!report->attached)
			exam_report(exam, FINDING_FAILURE, "ringlb is not attached to %s%s%s", name,
				    report->reason.text[0] ? ": " : "", report->reason.text);
		else if (report->cause && report->cause != TC_CAUSE_setting)
			exam_report(exam, level_for_xdp(exam), "%s is in tc, without XDP: %s", name,
				    report->reason.text);
		else if (*report->limit.text)
			exam_report(exam, FINDING_WARNING, "%s", report->limit.text);
	}
	return exam->attachment_count;
}

bool check_driver_losses(struct exam *exam)
{
	bool applies = false;

	for (size_t i = 0; i < exam->attachment_count; i++) {
		const struct interface_report *report = exam->attachments[i].report;

		applies |= report && report->counts_losses;
		if (report && report->loses)
			exam_report(
				exam, FINDING_FAILURE,
				"the driver of %s has lost frames that XDP sent, within the last "
				"minute; `ethtool -S` has its counters. If its queues overflow, "
				"`ethtool -G` may lengthen them; else try `hook: tc`",
				exam->attachments[i].carrier->name);
	}
	return applies;
}

/* Whether this link's driver would run the attachment's XDP program, if nothing were amiss. */
static bool may_run_xdp(const struct exam *exam, const struct attachment *attachment,
			const struct link *link)
{
	const struct link *carrier = attachment->carrier;

	return exam->config->hook != HOOK_TC &&
	       (carrier->kind == LINK_BOND ? link->master == carrier->ifindex : link == carrier);
}

/* Runs a check on each link whose frames reach an attachment: its own, and those below it. */
static bool check_each_link(struct exam *exam, link_check *check)
{
	size_t count;
	const struct link *links = net_links(exam->net, &count);
	bool applies = false;

	for (size_t i = 0; i < exam->attachment_count; i++)
		for (const struct link *link = links; link < links + count; link++)
			if (exam_is_under(exam, link, exam->attachments[i].carrier))
				applies |= check(exam, &exam->attachments[i], link);
	return applies;
}

static void want_off(struct exam *exam, const struct link *link, enum offload offload,
		     enum finding_level level, const char *harm)
{
	static const char *const names[] = {
		[OFFLOAD_LRO] = "lro",
		[OFFLOAD_RX_VLAN] = "rxvlan",
	};

	if (driver_offloads(exam->net, link).on[offload])
		finding_prescribe(exam_report(exam, level, "%s %s", link->name, harm),
				  "ethtool -K %s %s off", shell_word(link->name).text,
				  names[offload]);
}

static bool check_link_offloads(struct exam *exam, const struct attachment *attachment,
				const struct link *link)
{
	/* A bond's own settings do nothing to a frame, and its members have their turn. */
	if (link->kind == LINK_BOND)
		return true;
	/* On a veth it is the peer that takes them off. */
	if (link->kind != LINK_VETH && may_run_xdp(exam, attachment, link) &&
	    net_link_has_vlans(exam->net, attachment->carrier))
		want_off(exam, link, OFFLOAD_RX_VLAN, FINDING_WARNING,
			 "strips VLAN tags" UNTAGGED_HARM);
	want_off(exam, link, OFFLOAD_LRO, FINDING_FAILURE,
		 "merges packets (LRO) into ones that cannot be forwarded");
	return true;
}

bool check_offloads(struct exam *exam)
{
	return check_each_link(exam, check_link_offloads);
}

/* `enter` starts a command in the peer's namespace. */
static void check_peer(struct exam *exam, const struct attachment *attachment,
		       const struct link *veth, const struct net *there, const char *enter)
{
	const struct link *peer = net_link_by_index(there, veth->peer);
	enum finding_level level = level_for_xdp(exam);
	struct offloads offloads;
	const char *harm, *cure;
	bool takes_frames, unfinished;

	if (!peer)
		return;
	offloads = driver_offloads(there, peer);
	takes_frames = offloads.on[OFFLOAD_GRO] ||
		       (exam->config->hook == HOOK_XDP && peer->xdp == LINK_XDP_NATIVE);
	unfinished = offloads.on[OFFLOAD_TX_CHECKSUM];
	if (!takes_frames && unfinished) {
		harm = "loses the frames that XDP sends (GRO is off), and leaves checksums "
		       "unfinished";
		cure = "gro on tx off";
	} else if (!takes_frames) {
		harm = "loses the frames that XDP sends (GRO is off)";
		cure = "gro on";
	} else if (unfinished) {
		harm = "leaves checksums unfinished (tx checksumming is on)";
		cure = "tx off";
	} else if (net_link_has_vlans(exam->net, attachment->carrier) &&
		   offloads.on[OFFLOAD_TX_VLAN]) {
		level = FINDING_WARNING;
		harm = "sends VLAN tags beside the frame" UNTAGGED_HARM;
		cure = "txvlan off";
	} else {
		return;
	}
	finding_prescribe(
		exam_report(exam, level, "%s, the peer of %s, %s%s", peer->name, veth->name, harm,
			    exam->config->hook == HOOK_AUTO ? "; ringlb uses tc there" : ""),
		"%sethtool -K %s %s", enter, shell_word(peer->name).text, cure);
}

static bool check_link_peer(struct exam *exam, const struct attachment *attachment,
			    const struct link *link)
{
	char path[PATH_MAX], enter[sizeof("nsenter --net= ") + sizeof(struct shell_word)];
	struct error error;
	struct net *there;

	if (link->kind != LINK_VETH || !may_run_xdp(exam, attachment, link))
		return false;
	if (!link->peer_elsewhere) {
		check_peer(exam, attachment, link, exam->net, "");
		return true;
	}
	there = host_open_peer(exam->net, link, path, &error);
	if (!there) {
		exam_report(exam, FINDING_WARNING,
			    "the peer of %s cannot be checked, for %s; "
			    "XDP needs `ethtool -K PEER gro on tx off`",
			    link->name, error.text);
		return true;
	}
	snprintf(enter, sizeof(enter), "nsenter --net=%s ", shell_word(path).text);
	check_peer(exam, attachment, link, there, enter);
	net_close(there);
	return true;
}

bool check_veth_peers(struct exam *exam)
{
	return check_each_link(exam, check_link_peer);
}
