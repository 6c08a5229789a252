// SPDX-License-Identifier: MIT
/*
 * One interface's programs, and the pin by which the next daemon finds them.
 *
 * With XDP the pin is the link, `link_IFINDEX`. A tc filter needs no pin to stay, so an interface
 * in tc alone has a claim, `tc_IFINDEX_NAMESPACE`: a device map that holds only this interface.
 * The kernel empties it when the interface goes, just as it ends a link.
 */
#include <dirent.h>
#include <errno.h>
#include <linux/if_link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/log.h"
#include "base/memory.h"
#include "datapath/internal.h"

#define LINK_PIN_PREFIX "link_"
#define CLAIM_PIN_PREFIX "tc_"

static struct pin_path link_pin(const char *pin_dir, const struct attachment *attachment)
{
	char name[NAME_MAX];

	snprintf(name, sizeof(name), LINK_PIN_PREFIX "%d", attachment->ifindex);
	return pin_path(pin_dir, name);
}

static struct pin_path claim_pin(const char *pin_dir, const struct attachment *attachment)
{
	char name[NAME_MAX];

	snprintf(name, sizeof(name), CLAIM_PIN_PREFIX "%d_%llu", attachment->ifindex,
		 attachment->namespace);
	return pin_path(pin_dir, name);
}

/* No other network namespace has this number until the next boot. */
static unsigned long long own_namespace(void)
{
	const int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	unsigned long long cookie = 0;

	if (fd < 0)
		return 0;
	getsockopt(fd, SOL_SOCKET, SO_NETNS_COOKIE, &cookie, &(socklen_t){ sizeof(cookie) });
	close(fd);
	return cookie;
}

/* Its ifindex is 0 without a link, and once the interface is gone. */
static struct bpf_link_info link_info(const struct attachment *attachment)
{
	struct bpf_link_info info = { 0 };
	__u32 size = sizeof(info);

	if (attachment->link_fd >= 0)
		bpf_obj_get_info_by_fd(attachment->link_fd, &info, &size);
	return info;
}

bool attachment_has_link(const struct attachment *attachment)
{
	return link_info(attachment).xdp.ifindex;
}

bool attachment_is_alive(const struct attachment *attachment)
{
	__u32 only = 0, ifindex;

	return attachment_has_link(attachment) ||
	       (attachment->claim_fd >= 0 &&
		!bpf_map_lookup_elem(attachment->claim_fd, &only, &ifindex));
}

/* In another network namespace the same index is some other interface. */
bool attachment_is_here(const struct attachment *attachment)
{
	const struct bpf_link_info info = link_info(attachment);
	LIBBPF_OPTS(bpf_xdp_query_opts, present);

	if (!info.xdp.ifindex)
		return attachment->namespace == own_namespace();
	return !bpf_xdp_query((int)info.xdp.ifindex, 0, &present) &&
	       (present.drv_prog_id == info.prog_id || present.skb_prog_id == info.prog_id);
}

static struct attachment *find_or_add(struct attachment **attachments, size_t *count, int ifindex)
{
	for (size_t i = 0; i < *count; i++)
		if ((*attachments)[i].ifindex == ifindex)
			return &(*attachments)[i];
	*ARRAY_APPEND(*attachments, *count) = ATTACHMENT_OF(ifindex);
	return &(*attachments)[*count - 1];
}

/* A daemon that died as it changed an interface's hook has left both pins. */
int attachments_open(const char *pin_dir, struct attachment **attachments, size_t *count,
		     struct error *error)
{
	DIR *directory = opendir(pin_dir);
	int result = 0;

	if (!directory)
		return fail(error, "cannot read %s: %m", pin_dir);
	for (const struct dirent *entry; !result && (entry = readdir(directory));) {
		const char *name = entry->d_name;
		const bool is_link = !strncmp(name, LINK_PIN_PREFIX, strlen(LINK_PIN_PREFIX));
		char *rest;

		if (!is_link && strncmp(name, CLAIM_PIN_PREFIX, strlen(CLAIM_PIN_PREFIX)) != 0)
			continue;

		const int ifindex = (int)strtol(strchr(name, '_') + 1, &rest, 10);

		if (ifindex <= 0 || *rest != (is_link ? '\0' : '_'))
			continue;

		const int fd = bpf_obj_get(pin_path(pin_dir, name).text);

		if (fd < 0) {
			result = fail(error, "cannot open %s/%s: %m", pin_dir, name);
			continue;
		}

		struct attachment *attachment = find_or_add(attachments, count, ifindex);

		*(is_link ? &attachment->link_fd : &attachment->claim_fd) = fd;
		if (!is_link)
			attachment->namespace = strtoull(rest + 1, NULL, 10);
	}
	closedir(directory);
	return result;
}

