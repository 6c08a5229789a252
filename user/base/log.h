/* SPDX-License-Identifier: MIT */
/* The daemon's log: one line on standard error for each thing that an operator should know. */
#ifndef RINGLB_BASE_LOG_H
#define RINGLB_BASE_LOG_H

#include "base/error.h"

void log_line(const char *format, ...) PRINTF(1);

/* What a line is about, for programs that follow the log. Any member may be NULL. */
struct log_subject {
	const char *service, *backend, *event;
};

void log_change(struct log_subject subject, const char *format, ...) PRINTF(2);

typedef void log_listener(void *context, struct log_subject subject, const char *line);
/* Has every later line told to this listener too; NULL for none. */
void log_listen(log_listener *listener, void *context);

#endif
