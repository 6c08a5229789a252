/* SPDX-License-Identifier: MIT */
/* The balance bound, applied to the table of a pure ring. */
#ifndef RINGLB_RING_BOUND_H
#define RINGLB_RING_BOUND_H

#include "ring/scratch.h"

/* Moves slots until no member has more than `spec->balance` allows, and moves no others. */
void bound_apply(struct ring_walk *walk, const struct ring_spec *spec,
		 uint16_t owners[static RING_SLOTS]);

#endif
