// SPDX-License-Identifier: MIT
#include "net/announce.h"

#include <errno.h>
#include <linux/rtnetlink.h>
#include <stdlib.h>

#include "base/memory.h"
#include "net/internal.h"

static bool stands_on_any(const struct net *net, int ifindex, const int *ifindexes, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (host_link_stands_on(net, ifindex, ifindexes[i]))
			return true;
	return false;
}

/* Returns 0 when it belongs nowhere: the operator has put it somewhere, or there is no link. */
static int choose_link(const struct net *net, const struct ip_address *address,
		       const int *ifindexes, size_t count)
{
	const struct host_address *best = NULL;

	for (size_t i = 0; i < net->address_count; i++) {
		const struct host_address *own = &net->addresses[i];

		if (own->announced || !host_subnet_holds(own, address))
			continue;
		if (address_equal(&own->address, address))
			return 0;
		if ((!best || own->prefix_length > best->prefix_length) &&
		    stands_on_any(net, own->ifindex, ifindexes, count))
			best = own;
	}
	if (best)
		return best->ifindex;
	return count ? ifindexes[0] : 0;
}

static struct ifaddrmsg *start_change(struct request *request, uint16_t type, uint16_t flags,
				      const struct entry *place)
{
	struct ifaddrmsg *header = request_start(request, type, flags, sizeof(*header));

	header->ifa_family = address_family(&place->address);
	header->ifa_prefixlen = address_size(&place->address) * 8;
	header->ifa_index = place->ifindex;
	request_put_address(request, IFA_LOCAL, &place->address);
	request_put_address(request, IFA_ADDRESS, &place->address);
	return header;
}

static int send_change(struct net *net, struct request *request, const struct entry *place,
		       const char *verb, struct error *error)
{
	const int result = netlink_ask(&net->requests, request, NULL, NULL);
	const struct link *link = net_link_by_index(net, place->ifindex);

	net->addresses_stale = true;
	/* These mean that somebody else was quicker, and an event will bring us back. */
	if (!result || !link || result == -EEXIST || result == -EADDRNOTAVAIL || result == -ENODEV)
		return 0;
	return fail(error, "cannot %s %s on %s: %s", verb, address_text(&place->address).text,
		    link->name, net->requests.refusal);
}

static int add(struct net *net, const struct entry *place, struct error *error)
{
	const struct link *link = net_link_by_index(net, place->ifindex);
	const struct ifa_cacheinfo deprecated = { .ifa_prefered = 0, .ifa_valid = UINT32_MAX };
	struct request request;
	struct ifaddrmsg *header =
		start_change(&request, RTM_NEWADDR, NLM_F_CREATE | NLM_F_EXCL, place);

	/* Each family has its own way to keep an address from being chosen as a source. */
	if (address_is_ipv4(&place->address)) {
		header->ifa_scope = RT_SCOPE_HOST;
	} else {
		mnl_attr_put(&request.header, IFA_CACHEINFO, sizeof(deprecated), &deprecated);
		mnl_attr_put_u32(&request.header, IFA_FLAGS, IFA_F_NODAD | IFA_F_NOPREFIXROUTE);
	}
	mnl_attr_put_u8(&request.header, IFA_PROTO, ANNOUNCED_PROTOCOL);
	if (send_change(net, &request, place, "announce", error))
		return -1;
	if (link && link->arp)
		prober_claim(&net->prober, link, &place->address);
	return 0;
}

static int withdraw(struct net *net, const struct host_address *own, struct error *error)
{
	const struct entry place = { .address = own->address, .ifindex = own->ifindex };
	struct request request;

	start_change(&request, RTM_DELADDR, 0, &place);
	return send_change(net, &request, &place, "withdraw", error);
}

/* Two instances on one host must not take away each other's addresses, over and over. */
static bool is_another_instances(struct net *net, const struct host_address *own,
				 const int *ifindexes, size_t count)
{
	const struct link *link = net_link_by_index(net, own->ifindex);

	for (; link; link = net_link_by_index(net, link->lower)) {
		if (!net_link_now(net, link).xdp)
			continue;
		for (size_t i = 0; i < count; i++)
			if (host_link_stands_on(net, ifindexes[i], link->ifindex))
				return false;
		return true;
	}
	return false;
}

/* One address that fails does not hold up the others. */
static int reconcile(struct net *net, struct table *places, const int *ifindexes, size_t count,
		     struct error *error)
{
	struct entry *place;
	int result = 0;

	for (size_t i = 0; i < net->address_count; i++) {
		const struct host_address *own = &net->addresses[i];

		if (!own->announced)
			continue;
		place = table_find(places, &own->address, own->ifindex);
		if (place)
			place->wanted = false;
		else if (!is_another_instances(net, own, ifindexes, count))
			result |= withdraw(net, own, error);
	}
	LIST_FOREACH(place, &places->entries, in_table)
		if (place->wanted)
			result |= add(net, place, error);
	return result;
}

int announce_addresses(struct net *net, const struct ip_address *addresses, size_t address_count,
		       const int *ifindexes, size_t interface_count, struct error *error)
{
	struct table *places;
	int result;

	if (net->addresses_stale && addresses_read(net, error))
		return -1;
	places = memory_zeroed(1, sizeof(*places));
	for (size_t i = 0; i < address_count; i++) {
		const int ifindex = choose_link(net, &addresses[i], ifindexes, interface_count);
		struct entry *place;

		if (!ifindex || table_find(places, &addresses[i], ifindex))
			continue;
		place = table_add(places, &addresses[i], ifindex, sizeof(*place));
		place->wanted = true;
	}
	result = reconcile(net, places, ifindexes, interface_count, error);
	table_clear(places);
	free(places);
	return result;
}

bool announce_owns(const struct net *net, const struct ip_address *address)
{
	bool owned = false;

	for (size_t i = 0; i < net->address_count; i++) {
		if (!address_equal(&net->addresses[i].address, address))
			continue;
		if (!net->addresses[i].announced)
			return false;
		owned = true;
	}
	return owned;
}
