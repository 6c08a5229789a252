/* SPDX-License-Identifier: MIT */
/* Two rings of one service side by side: what a change would move, or has moved. */
#ifndef RINGLB_REPORTS_COMPARISON_H
#define RINGLB_REPORTS_COMPARISON_H

#include <jansson.h>

#include "datapath/rings.h"

/* A member of either ring. */
struct party {
	const char *name;
	uint32_t weight; /* 0 if it left */
	uint32_t slots_before, slots;
	bool replaced; /* it left, and another has its name */
};

struct comparison {
	struct party parties[2 * MAX_SERVICE_BACKENDS];
	size_t party_count;
	uint16_t before[RING_SLOTS], after[RING_SLOTS]; /* indexes of parties, or RING_NOBODY */
	bool rehashed; /* every key gets a new slot, so slots do not tell who hands over to whom */
};

/* Free it with free(). It points into the rings. */
struct comparison *comparison_new(const struct pool_ring *before, const struct pool_ring *after);
/* An object with `backends`, `moved`, `rehashed`, `moves` and `more_moves`. */
json_t *comparison_json(const struct comparison *comparison);

#endif
