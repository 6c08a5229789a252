// SPDX-License-Identifier: MIT
/* The watches: which there are, and what each makes of its probe's outcomes. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <xxhash.h>

#include "base/memory.h"
#include "config/parse.h"
#include "health/internal.h"

/* Left to the rest of the daemon, however many backends are silent at once. */
enum { SPARE_DESCRIPTORS = 512 };

static size_t claim_descriptors(void)
{
	struct rlimit limit = { 0 };

	getrlimit(RLIMIT_NOFILE, &limit);
	limit.rlim_cur = limit.rlim_max;
	setrlimit(RLIMIT_NOFILE, &limit);
	return limit.rlim_max / 2 > SPARE_DESCRIPTORS ? limit.rlim_max - SPARE_DESCRIPTORS
						      : limit.rlim_max / 2;
}

struct health *health_open(struct event_base *base, const struct health_owner *owner,
			   struct error *error)
{
	struct health *health = memory_zeroed(1, sizeof(*health));

	health->base = base;
	health->owner = *owner;
	health->most_running = claim_descriptors();
	if (wire_open(health, error)) {
		health_close(health);
		return NULL;
	}
	return health;
}

void health_close(struct health *health)
{
	if (!health)
		return;
	health_sweep(health);
	http_close(health->http);
	wire_close(health);
	free(health);
}

static void leave_probe(struct watch *watch)
{
	path_stop(watch);
	LIST_REMOVE(watch, link);
	if (LIST_EMPTY(&watch->probe->watches))
		probe_free(watch->probe);
}

void health_unwatch(struct health *health, uint16_t id)
{
	struct watch *watch = health->watches[id];

	health->unsettled -= watch->first;
	health->watches[id] = NULL;
	leave_probe(watch);
	free(watch);
}

static bool is_verdict(enum backend_health health)
{
	return health == HEALTH_up || health == HEALTH_down;
}

void health_watch(struct health *health, uint16_t id, const struct service *service,
		  const struct backend *backend, enum backend_health known)
{
	/* A removed backend that comes back starts afresh. */
	if (health->watches[id] && is_verdict(health->watches[id]->verdict.health) &&
	    !is_verdict(known))
		health_unwatch(health, id);

	struct probe *probe = probe_find(health, service, backend);
	struct watch *watch = health->watches[id];

	if (!watch) {
		watch = health->watches[id] = memory_zeroed(1, sizeof(*watch));
		watch->id = id;
		watch->verdict.health = known;
		watch->first = !is_verdict(known);
		health->unsettled += watch->first;
	}
	watch->service = service;
	watch->wanted = true;
	if (watch->probe == probe)
		return;
	if (watch->probe)
		leave_probe(watch);
	watch->probe = probe;
	LIST_INSERT_HEAD(&probe->watches, watch, link);
	if (watch->first)
		probe_hurry(probe);
}

void health_sweep(struct health *health)
{
	for (size_t id = 0; id < BACKEND_IDS; id++) {
		struct watch *watch = health->watches[id];

		if (watch && watch->wanted)
			watch->wanted = false;
		else if (watch)
			health_unwatch(health, id);
	}
	health->digested = NULL;
	health->newcomers = 0;
}

bool health_is_watching(const struct health *health, uint16_t id)
{
	return health->watches[id];
}

bool health_is_settling(const struct health *health)
{
	return health->unsettled;
}

/* False for an outcome that goes against the verdict without overturning it: the old reason stays.
 */
static bool explain(const struct watch *watch, enum outcome outcome, const char *cause,
		    char reason[static HEALTH_REASON_SIZE])
{
	const struct check *check = &watch->service->check;
	const struct verdict *verdict = &watch->verdict;
	const uint64_t hold = (uint64_t)verdict_passes_needed(verdict, check) * check->interval;

	if (outcome == OUTCOME_UNABLE)
		snprintf(reason, HEALTH_REASON_SIZE, "not probed: %s", cause);
	else if (verdict->health == HEALTH_down && outcome != OUTCOME_PASSED && verdict->flaps)
		snprintf(reason, HEALTH_REASON_SIZE, "%s; it flaps, so it must pass for %s", cause,
			 duration_text((hold + 999) / 1000).text);
	else if (!verdict->streak)
		snprintf(reason, HEALTH_REASON_SIZE, "%s", cause);
	else
		return false;
	return true;
}

void watch_count(struct watch *watch, enum outcome outcome, const char *cause)
{
	struct health *health = watch->probe->health;
	const bool first = watch->first;
	const bool changed =
		outcome != OUTCOME_UNABLE &&
		verdict_count(&watch->verdict, &watch->service->check, outcome == OUTCOME_PASSED);
	const uint64_t before = watch->reason_digest;
	char reason[HEALTH_REASON_SIZE];

	if (!explain(watch, outcome, cause, reason))
		return;
	watch->reason_digest = XXH3_64bits(reason, strlen(reason));
	health->unsettled -= first;
	watch->first = false;
	if (changed || first || watch->reason_digest != before)
		health->owner.report(health->owner.context, watch->id, watch->verdict.health,
				     reason, first);
}

/* Whether the real path asks what the probe does: that the service's own port accepts. */
static bool path_can_stand_in(const struct watch *watch)
{
	return watch->probe->type == CHECK_TCP && watch->service->protocol == PROTOCOL_TCP &&
	       !watch->service->check.port;
}

/*
 * The real path is tried only where the host has answered, so that its failure has one meaning.
 * A refusal may come from a server that listens on the service address alone.
 */
void watch_hear_probe(struct watch *watch, enum outcome outcome, const char *reason)
{
	watch->refused = outcome == OUTCOME_REFUSED && path_can_stand_in(watch);
	if ((outcome == OUTCOME_PASSED || watch->refused) && watch->service->mode != MODE_NAT &&
	    watch->service->check.real_path) {
		path_start(watch);
	} else {
		path_stop(watch);
		watch_count(watch, outcome, reason);
	}
}
