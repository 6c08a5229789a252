/* SPDX-License-Identifier: MIT */
/* Questions to the kernel over netlink, each answered in full before the next is asked. */
#ifndef RINGLB_NET_NETLINK_H
#define RINGLB_NET_NETLINK_H

#include <libmnl/libmnl.h>

#include "base/address.h"
#include "base/error.h"

struct netlink {
	struct mnl_socket *socket;
	uint32_t sequence;
	bool abandoned; /* by a reader that wants no more; the socket is then of no further use */
	int namespace;	/* of the event being read, under NETLINK_LISTEN_ALL_NSID; -1 for ours */
	char refusal[256]; /* why the last request failed, in the kernel's words if it gave any */
};

struct request {
	struct nlmsghdr header;
	char payload[1024];
};

/* Attributes by type. Those that a newer kernel numbers past the end are of no use to us. */
struct attributes {
	const struct nlattr *of[64];
};

typedef void netlink_reader(const struct nlmsghdr *message, void *context);

struct generic_family {
	uint16_t id;
	uint32_t group; /* its first */
};

int netlink_open(struct netlink *netlink, int bus, struct error *error);
/* For a family of generic netlink. Returns 0 or a negative errno: -ENOENT if the kernel lacks it.
 */
int netlink_open_generic(struct netlink *netlink, const char *name, struct generic_family *family);
void netlink_close(struct netlink *netlink);
/* Returns the zeroed header of the request's family, `size` bytes long. */
void *request_start(struct request *request, uint16_t type, uint16_t flags, size_t size);
void request_start_generic(struct request *request, uint16_t family, uint8_t command);
void request_put_address(struct request *request, uint16_t type, const struct ip_address *address);
/* Returns 0 or a negative errno: -EINTR if a dump changed while it was read. `read` may be NULL. */
int netlink_ask(struct netlink *netlink, struct request *request, netlink_reader *read,
		void *context);
/* The same into a list, which starts afresh from a `count` of 0 until it is read undisturbed. */
int netlink_dump(struct netlink *netlink, struct request *request, netlink_reader *append,
		 void *list, size_t *count);
/* Empties a socket that has joined groups. Returns how many events it read; -1 if any is lost. */
int netlink_drain(struct netlink *netlink, netlink_reader *read, void *context);

struct attributes attributes_within(const void *payload, size_t size);
struct attributes attributes_of(const struct nlmsghdr *message, size_t header_size);
/* An absent attribute holds no attributes, and reads as zero. */
struct attributes attributes_nested(const struct nlattr *nest);
uint32_t attribute_u32(const struct nlattr *attribute);
struct ip_address attribute_address(const struct nlattr *attribute, int family);

#endif
