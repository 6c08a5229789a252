// SPDX-License-Identifier: MIT
/*
 * Scheduling whole keys is NP-hard, so this asks a simpler question again and again: can every
 * backend get under this level? Bisection finds the best level, and the plan aims a little above
 * it, where far fewer keys need to move.
 *
 * Two ways answer the question. Shedding moves keys off a backend to wherever they fit. It fails
 * when a heavy key fits nowhere, so the other way first packs the heavy keys by a bounded search,
 * as if the light ones were not there, and sheds afterwards.
 */
#include "ring/relief.h"

#include <float.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/param.h>

#include "base/memory.h"

#define HEAVY 0.08	/* of the mean backend's load */
#define PRECISION 1.004 /* of the best level */
#define NOWHERE SIZE_MAX

enum { SEARCH_STEPS = 20000 };

struct trial {
	const struct relief_backend *backends;
	struct relief_key *keys;
	size_t backend_count, key_count, heavy_count;
	double load_per_weight; /* at level 1 */
	double level;
	double *rooms; /* under that level; negative on a backend that is over it */
	long steps_left;
};

/* Starts afresh, with every key at home and only the first `placed` of them taking room. */
static void reset(struct trial *trial, double level, size_t placed)
{
	trial->level = level;
	for (size_t i = 0; i < trial->backend_count; i++)
		trial->rooms[i] = level * trial->load_per_weight * trial->backends[i].weight -
				  trial->backends[i].fixed_load;
	for (size_t i = 0; i < trial->key_count; i++) {
		trial->keys[i].to = trial->keys[i].from;
		if (i < placed)
			trial->rooms[trial->keys[i].to] -= trial->keys[i].load;
	}
}

static double peak(const struct trial *trial)
{
	double slack = DBL_MAX;

	for (size_t i = 0; i < trial->backend_count; i++)
		slack = MIN(slack, trial->rooms[i] / trial->backends[i].weight);
	return trial->level - slack / trial->load_per_weight;
}

static void move(struct trial *trial, struct relief_key *key, size_t to)
{
	trial->rooms[key->to] += key->load;
	trial->rooms[to] -= key->load;
	key->to = to;
}

/* The backend with the most room among those with less than `below`, or NOWHERE. */
static size_t roomiest(const struct trial *trial, double below)
{
	size_t best = NOWHERE;

	for (size_t i = 0; i < trial->backend_count; i++)
		if (trial->rooms[i] < below &&
		    (best == NOWHERE || trial->rooms[i] > trial->rooms[best]))
			best = i;
	return best;
}

static size_t fullest(const struct trial *trial)
{
	size_t worst = 0;

	for (size_t i = 1; i < trial->backend_count; i++)
		if (trial->rooms[i] < trial->rooms[worst])
			worst = i;
	return worst;
}

/* Of the keys that fit in `room`: the lightest that is enough by itself, else the heaviest. */
static struct relief_key *key_to_shed(const struct trial *trial, size_t backend, double room)
{
	struct relief_key *best = NULL;

	for (struct relief_key *key = trial->keys; key < trial->keys + trial->key_count; key++) {
		if (key->to != backend || key->load > room)
			continue;
		if (best && key->load < -trial->rooms[backend])
			break;
		best = key;
	}
	return best;
}

/* A key lands only where it fits, so none is shed twice. */
static bool shed(struct trial *trial)
{
	for (size_t from; trial->rooms[from = fullest(trial)] < 0;) {
		const size_t to = roomiest(trial, DBL_MAX);
		struct relief_key *key = key_to_shed(trial, from, trial->rooms[to]);

		if (!key)
			return false;
		move(trial, key, to);
	}
	return true;
}

static bool pack(struct trial *trial, size_t index);

static bool pack_at(struct trial *trial, size_t index, size_t backend)
{
	const double room = trial->rooms[backend];

	trial->keys[index].to = backend;
	trial->rooms[backend] -= trial->keys[index].load;
	if (pack(trial, index + 1))
		return true;
	trial->rooms[backend] = room;
	return false;
}

