// SPDX-License-Identifier: MIT
/* Keeps a watch for each backend that the owner names, on the probe that its check calls for. */
#include <stdlib.h>
#include <sys/resource.h>

#include "base/memory.h"
#include "config/check.h"
#include "health/internal.h"

/* Left to the rest of the daemon, however many backends are silent at once. */
enum { SPARE_DESCRIPTORS = 512 };

static const struct probe_kind *const kinds[] = {
	[CHECK_TCP] = &socket_probes, [CHECK_UDP] = &socket_probes,
	[CHECK_ICMP] = &echo_probes,  [CHECK_HTTP] = &web_probes,
	[CHECK_HTTPS] = &web_probes,  [CHECK_UDP_PORT] = &udp_port_probes,
};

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
		  const struct backend *backend, enum mode mode, enum backend_health known)
{
	/* A removed backend that comes back starts afresh. */
	if (health->watches[id] && is_verdict(health->watches[id]->verdict.health) &&
	    !is_verdict(known))
		health_unwatch(health, id);

	struct probe *probe = probe_find(health, service, backend, kinds[check_type_of(service)],
					 path_is_sole_probe(service, mode) ? id : 0);
	struct watch *watch = health->watches[id];

	if (!watch) {
		watch = health->watches[id] = memory_zeroed(1, sizeof(*watch));
		watch->id = id;
		watch->verdict.health = known;
		watch->first = !is_verdict(known) && check_holds_newcomers(service);
		health->unsettled += watch->first;
	}
	watch->service = service;
	watch->mode = mode;
	watch->wanted = true;
	if (watch->probe == probe)
		return;
	if (watch->probe)
		leave_probe(watch);
	watch->probe = probe;
	LIST_INSERT_HEAD(&probe->watches, watch, link);
	if (!is_verdict(watch->verdict.health))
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
