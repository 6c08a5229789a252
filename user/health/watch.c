// SPDX-License-Identifier: MIT
/* What a watch makes of an outcome: a verdict, its reason, and a report when either is new. */
#include <stdio.h>
#include <string.h>
#include <xxhash.h>

#include "config/parse.h"
#include "health/internal.h"

/* False for an outcome that goes against the verdict and does not overturn it. */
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
