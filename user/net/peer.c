// SPDX-License-Identifier: MIT
/* A namespace can be entered only through a file, so the peer's is sought among those in sight. */
#include <fcntl.h>
#include <glob.h>
#include <linux/net_namespace.h>
#include <linux/rtnetlink.h>
#include <sched.h>
#include <stdio.h>
#include <unistd.h>

#include "net/internal.h"

static void parse_id(const struct nlmsghdr *message, void *id)
{
	*(int *)id =
		(int)attribute_u32(attributes_of(message, sizeof(struct rtgenmsg)).of[NETNSA_NSID]);
}

static int namespace_id(struct net *net, int fd)
{
	struct request request;
	int id = NETNSA_NSID_NOT_ASSIGNED;

	request_start(&request, RTM_GETNSID, 0, sizeof(struct rtgenmsg));
	mnl_attr_put_u32(&request.header, NETNSA_FD, fd);
	netlink_ask(&net->requests, &request, parse_id, &id);
	return id;
}

static int open_namespace(struct net *net, int id, char path[PATH_MAX])
{
	glob_t files = {};
	int fd = -1;

	glob("{/run/netns/*,/proc/[0-9]*/ns/net}", GLOB_BRACE, NULL, &files);
	for (size_t i = 0; i < files.gl_pathc && fd < 0; i++) {
		snprintf(path, PATH_MAX, "%s", files.gl_pathv[i]);
		fd = open(path, O_RDONLY | O_CLOEXEC);
		if (fd >= 0 && namespace_id(net, fd) != id) {
			close(fd);
			fd = -1;
		}
	}
	globfree(&files);
	return fd;
}

/* Sockets stay in the namespace in which they were made. */
static struct net *open_within(int namespace, struct error *error)
{
	const int home = open("/proc/thread-self/ns/net", O_RDONLY | O_CLOEXEC);
	struct net *there = NULL;

	/* Entering our own first proves that there is a way back. */
	if (home < 0 || setns(home, CLONE_NEWNET) || setns(namespace, CLONE_NEWNET)) {
		fail(error, "its namespace cannot be entered: %m");
	} else {
		there = host_snapshot(error);
		setns(home, CLONE_NEWNET);
	}
	if (home >= 0)
		close(home);
	return there;
}

struct net *host_open_peer(struct net *net, const struct link *veth, char path[PATH_MAX],
			   struct error *error)
{
	const int fd = open_namespace(net, veth->peer_namespace, path);
	struct net *there;

	if (fd < 0) {
		fail(error, "its namespace is not in sight from here");
		return NULL;
	}
	there = open_within(fd, error);
	close(fd);
	return there;
}
