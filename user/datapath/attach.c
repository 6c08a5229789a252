// SPDX-License-Identifier: MIT
/* Puts the programs on interfaces: XDP through a pinned link, and tc filters behind it. */
#include <dirent.h>
#include <errno.h>
#include <linux/if_link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/log.h"
#include "base/memory.h"
#include "datapath/internal.h"

#define LINK_PIN_PREFIX "link_"

static struct pin_path link_pin(const char *pin_dir, int ifindex)
{
	char name[sizeof(LINK_PIN_PREFIX "2147483647")];

	snprintf(name, sizeof(name), LINK_PIN_PREFIX "%d", ifindex);
	return pin_path(pin_dir, name);
}

/* Its ifindex is 0 once the interface is gone. */
static struct bpf_link_info link_info(int link_fd)
{
	struct bpf_link_info info = { 0 };
	__u32 size = sizeof(info);

	bpf_obj_get_info_by_fd(link_fd, &info, &size);
	return info;
}

static int install_filters(const struct datapath *datapath, const struct link *link,
			   struct error *error)
{
	const int guard = bpf_program__fd(datapath->programs->progs.ringlb_egress);

	return filter_install(link, FILTER_SENDER, datapath_tc_program(datapath), error)
		       ?: filter_install(link, FILTER_LOOP_GUARD, guard, error);
}

static void remove_filters(int ifindex)
{
	filter_remove(ifindex, FILTER_LOOP_GUARD);
	filter_remove(ifindex, FILTER_SENDER);
}

static void attachment_remove(const char *pin_dir, const struct attachment *attachment)
{
	const struct bpf_link_info info = link_info(attachment->link_fd);
	__u32 program_id = 0;

	/* In another network namespace the same index is some other interface. */
	if (info.xdp.ifindex)
		bpf_xdp_query_id((int)info.xdp.ifindex, 0, &program_id);
	bpf_link_detach(attachment->link_fd);
	if (program_id && program_id == info.prog_id)
		remove_filters(attachment->ifindex);
	else if (info.xdp.ifindex)
		log_line("interface %d is in another network namespace, where ringlb's idle tc "
			 "filters stay and hold the flow table's memory; free it there with "
			 "`tc filter del dev NAME ingress pref 1`, also for lo, and `... egress "
			 "pref %d`",
			 attachment->ifindex, LOOP_GUARD_PRIORITY);
	unlink(link_pin(pin_dir, attachment->ifindex).text);
	close(attachment->link_fd);
}

static int open_pinned_links(const char *pin_dir, struct attachment **attachments, size_t *count,
			     struct error *error)
{
	DIR *directory = opendir(pin_dir);
	int result = 0;

	if (!directory)
		return fail(error, "cannot read %s: %m", pin_dir);
	for (const struct dirent *entry; !result && (entry = readdir(directory));) {
		if (strncmp(entry->d_name, LINK_PIN_PREFIX, strlen(LINK_PIN_PREFIX)) != 0)
			continue;

		const int ifindex = (int)strtol(entry->d_name + strlen(LINK_PIN_PREFIX), NULL, 10);
		const int fd = bpf_obj_get(link_pin(pin_dir, ifindex).text);

		if (fd >= 0)
			*ARRAY_APPEND(*attachments, *count) =
				(struct attachment){ .ifindex = ifindex, .link_fd = fd };
		else if (errno != ENOENT)
			result = fail(error, "cannot open %s/%s: %m", pin_dir, entry->d_name);
	}
	closedir(directory);
	return result;
}

int attach_remove_all(const char *pin_dir, struct error *error)
{
	struct attachment *attachments = NULL;
	size_t count = 0;
	const int result = open_pinned_links(pin_dir, &attachments, &count, error);

	for (size_t i = 0; i < count; i++)
		attachment_remove(pin_dir, &attachments[i]);
	filter_remove(LOOPBACK_IFINDEX, FILTER_SENDER);
	free(attachments);
	return result;
}

int attach_adopt(struct datapath *datapath, struct error *error)
{
	if (open_pinned_links(datapath->pin_dir, &datapath->attachments,
			      &datapath->attachment_count, error))
		return -1;
	for (size_t i = 0; i < datapath->attachment_count; i++) {
		struct attachment *attachment = &datapath->attachments[i];
		const struct bpf_link_info info = link_info(attachment->link_fd);
		const struct link *link = net_link_by_index(datapath->net, attachment->ifindex);

		if (!info.xdp.ifindex)
			continue;
		if (!link || link->xdp_program_id != info.prog_id)
			return fail(error,
				    "the pins in %s forward in another network namespace; choose "
				    "another --pin-dir",
				    datapath->pin_dir);
		attachment->xdp = link->xdp;
		if (link->xdp == LINK_XDP_GENERIC)
			fail(&attachment->reason,
			     "the driver refused native XDP when ringlb was attached; to ask it "
			     "again, run `ringlb detach` and start afresh");
	}
	return 0;
}

