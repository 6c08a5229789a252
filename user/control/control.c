// SPDX-License-Identifier: MIT
/*
 * Nothing here blocks. Each client has a time limit for its request and another for the reply.
 * Root and the group have a pool of clients each, bounded in number and in buffered bytes; a full
 * pool drops its oldest client, so those that linger lose their place to those that do not.
 */
#include "control/control.h"

#include <errno.h>
#include <event2/buffer.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/log.h"
#include "base/memory.h"

enum { POOL_CLIENTS = 128, POOL_BYTES = 32 << 20 };

static const struct timeval client_patience = { .tv_sec = 10 };
static const struct timeval accept_pause = { .tv_usec = 100000 };

struct client {
	TAILQ_ENTRY(client) link;
	struct control *control;
	struct pool *pool;
	int fd;
	uid_t user;
	bool held; /* by the handler, which still owes the reply */
	struct evbuffer *buffer;
	struct event *readable, *writable, *timeout;
};

TAILQ_HEAD(pool, client);

struct control {
	struct event_base *base;
	const char *path;
	int fd;
	int file; /* the socket's inode, which its path may stop leading to once root is given up */
	gid_t group;
	struct event *acceptable, *resume;
	bool accept_failing;
	struct pool root_clients, group_clients; /* oldest first */
	size_t turn;				 /* of control_attend() */
	control_handler *handler;
	void *context;
};

static void client_free(struct client *client)
{
	TAILQ_REMOVE(client->pool, client, link);
	event_free(client->readable);
	event_free(client->writable);
	event_free(client->timeout);
	evbuffer_free(client->buffer);
	close(client->fd);
	free(client);
}

/* Drops old clients until the pool is within its bounds. Returns whether it is. */
static bool pool_trim(struct pool *pool, const struct client *spared)
{
	size_t count = 0, bytes = 0;
	struct client *client, *next;

	TAILQ_FOREACH(client, pool, link) {
		count++;
		bytes += evbuffer_get_length(client->buffer);
	}
	for (client = TAILQ_FIRST(pool); client; client = next) {
		next = TAILQ_NEXT(client, link);
		if (client == spared || client->held)
			continue;
		if (count > POOL_CLIENTS ||
		    (bytes > POOL_BYTES && evbuffer_get_length(client->buffer))) {
			count--;
			bytes -= evbuffer_get_length(client->buffer);
			client_free(client);
		}
	}
	return count <= POOL_CLIENTS;
}

static bool should_retry(void)
{
	return errno == EAGAIN || errno == EINTR;
}

static void on_writable(int fd, short what, void *context)
{
	struct client *client = context;

	(void)what;
	if ((evbuffer_write(client->buffer, fd) < 0 && !should_retry()) ||
	    !evbuffer_get_length(client->buffer)) {
		client_free(client);
		return;
	}
	event_add(client->writable, NULL);
	pool_trim(client->pool, client);
}

static void send_reply(struct client *client, char *line, const char *attachment)
{
	client->held = false;
	evbuffer_drain(client->buffer, evbuffer_get_length(client->buffer));
	evbuffer_add(client->buffer, line, strlen(line));
	free(line);
	evbuffer_add(client->buffer, "\n", 1);
	evbuffer_add(client->buffer, attachment, strlen(attachment));
	event_del(client->readable);
	event_add(client->timeout, &client_patience);
	on_writable(client->fd, EV_WRITE, client);
}

void control_reply_text(struct client *client, char *line)
{
	send_reply(client, line, "");
}

void control_reply_with(struct client *client, json_t *reply, const char *attachment)
{
	if (*attachment)
		json_object_set_new(reply, "attached",
				    json_integer((json_int_t)strlen(attachment)));
	/* The client takes an empty line for a daemon that went away. */
	send_reply(client, json_dumps(reply, JSON_COMPACT) ?: memory_zeroed(1, 1), attachment);
	json_decref(reply);
}

