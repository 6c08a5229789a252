/* SPDX-License-Identifier: MIT */
/* One request to the daemon, and its reply. */
#ifndef RINGLB_CLI_CALL_H
#define RINGLB_CLI_CALL_H

#include <sys/types.h>

#include "control/protocol.h"

struct call {
	const char *socket_path;
	/* What the last call found out: */
	bool daemon_absent; /* there was none, or it went away before it replied */
	pid_t daemon_pid;
	char *attachment; /* of the reply, for the caller to free; else NULL */
};

/* NULL when the daemon refuses, too. */
json_t *call_daemon(struct call *call, const struct request *request, struct error *error);
/* The same in two halves, between which the caller can poll the connection. -1 on failure. */
int call_begin(struct call *call, const struct request *request, struct error *error);
/* Closes the connection. */
json_t *call_finish(struct call *call, int fd, const struct request *request, struct error *error);

#endif
