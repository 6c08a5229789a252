// SPDX-License-Identifier: MIT
/* The host's own addresses, and the subnets that they put it on. */
#include <linux/rtnetlink.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "net/internal.h"

struct address_list {
	struct host_address *items;
	size_t count;
};

static void append_address(const struct nlmsghdr *message, void *context)
{
	const struct ifaddrmsg *header = mnl_nlmsg_get_payload(message);
	const struct attributes found = attributes_of(message, sizeof(*header));
	/* On a point-to-point link IFA_ADDRESS is the other end's. */
	const struct nlattr *local = found.of[found.of[IFA_LOCAL] ? IFA_LOCAL : IFA_ADDRESS];
	struct address_list *list = context;
	struct host_address *own;

	if (header->ifa_family != AF_INET && header->ifa_family != AF_INET6)
		return;
	own = ARRAY_APPEND(list->items, list->count);
	own->address = attribute_address(local, header->ifa_family);
	own->prefix_length = header->ifa_prefixlen;
	own->ifindex = (int)header->ifa_index;
	own->tentative = header->ifa_flags & IFA_F_TENTATIVE;
	own->announced =
		found.of[IFA_PROTO] && mnl_attr_get_u8(found.of[IFA_PROTO]) == ANNOUNCED_PROTOCOL;
}

int addresses_read(struct net *net, struct error *error)
{
	const size_t size = sizeof(struct host_address);
	struct address_list list = {};
	struct request request;

	request_start(&request, RTM_GETADDR, NLM_F_DUMP, sizeof(struct ifaddrmsg));
	if (netlink_dump(&net->requests, &request, append_address, &list, &list.count)) {
		free(list.items);
		return fail(error, "cannot list this host's addresses: %s", net->requests.refusal);
	}
	net->addresses = net_replace_list(net, net->addresses, net->address_count * size,
					  list.items, list.count * size);
	net->address_count = list.count;
	net->addresses_stale = false;
	return 0;
}

const struct host_address *host_addresses(const struct net *net, size_t *count)
{
	*count = net->address_count;
	return net->addresses;
}

bool host_subnet_holds(const struct host_address *own, const struct ip_address *address)
{
	const uint8_t *a = address_bytes(&own->address), *b = address_bytes(address);
	const size_t bytes = own->prefix_length / 8, bits = own->prefix_length % 8;

	return address_family(&own->address) == address_family(address) && !memcmp(a, b, bytes) &&
	       (!bits || !((a[bytes] ^ b[bytes]) >> (8 - bits)));
}

bool net_is_local(const struct net *net, const struct ip_address *address)
{
	for (size_t i = 0; i < net->address_count; i++)
		if (address_equal(&net->addresses[i].address, address))
			return true;
	return false;
}

const struct ip_address *addresses_facing(const struct net *net, int ifindex,
					  const struct ip_address *neighbour)
{
	const struct ip_address *any = NULL;

	for (size_t i = 0; i < net->address_count; i++) {
		const struct host_address *own = &net->addresses[i];

		if (own->ifindex != ifindex || own->tentative || own->announced ||
		    address_family(&own->address) != address_family(neighbour))
			continue;
		if (host_subnet_holds(own, neighbour))
			return &own->address;
		any = &own->address;
	}
	return any;
}
