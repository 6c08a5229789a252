/* SPDX-License-Identifier: MIT */
/* The members of a fleet, as their reports in etcd show them: an object of reports by id. */
#ifndef RINGLB_DAEMON_ROSTER_H
#define RINGLB_DAEMON_ROSTER_H

#include "daemon/membership.h"

/* From the entries under the fleet's prefix. This member's own report is made afresh. */
json_t *roster_read(const json_t *entries, const char *prefix, struct membership *self,
		    int64_t revision);
/* Whether all have the same services in their files. */
bool roster_files_agree(json_t *roster, bool count_silent);
/* The members for `ringlb fleet`, each with its flows on the backends of these selection keys. */
json_t *roster_members(json_t *roster, int64_t revision, const json_t *selection_keys);

#endif