void control_reply(struct client *client, json_t *reply)
{
	control_reply_with(client, reply, "");
}

void control_refuse(struct client *client, const struct error *error)
{
	control_reply(client, json_pack("{ss}", "error", error->text));
}

void control_conclude(struct client *client, json_t *reply, const struct error *error)
{
	if (reply)
		control_reply(client, reply);
	else
		control_refuse(client, error);
}

uid_t control_client_user(const struct client *client)
{
	return client->user;
}

/* Returns the request's document once it is all there. Otherwise the client may be gone. */
static json_t *receive(struct client *client, struct request *request)
{
	const int received = evbuffer_read(client->buffer, client->fd, -1);
	const bool ended = !received || (received < 0 && !should_retry());
	const ssize_t length = evbuffer_search(client->buffer, "\n", 1, NULL).pos;
	json_t *document = NULL;
	struct error error;

	if (evbuffer_get_length(client->buffer) > MAX_REQUEST_BYTES) {
		fail(&error, "a request is at most %d KiB", MAX_REQUEST_BYTES >> 10);
	} else if (length >= 0) {
		document = request_parse((const char *)evbuffer_pullup(client->buffer, -1),
					 (size_t)length, request, &error);
	} else {
		if (ended)
			client_free(client);
		return NULL;
	}
	if (!document)
		control_refuse(client, &error);
	return document;
}

static void on_readable(int fd, short what, void *context)
{
	struct client *client = context;
	struct request request;
	json_t *document = receive(client, &request);

	(void)fd, (void)what;
	if (!document)
		return;
	event_del(client->readable);
	event_del(client->timeout);
	client->held = true;
	client->control->handler(client->control->context, client, &request);
	json_decref(document);
}

static void on_timeout(int fd, short what, void *client)
{
	(void)fd, (void)what;
	client_free(client);
}

/* By the groups that the peer had when it connected, not by those of its account. */
static bool is_member(int fd, const struct ucred *peer, gid_t group)
{
	gid_t *groups = memory_zeroed(NGROUPS_MAX, sizeof(*groups));
	socklen_t size = NGROUPS_MAX * sizeof(*groups);
	bool member = peer->gid == group;

	if (!getsockopt(fd, SOL_SOCKET, SO_PEERGROUPS, groups, &size))
		for (size_t i = 0; i < size / sizeof(*groups); i++)
			member |= groups[i] == group;
	free(groups);
	return member && group != NO_GROUP;
}

static struct client *client_new(struct control *control, int fd, uid_t user)
{
	struct client *client = memory_zeroed(1, sizeof(*client));

	client->control = control;
	client->pool = user ? &control->group_clients : &control->root_clients;
	client->fd = fd;
	client->user = user;
	client->buffer = evbuffer_new();
	client->readable = event_new(control->base, fd, EV_READ | EV_PERSIST, on_readable, client);
	client->writable = event_new(control->base, fd, EV_WRITE, on_writable, client);
	client->timeout = evtimer_new(control->base, on_timeout, client);
	TAILQ_INSERT_TAIL(client->pool, client, link);
	event_add(client->readable, NULL);
	event_add(client->timeout, &client_patience);
	return client;
}

static void admit(struct control *control, int fd)
{
	struct ucred peer = { .uid = (uid_t)-1, .gid = NO_GROUP };
	socklen_t size = sizeof(peer);
	const bool known = !getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size);
	struct client *client = client_new(control, fd, peer.uid);
	struct error error;

	if (!known || (peer.uid && !is_member(fd, &peer, control->group))) {
		fail(&error, "permission denied: " SOCKET_WHO_MAY);
		control_refuse(client, &error);
	} else if (!pool_trim(client->pool, client)) {
		fail(&error, "the daemon has %d commands under way; try again", POOL_CLIENTS);
		control_refuse(client, &error);
	}
}