static struct attachment *find_by_index(const struct datapath *datapath, int ifindex)
{
	for (size_t i = 0; i < datapath->attachment_count; i++)
		if (datapath->attachments[i].ifindex == ifindex)
			return &datapath->attachments[i];
	return NULL;
}

/* The attachment that sees this link's frames and is to stay, or NULL. */
const struct attachment *attach_find(const struct datapath *datapath, const struct link *link)
{
	const struct attachment *attachment =
		find_by_index(datapath, net_link_carrier(datapath->net, link)->ifindex);

	return attachment && attachment->wanted ? attachment : NULL;
}

static int refuse_other_program(const struct link *link, struct error *error)
{
	const int fd = bpf_prog_get_fd_by_id(link->xdp_program_id);
	const struct bpf_prog_info info = program_info(fd);

	if (fd >= 0)
		close(fd);
	return fail(error,
		    "%s already has the XDP program %s%sid %u, which ringlb will not remove; see "
		    "`bpftool prog show id %u`",
		    link->name, info.name, *info.name ? ", " : "with ", link->xdp_program_id,
		    link->xdp_program_id);
}

static int check_link(const struct datapath *datapath, const struct link *carrier,
		      struct error *error)
{
	const struct link now = net_link_now(datapath->net, carrier);
	const struct link *master = net_link_by_index(datapath->net, carrier->master);
	const struct attachment *attachment = find_by_index(datapath, carrier->ifindex);

	if (attachment && link_info(attachment->link_fd).xdp.ifindex)
		return 0;
	if (!carrier->ethernet)
		return fail(error,
			    "%s is not an Ethernet interface, so ringlb cannot attach to it; it "
			    "can still send through it",
			    carrier->name);
	if (master && master->kind == LINK_BOND)
		return fail(error, "%s is a member of a bond; name %s instead", carrier->name,
			    master->name);
	return now.xdp == LINK_XDP_NONE ? 0 : refuse_other_program(&now, error);
}

/* Such an interface may vanish and come back, and other changes must go on meanwhile. */
static bool is_published(const struct datapath *datapath, const char *name)
{
	for (size_t i = 0; datapath->config && i < datapath->config->interfaces.count; i++)
		if (!strcmp(datapath->config->interfaces.items[i].text, name))
			return true;
	return false;
}

int attach_check(struct datapath *datapath, const struct config *config, struct error *error)
{
	for (size_t i = 0; i < config->interfaces.count; i++) {
		const char *name = config->interfaces.items[i].text;
		const struct link *link = net_link_by_name(datapath->net, name);

		if (is_published(datapath, name))
			continue;
		if (!link)
			return fail(error, "there is no interface %s; `ip link` lists them", name);
		if (check_link(datapath, net_link_carrier(datapath->net, link), error))
			return -1;
	}
	return 0;
}

static int link_create(int program, int ifindex, __u32 mode)
{
	LIBBPF_OPTS(bpf_link_create_opts, options, .flags = mode);

	return bpf_link_create(program, ifindex, BPF_XDP, &options);
}

static int attachment_create(struct datapath *datapath, const struct link *link,
			     struct error *error)
{
	const int program = bpf_program__fd(datapath->programs->progs.ringlb);
	struct attachment made = { .ifindex = link->ifindex,
				   .xdp = LINK_XDP_NATIVE,
				   .wanted = true };

	if (check_link(datapath, link, error) || install_filters(datapath, link, error))
		return -1;
	made.link_fd = link_create(program, link->ifindex, XDP_FLAGS_DRV_MODE);
	if (made.link_fd < 0) {
		struct error refusal;

		net_explain_xdp_refusal(datapath->net, link, program, &refusal);
		fail(&made.reason, "%s; %s", refusal.text,
		     made.link_fd == -EOPNOTSUPP
			     ? "for full speed, name a NIC whose driver has native XDP"
			     : "for full speed, mend that (a lower MTU, or fewer queues with "
			       "`ethtool -L`), run `ringlb detach` and start again");
		made.xdp = LINK_XDP_GENERIC;
		made.link_fd = link_create(program, link->ifindex, XDP_FLAGS_SKB_MODE);
	}
	if (made.link_fd < 0 ||
	    bpf_obj_pin(made.link_fd, link_pin(datapath->pin_dir, link->ifindex).text)) {
		fail(error, "cannot attach to %s: %m", link->name);
		if (made.link_fd >= 0)
			close(made.link_fd);
		remove_filters(link->ifindex);
		return -1;
	}
	log_line("attached to %s in %s mode%s%s", link->name,
		 made.xdp == LINK_XDP_NATIVE ? "native" : "generic", *made.reason.text ? ": " : "",
		 made.reason.text);
	*ARRAY_APPEND(datapath->attachments, datapath->attachment_count) = made;
	return 0;
}

