/* SPDX-License-Identifier: MIT */
/* Where the members' points lie, and which of them owns each slot of the pure ring. */
#ifndef RINGLB_RING_POINTS_H
#define RINGLB_RING_POINTS_H

#include "ring/scratch.h"

/*
 * A point within its slot is one number: a 48-bit offset above the member's 16-bit index, so that
 * comparing two also breaks their tie.
 */
#define NO_POINT UINT64_MAX
#define MEMBER_MASK UINT64_C(0xffff)

enum { OFFSET_BITS = 48, JITTER_BITS = 16 };

/* Goes through one member's points, in order of offset. */
struct cursor {
	uint64_t seed;
	uint64_t spacing; /* between the offsets of successive points, before jitter */
	uint32_t next, count;
};

/* Output k of the wyrand generator. */
INLINE uint64_t point_hash(uint64_t seed, uint64_t k)
{
	uint64_t state = seed + k * UINT64_C(0xa0761d6478bd642f);
	__uint128_t product = (__uint128_t)state * (state ^ UINT64_C(0xe7037ed1a0b428db));

	return (uint64_t)(product >> 64) ^ (uint64_t)product;
}

INLINE uint64_t point_offset(const struct cursor *cursor, uint64_t k, uint16_t jitter)
{
	return (k << JITTER_BITS | jitter) * cursor->spacing & ~MEMBER_MASK;
}

INLINE uint32_t point_slot(uint64_t hash)
{
	return hash >> (64 - RING_BITS);
}

/* The member must have weight. */
struct cursor points_cursor(const struct ring_spec *spec, const struct ring_member *member);

/* Gives each slot to the first point clockwise of its start. Every member must have weight. */
void points_assign_slots(struct ring_slots *slots, const struct ring_spec *spec,
			 uint16_t owners[static RING_SLOTS]);

#endif
