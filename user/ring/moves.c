// SPDX-License-Identifier: MIT
#include "ring/moves.h"

#include <stdlib.h>

#include "base/memory.h"

static int compare_pairs(const void *left, const void *right)
{
	const struct move *a = left, *b = right;

	return a->from != b->from ? a->from - b->from : a->to - b->to;
}

static int compare_sizes(const void *left, const void *right)
{
	const struct move *a = left, *b = right;

	return a->slots != b->slots ? (int)b->slots - (int)a->slots : compare_pairs(a, b);
}

struct move *ring_moves(const uint16_t before[static RING_SLOTS],
			const uint16_t after[static RING_SLOTS], size_t *count)
{
	struct move *moves = memory_zeroed(RING_SLOTS, sizeof(*moves));
	size_t moved = 0;

	for (uint32_t slot = 0; slot < RING_SLOTS; slot++)
		if (before[slot] != after[slot])
			moves[moved++] = (struct move){ before[slot], after[slot], 1 };
	qsort(moves, moved, sizeof(*moves), compare_pairs);
	*count = 0;
	for (size_t i = 0; i < moved; i++) {
		if (*count && !compare_pairs(&moves[*count - 1], &moves[i]))
			moves[*count - 1].slots++;
		else
			moves[(*count)++] = moves[i];
	}
	qsort(moves, *count, sizeof(*moves), compare_sizes);
	return moves;
}