/* Places the heavy keys from this one on, each at home if it can. Equal rooms are tried once. */
static bool pack(struct trial *trial, size_t index)
{
	if (index == trial->heavy_count)
		return true;

	const struct relief_key *key = &trial->keys[index];
	const double at_home = trial->rooms[key->from];

	if (at_home >= key->load && pack_at(trial, index, key->from))
		return true;
	for (size_t to = roomiest(trial, DBL_MAX);
	     trial->steps_left-- > 0 && to != NOWHERE && trial->rooms[to] >= key->load;
	     to = roomiest(trial, trial->rooms[to]))
		if (trial->rooms[to] != at_home && pack_at(trial, index, to))
			return true;
	return false;
}

/* Returns how many keys move, or NOWHERE if this way does not reach the level. */
static size_t attempt(struct trial *trial, double level, bool packing)
{
	size_t moves = 0;

	reset(trial, level, packing ? 0 : trial->key_count);
	trial->steps_left = SEARCH_STEPS;
	if (packing && !pack(trial, 0))
		return NOWHERE;
	for (size_t i = trial->heavy_count; packing && i < trial->key_count; i++)
		trial->rooms[trial->keys[i].to] -= trial->keys[i].load;
	if (!shed(trial))
		return NOWHERE;
	/* Later moves may have made an earlier one needless. */
	for (struct relief_key *key = trial->keys + trial->key_count; key-- > trial->keys;) {
		if (key->to != key->from && trial->rooms[key->from] >= key->load)
			move(trial, key, key->from);
		moves += key->to != key->from;
	}
	return moves;
}

/* Leaves the keys as the better of the two ways has them. */
static bool reach(struct trial *trial, double level, size_t most_moves)
{
	const size_t by_packing = attempt(trial, level, true);
	const size_t by_shedding = attempt(trial, level, false);

	if (MIN(by_packing, by_shedding) > most_moves)
		return false;
	if (by_packing < by_shedding)
		attempt(trial, level, true);
	return true;
}

/* `high` is known to be within reach. */
static double lowest_level(struct trial *trial, double low, double high, size_t most_moves)
{
	while (high > low * PRECISION) {
		const double middle = (low + high) / 2;

		if (reach(trial, middle, most_moves))
			high = middle;
		else
			low = middle;
	}
	return high;
}

static void relieve(struct trial *trial, size_t most_moves, struct relief *relief)
{
	reset(trial, 1, trial->key_count);
	relief->peak_before = relief->peak_after = peak(trial);
	relief->best_peak = lowest_level(trial, 1, relief->peak_before, trial->key_count);

	double level = relief->best_peak * RELIEF_GOAL;

	if (relief->peak_before > relief->best_peak * RELIEF_TRIGGER &&
	    !reach(trial, level, most_moves))
		level = lowest_level(trial, relief->best_peak, relief->peak_before, most_moves);
	if (relief->peak_before <= level * RELIEF_TRIGGER / RELIEF_GOAL ||
	    !reach(trial, level, most_moves)) {
		reset(trial, 1, trial->key_count);
		return;
	}
	relief->peak_after = peak(trial);
	for (size_t i = 0; i < trial->key_count; i++)
		relief->moves += trial->keys[i].to != trial->keys[i].from;
}

struct relief relief_plan(const struct relief_problem *problem)
{
	struct trial trial = { .backends = problem->backends,
			       .backend_count = problem->backend_count,
			       .keys = problem->keys,
			       .key_count = problem->key_count };
	struct relief relief = { 0 };
	double load = 0, weight = 0;

	for (size_t i = 0; i < trial.backend_count; i++) {
		load += trial.backends[i].fixed_load;
		weight += trial.backends[i].weight;
	}
	for (size_t i = 0; i < trial.key_count; i++) {
		load += trial.keys[i].load;
		trial.keys[i].to = trial.keys[i].from;
	}
	if (load <= 0)
		return relief;
	while (trial.heavy_count < trial.key_count &&
	       trial.keys[trial.heavy_count].load > HEAVY * load / (double)trial.backend_count)
		trial.heavy_count++;
	trial.load_per_weight = load / weight;
	trial.rooms = memory_zeroed(trial.backend_count, sizeof(*trial.rooms));
	relieve(&trial, problem->most_moves, &relief);
	free(trial.rooms);
	return relief;
}
