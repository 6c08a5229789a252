/* SPDX-License-Identifier: MIT */
/*
 * Host routes for a routing daemon to export. They lie in a table that no rule consults, so they
 * steer nothing on this host. Changing them needs CAP_NET_ADMIN.
 */
#ifndef RINGLB_NET_EXPORT_H
#define RINGLB_NET_EXPORT_H

#include "net/net.h"

/* Below 253, which is all that FRR can import. */
enum { EXPORT_TABLE = 114 };

struct exports {
	uint32_t metric; /* tells the routes of two instances on one host apart */
	struct ip_address *addresses;
	size_t count;
};

/* None yet, for the instance that has this pin directory, which must exist. Free `addresses`. */
struct exports exports_of(const char *pin_dir);
bool exports_have(const struct exports *exports, const struct ip_address *address);
/* Replaces the addresses with those that the kernel has. */
int exports_read(struct net *net, struct exports *exports, struct error *error);
/* Makes the kernel, which has `present`, have `wanted`. One failure holds up no other route. */
int exports_change(struct net *net, const struct exports *present, const struct exports *wanted,
		   struct error *error);

#endif
