/* SPDX-License-Identifier: MIT */
/* One line of `ipvsadm-save -n`, split into its options. */
#ifndef RINGLB_IMPORT_RULE_H
#define RINGLB_IMPORT_RULE_H

#include "base/error.h"

enum rule_option {
	RULE_ADD_SERVICE,
	RULE_ADD_SERVER,
	RULE_TCP,
	RULE_UDP,
	RULE_SCTP,
	RULE_FWMARK,
	RULE_IPV6,
	RULE_SCHEDULER,
	RULE_SCHEDULER_FLAGS,
	RULE_PERSISTENT,
	RULE_NETMASK,
	RULE_ENGINE,
	RULE_ONE_PACKET,
	RULE_SERVER,
	RULE_DIRECT,
	RULE_TUNNEL,
	RULE_MASQUERADE,
	RULE_WEIGHT,
	RULE_UPPER_THRESHOLD,
	RULE_LOWER_THRESHOLD,
	RULE_TUNNEL_TYPE,
	RULE_TUNNEL_PORT,
	RULE_NO_CHECKSUM,
	RULE_CHECKSUM,
	RULE_REMOTE_CHECKSUM,
	RULE_OPTION_COUNT,
};

struct rule {
	const char *values[RULE_OPTION_COUNT]; /* "" for a switch; NULL when not given */
};

/* The rule points into the line, which is cut up. A blank line or a comment adds nothing. */
int rule_parse(struct rule *rule, char *line, struct error *error);

#endif
