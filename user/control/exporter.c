// SPDX-License-Identifier: MIT
/*
 * evhttp limits neither the number of connections nor their whole time, so each takes a seat here.
 * A newcomer displaces the oldest when none is free: those that linger cannot keep a scrape out.
 *
 * A loop cannot be run from within one of its own callbacks, so the server has a loop to itself,
 * which a long publish can turn. Otherwise the daemon's does that, by watching the same sockets.
 */
#include "control/exporter.h"

#include <errno.h>
#include <event2/bufferevent.h>
#include <event2/http.h>
#include <event2/listener.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/memory.h"

enum { SEATS = 16, SEAT_SECONDS = 10, MAX_HEADER_BYTES = 8 << 10, WRITE_BYTES = 1 << 20 };

static const struct timeval one_second = { .tv_sec = 1 };

struct seat {
	struct bufferevent *connection; /* a reference, which keeps its socket open; NULL: free */
	uint64_t ticket;
	unsigned int seconds;
};

struct exporter {
	exporter_source *source;
	void *context;
	struct event_base *base, *own_base;
	struct event **watches; /* on `base`, one for each socket event of `own_base` */
	size_t watch_count;
	struct evhttp *http;
	struct event *timer;
	struct listen_address wanted;
	struct evhttp_bound_socket *bound; /* at `wanted`, or NULL */
	struct seat seats[SEATS];
	uint64_t tickets;
};

static void on_activity(int fd, short what, void *exporter)
{
	(void)fd, (void)what;
	exporter_attend(exporter);
}

static int watch(const struct event_base *own_base, const struct event *event, void *context)
{
	const short what = event_get_events(event) & (EV_READ | EV_WRITE);
	struct exporter *exporter = context;
	struct event *twin;

	(void)own_base;
	if (!what)
		return 0;
	twin = event_new(exporter->base, event_get_fd(event), what, on_activity, exporter);
	*ARRAY_APPEND(exporter->watches, exporter->watch_count) = twin;
	return event_add(twin, NULL);
}

static void stop_watching(struct exporter *exporter)
{
	while (exporter->watch_count)
		event_free(exporter->watches[--exporter->watch_count]);
}

static void watch_anew(struct exporter *exporter)
{
	stop_watching(exporter);
	event_base_foreach_event(exporter->own_base, watch, exporter);
}

void exporter_attend(struct exporter *exporter)
{
	stop_watching(exporter);
	event_base_loop(exporter->own_base, EVLOOP_ONCE | EVLOOP_NONBLOCK);
	watch_anew(exporter);
}

/* evhttp then meets the end of the connection, and lets go of it too. */
static void vacate(struct seat *seat)
{
	if (seat->connection) {
		shutdown(bufferevent_getfd(seat->connection), SHUT_RDWR);
		bufferevent_decref(seat->connection);
	}
	*seat = (struct seat){ 0 };
}

/* Freeing a connection clears its callbacks, which is all the notice that evhttp gives. */
static void vacate_finished(struct exporter *exporter)
{
	for (struct seat *seat = exporter->seats; seat < exporter->seats + SEATS; seat++) {
		bufferevent_event_cb on_event = NULL;

		if (seat->connection)
			bufferevent_getcb(seat->connection, NULL, NULL, &on_event, NULL);
		if (!on_event)
			vacate(seat);
	}
}

static struct bufferevent *on_connection(struct event_base *base, void *context)
{
	struct bufferevent *connection = bufferevent_socket_new(base, -1, BEV_OPT_CLOSE_ON_FREE);
	struct exporter *exporter = context;
	struct seat *oldest = exporter->seats;

	vacate_finished(exporter);
	for (struct seat *seat = exporter->seats; seat < exporter->seats + SEATS; seat++)
		if (seat->ticket < oldest->ticket)
			oldest = seat;
	vacate(oldest);
	*oldest = (struct seat){ .connection = connection, .ticket = ++exporter->tickets };
	bufferevent_incref(connection);
	/* evhttp goes on reading while it writes a reply. */
	bufferevent_setwatermark(connection, EV_READ, 0, 2UL * MAX_HEADER_BYTES);
	bufferevent_set_max_single_write(connection, WRITE_BYTES);
	return connection;
}

/* Out of descriptors, the listener stays readable and would spin the loop. */
static void on_accept_error(struct evconnlistener *listener, void *http)
{
	(void)http;
	evconnlistener_disable(listener);
}

static void on_second(int fd, short what, void *context)
{
	struct exporter *exporter = context;

	(void)fd, (void)what;
	vacate_finished(exporter);
	for (struct seat *seat = exporter->seats; seat < exporter->seats + SEATS; seat++)
		if (++seat->seconds > SEAT_SECONDS)
			vacate(seat);
	if (exporter->bound)
		evconnlistener_enable(evhttp_bound_socket_get_listener(exporter->bound));
	exporter_attend(exporter);
}

