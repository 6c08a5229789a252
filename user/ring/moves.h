/* SPDX-License-Identifier: MIT */
/* What differs between two tables whose members are numbered alike. */
#ifndef RINGLB_RING_MOVES_H
#define RINGLB_RING_MOVES_H

#include "ring/ring.h"

struct move {
	uint16_t from, to; /* either may be RING_NOBODY */
	uint32_t slots;
};

/* One for each pair between which slots pass, the largest first. The caller frees them. */
struct move *ring_moves(const uint16_t before[static RING_SLOTS],
			const uint16_t after[static RING_SLOTS], size_t *count);

#endif
