/* SPDX-License-Identifier: MIT */
/* The replies to `lookup` and `ring`. NULL on failure. */
#ifndef RINGLB_DAEMON_LOOK_H
#define RINGLB_DAEMON_LOOK_H

#include "daemon/gateway.h"
#include "daemon/protocol.h"

json_t *look_at_flow(struct gateway *gateway, const struct request *request, struct error *error);
json_t *look_at_ring(struct gateway *gateway, const struct request *request, struct error *error);

#endif
