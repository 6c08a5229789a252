/* SPDX-License-Identifier: MIT */
/*
 * The consistent-hash ring: members in, a table of slots out. Pure: no I/O and no history.
 *
 * The placement is a released format. Balancers of different releases must build the same table
 * from the same members, so nothing in this folder may change a result.
 */
#ifndef RINGLB_RING_RING_H
#define RINGLB_RING_RING_H

#include <stddef.h>
#include <stdint.h>

#include "abi/types.h"

enum { RING_NOBODY = UINT16_MAX, RING_RAMP_STEPS = 10 };

struct ring_member {
	const char *name; /* unique; it alone decides where the member's points lie */
	uint32_t weight;
	uint32_t steps_left; /* of a slow start, below RING_RAMP_STEPS; 0 at its full weight */
};

/* The weight that a member has reached, times RING_RAMP_STEPS. */
INLINE uint64_t ring_ramped_weight(const struct ring_member *member)
{
	return (uint64_t)member->weight * (RING_RAMP_STEPS - member->steps_left);
}

struct ring_spec {
	const struct ring_member *members;
	size_t member_count;
	/* Points for each unit of weight; at least 1. */
	uint32_t vnodes;
	/* The most that a member gets, in thousandths of its share: 1000 or more; 0: no bound. */
	uint32_t balance;
	/* Of the placement hash; 0 by default. */
	uint64_t key;
};

/* Gives each slot the index of its owner in `members`, or RING_NOBODY if none has any weight. */
void ring_build(const struct ring_spec *spec, uint16_t owners[static RING_SLOTS]);

/* Lists the indexes of the members that have weight, by name, and returns how many there are. */
size_t ring_rank_members(const struct ring_spec *spec, uint16_t *indexes);

#endif