static void on_request(struct evhttp_request *request, void *context)
{
	const char *path = evhttp_uri_get_path(evhttp_request_get_evhttp_uri(request));
	struct evkeyvalq *headers = evhttp_request_get_output_headers(request);
	struct evbuffer *body = evhttp_request_get_output_buffer(request);
	const struct exporter *exporter = context;
	struct error error;
	int status = HTTP_OK;

	if (!path || strcmp(path, "/metrics") != 0) {
		status = HTTP_NOTFOUND;
		fail(&error, "there is only /metrics");
	} else if (exporter->source(exporter->context, body, &error)) {
		status = HTTP_INTERNAL;
	}
	if (status != HTTP_OK)
		evbuffer_add_printf(body, "%s\n", error.text);
	evhttp_add_header(headers, "Content-Type", "text/plain; version=0.0.4; charset=utf-8");
	evhttp_add_header(headers, "Connection", "close");
	evhttp_send_reply(request, status, NULL, NULL);
}

struct exporter *exporter_open(struct event_base *base, exporter_source *source, void *context)
{
	struct exporter *exporter = memory_zeroed(1, sizeof(*exporter));

	exporter->source = source;
	exporter->context = context;
	exporter->base = base;
	exporter->own_base = event_base_new();
	exporter->http = evhttp_new(exporter->own_base);
	exporter->timer = event_new(base, -1, EV_PERSIST, on_second, exporter);
	event_add(exporter->timer, &one_second);
	evhttp_set_allowed_methods(exporter->http, EVHTTP_REQ_GET);
	evhttp_set_max_headers_size(exporter->http, MAX_HEADER_BYTES);
	evhttp_set_max_body_size(exporter->http, 0);
	evhttp_set_bevcb(exporter->http, on_connection, exporter);
	evhttp_set_gencb(exporter->http, on_request, exporter);
	return exporter;
}

void exporter_close(struct exporter *exporter)
{
	stop_watching(exporter);
	evhttp_free(exporter->http);
	for (size_t i = 0; i < SEATS; i++)
		vacate(&exporter->seats[i]);
	event_free(exporter->timer);
	event_base_free(exporter->own_base);
	free((void *)exporter->watches);
	free(exporter);
}

static void set_option(int fd, int option, int value)
{
	setsockopt(fd, SOL_SOCKET, option, &value, sizeof(value));
}

static int explain(const struct listen_address *endpoint, struct error *error)
{
	const struct port_range port = { endpoint->port, endpoint->port };
	const char *remedy = errno == EACCES	      ? "a port below 1024 takes a restart"
			     : errno == EADDRNOTAVAIL ? "give an address of this host"
						      : "give another port";

	return fail(error, "metrics: cannot listen on %s: %m; %s",
		    endpoint_text(&endpoint->address, port).text, remedy);
}

static int bind_endpoint(const struct listen_address *endpoint, bool share_port,
			 struct error *error)
{
	const union socket_address address = socket_address_of(&endpoint->address, endpoint->port);
	const int fd = socket(address.any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

	if (fd < 0)
		return explain(endpoint, error);
	set_option(fd, SO_REUSEADDR, true);
	set_option(fd, SO_REUSEPORT, share_port);
	if (!bind(fd, &address.any, sizeof(address)))
		return fd;
	explain(endpoint, error);
	close(fd);
	return -1;
}

static bool is_wanted(const struct exporter *exporter, const struct listen_address *endpoint)
{
	return !memcmp(&exporter->wanted, endpoint, sizeof(*endpoint));
}

/* Our own listener is no obstacle, as it will be gone: the two share the port for a moment. */
int exporter_check(const struct exporter *exporter, const struct listen_address *endpoint,
		   struct error *error)
{
	const bool share_port = exporter->bound && exporter->wanted.port == endpoint->port;
	int fd;

	if (!endpoint->port || is_wanted(exporter, endpoint))
		return 0;
	if (share_port)
		set_option(evhttp_bound_socket_get_fd(exporter->bound), SO_REUSEPORT, true);
	fd = bind_endpoint(endpoint, share_port, error);
	if (fd >= 0)
		close(fd);
	if (share_port)
		set_option(evhttp_bound_socket_get_fd(exporter->bound), SO_REUSEPORT, false);
	return fd < 0 ? -1 : 0;
}

int exporter_follow(struct exporter *exporter, const struct listen_address *endpoint,
		    struct error *error)
{
	int fd;

	if (exporter->bound && !is_wanted(exporter, endpoint)) {
		stop_watching(exporter);
		evhttp_del_accept_socket(exporter->http, exporter->bound);
		exporter->bound = NULL;
		watch_anew(exporter);
	}
	exporter->wanted = *endpoint;
	if (exporter->bound || !endpoint->port)
		return 0;
	fd = bind_endpoint(endpoint, false, error);
	if (fd < 0)
		return -1;
	if (!listen(fd, SEATS))
		exporter->bound = evhttp_accept_socket_with_handle(exporter->http, fd);
	if (!exporter->bound) {
		explain(endpoint, error);
		close(fd);
		return -1;
	}
	evconnlistener_set_error_cb(evhttp_bound_socket_get_listener(exporter->bound),
				    on_accept_error);
	watch_anew(exporter);
	return 0;
}
