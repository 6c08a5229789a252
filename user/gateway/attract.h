/* SPDX-License-Identifier: MIT */
/* Whether this balancer should get traffic: as routes for BIRD, and as a verdict for keepalived. */
#ifndef RINGLB_GATEWAY_ATTRACT_H
#define RINGLB_GATEWAY_ATTRACT_H

#include "control/protocol.h"
#include "gateway/gateway.h"

/* Makes the routes of `announce: route` follow the data path. */
int attract_follow(struct gateway *gateway, struct error *error);
/* The replies to `status --ready`, and to `withdraw` and `announce`. NULL on failure. */
json_t *attract_verdict(struct gateway *gateway, const char *name, struct error *error);
json_t *attract_command(struct gateway *gateway, const struct request *request, const char *author,
			struct error *error);

#endif
