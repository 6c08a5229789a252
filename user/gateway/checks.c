// SPDX-License-Identifier: MIT
/*
 * A verdict that comes alone is published at once. Those on its heels wait out a pause and go
 * together, so a rack that dies costs a few tables. First verdicts go when the last of them is in.
 */
#include "gateway/checks.h"

#include <stdlib.h>

#include "abi/flow_record.h"
#include "base/memory.h"
#include "config/check.h"
#include "config/settings.h"
#include "datapath/eligibility.h"
#include "datapath/walk.h"
#include "health/health.h"

static const struct timeval pause_length = { .tv_usec = 200000 };

struct checks {
	struct datapath *datapath;
	struct health *health;
	struct event *due;   /* made active, to publish when the loop has heard all that is ready */
	struct event *pause; /* pending while verdicts are held back */
	struct service
		*removed; /* stand-ins for the removed UDP services, with the default check */
	bool unpublished, first_unpublished;
	void (*publish)(void *context);
	void *context;
};

static void on_due(int fd, short what, void *context)
{
	struct checks *checks = context;

	(void)fd, (void)what;
	if (!checks->unpublished)
		return;
	checks->unpublished = checks->first_unpublished = false;
	checks->publish(checks->context);
	event_add(checks->pause, &pause_length);
}

static void on_report(void *context, uint16_t id, enum backend_health health, const char *reason,
		      bool first)
{
	struct checks *checks = context;
	const bool paused = evtimer_pending(checks->pause, NULL);

	datapath_set_health(checks->datapath, id, health, reason);
	checks->unpublished = true;
	checks->first_unpublished |= first;
	if (first ? !health_is_settling(checks->health) : !paused)
		event_active(checks->due, 0, 0);
	else if (!paused)
		event_add(checks->pause, &pause_length);
}

static struct datapath *datapath_of(const struct checks *checks)
{
	return checks->datapath;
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

static struct client_traffic traffic(void *checks, uint16_t id)
{
	struct client_traffic seen;

	datapath_client_traffic(datapath_of(checks), id, &seen.packets, &seen.replies,
				&seen.errors);
	return seen;
}

struct checks *checks_new(struct event_base *base, void (*publish)(void *context), void *context)
{
	struct checks *checks = memory_zeroed(1, sizeof(*checks));

	*checks = (struct checks){
		.due = event_new(base, -1, 0, on_due, checks),
		.pause = evtimer_new(base, on_due, checks),
		.publish = publish,
		.context = context,
	};
	return checks;
}

int checks_start(struct checks *checks, struct datapath *datapath, struct error *error)
{
	const struct health_owner owner = { checks,    on_report,   path_source,
					    path_send, path_losses, traffic };

	checks->datapath = datapath;
	datapath_expect_verdicts(datapath);
	checks->health = health_open(event_get_base(checks->due), &owner, error);
	return checks->health ? 0 : -1;
}

void checks_close(struct checks *checks)
{
	if (!checks)
		return;
	health_close(checks->health);
	free(checks->removed);
	event_free(checks->due);
	event_free(checks->pause);
	free(checks);
}

static void watch(struct checks *checks, const struct service *service,
		  const struct backend *backend, struct eligibility eligibility)
{
	/* A first probe that beat the next hop could not try the real path. */
	if (!eligibility.resolving || health_is_watching(checks->health, eligibility.id))
		health_watch(checks->health, eligibility.id, service, backend, eligibility.mode,
			     eligibility.health);
}

static void watch_service(struct checks *checks, const struct service *service)
{
	const struct datapath *datapath = checks->datapath;
	struct eligibility eligibility;
	struct backend removed;
	size_t cursor = 0;

	for (size_t i = 0; i < service->backend_count; i++)
		watch(checks, service, &service->backends[i],
		      datapath_eligibility(datapath, service, &service->backends[i]));
	/* A busy UDP flow never ends, so only a verdict gets it off a removed backend that dies. */
	while (service->protocol == PROTOCOL_UDP &&
	       datapath_next_removed(datapath, service, &cursor, &removed, &eligibility))
		watch(checks, service, &removed, eligibility);
}

/* Their checks are gone with them. A backend that has no verdict is taken to have had none. */
static void watch_removed_services(struct checks *checks)
{
	struct service service = { 0 };
	struct eligibility eligibility;
	struct backend removed;
	size_t count = 0;

	settings_init(&check_settings, &service);
	checks->removed = NULL;
	for (size_t cursor = 0; datapath_next_removed_service(checks->datapath, &cursor, &service);)
		if (check_type_of(&service) == CHECK_UDP_PORT)
			*ARRAY_APPEND(checks->removed, count) = service;
	for (size_t i = 0; i < count; i++)
		for (size_t cursor = 0; datapath_next_removed(checks->datapath, &checks->removed[i],
							      &cursor, &removed, &eligibility);)
			if (eligibility.health == HEALTH_up || eligibility.health == HEALTH_down)
				watch(checks, &checks->removed[i], &removed, eligibility);
}

void checks_follow(struct checks *checks, const struct config *config)
{
	struct service *stale = checks->removed;

	for (size_t i = 0; i < config->service_count; i++)
		if (check_type_of(&config->services[i]) != CHECK_NONE)
			watch_service(checks, &config->services[i]);
	watch_removed_services(checks);
	health_sweep(checks->health);
	free(stale);
}

void checks_tidy(struct checks *checks)
{
	struct known_backend unused;

	for (size_t id = 0; id < BACKEND_IDS; id++)
		if (health_is_watching(checks->health, id) &&
		    !datapath_know_backend(checks->datapath, id, &unused))
			health_unwatch(checks->health, id);
}

bool checks_are_settling(const struct checks *checks)
{
	return checks->first_unpublished || health_is_settling(checks->health);
}
