/* SPDX-License-Identifier: MIT */
/* Service addresses on this host's interfaces, so that it answers ARP and NDP for them. */
#ifndef RINGLB_NET_ANNOUNCE_H
#define RINGLB_NET_ANNOUNCE_H

#include "net/net.h"

/*
 * Makes these addresses, which may repeat, the only ones that ringlb announces. Each goes on the
 * interface whose subnet holds it (a VLAN or macvlan on top of one counts), else on the first. The
 * kernel keeps a mark on ours, so they are known after a restart; one that the operator put on
 * any interface is left alone. Does nothing when nothing differs, so call it after every change of
 * the config or the network. Pass no addresses to take ours away; those on some other interface
 * that still has an XDP program are another instance's, and stay.
 *
 * Needs CAP_NET_ADMIN.
 */
int announce_addresses(struct net *net, const struct ip_address *addresses, size_t address_count,
		       const int *ifindexes, size_t interface_count, struct error *error);
/* Whether the host has this address only because ringlb announces it. */
bool announce_owns(const struct net *net, const struct ip_address *address);

#endif
