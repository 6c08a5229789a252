/* SPDX-License-Identifier: MIT */
/* This balancer as a member of its fleet: its leases, and the report that the others read. */
#ifndef RINGLB_DAEMON_MEMBERSHIP_H
#define RINGLB_DAEMON_MEMBERSHIP_H

#include "etcd/etcd.h"
#include "gateway/gateway.h"

/* Under the fleet's prefix, each followed by a member's id. */
#define REPORT_KEY "reports/"
#define PRESENCE_KEY "present/"

struct membership;

struct membership *membership_open(struct gateway *gateway, struct etcd *etcd, const char *prefix);
/* Close the etcd client first. The leases are left to lapse, since forwarding goes on. */
void membership_close(struct membership *member);
const char *membership_id(const struct membership *member);
const char *membership_name(const struct membership *member);
/* Renews the leases, and reports having dealt with this revision. Call it once a second. */
void membership_beat(struct membership *member, int64_t revision);
/* As of now. The caller frees it. */
json_t *membership_report(struct membership *member, int64_t revision);

struct drain_key {
	char text[2 * NAME_SIZE];
};

/* What a report's "draining" knows a backend by. Not its name, which may differ between files. */
struct drain_key drain_key(const char *service, const char *address);

#endif