void control_hold(struct control *control, const struct timeval *time)
{
	event_del(control->acceptable);
	event_add(control->resume, time);
}

/* One at a time, so that a client is read before many newer ones can push it out. */
static void on_acceptable(int listener, short what, void *context)
{
	const int fd = accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
	struct control *control = context;

	(void)what;
	if (fd >= 0) {
		control->accept_failing = false;
		admit(control, fd);
	} else if (!should_retry() && errno != ECONNABORTED) {
		/* Out of descriptors, the listener stays readable and would spin the loop. */
		if (!control->accept_failing)
			log_line("cannot accept a command on %s: %m", control->path);
		control->accept_failing = true;
		control_hold(control, &accept_pause);
	}
}

static void attend(struct client *client, control_stand_in *stand_in, void *context)
{
	struct request request;
	json_t *document;
	char *reply;

	if (client->held)
		return;
	if (event_pending(client->writable, EV_WRITE, NULL)) {
		on_writable(client->fd, EV_WRITE, client);
		return;
	}
	document = receive(client, &request);
	if (!document)
		return;
	reply = stand_in(context, &request);
	if (reply) {
		control_reply_text(client, reply);
	} else {
		event_del(client->timeout);
		event_active(client->readable, EV_READ, 0);
	}
	json_decref(document);
}

/* One client a call, each in turn, since attending to one may drop any other. */
static void attend_next(struct pool *pool, size_t turn, control_stand_in *stand_in, void *context)
{
	struct client *client;
	size_t count = 0;

	TAILQ_FOREACH(client, pool, link)
		count++;
	if (!count)
		return;
	for (client = TAILQ_FIRST(pool), turn %= count; turn; turn--)
		client = TAILQ_NEXT(client, link);
	attend(client, stand_in, context);
}

void control_attend(struct control *control, control_stand_in *stand_in, void *context)
{
	on_acceptable(control->fd, EV_READ, control);
	attend_next(&control->root_clients, control->turn, stand_in, context);
	attend_next(&control->group_clients, control->turn++, stand_in, context);
}

static void on_resume(int fd, short what, void *context)
{
	const struct control *control = context;

	(void)fd, (void)what;
	event_add(control->acceptable, NULL);
}

struct control *control_open(struct event_base *base, const char *path, control_handler *handler,
			     void *context, struct error *error)
{
	const int fd = socket_listen(path, error);
	struct control *control;

	if (fd < 0)
		return NULL;
	control = memory_zeroed(1, sizeof(*control));
	*control = (struct control){
		.base = base,
		.path = path,
		.fd = fd,
		.file = open(path, O_PATH | O_NOFOLLOW | O_CLOEXEC),
		.group = NO_GROUP,
		.acceptable = event_new(base, fd, EV_READ | EV_PERSIST, on_acceptable, control),
		.resume = evtimer_new(base, on_resume, control),
		.handler = handler,
		.context = context,
	};
	TAILQ_INIT(&control->root_clients);
	TAILQ_INIT(&control->group_clients);
	event_add(control->acceptable, NULL);
	return control;
}

static void pool_free(struct pool *pool)
{
	for (struct client *client = TAILQ_FIRST(pool), *next; client; client = next) {
		next = TAILQ_NEXT(client, link);
		client_free(client);
	}
}

void control_close(struct control *control)
{
	if (!control)
		return;
	unlink(control->path);
	pool_free(&control->root_clients);
	pool_free(&control->group_clients);
	event_free(control->acceptable);
	event_free(control->resume);
	close(control->file);
	close(control->fd);
	free(control);
}

int control_set_group(struct control *control, gid_t group, struct error *error)
{
	if (group == control->group)
		return 0;
	control->group = group;
	if (fchownat(control->file, "", (uid_t)-1, group == NO_GROUP ? 0 : group, AT_EMPTY_PATH))
		return fail(error, "cannot give %s to its group: %m", control->path);
	return 0;
}
