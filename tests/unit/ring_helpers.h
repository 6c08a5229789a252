/* SPDX-License-Identifier: MIT */
/* Seeded random pools, for the tests of the ring and of what is built on it. */
#ifndef RINGLB_TESTS_RING_HELPERS_H
#define RINGLB_TESTS_RING_HELPERS_H

#include <stdio.h>
#include <stdlib.h>

#include "ring/ring.h"

enum { MOST_MEMBERS = 4096, USUAL_VNODES = 16384, USUAL_BALANCE = 1050 };

struct shape {
	uint32_t count, lightest, heaviest, vnodes;
};

static char names[MOST_MEMBERS][NAME_SIZE];
static struct ring_member members[MOST_MEMBERS];
static uint16_t table[RING_SLOTS], other[RING_SLOTS];

static inline uint32_t random_between(uint32_t least, uint32_t most)
{
	return least + (uint32_t)lrand48() % (most - least + 1);
}

/* The names ascend, so that the reference can break ties by index. */
static inline struct ring_spec random_pool(struct shape shape, uint32_t balance)
{
	long pool = lrand48();

	for (uint32_t i = 0; i < shape.count; i++) {
		snprintf(names[i], NAME_SIZE, "pool%ld-%04u", pool, i);
		members[i].name = names[i];
		members[i].weight = random_between(shape.lightest, shape.heaviest);
	}
	members[random_between(0, shape.count - 1)].weight = shape.heaviest;
	return (struct ring_spec){ members, shape.count, shape.vnodes, balance, 0 };
}

static inline struct shape random_shape(void)
{
	return (struct shape){
		.count = random_between(2, 1 << random_between(1, 12)),
		.lightest = random_between(0, 1),
		.heaviest = random_between(1, 1000 >> random_between(0, 9)),
		.vnodes = random_between(1, 1 << random_between(0, 16)),
	};
}

static inline int seed(void **state)
{
	(void)state;
	srand48(1);
	return 0;
}

#endif
