/* SPDX-License-Identifier: MIT */
/* A loaded XDP program, and the two ways to run it: on one frame, or behind a feeder. */
#ifndef RINGLB_BENCH_PROGRAM_H
#define RINGLB_BENCH_PROGRAM_H

#include "life.h"
#include "verify.h"

struct program {
	const char *name;
	int fd;
	const struct workload *workload;
	struct feed_bpf *feeder;
	struct feed *feed;
	struct life_feed *life;
	struct frame last_output;     /* of the feeder */
	struct placement *placements; /* by flow: where it was opened */
};

/* Id 0 gives the floor, a program that does nothing. These exit on failure. */
void program_open(struct program *program, const char *name, uint32_t id,
		  const struct workload *workload);
void program_close(struct program *program);

void program_send(const struct program *program, const struct packet *packet,
		  struct outcome *outcome);
/* Feeds it the workload's timed packets. Returns nanoseconds for each, and the last outcome. */
double program_feed(struct program *program, uint32_t packets, struct outcome *outcome);
/* The packet that the feeder writes for this client, and for replies, from this backend. */
struct packet program_timed_packet(const struct program *program, struct client client,
				   struct placement placement);

#endif