void attachment_close(const struct attachment *attachment)
{
	if (attachment->link_fd >= 0)
		close(attachment->link_fd);
	if (attachment->claim_fd >= 0)
		close(attachment->claim_fd);
}

void attachment_unlink(const char *pin_dir, struct attachment *attachment)
{
	if (attachment->link_fd < 0)
		return;
	bpf_link_detach(attachment->link_fd);
	unlink(link_pin(pin_dir, attachment).text);
	close(attachment->link_fd);
	attachment->link_fd = -1;
	attachment->native = false;
}

void attachment_unclaim(const char *pin_dir, struct attachment *attachment)
{
	if (attachment->claim_fd < 0)
		return;
	unlink(claim_pin(pin_dir, attachment).text);
	close(attachment->claim_fd);
	attachment->claim_fd = -1;
}

void attachment_remove(const char *pin_dir, struct attachment *attachment)
{
	const bool alive = attachment_is_alive(attachment), here = attachment_is_here(attachment);

	/* The filters go first, since only the pins tell a second try where they are. */
	if (alive && here) {
		filter_remove(attachment->ifindex, FILTER_LOOP_GUARD);
		filter_remove(attachment->ifindex, FILTER_SENDER);
	} else if (alive) {
		log_line("interface %d is in another network namespace, where ringlb's tc filters "
			 "go on forwarding and hold the flow table's memory; remove them there "
			 "with `tc filter del dev NAME ingress pref 1`, also for lo, and `... "
			 "egress pref %d`",
			 attachment->ifindex, LOOP_GUARD_PRIORITY);
	}
	attachment_unlink(pin_dir, attachment);
	attachment_unclaim(pin_dir, attachment);
}

int attachment_claim(const char *pin_dir, const struct link *link, struct attachment *attachment,
		     struct error *error)
{
	const __u32 only = 0;

	if (attachment->claim_fd >= 0)
		return 0;

	const int fd = bpf_map_create(BPF_MAP_TYPE_DEVMAP, "ringlb_claim", sizeof(only),
				      sizeof(link->ifindex), 1, NULL);

	attachment->namespace = own_namespace();
	if (fd >= 0 && !bpf_map_update_elem(fd, &only, &link->ifindex, BPF_ANY) &&
	    !bpf_obj_pin(fd, claim_pin(pin_dir, attachment).text)) {
		attachment->claim_fd = fd;
		return 0;
	}
	fail(error, "cannot attach to %s: %m", link->name);
	if (fd >= 0)
		close(fd);
	return -1;
}

/* A driver's refusal is no failure: it makes tc the attachment's choice. */
int attachment_link(struct datapath *datapath, const struct link *link,
		    struct attachment *attachment, struct error *error)
{
	LIBBPF_OPTS(bpf_link_create_opts, options, .flags = XDP_FLAGS_DRV_MODE);
	const int program = datapath_xdp_program(datapath);
	const int fd = bpf_link_create(program, link->ifindex, BPF_XDP, &options);
	struct error words;

	if (fd < 0) {
		net_explain_xdp_refusal(datapath->net, link, program, &words);
		hook_note_refusal(datapath->net, link, attachment, words.text, -fd);
		return 0;
	}
	if (bpf_obj_pin(fd, link_pin(datapath->pin_dir, attachment).text)) {
		fail(error, "cannot attach to %s: %m", link->name);
		close(fd);
		return -1;
	}
	attachment->link_fd = fd;
	attachment->native = true;
	attachment->refused_in = 0;
	return 0;
}

/* A driver that has a program may refuse the next, as after a change of MTU. */
void attachment_update_link(struct datapath *datapath, const struct link *link,
			    struct attachment *attachment)
{
	const int program = datapath_xdp_program(datapath);
	struct error words;

	if (link_info(attachment).prog_id == program_info(program).id)
		return;

	const int result = bpf_link_update(attachment->link_fd, program, NULL);

	if (!result)
		return;
	fail(&words, "the driver refuses a new XDP program: %m");
	hook_note_refusal(datapath->net, link, attachment, words.text, -result);
}
