/* SPDX-License-Identifier: MIT */
/* Looks on this host for what would make a service's packets vanish. Changes and prints nothing. */
#ifndef RINGLB_DOCTOR_DOCTOR_H
#define RINGLB_DOCTOR_DOCTOR_H

#include "config/model.h"
#include "datapath/datapath.h"
#include "net/net.h"

enum finding_level {
	FINDING_OK,
	FINDING_WARNING, /* may be wrong, or cannot be known from this host */
	FINDING_FAILURE, /* packets are being lost, or will be */
};

struct finding {
	const char *check; /* a fixed word, such as "forwarding" */
	enum finding_level level;
	char what[768];
	char remedy[512]; /* a shell command that mends it on this host; "" when there is none */
};

struct findings {
	struct finding *items;
	size_t count;
};

enum doctor_depth {
	/* For a running daemon: never waits, and needs CAP_NET_ADMIN alone. */
	DOCTOR_QUICK,
	/* Also visits veth peers in other namespaces, which needs root, and waits for next hops. */
	DOCTOR_THOROUGH,
};

/*
 * Each check that applies gives one FINDING_OK, or its warnings and failures. `interfaces` is how
 * a daemon attached them; with no daemon, pass none. It asks `net` for the backends' next hops,
 * and when thorough also calls net_receive(): a daemon may do that before its first publish only.
 */
struct findings doctor_examine(const struct config *config, struct net *net,
			       const struct interface_report *interfaces, size_t interface_count,
			       enum doctor_depth depth);
void findings_free(struct findings *findings);
/* "ok", "warning" or "failure". */
const char *finding_level_name(enum finding_level level);

#endif
