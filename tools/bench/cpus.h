/* SPDX-License-Identifier: MIT */
/* Where the timing runs, and a second CPU to run the same program beside it. */
#ifndef RINGLB_BENCH_CPUS_H
#define RINGLB_BENCH_CPUS_H

#include "program.h"

/* Keeps the caller on the CPU that it is on, as a balancer may keep its flows per CPU. */
void cpus_stay(void);
/* Returns once another CPU is feeding the program the same flows, and checking what comes out. */
struct companion *cpus_start_companion(const struct program *program, uint32_t id);
void cpus_stop_companion(struct companion *companion);

#endif
