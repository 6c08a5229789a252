/* SPDX-License-Identifier: MIT */
/* The ports that this host uses itself, which a service on its address would take from it. */
#ifndef RINGLB_NET_PORTS_H
#define RINGLB_NET_PORTS_H

#include "base/address.h"
#include "base/error.h"

/*
 * The lowest of these ports on which a listening TCP socket, or a bound UDP socket, receives for
 * this address, be it by a wildcard. Returns that port, 0 for none, or -1. `protocol` is
 * IPPROTO_TCP or IPPROTO_UDP. Needs no capability.
 */
int ports_find_listener(const struct ip_address *address, int protocol, struct port_range ports,
			struct error *error);
/* The ports that this host's outgoing connections come from, in both families. */
int ports_ephemeral(struct port_range *ports, struct error *error);

#endif
