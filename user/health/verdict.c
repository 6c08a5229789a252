// SPDX-License-Identifier: MIT
#include "health/verdict.h"

#include <sys/param.h>

uint32_t verdict_passes_needed(const struct verdict *verdict, const struct check *check)
{
	const uint32_t most = MAX(check->rise, LONGEST_HOLD_MS / check->interval);
	uint32_t passes = check->rise;

	for (uint32_t i = 0; i < verdict->flaps && passes < most; i++)
		passes *= 2;
	return verdict->never_up ? 1 : MIN(passes, most);
}

bool verdict_count(struct verdict *verdict, const struct check *check, bool passed)
{
	const bool up = verdict->health == HEALTH_up;

	if (!up && verdict->health != HEALTH_down) {
		*verdict = (struct verdict){ .health = passed ? HEALTH_up : HEALTH_down,
					     .never_up = !passed };
		return true;
	}
	if (up && verdict->probation)
		verdict->probation--;
	verdict->streak = passed == up ? 0 : verdict->streak + 1;
	if (verdict->streak < (up ? check->fall : verdict_passes_needed(verdict, check)))
		return false;
	if (up)
		*verdict = (struct verdict){ .health = HEALTH_down,
					     .flaps = verdict->probation ? verdict->flaps + 1 : 0 };
	else
		*verdict = (struct verdict){ .health = HEALTH_up,
					     .probation = verdict->never_up ? 0 : STEADY_PROBES,
					     .flaps = verdict->flaps };
	return true;
}
