// SPDX-License-Identifier: MIT
/*
 * No connection is left open over a long pause: a balancer may rightly evict a handshake that has
 * stalled. So traffic ramps up before each turn and down after it, a checked packet at a time.
 */
#include "connections.h"

#include <err.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "flows.h"
#include "script.h"

enum {
	/* A balancer's second, with a margin for its coarse clock. */
	SECOND_US = 1050000,
	FILL_BURST = OPENINGS_PER_SECOND / 5,
};

enum ramp { RAMP_UP, RAMP_DOWN };

/* Long enough that no second, wherever it begins, holds too many bursts of this size. */
static void pause_for(uint32_t connections)
{
	usleep(SECOND_US / (OPENINGS_PER_SECOND / connections));
}

/* The last packet is checked in full. The feeder has seen where the others went. */
static double feed_checked(struct program *program, uint32_t packets)
{
	const struct life_feed *life = program->life;
	struct outcome outcome;
	const double nanoseconds = program_feed(program, packets, &outcome);
	const struct packet last =
		script_packet(program->workload, life->last.phase, flow_client(life->last.flow),
			      (struct placement){ ntohs(life->backends[life->last.lane]),
						  life->ports[life->last.lane] });

	flows_require_fed(program, &last, &outcome, ANY_BACKEND);
	if (life->moved)
		errx(EXIT_FAILURE, "%s: %u packets left their connection's backend", program->name,
		     life->moved);
	return nanoseconds;
}

/*
 * Of the packets in the next lifetime, sends those of the connections that begin in it, or else
 * those of the connections that began before. The next ramp up sends what a ramp down leaves out.
 */
static void ramp(struct program *program, enum ramp direction)
{
	struct life_feed *life = program->life;
	const uint64_t start = life->position;
	const uint32_t lifetime = program->workload->life * LANES;

	for (uint32_t i = 0; i < lifetime; i++) {
		const bool is_new = life_step_at(start + i, life->bits).phase <= i / LANES;

		life->position = start + i;
		if (is_new == (direction == RAMP_UP))
			feed_checked(program, 1);
	}
	life->position = direction == RAMP_UP ? start + lifetime : start;
}

void connections_fill(struct program *programs, size_t count)
{
	const struct workload *workload = programs->workload;

	/* Whatever came before may have used up this second. */
	pause_for(OPENINGS_PER_SECOND);
	for (size_t i = 0; i < count; i++)
		ramp(&programs[i], RAMP_UP);
	for (uint32_t done = 0; done < workload->earlier; done += FILL_BURST) {
		pause_for(FILL_BURST);
		for (size_t i = 0; i < count; i++)
			feed_checked(&programs[i],
				     MIN(FILL_BURST, workload->earlier - done) * workload->life);
	}
	for (size_t i = 0; i < count; i++)
		ramp(&programs[i], RAMP_DOWN);
}

/* The ramp up opens a connection in each lane, and the warm-up takes its share of the rest. */
uint32_t connections_longest_turn(const struct workload *workload)
{
	return (OPENINGS_PER_SECOND - LANES) / (WARM_UP_DIVISOR + 1) * WARM_UP_DIVISOR *
	       workload->life;
}

void connections_await_turn(const struct workload *workload, uint32_t packets)
{
	pause_for(LANES + (packets + packets / WARM_UP_DIVISOR) / workload->life);
}

double connections_take_turn(struct program *program, uint32_t packets)
{
	double nanoseconds;

	ramp(program, RAMP_UP);
	feed_checked(program, packets / WARM_UP_DIVISOR);
	nanoseconds = feed_checked(program, packets);
	ramp(program, RAMP_DOWN);
	return nanoseconds;
}
