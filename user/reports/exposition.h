/* SPDX-License-Identifier: MIT */
/* The gateway in Prometheus's text format. */
#ifndef RINGLB_REPORTS_EXPOSITION_H
#define RINGLB_REPORTS_EXPOSITION_H

#include <event2/buffer.h>

#include "gateway/gateway.h"

/* The exporter_source of a gateway. */
int exposition_write(void *gateway, struct evbuffer *out, struct error *error);

#endif
