/* SPDX-License-Identifier: MIT */
/* What a balancer must do with the workload's flows. Each step exits if the program does not. */
#ifndef RINGLB_BENCH_FLOWS_H
#define RINGLB_BENCH_FLOWS_H

#include "program.h"

/* Opens every flow and notes its backend. They must spread evenly over the pool. */
void flows_open(struct program *program);
/* Returns nanoseconds a packet. All must be rewritten, and the last is checked in full. */
double flows_time(const struct program *program, uint32_t packets);
/* Every opened flow must still reach its backend. */
void flows_require_kept(const struct program *program);
/* After the pool has grown: new flows must spread over all of it, and opened ones must stay. */
void flows_require_growth(const struct program *program);

#endif
