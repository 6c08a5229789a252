/* SPDX-License-Identifier: MIT */
/* Times whole connections. Each step exits if the program forwards them wrongly. */
#ifndef RINGLB_BENCH_CONNECTIONS_H
#define RINGLB_BENCH_CONNECTIONS_H

#include <stddef.h>

#include "program.h"

/* Sends the workload's earlier connections through every program. */
void connections_fill(struct program *programs, size_t count);
/* The most packets that a turn may time without looking like a flood. */
uint32_t connections_longest_turn(const struct workload *workload);
/* Waits until every program may take a turn of this many packets. */
void connections_await_turn(const struct workload *workload, uint32_t packets);
/* Returns nanoseconds a packet. Every connection that the turn opens is closed by its end. */
double connections_take_turn(struct program *program, uint32_t packets);

#endif
