// SPDX-License-Identifier: MIT
#include "reports/sampler.h"

#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

#include "base/clock.h"
#include "base/memory.h"
#include "reports/survey.h"

static const struct timeval round_interval = { .tv_usec = SAMPLING_ROUND_MS * 1000L };

/* The first turns the sampling on, and the second finds its rate. */
enum { WARMING_ROUNDS = 2 };

struct asker {
	TAILQ_ENTRY(asker) link;
	struct client *client;
	struct survey survey;
	unsigned int rounds;
	double start; /* of the rounds that count */
};

struct sampler {
	struct gateway *gateway;
	struct event *timer;
	TAILQ_HEAD(, asker) askers;
};

static bool wants(void *context, const char *service)
{
	const struct sampler *sampler = context;
	const struct asker *asker;

	TAILQ_FOREACH(asker, &sampler->askers, link)
		if (survey_covers(&asker->survey, service))
			return true;
	return false;
}

static void take(void *context, const char *service, const struct client_load *load)
{
	const struct sampler *sampler = context;
	struct asker *asker;

	TAILQ_FOREACH(asker, &sampler->askers, link)
		if (asker->rounds >= WARMING_ROUNDS && survey_covers(&asker->survey, service))
			*ARRAY_APPEND(asker->survey.loads, asker->survey.load_count) = *load;
}

static int run_round(struct sampler *sampler, struct error *error)
{
	return datapath_sample(sampler->gateway->datapath,
			       &(struct sampling_round){ wants, take, sampler }, error);
}

/* Refuses, with the error, if there is no reply. */
static void dismiss(struct sampler *sampler, struct asker *asker, json_t *reply,
		    const struct error *error)
{
	control_conclude(asker->client, reply, error);
	TAILQ_REMOVE(&sampler->askers, asker, link);
	free(asker->survey.loads);
	free(asker);
}

static void dismiss_all(struct sampler *sampler, const struct error *error)
{
	for (struct asker *asker = TAILQ_FIRST(&sampler->askers), *next; asker; asker = next) {
		next = TAILQ_NEXT(asker, link);
		dismiss(sampler, asker, NULL, error);
	}
}

static void on_round(int fd, short what, void *context)
{
	struct sampler *sampler = context;
	const double now = clock_seconds();
	struct error error;

	(void)fd, (void)what;
	if (TAILQ_EMPTY(&sampler->askers))
		event_del(sampler->timer);
	if (run_round(sampler, &error))
		dismiss_all(sampler, &error);
	for (struct asker *asker = TAILQ_FIRST(&sampler->askers), *next; asker; asker = next) {
		next = TAILQ_NEXT(asker, link);
		if (++asker->rounds <= WARMING_ROUNDS)
			asker->start = now;
		else if (now - asker->start + SAMPLING_ROUND_MS / 2e3 >= asker->survey.seconds)
			dismiss(sampler, asker,
				survey_reply(&asker->survey, sampler->gateway, now - asker->start,
					     &error),
				&error);
	}
}

struct sampler *sampler_open(struct event_base *base, struct gateway *gateway)
{
	struct sampler *sampler = memory_zeroed(1, sizeof(*sampler));

	sampler->gateway = gateway;
	sampler->timer = event_new(base, -1, EV_PERSIST, on_round, sampler);
	TAILQ_INIT(&sampler->askers);
	/* One round, to end any sampling that a killed daemon left on. */
	event_add(sampler->timer, &round_interval);
	return sampler;
}

void sampler_close(struct sampler *sampler)
{
	struct error error;

	if (!sampler)
		return;
	fail(&error, "the daemon is stopping");
	dismiss_all(sampler, &error);
	run_round(sampler, &error);
	event_free(sampler->timer);
	free(sampler);
}

void sampler_serve(struct sampler *sampler, struct client *client, const struct request *request)
{
	struct asker *asker = memory_zeroed(1, sizeof(*asker));
	struct error error;

	asker->client = client;
	TAILQ_INSERT_TAIL(&sampler->askers, asker, link);
	if (survey_read(&asker->survey, sampler->gateway->served, request, &error))
		dismiss(sampler, asker, NULL, &error);
	else if (!evtimer_pending(sampler->timer, NULL))
		event_add(sampler->timer, &round_interval);
}
