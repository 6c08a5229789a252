/* SPDX-License-Identifier: MIT */
/* What a balancer must do with the workload's flows. Each step exits if the program does not. */
#ifndef RINGLB_BENCH_FLOWS_H
#define RINGLB_BENCH_FLOWS_H

#include "program.h"

enum {
	ANY_BACKEND = -1,
	/* Some balancers take more than this for a flood, and stop recording flows. */
	OPENINGS_PER_SECOND = 90000,
	/* A turn begins with this fraction of its packets, to take the caches back. */
	WARM_UP_DIVISOR = 5,
};

/* Opens every flow and notes its backend. They must spread evenly over the pool. */
void flows_open(struct program *program);
/* All that the feeder sent must have been rewritten. The last packet is checked in full. */
void flows_require_fed(const struct program *program, const struct packet *last,
		       const struct outcome *outcome, int backend);
/* Returns nanoseconds a packet, after that check. */
double flows_time(struct program *program, uint32_t packets);
/* Every opened flow must still reach its backend. */
void flows_require_kept(const struct program *program);
/* After the pool has grown: new flows must spread over all of it, and opened ones must stay. */
void flows_require_growth(const struct program *program);

#endif
