// SPDX-License-Identifier: MIT
/* Times the building of ring tables, with the default settings and with the hardest. */
#include <stdio.h>
#include <stdlib.h>

#include "config/model.h"
#include "measure.h"
#include "ring/ring.h"

enum { ROUNDS = 15 };

static const struct pool {
	const char *label;
	uint32_t first_weight, weight_step, other_weights, vnodes, balance;
} pools[] = {
	{ "weights all 1", 1, 0, 1, 16384, 1050 },
	{ "weights all 1000", 1000, 0, 1000, 16384, 1050 },
	{ "weights 1 to 1000", 1, 617, 1, 16384, 1050 },
	{ "one 1000, the rest 1", 1000, 0, 1, 16384, 1050 },
	{ "vnodes 1, balance 1.0", 1, 0, 1, 1, 1000 },
};

static const uint32_t sizes[] = { 16, 100, 1000, MAX_SERVICE_BACKENDS };

/* Each round has other names, since the names decide how soon a build can stop. */
static double build_milliseconds(const struct pool *pool, uint32_t size, int round)
{
	static char names[MAX_SERVICE_BACKENDS][NAME_SIZE];
	static struct ring_member members[MAX_SERVICE_BACKENDS];
	static uint16_t owners[RING_SLOTS];
	struct ring_spec spec = { members, size, pool->vnodes, pool->balance, 0 };
	double start;

	for (uint32_t i = 0; i < size; i++) {
		snprintf(names[i], NAME_SIZE, "backend-%d-%u", round, i);
		members[i].name = names[i];
		members[i].weight = i ? pool->other_weights + i * pool->weight_step % MAX_WEIGHT
				      : pool->first_weight;
	}
	start = clock_nanoseconds(CLOCK_THREAD_CPUTIME_ID);
	ring_build(&spec, owners);
	return (clock_nanoseconds(CLOCK_THREAD_CPUTIME_ID) - start) / 1e6;
}

int main(void)
{
	printf("%-28s", "ring build, ms; backends:");
	for (size_t size = 0; size < ARRAY_SIZE(sizes); size++)
		printf("%7u", sizes[size]);
	for (size_t pool = 0; pool < ARRAY_SIZE(pools); pool++) {
		printf("\n%-28s", pools[pool].label);
		for (size_t size = 0; size < ARRAY_SIZE(sizes); size++) {
			double times[ROUNDS];

			for (int round = 0; round < ROUNDS; round++)
				times[round] = build_milliseconds(&pools[pool], sizes[size], round);
			printf("%7.1f", median(times, ROUNDS));
		}
	}
	putchar('\n');
	return EXIT_SUCCESS;
}
