/* SPDX-License-Identifier: MIT */
/* A changing command, from its request to its reply. */
#ifndef RINGLB_DAEMON_CHANGE_H
#define RINGLB_DAEMON_CHANGE_H

#include "control/protocol.h"
#include "gateway/gateway.h"

struct change;

/* Makes and logs the change, or in a dry run only checks it. NULL when it is refused. */
struct change *change_make(struct gateway *gateway, const struct request *request,
			   const char *author, struct error *error);
bool change_adds_backends(const struct change *change);
/* Frees the change. Call it once next hops have had time to answer, since it tells of them. */
json_t *change_reply(struct gateway *gateway, struct change *change);

/*
 * change_make() in two steps, for a fleet, which must agree in between. The plan builds on the
 * `shared` changes, or without them on this gateway's own, and changes nothing.
 */
struct change *change_plan(struct gateway *gateway, const struct changes *shared,
			   const struct request *request, struct error *error);
const struct config *change_config(const struct change *change);
const struct selection *change_named(const struct change *change);
int change_carry_out(struct gateway *gateway, struct change *change, const struct request *request,
		     const char *author, struct error *error);
void change_free(struct change *change);
/* Makes and logs what others have changed, and cuts these backends if they are removed. */
int change_adopt(struct gateway *gateway, const struct changes *shared,
		 const struct selection *cuts, const char *author, struct error *error);

#endif
