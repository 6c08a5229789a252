/* SPDX-License-Identifier: MIT */
/* Whether a program did the right thing with one packet. */
#ifndef RINGLB_BENCH_VERIFY_H
#define RINGLB_BENCH_VERIFY_H

#include "base/error.h"
#include "frame.h"

struct outcome {
	uint32_t verdict;
	struct frame frame;
};

/*
 * Returns the last byte of the address of the packet's backend, 0 for a packet that rightly
 * passed, or -1 with what is wrong.
 */
int verify_outcome(const struct workload *workload, const struct packet *sent,
		   const struct outcome *outcome, struct error *error);

#endif
