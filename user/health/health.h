/* SPDX-License-Identifier: MIT */
/*
 * Probes backends and reports verdicts. Nothing here blocks, and nothing knows what a verdict does.
 *
 * A probe asks one address one question, again and again. A watch is one backend of one service:
 * it shares its probe with all that ask the same, follows each pass with a packet along the real
 * path where the mode has one, and turns the outcomes into verdicts.
 */
#ifndef RINGLB_HEALTH_HEALTH_H
#define RINGLB_HEALTH_HEALTH_H

#include <event2/event.h>

#include "abi/metrics.h"
#include "config/model.h"

struct health;

/* A backend's packets so far. `errors` counts the ICMP errors among its replies. */
struct client_traffic {
	uint64_t packets, replies;
	uint32_t errors;
};

/* What the owner provides. `id` names a watch. */
struct health_owner {
	void *context;
	/* A verdict or its reason is new, or a first probe has ended. May not call back. */
	void (*report)(void *context, uint16_t id, enum backend_health health, const char *reason,
		       bool first);
	/* The real path: where to send from, a way to send, and a count of what never left. */
	int (*path_source)(void *context, uint16_t id, struct ip_address *source,
			   struct error *error);
	int (*path_send)(void *context, uint16_t id, const void *packet, size_t size,
			 struct error *error);
	uint32_t (*path_losses)(void *context);
	struct client_traffic (*traffic)(void *context, uint16_t id);
};

/* Needs CAP_NET_RAW; no later call needs any capability. */
struct health *health_open(struct event_base *base, const struct health_owner *owner,
			   struct error *error);
void health_close(struct health *health);

/*
 * Name every backend that has a check, then sweep away the others. `known` is the verdict to start
 * from. The service must stay valid until the next sweep.
 */
void health_watch(struct health *health, uint16_t id, const struct service *service,
		  const struct backend *backend, enum mode mode, enum backend_health known);
void health_sweep(struct health *health);
void health_unwatch(struct health *health, uint16_t id);
bool health_is_watching(const struct health *health, uint16_t id);
/* Whether some backend that has no verdict is still waiting for its first probe. */
bool health_is_settling(const struct health *health);

#endif
