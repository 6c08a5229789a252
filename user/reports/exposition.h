/* SPDX-License-Identifier: MIT */
/* The gateway in Prometheus's text format. */
#ifndef RINGLB_REPORTS_EXPOSITION_H
#define RINGLB_REPORTS_EXPOSITION_H

#include <event2/buffer.h>

#include "gateway/gateway.h"

/* An exporter_source, whose context is the gateway. */
int exposition_write(void *context, struct evbuffer *out, struct error *error);

#endif
