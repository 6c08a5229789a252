// SPDX-License-Identifier: MIT
/* A backend that says who it is, and takes and gives bulk data. */
#include <err.h>
#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/event.h>
#include <event2/listener.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "base/memory.h"
#include "traffic.h"

struct connection {
	struct bufferevent *stream;
	struct message message;
	XXH64_state_t *hash; /* during a transfer */
	uint64_t transferred;
	bool closing;
};

static const char *backend_name;
static char chunk[CHUNK_SIZE];

/* The sockets are dual-stack, so IPv4 comes mapped, as struct ip_address has it too. */
static struct address_text describe(const struct sockaddr_in6 *endpoint)
{
	struct ip_address address = address_from_bytes(AF_INET6, &endpoint->sin6_addr);
	uint16_t port = ntohs(endpoint->sin6_port);

	return endpoint_text(&address, (struct port_range){ port, port });
}

static void sign(struct message *message, const struct sockaddr_in6 *server,
		 const struct sockaddr_in6 *client)
{
	snprintf(message->backend, sizeof(message->backend), "%s", backend_name);
	message->server = describe(server);
	message->client = describe(client);
}

static void answer(struct connection *connection)
{
	int fd = bufferevent_getfd(connection->stream);
	union socket_address server = {}, client = {};

	if (connection->hash) {
		connection->message.bytes = connection->transferred;
		connection->message.hash = XXH64_digest(connection->hash);
		XXH64_freeState(connection->hash);
		connection->hash = NULL;
	}
	getsockname(fd, &server.any, &(socklen_t){ sizeof(server) });
	getpeername(fd, &client.any, &(socklen_t){ sizeof(client) });
	sign(&connection->message, &server.ipv6, &client.ipv6);
	bufferevent_write(connection->stream, &connection->message, sizeof(connection->message));
}

static void connection_free(struct connection *connection)
{
	bufferevent_free(connection->stream);
	XXH64_freeState(connection->hash);
	free(connection);
}

static bool is_transferring(const struct connection *connection, enum request direction)
{
	return connection->hash && connection->message.request == direction;
}

static void count_chunk(struct connection *connection, size_t size)
{
	XXH64_update(connection->hash, chunk, size);
	connection->transferred += size;
}

static void on_written(struct bufferevent *stream, void *context)
{
	struct connection *connection = context;
	size_t size = MIN(sizeof(chunk), connection->message.bytes - connection->transferred);

	if (connection->closing) {
		connection_free(connection);
	} else if (is_transferring(connection, REQUEST_DOWNLOAD)) {
		pattern_fill(chunk, size, connection->transferred);
		count_chunk(connection, size);
		bufferevent_write(stream, chunk, size);
		if (connection->transferred == connection->message.bytes)
			answer(connection);
	}
}

static void on_readable(struct bufferevent *stream, void *context)
{
	struct connection *connection = context;
	struct evbuffer *input = bufferevent_get_input(stream);

	while (!connection->hash && evbuffer_get_length(input) >= sizeof(connection->message)) {
		bufferevent_read(stream, &connection->message, sizeof(connection->message));
		if (connection->message.request <= REQUEST_LAST_IDENTITY) {
			answer(connection);
			connection->closing = connection->message.request == REQUEST_LAST_IDENTITY;
			continue;
		}
		connection->hash = XXH64_createState();
		XXH64_reset(connection->hash, 0);
		connection->transferred = 0;
		bufferevent_trigger(stream, EV_WRITE, BEV_TRIG_DEFER_CALLBACKS);
	}
	while (is_transferring(connection, REQUEST_UPLOAD) && evbuffer_get_length(input))
		count_chunk(connection, bufferevent_read(stream, chunk, sizeof(chunk)));
}

static void on_ended(struct bufferevent *stream __attribute__((unused)), short what, void *context)
{
	struct connection *connection = context;

	if (what & BEV_EVENT_EOF && is_transferring(connection, REQUEST_UPLOAD)) {
		answer(connection);
		connection->closing = true;
	} else {
		connection_free(connection);
	}
}

static void on_accepted(struct evconnlistener *listener, int fd,
			struct sockaddr *peer __attribute__((unused)),
			int peer_size __attribute__((unused)),
			void *context __attribute__((unused)))
{
	struct connection *connection = memory_zeroed(1, sizeof(*connection));

	connection->stream = bufferevent_socket_new(evconnlistener_get_base(listener), fd,
						    BEV_OPT_CLOSE_ON_FREE);
	bufferevent_setcb(connection->stream, on_readable, on_written, on_ended, connection);
	bufferevent_enable(connection->stream, EV_READ);
}

/* The answer leaves from the address that was asked, which with direct return is the service's. */
static void on_datagram(int fd, short what __attribute__((unused)),
			void *context __attribute__((unused)))
{
	static union {
		struct message message;
		char bytes[MAX_DATAGRAM];
	} datagram;
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(struct in6_pktinfo))];
	union socket_address server = {}, client;
	struct iovec data = { &datagram, sizeof(datagram) };
	struct msghdr header = { .msg_name = &client,
				 .msg_namelen = sizeof(client),
				 .msg_iov = &data,
				 .msg_iovlen = 1,
				 .msg_control = control,
				 .msg_controllen = sizeof(control) };
	struct in6_pktinfo *arrival = (void *)CMSG_DATA((struct cmsghdr *)control);
	ssize_t size = recvmsg(fd, &header, 0);

	if (size < (ssize_t)sizeof(datagram.message))
		return;
	getsockname(fd, &server.any, &(socklen_t){ sizeof(server) });
	server.ipv6.sin6_addr = arrival->ipi6_addr;
	arrival->ipi6_ifindex = 0; /* it may have come out of a tunnel */
	sign(&datagram.message, &server.ipv6, &client.ipv6);
	data.iov_len = size;
	sendmsg(fd, &header, 0);
}

static int bound_socket(int type, long port)
{
	union socket_address any = { .ipv6 = { .sin6_family = AF_INET6,
					       .sin6_port = htons(port) } };
	int fd = socket(AF_INET6, type | SOCK_NONBLOCK, 0);
	int on = 1, room = 8 << 20;

	if (type == SOCK_DGRAM) {
		setsockopt(fd, IPPROTO_IPV6, IPV6_RECVPKTINFO, &on, sizeof(on));
		/* So that a lost datagram is the network's fault, not a busy server's. */
		setsockopt(fd, SOL_SOCKET, SO_RCVBUFFORCE, &room, sizeof(room));
	} else {
		setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on));
	}
	if (bind(fd, &any.any, sizeof(any)))
		err(1, "port %ld", port);
	return fd;
}

int serve(const struct options *options)
{
	struct event_base *base = event_base_new();

	backend_name = options->name;
	for (long port = options->port; port < options->port + options->count; port++) {
		if (!evconnlistener_new(base, on_accepted, NULL, 0, SOMAXCONN,
					bound_socket(SOCK_STREAM, port)))
			err(1, "listen on port %ld", port);
		event_add(event_new(base, bound_socket(SOCK_DGRAM, port), EV_READ | EV_PERSIST,
				    on_datagram, NULL),
			  NULL);
	}
	puts("ready");
	return event_base_dispatch(base);
}
