// SPDX-License-Identifier: MIT
#include "cli/call.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "daemon/control.h"

/* Longer than the largest reload takes, so that only a stopped or hung daemon meets it. */
static const struct timeval reply_patience = { .tv_sec = 120 };

static FILE *connect_to_daemon(struct call *call, struct error *error)
{
	const int fd = control_connect(call->socket_path);
	struct ucred peer = { 0 };
	socklen_t size = sizeof(peer);

	call->daemon_absent = fd < 0 && (errno == ENOENT || errno == ECONNREFUSED);
	if (call->daemon_absent)
		fail(error,
		     "no daemon is running at %s; start it with `ringlb run`, or give --socket",
		     call->socket_path);
	else if (fd < 0 && errno == EACCES)
		fail(error, "%s: permission denied: " CONTROL_WHO_MAY, call->socket_path);
	else if (fd < 0)
		fail(error, "cannot connect to %s: %m", call->socket_path);
	if (fd < 0)
		return NULL;
	getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size);
	call->daemon_pid = peer.pid;
	setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &reply_patience, sizeof(reply_patience));
	setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &reply_patience, sizeof(reply_patience));
	return fdopen(fd, "r");
}

static bool send_all(int fd, const char *text)
{
	for (ssize_t sent; *text; text += sent) {
		sent = send(fd, text, strlen(text), MSG_NOSIGNAL);
		if (sent < 0)
			return false;
	}
	return true;
}

/* A failure shows in the reply: a daemon that refuses early stops reading, and says why. */
static void send_request(int fd, const struct request *request)
{
	json_t *document = request_to_json(request);
	char *line = json_dumps(document, JSON_COMPACT);

	if (send_all(fd, line))
		send_all(fd, "\n");
	free(line);
	json_decref(document);
}

static json_t *receive_reply(FILE *stream)
{
	json_t *reply;

	/* Being suspended and resumed interrupts a read that has a time limit. */
	do {
		clearerr(stream);
		errno = 0;
		reply = json_loadf(stream, JSON_DISABLE_EOF_CHECK, NULL);
	} while (!reply && errno == EINTR);
	return reply;
}

json_t *call_daemon(struct call *call, const struct request *request, struct error *error)
{
	FILE *stream = connect_to_daemon(call, error);
	json_t *reply;

	if (!stream)
		return NULL;
	send_request(fileno(stream), request);
	reply = receive_reply(stream);
	if (!reply) {
		call->daemon_absent = errno != EAGAIN;
		fail(error, "the daemon at %s %s%s", call->socket_path,
		     call->daemon_absent ? "went away before it replied" : "does not reply",
		     request_changes_config(request)
			     ? "; `ringlb status` will show whether the change was made"
			     : "");
	} else if (json_object_get(reply, "error")) {
		fail(error, "%s", json_get_text(reply, "error"));
		json_decref(reply);
		reply = NULL;
	}
	fclose(stream);
	return reply;
}
