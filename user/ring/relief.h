/* SPDX-License-Identifier: MIT */
/*
 * Plans which hot keys to move so that no backend is overloaded. Pure, and no part of the
 * placement.
 *
 * A backend's level is its load over its weighted share of all the load, so 1 is perfect balance.
 */
#ifndef RINGLB_RING_RELIEF_H
#define RINGLB_RING_RELIEF_H

#include <stddef.h>

/* Times the best peak. Their gap keeps a wavering load from moving keys to and fro. */
#define RELIEF_TRIGGER 1.10
#define RELIEF_GOAL 1.05

struct relief_backend {
	double weight;	   /* above 0 */
	double fixed_load; /* that is no key's, and cannot move */
};

struct relief_key {
	double load;
	size_t from;
	size_t to; /* the answer; equal to `from` for a key that stays */
};

struct relief_problem {
	const struct relief_backend *backends;
	size_t backend_count;	 /* at least 1 */
	struct relief_key *keys; /* heaviest first */
	size_t key_count;
	size_t most_moves;
};

/* A peak is the level of the busiest backend. */
struct relief {
	double peak_before, peak_after;
	double best_peak; /* that was found with no regard for how many keys move */
	size_t moves;
};

struct relief relief_plan(const struct relief_problem *problem);

#endif
