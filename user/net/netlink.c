// SPDX-License-Identifier: MIT
#include "net/netlink.h"

#include <errno.h>
#include <linux/genetlink.h>
#include <stdio.h>
#include <string.h>

enum {
	DATAGRAM_SIZE = 32768, /* the most that the kernel puts in one part of a dump */
	DRAIN_LIMIT = 4096, /* so that a storm of events cannot keep the caller from other work */
};

union datagram {
	struct nlmsghdr first;
	char bytes[DATAGRAM_SIZE];
};

int netlink_open(struct netlink *netlink, int bus, struct error *error)
{
	int on = 1;

	*netlink = (struct netlink){ .socket = mnl_socket_open2(bus, SOCK_CLOEXEC) };
	if (netlink->socket && !mnl_socket_bind(netlink->socket, 0, MNL_SOCKET_AUTOPID) &&
	    !mnl_socket_setsockopt(netlink->socket, NETLINK_CAP_ACK, &on, sizeof(on)) &&
	    !mnl_socket_setsockopt(netlink->socket, NETLINK_EXT_ACK, &on, sizeof(on)))
		return 0;
	fail(error, "cannot open a netlink socket: %m");
	netlink_close(netlink);
	return -1;
}

static void parse_family(const struct nlmsghdr *message, void *context)
{
	const struct attributes found = attributes_of(message, sizeof(struct genlmsghdr));
	const struct attributes group =
		attributes_nested(attributes_nested(found.of[CTRL_ATTR_MCAST_GROUPS]).of[1]);

	*(struct generic_family *)context =
		(struct generic_family){ mnl_attr_get_u16(found.of[CTRL_ATTR_FAMILY_ID]),
					 attribute_u32(group.of[CTRL_ATTR_MCAST_GRP_ID]) };
}

int netlink_open_generic(struct netlink *netlink, const char *name, struct generic_family *family)
{
	struct request request;
	struct error ignored;

	if (netlink_open(netlink, NETLINK_GENERIC, &ignored))
		return -EIO;
	request_start_generic(&request, GENL_ID_CTRL, CTRL_CMD_GETFAMILY);
	mnl_attr_put_strz(&request.header, CTRL_ATTR_FAMILY_NAME, name);

	const int result = netlink_ask(netlink, &request, parse_family, family);

	if (result)
		netlink_close(netlink);
	return result;
}

void netlink_close(struct netlink *netlink)
{
	if (netlink->socket)
		mnl_socket_close(netlink->socket);
	netlink->socket = NULL;
}

void *request_start(struct request *request, uint16_t type, uint16_t flags, size_t size)
{
	*request =
		(struct request){ .header = { .nlmsg_len = NLMSG_HDRLEN,
					      .nlmsg_type = type,
					      .nlmsg_flags = NLM_F_REQUEST | NLM_F_ACK | flags } };
	return mnl_nlmsg_put_extra_header(&request->header, size);
}

void request_start_generic(struct request *request, uint16_t family, uint8_t command)
{
	struct genlmsghdr *header = request_start(request, family, 0, sizeof(*header));

	*header = (struct genlmsghdr){ .cmd = command, .version = 1 };
}

void request_put_address(struct request *request, uint16_t type, const struct ip_address *address)
{
	mnl_attr_put(&request->header, type, address_size(address), address_bytes(address));
}

static int refuse(struct netlink *netlink, int code, const struct nlattr *words)
{
	snprintf(netlink->refusal, sizeof(netlink->refusal), "%s",
		 words ? mnl_attr_get_str(words) : strerror(code));
	return -code;
}

/* An acknowledgement and the end of a dump both start with an error code. */
static int conclude(struct netlink *netlink, const struct nlmsghdr *message, bool interrupted)
{
	const int *code = mnl_nlmsg_get_payload(message);
	const size_t size =
		message->nlmsg_type == NLMSG_ERROR ? sizeof(struct nlmsgerr) : sizeof(*code);

	if (*code < 0)
		return refuse(netlink, -*code, attributes_of(message, size).of[NLMSGERR_ATTR_MSG]);
	return interrupted ? refuse(netlink, EINTR, NULL) : 0;
}

