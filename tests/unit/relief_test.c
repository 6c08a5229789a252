// SPDX-License-Identifier: MIT
/* The planner of `rebalance`, against exhaustive search and, where that is too slow, a bound. */
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/param.h>

#include "abi/types.h"
#include "ring/relief.h"

#include <cmocka.h>

#define PROMISE 1.15

enum { MOST_BACKENDS = 64, MOST_KEYS = 4096 };

static struct relief_backend backends[MOST_BACKENDS];
static struct relief_key keys[MOST_KEYS];
static struct relief_problem problem;

static int heaviest_first(const void *a, const void *b)
{
	const struct relief_key *left = a, *right = b;

	return (left->load < right->load) - (left->load > right->load);
}

static void pose(size_t backend_count, size_t key_count)
{
	problem = (struct relief_problem){ backends, backend_count, keys, key_count, key_count };
	for (size_t i = 0; i < backend_count; i++)
		backends[i] = (struct relief_backend){ .weight = 1 };
}

static size_t any_backend(void)
{
	return (size_t)(drand48() * (double)problem.backend_count);
}

/* With each key at `to`. */
static double peak(void)
{
	double loads[MOST_BACKENDS] = { 0 }, total = 0, weight = 0, most = 0;

	for (size_t i = 0; i < problem.key_count; i++)
		loads[keys[i].to] += keys[i].load;
	for (size_t i = 0; i < problem.backend_count; i++) {
		loads[i] += backends[i].fixed_load;
		total += loads[i];
		weight += backends[i].weight;
		most = MAX(most, loads[i] / backends[i].weight);
	}
	return most * weight / total;
}

static size_t moves(void)
{
	size_t count = 0;

	for (size_t i = 0; i < problem.key_count; i++)
		count += keys[i].to != keys[i].from;
	return count;
}

static struct relief plan(void)
{
	const struct relief relief = relief_plan(&problem);

	assert_true(fabs(relief.peak_after - peak()) < 1e-9);
	assert_true(relief.peak_after <= relief.peak_before);
	assert_int_equal(relief.moves, moves());
	return relief;
}

struct optimum {
	double peak;
	size_t moves; /* the fewest that reach the level asked for */
};

static void try_all(size_t index, double level, struct optimum *best)
{
	if (index == problem.key_count) {
		const double found = peak();

		best->peak = MIN(best->peak, found);
		if (found <= level)
			best->moves = MIN(best->moves, moves());
		return;
	}
	for (keys[index].to = 0; keys[index].to < problem.backend_count; keys[index].to++)
		try_all(index + 1, level, best);
}

static void small_problems_come_near_the_exact_optimum(void **state)
{
	size_t made = 0, needed = 0;

	(void)state;
	srand48(1);
	for (int round = 0; round < 600; round++) {
		struct optimum best = { INFINITY, SIZE_MAX };

		pose(2 + round % 3, 4 + lrand48() % (round % 3 == 2 ? 4 : 6));
		for (size_t i = 0; i < problem.backend_count && round & 4; i++)
			backends[i] =
				(struct relief_backend){ (double)(1 + lrand48() % 3), drand48() };
		for (size_t i = 0; i < problem.key_count; i++)
			keys[i] = (struct relief_key){ .load = round & 8 ? 1 + drand48()
									 : 1 / (0.05 + drand48()),
						       .from = any_backend() };
		qsort(keys, problem.key_count, sizeof(*keys), heaviest_first);

		const struct relief relief = plan();

		try_all(0, relief.peak_after + 1e-9, &best);
		if (relief.peak_after > PROMISE * best.peak)
			fail_msg("round %d: %f against %f", round, relief.peak_after, best.peak);
		made += relief.moves;
		needed += best.moves;
	}
	print_message("%zu moves, where %zu would do\n", made, needed);
	assert_in_range(made, needed, needed * 115 / 100);
	assert_true(needed > 600);
}

/* Returns a peak that no assignment can beat: the mean, or the heaviest key alone. */
static double pose_zipf(size_t backend_count, size_t key_count, double exponent)
{
	double total = 0;

	pose(backend_count, key_count);
	for (size_t i = 0; i < key_count; i++) {
		keys[i] = (struct relief_key){ .load = pow((double)i + 1, -exponent),
					       .from = any_backend() };
		total += keys[i].load;
	}
	return MAX(1, (double)backend_count / total);
}

static void zipf_clients_come_near_a_lower_bound_and_then_rest(void **state)
{
	static const double exponents[] = { 0.7, 0.9, 1.0, 1.2, 1.5 };

	(void)state;
	srand48(2);
	for (size_t count = 2; count <= MOST_BACKENDS; count *= 2) {
		for (size_t i = 0; i < 2 * ARRAY_SIZE(exponents); i++) {
			const double bound = pose_zipf(count, i % 2 ? 1000 : 200, exponents[i / 2]);

			if (plan().peak_after > PROMISE * bound)
				fail_msg("%zu backends, case %zu: %f against %f", count, i, peak(),
					 bound);
			for (size_t j = 0; j < problem.key_count; j++)
				keys[j].from = keys[j].to;
			assert_int_equal(plan().moves, 0);
		}
	}
}

static void a_wavering_load_moves_nothing_back(void **state)
{
	(void)state;
	srand48(3);
	pose_zipf(8, 1000, 1);
	assert_true(plan().moves > 0);
	for (int round = 0; round < 20; round++) {
		for (size_t i = 0; i < problem.key_count; i++) {
			keys[i].from = keys[i].to;
			keys[i].load *= 0.99 + 0.02 * drand48();
		}
		qsort(keys, problem.key_count, sizeof(*keys), heaviest_first);
		assert_int_equal(plan().moves, 0);
	}
}

static void one_heavy_key_moves_rather_than_many_light_ones(void **state)
{
	(void)state;
	pose(2, 102);
	for (size_t i = 0; i < problem.key_count; i++)
		keys[i] = (struct relief_key){ .load = i < 2 ? 50 : 1, .from = i < 52 ? 0 : 1 };
	assert_int_equal(plan().moves, 1);
	assert_true(peak() == 1);
}

static void a_key_that_outweighs_the_rest_stays(void **state)
{
	(void)state;
	pose(3, 3);
	for (size_t i = 0; i < problem.key_count; i++)
		keys[i] = (struct relief_key){ .load = i ? 1 : 10, .from = i };

	const struct relief relief = plan();

	assert_int_equal(relief.moves, 0);
	assert_true(fabs(relief.best_peak - 2.5) < 0.02);
}

static void no_more_keys_move_than_allowed(void **state)
{
	(void)state;
	pose(2, 20);
	for (size_t i = 0; i < problem.key_count; i++)
		keys[i] = (struct relief_key){ .load = 1 };
	problem.most_moves = 4;
	assert_int_equal(plan().moves, 4);
	problem.most_moves = 0;
	assert_int_equal(plan().moves, 0);
}

static void no_load_needs_no_plan(void **state)
{
	(void)state;
	pose(2, 0);
	assert_int_equal(relief_plan(&problem).moves, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(small_problems_come_near_the_exact_optimum),
		cmocka_unit_test(zipf_clients_come_near_a_lower_bound_and_then_rest),
		cmocka_unit_test(a_wavering_load_moves_nothing_back),
		cmocka_unit_test(one_heavy_key_moves_rather_than_many_light_ones),
		cmocka_unit_test(a_key_that_outweighs_the_rest_stays),
		cmocka_unit_test(no_more_keys_move_than_allowed),
		cmocka_unit_test(no_load_needs_no_plan),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
