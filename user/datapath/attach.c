// SPDX-License-Identifier: MIT
/* Puts the programs on interfaces: tc filters on each, and XDP in front where hook.c says so. */
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"
#include "datapath/internal.h"
#include "net/driver.h"

/* Visits the attachments whose interfaces are there. */
#define ATTACHMENTS_FOREACH(attachment, link, datapath)                                            \
	for (struct attachment *attachment = (datapath)->attachments;                              \
	     (attachment) &&                                                                       \
	     (attachment) < (datapath)->attachments + (datapath)->attachment_count;                \
	     (attachment)++)                                                                       \
		for (const struct link *link =                                                     \
			     net_link_by_index((datapath)->net, (attachment)->ifindex);            \
		     link; (link) = NULL)

static int install_filters(const struct datapath *datapath, const struct link *link,
			   struct error *error)
{
	const int guard = bpf_program__fd(datapath->programs->progs.ringlb_egress);

	return filter_install(link, FILTER_SENDER, datapath_tc_program(datapath), error)
		       ?: filter_install(link, FILTER_LOOP_GUARD, guard, error);
}

int attach_remove_all(const char *pin_dir, struct error *error)
{
	struct attachment *attachments = NULL;
	size_t count = 0;
	const int result = attachments_open(pin_dir, &attachments, &count, error);

	for (size_t i = 0; i < count; i++)
		attachment_remove(pin_dir, &attachments[i]);
	filter_remove(LOOPBACK_IFINDEX, FILTER_SENDER);
	free(attachments);
	return result;
}

int attach_adopt(struct datapath *datapath, struct error *error)
{
	if (attachments_open(datapath->pin_dir, &datapath->attachments, &datapath->attachment_count,
			     error))
		return -1;
	for (size_t i = 0; i < datapath->attachment_count; i++)
		if (attachment_is_alive(&datapath->attachments[i]) &&
		    !attachment_is_here(&datapath->attachments[i]))
			return fail(error,
				    "the pins in %s forward in another network namespace; choose "
				    "another --pin-dir",
				    datapath->pin_dir);
	ATTACHMENTS_FOREACH(attachment, link, datapath)
		attachment->native =
			attachment_has_link(attachment) && link->xdp == LINK_XDP_NATIVE;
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

static int check_link(const struct datapath *datapath, const struct link *carrier,
		      struct error *error)
{
	const struct link *master = net_link_by_index(datapath->net, carrier->master);
	const struct attachment *attachment = find_by_index(datapath, carrier->ifindex);

	if (attachment && attachment_is_alive(attachment))
		return 0;
	if (!carrier->ethernet)
		return fail(error,
			    "%s is not an Ethernet interface, so ringlb cannot attach to it; it "
			    "can still send through it",
			    carrier->name);
	if (master && master->kind == LINK_BOND)
		return fail(error, "%s is a member of a bond; name %s instead", carrier->name,
			    master->name);
	return 0;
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
		link = net_link_carrier(datapath->net, link);
		if (check_link(datapath, link, error))
			return -1;
		if (config->hook == HOOK_XDP && !find_by_index(datapath, link->ifindex) &&
		    hook_check_unowned(datapath->net, link, error))
			return -1;
	}
	return 0;
}

static void log_hook(const struct link *link, const struct attachment *attachment, const char *verb)
{
	if (attachment->native)
		log_line("%s %s in native mode", verb, link->name);
	else
		log_line("%s %s in tc: %s", verb, link->name, attachment->choice.reason.text);
}

/* With XDP ours, no other ringlb is here, and a filter is a leftover. In tc there is no telling. */
static int check_no_other_ringlb(const struct datapath *datapath, const struct link *link,
				 struct error *error)
{
	const uint32_t present = filter_program_id(link->ifindex, FILTER_SENDER);

	if (!present || present == program_info(datapath_tc_program(datapath)).id)
		return 0;
	return fail(error,
		    "%s has the tc filter of a ringlb with other pins; run `ringlb detach` with "
		    "its --pin-dir, or if those are gone `tc filter del dev %s ingress pref 1`",
		    link->name, link->name);
}

