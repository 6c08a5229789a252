/* SPDX-License-Identifier: MIT */
/* From passes and failures to up and down. Pure: time is counted in probes. */
#ifndef RINGLB_HEALTH_VERDICT_H
#define RINGLB_HEALTH_VERDICT_H

#include "abi/metrics.h"
#include "config/model.h"

enum {
	STEADY_PROBES = 120,	      /* up for so many after a recovery, it is forgiven */
	LONGEST_HOLD_MS = 300 * 1000, /* that flapping can earn */
};

struct verdict {
	enum backend_health health;
	uint32_t streak;    /* outcomes in a row that speak against `health` */
	uint32_t probation; /* probes left before a fall no longer counts as a flap */
	uint32_t flaps;
	bool never_up; /* then one pass is enough */
};

/* True if the health changed. */
bool verdict_count(struct verdict *verdict, const struct check *check, bool passed);
/* The passes in a row that bring it up: `rise`, doubled for each flap. */
uint32_t verdict_passes_needed(const struct verdict *verdict, const struct check *check);

#endif
