// SPDX-License-Identifier: MIT
/* The `tcp` and `udp` probes, each run on a socket of its own, and `icmp`, on a shared one. */
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "config/check.h"
#include "health/internal.h"

/* PROXY v2: the signature, the LOCAL command, which is meant for health checks, and no addresses.
 */
static const uint8_t proxy_header[] = { '\r', '\n', '\r', '\n', 0,    '\r', '\n', 'Q',
					'U',  'I',  'T',  '\n', 0x20, 0,    0,	  0 };

/* For a TCP socket that has become writable. Returns 0 or an errno. */
int socket_greet(const struct probe *probe)
{
	const int fd = event_get_fd(probe->socket);
	int failure = 0;

	getsockopt(fd, SOL_SOCKET, SO_ERROR, &failure, &(socklen_t){ sizeof(failure) });
	if (!failure && probe->proxied &&
	    send(fd, proxy_header, sizeof(proxy_header), MSG_NOSIGNAL) < 0)
		return errno;
	return failure;
}

static void on_connected(int fd, short what, void *probe)
{
	/* A reset leaves no socket in TIME-WAIT, where thousands a second would pile up. */
	const struct linger reset = { .l_onoff = true };
	const int failure = socket_greet(probe);

	(void)what;
	setsockopt(fd, SOL_SOCKET, SO_LINGER, &reset, sizeof(reset));
	if (failure)
		probe_fail_by_errno(probe, failure);
	else
		probe_finish(probe, OUTCOME_PASSED, "connected");
}

static void on_datagram(int fd, short what, void *context)
{
	struct probe *probe = context;
	const struct check_bytes expected = check_unescape(probe->check->expect);
	char answer[UINT16_MAX];
	const ssize_t size = recv(fd, answer, sizeof(answer), 0);

	(void)what;
	if (size < 0)
		probe_fail_by_errno(probe, errno);
	else if (memmem(answer, size, expected.bytes, expected.size))
		probe_finish(probe, OUTCOME_PASSED, "answered");
	else
		probe_finish(probe, OUTCOME_FAILED, "the answer lacks '%s'", probe->check->expect);
}

/* Connects, and for UDP sends the datagram. Sets errno. */
int socket_ask(struct probe *probe, event_callback_fn on_ready)
{
	const union socket_address to = socket_address_of(&probe->key.address, probe->port);
	const struct check_bytes datagram = check_unescape(probe->check->send);
	const bool tcp = probe->type != CHECK_UDP && probe->type != CHECK_UDP_PORT;
	const int fd = socket(to.any.sa_family,
			      (tcp ? SOCK_STREAM : SOCK_DGRAM) | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

	if (fd >= 0)
		probe->socket = event_new(probe->health->base, fd, tcp ? EV_WRITE : EV_READ,
					  on_ready, probe);
	if (fd < 0 || (connect(fd, &to.any, sizeof(to)) && errno != EINPROGRESS) ||
	    (!tcp && send(fd, datagram.bytes, datagram.size, 0) < 0))
		return -1;
	return event_add(probe->socket, NULL);
}

static void sockets_start(struct probe *probe)
{
	if (socket_ask(probe, probe->type == CHECK_TCP ? on_connected : on_datagram))
		probe_fail_by_errno(probe, errno);
}

/* Returns the run's socket, for the caller to close, or -1. */
int socket_take(struct probe *probe)
{
	if (!probe->socket)
		return -1;

	const int fd = event_get_fd(probe->socket);

	event_free(probe->socket);
	probe->socket = NULL;
	return fd;
}

static void sockets_stop(struct probe *probe)
{
	if (probe->socket)
		close(socket_take(probe));
}

const struct probe_kind socket_probes = { .start = sockets_start, .stop = sockets_stop };

static void on_echo(struct question *question, bool refused)
{
	(void)refused;
	probe_finish(CONTAINER_OF(question, struct probe, question), OUTCOME_PASSED, "answered");
}

static void echo_start(struct probe *probe)
{
	probe->question = (struct question){ .peer = probe->key.address, .answered = on_echo };
	wire_enrol(probe->health, &probe->question);
	if (wire_send_echo(probe->health, &probe->question))
		probe_fail_by_errno(probe, errno);
}

static void echo_stop(struct probe *probe)
{
	wire_forget(probe->health, &probe->question);
}

const struct probe_kind echo_probes = { .start = echo_start, .stop = echo_stop };
