/* SPDX-License-Identifier: MIT */
/* `ringlb run`: one thread and one event loop around the gateway. */
#ifndef RINGLB_DAEMON_DAEMON_H
#define RINGLB_DAEMON_DAEMON_H

#include "gateway/gateway.h"

/* Returns 0 on SIGTERM or SIGINT. Forwarding goes on, however it returns. */
int daemon_run(const struct gateway_options *options, const char *socket_path, struct error *error);

#endif
