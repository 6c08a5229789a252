// SPDX-License-Identifier: MIT
/* A service address must never be on this host while it would answer ARP for it. */
#include "receive/receive.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

#include "base/memory.h"
#include "datapath/receiver.h"
#include "net/announce.h"
#include "net/host.h"
#include "receive/sysctls.h"

enum { LOOPBACK = 1, RP_FILTER_STRICT = 1, RP_FILTER_LOOSE = 2 };

static bool has_address(const struct net *net, const struct link *link)
{
	size_t count;
	const struct host_address *addresses = host_addresses(net, &count);

	for (size_t i = 0; i < count; i++)
		if (addresses[i].ifindex == link->ifindex &&
		    !IN6_IS_ADDR_LINKLOCAL(addresses[i].address.words))
			return true;
	return false;
}

static int choose_links(const struct net *net, const struct receive_spec *spec,
			struct receiver_spec *receiver, struct error *error)
{
	size_t count;
	const struct link *links = net_links(net, &count);

	for (size_t i = 0; i < spec->interface_count; i++) {
		const struct link *link = net_link_by_name(net, spec->interfaces[i]);

		if (!link || !link->ethernet)
			return fail(error,
				    "there is no Ethernet interface %s; `ip link` lists them",
				    spec->interfaces[i]);
		*ARRAY_APPEND(receiver->links, receiver->link_count) = link;
	}
	for (size_t i = 0; i < count && !spec->interface_count; i++)
		if (links[i].ethernet && has_address(net, &links[i]))
			*ARRAY_APPEND(receiver->links, receiver->link_count) = &links[i];
	if (!receiver->link_count)
		return fail(error,
			    "no Ethernet interface has an address; name one with --interface");
	return 0;
}

static int refuse_own_addresses(const struct net *net, const struct receive_spec *spec,
				struct error *error)
{
	size_t count;
	const struct host_address *own = host_addresses(net, &count);

	for (size_t i = 0; i < spec->address_count; i++)
		for (size_t j = 0; j < count; j++)
			if (own[j].ifindex != LOOPBACK &&
			    address_equal(&own[j].address, &spec->addresses[i]))
				return fail(error,
					    "%s is on %s, where this host answers for it; give the "
					    "service's address, not the backend's",
					    address_text(&own[j].address).text,
					    net_link_by_index(net, own[j].ifindex)->name);
	return 0;
}

static long read_sysctl(const char *name)
{
	long value = 0;

	host_sysctl(&value, 1, name);
	return value;
}

/* Of a link's setting and that of `all`, the kernel heeds the greater. */
static int adjust_sysctls(const struct receiver_spec *receiver, bool dry_run, struct remarks *done,
			  struct error *error)
{
	static const char ignore[] = "net/ipv4/conf/all/arp_ignore";
	char name[64];

	if ((!read_sysctl(ignore) && sysctls_change(ignore, 1, dry_run, done, error)) ||
	    sysctls_change("net/ipv4/conf/all/arp_announce", 2, dry_run, done, error))
		return -1;
	/* A client's packet comes in by the balancer's link, which need not be the way back. */
	for (size_t i = 0; i < receiver->link_count; i++) {
		snprintf(name, sizeof(name), "net/ipv4/conf/%s/rp_filter",
			 receiver->links[i]->name);
		if (MAX(read_sysctl(name), read_sysctl("net/ipv4/conf/all/rp_filter")) ==
			    RP_FILTER_STRICT &&
		    sysctls_change(name, RP_FILTER_LOOSE, dry_run, done, error))
			return -1;
	}
	return 0;
}

static int follow_links(const struct net *net, const struct receiver_spec *receiver, bool dry_run,
			struct remarks *done, struct error *error)
{
	const size_t wanted_count = receiver->trusted.count ? receiver->link_count : 0;
	size_t count;
	const struct link *links = net_links(net, &count);

	if (wanted_count && !dry_run && receiver_attach(receiver, error))
		return -1;
	for (const struct link *link = links; link < links + count; link++) {
		bool wanted = false;

		for (size_t i = 0; i < wanted_count; i++)
			wanted |= receiver->links[i] == link;
		if (wanted) {
			remarks_add(done, "%s takes ipip, and gue on port %u", link->name,
				    receiver->gue_port);
		} else if (receiver_is_on(link)) {
			remarks_add(done, "%s no longer takes tunnel packets", link->name);
			if (!dry_run)
				receiver_detach(link);
		}
	}
	return 0;
}

static bool is_listed(const struct receive_spec *spec, const struct ip_address *address)
{
	for (size_t i = 0; i < spec->address_count; i++)
		if (address_equal(&spec->addresses[i], address))
			return true;
	return false;
}

static int follow_addresses(struct net *net, const struct receive_spec *spec, struct remarks *done,
			    struct error *error)
{
	const int loopback = LOOPBACK;
	size_t count;
	const struct host_address *own = host_addresses(net, &count);

	for (size_t i = 0; i < count; i++)
		if (own[i].announced && own[i].ifindex == LOOPBACK &&
		    !is_listed(spec, &own[i].address))
			remarks_add(done, "removed %s from lo", address_text(&own[i].address).text);
	for (size_t i = 0; i < spec->address_count; i++)
		if (!net_is_local(net, &spec->addresses[i]))
			remarks_add(done, "added %s to lo", address_text(&spec->addresses[i]).text);
	return spec->dry_run ? 0
			     : announce_addresses(net, spec->addresses, spec->address_count,
						  &loopback, 1, error);
}

int receive_set_up(const struct receive_spec *spec, struct remarks *done, struct error *error)
{
	struct receiver_spec receiver = {
		spec->addresses, spec->address_count, spec->trusted, spec->gue_port, NULL, 0
	};
	struct net *net = net_open(error);
	bool failed;

	if (!net)
		return -1;
	if (spec->address_count)
		failed = refuse_own_addresses(net, spec, error) ||
			 choose_links(net, spec, &receiver, error) ||
			 follow_links(net, &receiver, spec->dry_run, done, error) ||
			 adjust_sysctls(&receiver, spec->dry_run, done, error) ||
			 follow_addresses(net, spec, done, error);
	else
		failed = follow_links(net, &receiver, spec->dry_run, done, error) ||
			 follow_addresses(net, spec, done, error) ||
			 sysctls_restore(spec->dry_run, done, error);
	free((void *)receiver.links);
	net_close(net);
	return failed ? -1 : 0;
}