/* XDP may go before the filters, since it passes every frame until the interface is published. */
static int create(struct datapath *datapath, const struct link *link, enum hook setting,
		  bool must_be_xdp, struct error *error)
{
	struct attachment made = ATTACHMENT_OF(link->ifindex);

	if (check_link(datapath, link, error))
		return -1;
	/* As the kernel does where it forwards. Hyper-V's merged packets cannot be cut up again. */
	if (driver_stop_lro(datapath->net, link))
		log_line("turned LRO off on %s", link->name);
	made.wanted = true;
	made.choice = hook_choose(datapath->net, setting, link, &made);
	if (!made.choice.cause && attachment_link(datapath, link, &made, error))
		return -1;
	if (!made.native && must_be_xdp)
		return fail(error, "`hook` is xdp, which %s cannot have: %s", link->name,
			    made.choice.reason.text);
	if (!made.native && (check_no_other_ringlb(datapath, link, error) ||
			     attachment_claim(datapath->pin_dir, link, &made, error)))
		return -1;
	if (install_filters(datapath, link, error)) {
		attachment_remove(datapath->pin_dir, &made);
		return -1;
	}
	log_hook(link, &made, "attached to");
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

/* Attaches to the config's interfaces that are new, marks those to keep, and chooses hooks. */
int attach_new(struct datapath *datapath, const struct config *config, struct error *error)
{
	for (size_t i = 0; i < datapath->attachment_count; i++)
		datapath->attachments[i].wanted = attachment_is_alive(&datapath->attachments[i]);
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
		const bool is_new = !is_published(datapath, name);

		if (attachment) {
			attachment->wanted = true;
			attachment->choice =
				hook_choose(datapath->net, config->hook, link, attachment);
		} else if (create(datapath, link, config->hook, is_new && config->hook == HOOK_XDP,
				  error)) {
			if (is_new)
				return -1;
			log_line("%s", error->text);
		}
	}
	return 0;
}

/* Some drivers ask their firmware for statistics, which takes milliseconds. */
void attach_read_losses(struct datapath *datapath, uint32_t older_than_seconds)
{
	ATTACHMENTS_FOREACH(attachment, link, datapath) {
		struct losses *losses = &attachment->losses;

		if (!attachment->native)
			losses->ports = losses->read_at = 0;
		else if (!losses->read_at ||
			 clock_microseconds() - losses->read_at >= older_than_seconds * 1000000ULL)
			hook_read_losses(datapath->net, link, losses);
	}
}

/* Not every change is announced: another's XDP link ends in silence. */
bool attach_choice_is_stale(struct datapath *datapath)
{
	ATTACHMENTS_FOREACH(attachment, link, datapath)
		if (!attachment_is_alive(attachment) ||
		    hook_choose(datapath->net, datapath->config->hook, link, attachment).cause !=
			    attachment->choice.cause)
			return true;
	return false;
}

/* The filters are complete, so an interface forwards at every step from one hook to the other. */
static int switch_hook(struct datapath *datapath, const struct link *link,
		       struct attachment *attachment, struct error *error)
{
	const bool had_link = attachment->link_fd >= 0;

	if (had_link) {
		/* Most drivers take redirects only while they have a program. */
		if (attachment_claim(datapath->pin_dir, link, attachment, error) ||
		    routers_leave_to_tc(datapath, link->ifindex, error) ||
		    programs_wait_for_packets(datapath, error))
			return -1;
		attachment_unlink(datapath->pin_dir, attachment);
		/* For the last punts, which tc will take for forged from now on. */
		if (programs_wait_for_packets(datapath, error))
			return -1;
	}
	if (!attachment->choice.cause && attachment_link(datapath, link, attachment, error))
		return -1;
	if (had_link || attachment->native)
		log_hook(link, attachment, "now forwarding on");
	return 0;
}

static int switch_hooks(struct datapath *datapath, struct error *error)
{
	bool switched = false;

	ATTACHMENTS_FOREACH(attachment, link, datapath) {
		if (attachment->choice.cause ? attachment->link_fd >= 0 : !attachment->native) {
			if (switch_hook(datapath, link, attachment, error) &&
			    attachment_is_alive(attachment))
				return -1;
			switched = true;
		}
		if (attachment->native)
			attachment_unclaim(datapath->pin_dir, attachment);
	}
	return switched ? egress_follow(datapath, error) : 0;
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
 * Puts the programs that were loaded last on every interface, between one packet and the next.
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
	/* An interface that was deleted just now is no failure. */
	ATTACHMENTS_FOREACH(attachment, link, datapath)
		if (install_filters(datapath, link, error) && attachment_is_alive(attachment))
			return -1;
	ATTACHMENTS_FOREACH(attachment, link, datapath)
		if (attachment->native && !attachment->choice.cause)
			attachment_update_link(datapath, link, attachment);
	return switch_hooks(datapath, error);
}

/* Traffic shapers begin by deleting the qdisc, and with it our filter. */
int attach_restore_filters(struct datapath *datapath, struct error *error)
{
	ATTACHMENTS_FOREACH(attachment, link, datapath) {
		if ((filter_program_id(link->ifindex, FILTER_SENDER) &&
		     filter_program_id(link->ifindex, FILTER_LOOP_GUARD)) ||
		    !attachment_is_alive(attachment))
			continue;
		if (install_filters(datapath, link, error))
			return -1;
		log_line("put the tc filter back on %s, where something had removed it",
			 link->name);
	}
	return follow_loopback(datapath, error);
}
