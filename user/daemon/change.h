/* SPDX-License-Identifier: MIT */
/* A changing command, from its request to its reply. */
#ifndef RINGLB_DAEMON_CHANGE_H
#define RINGLB_DAEMON_CHANGE_H

#include "daemon/gateway.h"
#include "daemon/protocol.h"

struct change;

/* Makes and logs the change, or in a dry run only checks it. NULL when it is refused. */
struct change *change_make(struct gateway *gateway, const struct request *request,
			   const char *author, struct error *error);
bool change_adds_backends(const struct change *change);
/* Frees the change. Call it once next hops have had time to answer, since it tells of them. */
json_t *change_reply(struct gateway *gateway, struct change *change);

#endif
