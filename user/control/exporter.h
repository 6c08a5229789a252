/* SPDX-License-Identifier: MIT */
/* The HTTP server behind the config's `metrics`. */
#ifndef RINGLB_CONTROL_EXPORTER_H
#define RINGLB_CONTROL_EXPORTER_H

#include <event2/buffer.h>
#include <event2/event.h>

#include "config/model.h"

struct exporter;

/* Writes the page, or fails and writes nothing. */
typedef int exporter_source(void *context, struct evbuffer *out, struct error *error);

/* Listens nowhere yet. */
struct exporter *exporter_open(struct event_base *base, exporter_source *source, void *context);
void exporter_close(struct exporter *exporter);
/* Takes a step for the clients, without waiting. Call it often while the loop cannot run. */
void exporter_attend(struct exporter *exporter);
/* Whether exporter_follow() would succeed. Changes nothing. */
int exporter_check(const struct exporter *exporter, const struct listen_address *endpoint,
		   struct error *error);
/* Listens there and nowhere else; nowhere for port 0. Call it again after a failure. */
int exporter_follow(struct exporter *exporter, const struct listen_address *endpoint,
		    struct error *error);

#endif
