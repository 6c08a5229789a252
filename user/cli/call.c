// SPDX-License-Identifier: MIT
#include "cli/call.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/memory.h"
#include "control/socket.h"

enum { START_PATIENCE_MS = 100, START_POLL_MS = 5 };

/* Longer than the largest reload takes, so that only a stopped or hung daemon meets it. */
static const struct timeval reply_patience = { .tv_sec = 120 };

/* `ringlb run &` has the socket, and gives it to its group, a moment after the shell goes on. */
static int connect_patiently(const char *path)
{
	int fd = socket_connect(path);

	for (int waited = 0; fd < 0 && waited < START_PATIENCE_MS; waited += START_POLL_MS) {
		usleep(START_POLL_MS * 1000);
		fd = socket_connect(path);
	}
	return fd;
}

static int connect_to_daemon(struct call *call, struct error *error)
{
	const int fd = connect_patiently(call->socket_path);
	struct ucred peer = { 0 };
	socklen_t size = sizeof(peer);

	call->daemon_absent = fd < 0 && (errno == ENOENT || errno == ECONNREFUSED);
	if (call->daemon_absent)
		fail(error,
		     "no daemon is running at %s; start it with `ringlb run`, or give --socket",
		     call->socket_path);
	else if (fd < 0 && errno == EACCES)
		fail(error, "%s: permission denied: " SOCKET_WHO_MAY, call->socket_path);
	else if (fd < 0)
		fail(error, "cannot connect to %s: %m", call->socket_path);
	if (fd < 0)
		return -1;
	getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size);
	call->daemon_pid = peer.pid;
	setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &reply_patience, sizeof(reply_patience));
	setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &reply_patience, sizeof(reply_patience));
	return fd;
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

/* Reads until the daemon closes the connection, and leaves errno at the reason. */
static char *receive_all(int fd)
{
	struct text_buffer buffer;
	FILE *out = text_buffer_open(&buffer);
	char bytes[1 << 16];
	ssize_t size;

	/* Being suspended and resumed interrupts a read that has a time limit. */
	while ((size = read(fd, bytes, sizeof(bytes))) > 0 || (size < 0 && errno == EINTR))
		fwrite(bytes, 1, size > 0 ? size : 0, out);

	const int cause = size ? errno : 0;
	char *text = text_buffer_close(&buffer);

	errno = cause;
	return text;
}

static json_t *receive_reply(struct call *call, int fd)
{
	char *text = receive_all(fd);
	const int cause = errno;
	const size_t length = strcspn(text, "\n");
	const char *attachment = text + length + !!text[length];
	const size_t attached = strlen(attachment);
	json_t *reply = json_loadb(text, length, 0, NULL);

	if (json_get_number(reply, "attached") != (json_int_t)attached) {
		json_decref(reply);
		reply = NULL;
	}
	call->attachment = reply && attached ? memory_copy(attachment, attached + 1, 1) : NULL;
	free(text);
	errno = cause;
	return reply;
}

int call_begin(struct call *call, const struct request *request, struct error *error)
{
	const int fd = connect_to_daemon(call, error);

	if (fd >= 0)
		send_request(fd, request);
	return fd;
}

json_t *call_finish(struct call *call, int fd, const struct request *request, struct error *error)
{
	json_t *reply = receive_reply(call, fd);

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
	close(fd);
	return reply;
}

json_t *call_daemon(struct call *call, const struct request *request, struct error *error)
{
	const int fd = call_begin(call, request, error);

	return fd < 0 ? NULL : call_finish(call, fd, request, error);
}
