// SPDX-License-Identifier: MIT
#include "placement/trial.h"

#include <math.h>
#include <stdlib.h>
#include <time.h>

#include "base/memory.h"

struct load {
	uint64_t keys, inherited;
};

static double total_weight(const struct ring_spec *spec)
{
	double total = 0;

	for (size_t i = 0; i < spec->member_count; i++)
		total += spec->members[i].weight;
	return total;
}

double trial_least_moved(const struct trial *trial)
{
	const double before = total_weight(&trial->before), after = total_weight(&trial->after);
	double gained = 0;

	for (size_t i = 0; i < trial->after.member_count; i++)
		gained += fmax(0, trial->after.members[i].weight / after -
					  trial->before.members[i].weight / before);
	return gained;
}

static struct figures sum_up(const struct trial *trial, const struct load *loads)
{
	const double keys = (double)trial->keys->count;
	const double per_weight = keys / total_weight(&trial->after);
	struct figures figures = { .idlest = INFINITY };

	for (size_t i = 0; i < trial->after.member_count; i++) {
		const double fair = per_weight * trial->after.members[i].weight;

		if (fair == 0)
			continue;
		figures.busiest = fmax(figures.busiest, (double)loads[i].keys / fair);
		figures.idlest = fmin(figures.idlest, (double)loads[i].keys / fair);
		figures.moved += (double)loads[i].inherited / keys;
		figures.heirs += loads[i].inherited != 0;
	}
	return figures;
}

struct figures trial_run(const struct trial *trial, const struct placement *placement)
{
	uint16_t *before = memory_zeroed(RING_SLOTS, sizeof(*before));
	uint16_t *after = memory_zeroed(RING_SLOTS, sizeof(*after));
	struct load *loads = memory_zeroed(trial->after.member_count, sizeof(*loads));
	struct figures figures;
	clock_t took;

	placement->build(&trial->before, before);
	took = -clock();
	placement->build(&trial->after, after);
	took += clock();
	for (uint32_t slot = 0; slot < RING_SLOTS; slot++) {
		loads[after[slot]].keys += trial->keys->in_slot[slot];
		if (after[slot] != before[slot])
			loads[after[slot]].inherited += trial->keys->in_slot[slot];
	}
	figures = sum_up(trial, loads);
	figures.build_seconds = (double)took / CLOCKS_PER_SEC;
	free(loads);
	free(after);
	free(before);
	return figures;
}
