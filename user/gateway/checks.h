/* SPDX-License-Identifier: MIT */
/* Keeps the probes in step with the config, and carries their verdicts to the data path. */
#ifndef RINGLB_GATEWAY_CHECKS_H
#define RINGLB_GATEWAY_CHECKS_H

#include <event2/event.h>

#include "config/model.h"

struct checks;
struct datapath;

/* `publish` is called whenever the data path has verdicts that are due to take effect. */
struct checks *checks_new(struct event_base *base, void (*publish)(void *context), void *context);
/* Between opening the data path and its first publish. Needs CAP_NET_RAW. */
int checks_start(struct checks *checks, struct datapath *datapath, struct error *error);
void checks_close(struct checks *checks);
/* Call after each publish that succeeds, and before the config that it replaced is freed. */
void checks_follow(struct checks *checks, const struct config *config);
/* Call it after datapath_collect_garbage(), before the ids that it has freed are used again. */
void checks_tidy(struct checks *checks);
/* Whether some new backend's first verdict has yet to reach the data path. */
bool checks_are_settling(const struct checks *checks);

#endif
