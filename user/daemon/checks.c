// SPDX-License-Identifier: MIT
/*
 * A verdict that comes alone is published at once. Those on its heels wait out a pause and go
 * together, so a rack that dies costs a few tables. First verdicts go when the last of them is in.
 */
#include "daemon/checks.h"

#include <stdlib.h>

#include "base/memory.h"
#include "config/check.h"
#include "daemon/gateway.h"
#include "datapath/standing.h"
#include "health/health.h"

static const struct timeval pause_length = { .tv_usec = 200000 };

struct checks {
	struct gateway *gateway;
	struct health *health;
	struct event *due;   /* made active, to publish when the loop has heard all that is ready */
	struct event *pause; /* pending while verdicts are held back */
	bool unpublished, first_unpublished;
	void (*published)(void *context);
	void *context;
};

static void on_due(int fd, short what, void *context)
{
	struct checks *checks = context;

	(void)fd, (void)what;
	if (!checks->unpublished)
		return;
	checks->unpublished = checks->first_unpublished = false;
	gateway_follow_verdicts(checks->gateway);
	event_add(checks->pause, &pause_length);
	checks->published(checks->context);
}

static void on_report(void *context, uint16_t id, enum backend_health health, const char *reason,
		      bool first)
{
	struct checks *checks = context;
	const bool paused = evtimer_pending(checks->pause, NULL);

	datapath_set_health(checks->gateway->datapath, id, health, reason);
	checks->unpublished = true;
	checks->first_unpublished |= first;
	if (first ? !health_is_settling(checks->health) : !paused)
		event_active(checks->due, 0, 0);
	else if (!paused)
		event_add(checks->pause, &pause_length);
}

static struct datapath *datapath_of(const struct checks *checks)
{
	return checks->gateway->datapath;
}

static int path_source(void *checks, uint16_t id, struct ip_address *source, struct error *error)
{
	return datapath_probe_source(datapath_of(checks), id, source, error);
}

static int path_send(void *checks, uint16_t id, const void *packet, size_t size,
		     struct error *error)
{
	return datapath_send_probe(datapath_of(checks), id, packet, size, error);
}

static uint32_t path_losses(void *checks)
{
	return datapath_probes_lost(datapath_of(checks));
}

struct checks *checks_new(struct gateway *gateway, struct event_base *base,
			  void (*published)(void *context), void *context)
{
	struct checks *checks = memory_zeroed(1, sizeof(*checks));

	*checks = (struct checks){
		.gateway = gateway,
		.due = event_new(base, -1, 0, on_due, checks),
		.pause = evtimer_new(base, on_due, checks),
		.published = published,
		.context = context,
	};
	return checks;
}

int checks_start(struct checks *checks, struct error *error)
{
	const struct health_owner owner = { checks, on_report, path_source, path_send,
					    path_losses };

	datapath_expect_verdicts(datapath_of(checks));
	checks->health = health_open(event_get_base(checks->due), &owner, error);
	return checks->health ? 0 : -1;
}

void checks_close(struct checks *checks)
{
	if (!checks)
		return;
	health_close(checks->health);
	event_free(checks->due);
	event_free(checks->pause);
	free(checks);
}

void checks_follow(struct checks *checks, const struct config *config)
{
	for (size_t i = 0; i < config->service_count; i++) {
		const struct service *service = &config->services[i];

		for (size_t j = 0;
		     check_type_of(service) != CHECK_NONE && j < service->backend_count; j++) {
			const struct backend *backend = &service->backends[j];
			const struct standing standing =
				datapath_standing(datapath_of(checks), service, backend);

			/* A first probe that beat the next hop could not try the real path. */
			if (!standing.resolving || health_is_watching(checks->health, standing.id))
				health_watch(checks->health, standing.id, service, backend,
					     standing.health);
		}
	}
	health_sweep(checks->health);
}

bool checks_are_settling(const struct checks *checks)
{
	return checks->first_unpublished || health_is_settling(checks->health);
}
