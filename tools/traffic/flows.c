// SPDX-License-Identifier: MIT
/*
 * Many flows, each asked in rounds who its backend is. A flow is broken once it fails or stays
 * silent for the timeout, and has moved once another backend answers it.
 */
#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/memory.h"
#include "traffic.h"

enum {
	WINDOW = 128, /* questions in flight: few enough to overflow no queue on the way */
	FIRST_RETRY_MILLISECONDS = 250,
};

struct flow {
	int fd;
	int error; /* why it broke */
	bool moved;
	bool waiting;
	bool connecting;
	uint32_t asked, answered;
	uint64_t name; /* which only its own answers may bear */
	int64_t started, next_retry;
	struct message first; /* answer */
};

struct flows {
	const struct options *options;
	struct flow *items;
	long rounds;
};

static union datagram {
	struct message message;
	char bytes[MAX_DATAGRAM];
} question, reply;

static uint32_t flows_started;

static void flow_break(struct flow *flow, int error)
{
	flow->error = error;
	flow->waiting = false;
}

static void flow_ask(struct flow *flow, const struct options *options)
{
	int64_t now = now_milliseconds();

	question.message.sequence = ++flow->asked;
	question.message.hash = flow->name;
	flow->next_retry = now + MAX(FIRST_RETRY_MILLISECONDS, now - flow->started);
	/* A datagram refused for its size has taught the kernel the path's MTU, and is retried. */
	if (send(flow->fd, &question, options->size, 0) < 0 && errno != EMSGSIZE)
		flow_break(flow, errno);
}

static void flow_start(struct flow *flow, const struct flows *flows)
{
	flow->started = now_milliseconds();
	flow->waiting = true;
	if (flows->rounds) {
		flow_ask(flow, flows->options);
		return;
	}
	flow->name = (uint64_t)getpid() << 32 | ++flows_started;
	flow->connecting = true;
	flow->fd = client_connect(flows->options, SOCK_NONBLOCK, flow - flows->items);
	if (flow->fd < 0)
		flow_break(flow, errno);
}

static void flow_receive(struct flow *flow, const struct options *options)
{
	const size_t echo = sizeof(struct message);
	ssize_t size = recv(flow->fd, &reply, sizeof(reply), 0);

	if (size < 0) {
		if (errno != EAGAIN && errno != EMSGSIZE)
			flow_break(flow, errno);
	} else if (!size && options->closed && flow->answered) {
		flow->waiting = false;
	} else if (size != options->size || reply.message.hash != flow->name ||
		   memcmp(reply.bytes + echo, question.bytes + echo, size - echo)) {
		flow_break(flow, size ? EBADMSG : EPIPE);
	} else {
		if (!flow->answered++)
			flow->first = reply.message;
		flow->moved |= strcmp(flow->first.backend, reply.message.backend) != 0;
		flow->waiting = reply.message.sequence != flow->asked || options->closed;
	}
}

/* An ICMP error wakes the socket without ending its handshake, so a send would not tell of it. */
static void flow_finish_connecting(struct flow *flow, const struct options *options)
{
	int error = 0;

	getsockopt(flow->fd, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){ sizeof(error) });
	flow->connecting = false;
	if (error)
		flow_break(flow, error);
	else
		flow_ask(flow, options);
}

static void flow_advance(struct flow *flow, bool ready, const struct options *options)
{
	int64_t now = now_milliseconds();

	if (ready && flow->connecting)
		flow_finish_connecting(flow, options);
	else if (ready)
		flow_receive(flow, options);
	else if (now - flow->started > options->timeout)
		flow_break(flow, ETIMEDOUT);
	else if (options->udp && now > flow->next_retry)
		flow_ask(flow, options);
}

