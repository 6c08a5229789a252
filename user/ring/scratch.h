/* SPDX-License-Identifier: MIT */
/* The working memory of a build. Its two steps take turns in it. */
#ifndef RINGLB_RING_SCRATCH_H
#define RINGLB_RING_SCRATCH_H

#include "ring/ring.h"

struct ring_slots {
	uint64_t earliest[RING_SLOTS];
	/* A bit for each slot that may yet change. Unlike `earliest`, it fits the nearest cache. */
	uint64_t open[RING_SLOTS / 64];
};

/*
 * A full member stays full, so a walk strikes out the slots that it passes and later walks jump
 * over them. Without that, a nearly full ring would take quadratic time.
 */
struct ring_walk {
	uint32_t refused[RING_SLOTS]; /* the slots that need another owner */
	uint32_t jump[RING_SLOTS];    /* a slot further on, or the slot itself until struck out */
	uint32_t struck_out;
};

union ring_scratch {
	struct ring_slots slots;
	struct ring_walk walk;
};

/* ring_build() for one who builds many: fresh pages cost as much as a small ring does. */
void ring_build_in(union ring_scratch *scratch, const struct ring_spec *spec,
		   uint16_t owners[static RING_SLOTS]);

#endif