/* Not mnl_cb_run(), which leaves the rest of an interrupted dump to block the next one. */
int netlink_ask(struct netlink *netlink, struct request *request, netlink_reader *read,
		void *context)
{
	union datagram datagram;
	bool interrupted = false;

	request->header.nlmsg_seq = ++netlink->sequence;
	if (mnl_socket_sendto(netlink->socket, request, request->header.nlmsg_len) < 0)
		return refuse(netlink, errno, NULL);
	for (;;) {
		int left = (int)mnl_socket_recvfrom(netlink->socket, &datagram, sizeof(datagram));

		if (left < 0 && errno != EINTR)
			return refuse(netlink, errno, NULL);
		for (const struct nlmsghdr *message = &datagram.first; mnl_nlmsg_ok(message, left);
		     message = mnl_nlmsg_next(message, &left)) {
			if (message->nlmsg_seq != netlink->sequence)
				continue;
			interrupted |= message->nlmsg_flags & NLM_F_DUMP_INTR;
			if (message->nlmsg_type == NLMSG_ERROR || message->nlmsg_type == NLMSG_DONE)
				return conclude(netlink, message, interrupted);
			if (read)
				read(message, context);
			if (netlink->abandoned)
				return refuse(netlink, ECANCELED, NULL);
		}
	}
}

int netlink_dump(struct netlink *netlink, struct request *request, netlink_reader *append,
		 void *list, size_t *count)
{
	int result;

	do {
		*count = 0;
		result = netlink_ask(netlink, request, append, list);
	} while (result == -EINTR);
	return result;
}

static int receive_event(struct netlink *netlink, union datagram *datagram)
{
	union {
		struct cmsghdr header;
		char bytes[CMSG_SPACE(sizeof(int))];
	} control = {};
	struct msghdr message = { .msg_iov = &(struct iovec){ datagram, sizeof(*datagram) },
				  .msg_iovlen = 1,
				  .msg_control = &control,
				  .msg_controllen = sizeof(control) };
	const int size = (int)recvmsg(mnl_socket_get_fd(netlink->socket), &message, MSG_DONTWAIT);

	netlink->namespace = -1;
	if (control.header.cmsg_type == NETLINK_LISTEN_ALL_NSID)
		memcpy(&netlink->namespace, CMSG_DATA(&control.header), sizeof(int));
	return size;
}

int netlink_drain(struct netlink *netlink, netlink_reader *read, void *context)
{
	union datagram datagram;
	bool lost = false;
	int count = 0;

	for (; count < DRAIN_LIMIT; count++) {
		int left = receive_event(netlink, &datagram);

		if (left < 0 && errno != ENOBUFS)
			break;
		lost |= left < 0;
		for (const struct nlmsghdr *message = &datagram.first;
		     read && mnl_nlmsg_ok(message, left); message = mnl_nlmsg_next(message, &left))
			read(message, context);
	}
	return lost ? -1 : count;
}

static int index_attribute(const struct nlattr *attribute, void *context)
{
	struct attributes *attributes = context;
	const uint16_t type = mnl_attr_get_type(attribute);

	if (type < ARRAY_SIZE(attributes->of))
		attributes->of[type] = attribute;
	return MNL_CB_OK;
}

struct attributes attributes_within(const void *payload, size_t size)
{
	struct attributes attributes = {};

	mnl_attr_parse_payload(payload, size, index_attribute, &attributes);
	return attributes;
}

struct attributes attributes_of(const struct nlmsghdr *message, size_t header_size)
{
	struct attributes attributes = {};

	mnl_attr_parse(message, header_size, index_attribute, &attributes);
	return attributes;
}

struct attributes attributes_nested(const struct nlattr *nest)
{
	if (!nest)
		return (struct attributes){};
	return attributes_within(mnl_attr_get_payload(nest), mnl_attr_get_payload_len(nest));
}

uint32_t attribute_u32(const struct nlattr *attribute)
{
	return attribute ? mnl_attr_get_u32(attribute) : 0;
}

struct ip_address attribute_address(const struct nlattr *attribute, int family)
{
	return address_from_bytes(family,
				  attribute ? mnl_attr_get_payload(attribute) : &in6addr_any);
}