/* The first round connects. */
static void run_round(struct flows *flows)
{
	struct flow *next = flows->items, *end = next + flows->options->count;
	struct flow *window[WINDOW];
	struct pollfd polled[WINDOW];
	int count = 0;

	while (count || next < end) {
		int kept = 0;

		for (; count < WINDOW && next < end; next++) {
			if (!next->error)
				flow_start(next, flows);
			if (next->waiting)
				window[count++] = next;
		}
		for (int i = 0; i < count; i++)
			polled[i] = (struct pollfd){ window[i]->fd,
						     window[i]->connecting ? POLLOUT : POLLIN, 0 };
		poll(polled, count, count ? 50 : 0);
		for (int i = 0; i < count; i++) {
			flow_advance(window[i], polled[i].revents, flows->options);
			if (window[i]->waiting)
				window[kept++] = window[i];
		}
		count = kept;
	}
	flows->rounds++;
}

static struct flows flows_open(const struct options *options)
{
	struct flows flows = { options, memory_zeroed(options->count, sizeof(struct flow)), 0 };

	pattern_fill(&question, sizeof(question), 0);
	question.message = (struct message){ .request = options->closed ? REQUEST_LAST_IDENTITY
									: REQUEST_IDENTITY };
	run_round(&flows);
	return flows;
}

/* Returns the exit status. */
static int flows_close(struct flows *flows)
{
	bool harmed = false;

	for (long i = 0; i < flows->options->count; i++) {
		harmed |= flows->items[i].error || flows->items[i].moved;
		close(flows->items[i].fd);
	}
	free(flows->items);
	return harmed;
}

static void count_under(json_t *object, const char *key)
{
	json_object_set_new(object, key,
			    json_integer(json_integer_value(json_object_get(object, key)) + 1));
}

static void report(const struct flows *flows)
{
	json_t *backends = json_object(), *errors = json_object();
	json_t *each = flows->options->list ? json_object() : NULL;
	int broken = 0, moved = 0, lost = 0;

	for (long i = 0; i < flows->options->count; i++) {
		const struct flow *flow = &flows->items[i];

		broken += flow->error != 0;
		moved += flow->moved;
		lost += flow->asked - flow->answered;
		if (flow->error)
			count_under(errors, strerror(flow->error));
		if (flow->answered)
			count_under(backends, flow->first.backend);
		if (flow->answered && each)
			json_object_set_new(each, flow->first.client.text,
					    json_string(flow->first.backend));
	}
	print_json(json_pack("{si si si si si so so so*}", "flows", (int)flows->options->count,
			     "rounds", (int)flows->rounds, "broken", broken, "moved", moved, "lost",
			     lost, "backends", backends, "errors", errors, "each", each));
}

int ask(const struct options *options)
{
	struct flows flows = flows_open(options);

	for (long i = 0; i < options->count; i++) {
		const struct flow *flow = &flows.items[i];

		if (flow->error)
			printf("failed: %s\n", strerror(flow->error));
		else
			printf("%s %s %s\n", flow->first.backend, flow->first.server.text,
			       flow->first.client.text);
	}
	return flows_close(&flows);
}

int hold(const struct options *options)
{
	struct flows flows = flows_open(options);
	bool stopping = false;

	report(&flows);
	while (!stopping) {
		bool reporting;

		if (!stop_requested && !report_requested)
			poll(NULL, 0, options->interval ?: 100);
		/* Read before the round, so that a report's round starts after its request. */
		stopping = stop_requested;
		reporting = report_requested;
		if (reporting)
			report_requested = false;
		if (stopping || reporting || !options->quiet)
			run_round(&flows);
		if (stopping || reporting)
			report(&flows);
	}
	return flows_close(&flows);
}

int churn(const struct options *options)
{
	json_int_t opened = 0, broken = 0;

	while (!stop_requested && opened < options->flows) {
		struct flows flows = flows_open(options);

		for (long i = 0; i < options->count; i++, opened++)
			broken += flows.items[i].error != 0;
		flows_close(&flows);
		poll(NULL, 0, (int)options->interval);
	}
	print_json(json_pack("{sI sI}", "flows", opened, "broken", broken));
	return broken != 0;
}
