/* SPDX-License-Identifier: MIT */
/* The gateway in Prometheus's text format. */
#ifndef RINGLB_DAEMON_EXPOSITION_H
#define RINGLB_DAEMON_EXPOSITION_H

#include <event2/buffer.h>

#include "daemon/gateway.h"

/* A failure writes nothing. */
int exposition_write(struct gateway *gateway, struct evbuffer *out, struct error *error);

#endif
