/* SPDX-License-Identifier: MIT */
/* Any bytes, read as a run of choices. */
#ifndef RINGLB_TESTS_RECIPE_H
#define RINGLB_TESTS_RECIPE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct recipe {
	const uint8_t *bytes;
	size_t size;
};

/* A number below `bound`; 0 once the recipe is used up. */
static inline size_t choose(struct recipe *recipe, size_t bound)
{
	size_t number = 0;

	for (size_t range = 1; range < bound && recipe->size; range <<= 8, recipe->size--)
		number = number << 8 | *recipe->bytes++;
	return number % bound;
}

static inline bool one_in(struct recipe *recipe, size_t odds)
{
	return choose(recipe, odds) == odds - 1;
}

#endif
