// SPDX-License-Identifier: MIT
#include "daemon/replies.h"

#include <stdlib.h>
#include <sys/queue.h>

#include "base/memory.h"

const struct timeval replies_patience = { .tv_sec = 1, .tv_usec = 200000 };

struct waiter {
	TAILQ_ENTRY(waiter) link;
	struct replies *replies;
	struct client *client;
	struct change *change;
	struct event *limit;
};

struct replies {
	struct event_base *base;
	struct gateway *gateway;
	TAILQ_HEAD(, waiter) waiters;
};

static void release(struct waiter *waiter)
{
	json_t *reply = change_reply(waiter->replies->gateway, waiter->change);

	if (waiter->client)
		control_reply(waiter->client, reply);
	else
		json_decref(reply);
	TAILQ_REMOVE(&waiter->replies->waiters, waiter, link);
	event_free(waiter->limit);
	free(waiter);
}

static void on_limit(int fd, short what, void *waiter)
{
	(void)fd, (void)what;
	release(waiter);
}

void replies_send(struct replies *replies, struct client *client, struct change *change)
{
	struct waiter *waiter = memory_zeroed(1, sizeof(*waiter));

	*waiter = (struct waiter){ .replies = replies,
				   .client = client,
				   .change = change,
				   .limit = evtimer_new(replies->base, on_limit, waiter) };
	TAILQ_INSERT_TAIL(&replies->waiters, waiter, link);
	if (change_adds_backends(change) && gateway_is_settling(replies->gateway))
		event_add(waiter->limit, &replies_patience);
	else
		release(waiter);
}

void replies_release(struct replies *replies)
{
	for (struct waiter *waiter = TAILQ_FIRST(&replies->waiters), *next; waiter; waiter = next) {
		next = TAILQ_NEXT(waiter, link);
		release(waiter);
	}
}

struct replies *replies_open(struct event_base *base, struct gateway *gateway)
{
	struct replies *replies = memory_zeroed(1, sizeof(*replies));

	replies->base = base;
	replies->gateway = gateway;
	TAILQ_INIT(&replies->waiters);
	return replies;
}

void replies_close(struct replies *replies)
{
	replies_release(replies);
	free(replies);
}
