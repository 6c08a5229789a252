/* SPDX-License-Identifier: MIT */
/* Who comes after a slot's owner on the ring. Pure, like the ring itself. */
#ifndef RINGLB_RING_SUCCESSORS_H
#define RINGLB_RING_SUCCESSORS_H

#include "ring/ring.h"

enum { SUCCESSORS_MAX = 16 };

struct succession {
	uint32_t slot;
	uint16_t owner; /* from the table of ring_build, so under the bound */
	/* The answer: indexes in `members`, never the owner's, then RING_NOBODY to the end. */
	uint16_t successors[SUCCESSORS_MAX];
};

/*
 * Finds, for each of `count` slots in any order, the next `depth` distinct members clockwise. A
 * call costs about as much as a ring_build, for one slot as for thousands: ask for all at once.
 *
 * `zones` is NULL, or has a name for each member. Then the first member met of each zone other
 * than the owner's comes ahead of the rest. A member whose zone is "" shares it with nobody.
 * Either way, a greater depth only adds to the end of an answer.
 */
void ring_successors(const struct ring_spec *spec, const char *const *zones, uint32_t depth,
		     struct succession *slots, size_t count);

/*
 * Who gets the slot when its owner leaves, or RING_NOBODY. That is the first successor, unless the
 * balance bound passes the slot further on.
 */
uint16_t ring_heir(const struct ring_spec *spec, uint32_t slot, uint16_t owner);

#endif
