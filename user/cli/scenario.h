/* SPDX-License-Identifier: MIT */
/* What `simulate` is asked to try: a pool, a change to it, and the keys. */
#ifndef RINGLB_CLI_SCENARIO_H
#define RINGLB_CLI_SCENARIO_H

#include "cli/cli.h"
#include "placement/keys.h"

enum { MAX_SWEEP = 32 };

struct scenario {
	struct config *config;
	struct service *service; /* with every backend that is there before or after */
	uint32_t weights_before[MAX_SERVICE_BACKENDS], weights_after[MAX_SERVICE_BACKENDS];
	uint32_t vnodes[MAX_SWEEP];
	size_t vnodes_count;
	struct keys *keys;
};

/* NULL on failure. */
struct scenario *scenario_read(const struct invocation *invocation, struct error *error);
void scenario_free(struct scenario *scenario);

#endif
