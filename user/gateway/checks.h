/* SPDX-License-Identifier: MIT */
/* Keeps the probes in step with the config, and carries their verdicts to the data path. */
#ifndef RINGLB_GATEWAY_CHECKS_H
#define RINGLB_GATEWAY_CHECKS_H

#include <event2/event.h>

#include "config/model.h"

struct checks;
struct gateway;

/* `published` is called whenever verdicts have reached the data path. */
struct checks *checks_new(struct gateway *gateway, struct event_base *base,
			  void (*published)(void *context), void *context);
/* Between opening the data path and its first publish. Needs CAP_NET_RAW. */
int checks_start(struct checks *checks, struct error *error);
void checks_close(struct checks *checks);
/* Call after each publish that succeeds, and before the config that it replaced is freed. */
void checks_follow(struct checks *checks, const struct config *config);
/* Call it after datapath_tidy(), before the ids that it has freed are used again. */
void checks_tidy(struct checks *checks);
/* Whether some new backend's first verdict has yet to reach the data path. */
bool checks_are_settling(const struct checks *checks);

#endif
