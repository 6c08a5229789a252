// SPDX-License-Identifier: MIT
/* Paces the rounds of questions, so that neither the event loop nor a link meets a long burst. */
#include <sys/param.h>

#include "base/clock.h"
#include "datapath/internal.h"
#include "datapath/walk.h"

/* At most 25,600 segments a second. */
enum { STEP_MS = 10, STEP_SEGMENTS = 256, STEP_CHUNKS = 16, CHUNK_POSITIONS = 1 << 16 };

int datapath_start_asking(struct datapath *datapath, struct error *error)
{
	cut_resume(datapath);
	return questions_open(datapath, error);
}

static int walk_on(struct datapath *datapath, const struct round_kind *kind, struct round *round,
		   struct error *error)
{
	const uint32_t positions = datapath_flow_positions(datapath);

	for (int i = 0;
	     i < STEP_CHUNKS && round->positions_left && datapath->asking.sent < STEP_SEGMENTS;
	     i++) {
		const uint32_t first = round->position % positions;
		const uint32_t count = MIN(round->positions_left, positions - first);
		const int passed = flows_visit(datapath, kind, first, MIN(count, CHUNK_POSITIONS),
					       STEP_SEGMENTS, error);

		if (passed < 0)
			return -1;
		round->position = first + passed;
		round->positions_left -= passed;
	}
	return 0;
}

/* Lowers `pause_ms` to when the round has more to do. */
static int step(struct datapath *datapath, const struct round_kind *kind, struct round *round,
		uint32_t *pause_ms, struct error *error)
{
	const double now = clock_seconds() + datapath->clock_offset;

	if (!round->positions_left && !kind->is_wanted(datapath))
		return 0;
	if (!round->positions_left && now < round->next_at) {
		*pause_ms = MIN(*pause_ms, (uint32_t)((round->next_at - now) * 1000) + STEP_MS);
		return 0;
	}
	if (programs_clock(datapath, &datapath->asking.now, error))
		return -1;
	if (!round->positions_left) {
		round->positions_left = datapath_flow_positions(datapath);
		round->next_at = now + kind->interval;
		kind->begin(datapath);
	}
	if (walk_on(datapath, kind, round, error))
		return -1;
	if (!round->positions_left) {
		kind->end(datapath);
		round->number++;
	}
	*pause_ms = MIN(*pause_ms, STEP_MS);
	return 0;
}

int datapath_ask_ends(struct datapath *datapath, uint32_t *pause_ms, struct error *error)
{
	struct asking *asking = &datapath->asking;

	asking->sent = 0;
	return step(datapath, &cut_rounds, &asking->cuts, pause_ms, error)
		       ?: step(datapath, &drain_rounds, &asking->drains, pause_ms, error);
}