static void remove_unwanted(struct datapath *datapath)
{
	for (size_t i = datapath->attachment_count; i--;) {
		if (datapath->attachments[i].wanted)
			continue;
		attachment_remove(datapath->pin_dir, &datapath->attachments[i]);
		datapath->attachments[i] = datapath->attachments[--datapath->attachment_count];
	}
}

/* Attaches to the config's interfaces that have no link yet, and marks the links to keep. */
int attach_new(struct datapath *datapath, const struct config *config, struct error *error)
{
	for (size_t i = 0; i < datapath->attachment_count; i++)
		datapath->attachments[i].wanted =
			link_info(datapath->attachments[i].link_fd).xdp.ifindex;
	remove_unwanted(datapath);
	for (size_t i = 0; i < datapath->attachment_count; i++)
		datapath->attachments[i].wanted = false;

	for (size_t i = 0; i < config->interfaces.count; i++) {
		const char *name = config->interfaces.items[i].text;
		const struct link *link = net_link_by_name(datapath->net, name);

		if (!link)
			continue;
		link = net_link_carrier(datapath->net, link);

		struct attachment *attachment = find_by_index(datapath, link->ifindex);

		if (attachment)
			attachment->wanted = true;
		else if (attachment_create(datapath, link, error) && !is_published(datapath, name))
			return -1;
		else if (!attach_find(datapath, link))
			log_line("%s", error->text);
	}
	return 0;
}

/* On every interface, of the tc filters or else of the XDP link. */
static int replace_programs(struct datapath *datapath, bool filters, struct error *error)
{
	const int program = datapath_xdp_program(datapath);

	for (size_t i = 0; i < datapath->attachment_count; i++) {
		const struct attachment *attachment = &datapath->attachments[i];
		const struct link *link = net_link_by_index(datapath->net, attachment->ifindex);
		const int fd = attachment->link_fd;
		int result = 0;

		if (link && filters)
			result = install_filters(datapath, link, error);
		else if (link && link_info(fd).prog_id != program_info(program).id &&
			 bpf_link_update(fd, program, NULL))
			result = fail(error, "cannot replace the program on %s: %m", link->name);
		/* An interface that was deleted just now is no failure. */
		if (result && link_info(fd).xdp.ifindex)
			return -1;
	}
	return 0;
}

/* This host's own connections enter the pipeline at `lo`; see bpf/match/local.h. */
static int follow_loopback(const struct datapath *datapath, struct error *error)
{
	const struct link *link = net_link_by_index(datapath->net, LOOPBACK_IFINDEX);

	if (link && datapath->has_nat)
		return filter_install(link, FILTER_SENDER, datapath_tc_program(datapath), error);
	if (filter_program_id(LOOPBACK_IFINDEX, FILTER_SENDER))
		filter_remove(LOOPBACK_IFINDEX, FILTER_SENDER);
	return 0;
}

/*
 * Puts the programs that were loaded last behind every link, between one packet and the next.
 *
 * All filters go first. A new XDP program records flows in a table that an old one may not have, so
 * an old one passes their nat replies, and only the new filter behind it can translate them. That
 * filter also takes the old program's punts, whose form is the same in every pin format so far.
 */
int attach_take_over(struct datapath *datapath, struct error *error)
{
	struct error told_later; /* by attach_restore_filters(): other clients do not need it */

	remove_unwanted(datapath);
	follow_loopback(datapath, &told_later);
	return replace_programs(datapath, true, error) ?: replace_programs(datapath, false, error);
}

/* Traffic shapers begin by deleting the qdisc, and with it our filter. */
int attach_restore_filters(struct datapath *datapath, struct error *error)
{
	for (size_t i = 0; i < datapath->attachment_count; i++) {
		const struct attachment *attachment = &datapath->attachments[i];
		const struct link *link = net_link_by_index(datapath->net, attachment->ifindex);

		if (!link ||
		    (filter_program_id(link->ifindex, FILTER_SENDER) &&
		     filter_program_id(link->ifindex, FILTER_LOOP_GUARD)) ||
		    !link_info(attachment->link_fd).xdp.ifindex)
			continue;
		if (install_filters(datapath, link, error))
			return -1;
		log_line("put the tc filter back on %s, where something had removed it",
			 link->name);
	}
	return follow_loopback(datapath, error);
}
