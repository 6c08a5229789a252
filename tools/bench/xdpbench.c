// SPDX-License-Identifier: MIT
/*
 * Times loaded XDP load balancers side by side on the same packets, and prints a figure only when
 * all of them have forwarded rightly. docs/performance.md has the method.
 */
#include <err.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>

#include "flows.h"
#include "measure.h"
#include "options.h"

/* Nanoseconds a packet, by round. */
struct timings {
	double floor[MAX_ROUNDS];
	double gross[MAX_PROGRAMS][MAX_ROUNDS];
};

/* A balancer may keep its flows per CPU. */
static void stay_on_this_cpu(void)
{
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET(sched_getcpu(), &cpus);
	if (sched_setaffinity(0, sizeof(cpus), &cpus))
		err(EXIT_FAILURE, "cannot stay on one CPU");
}

/* The programs take turns, so that whatever else the machine does weighs on all alike. */
static void time_rounds(const struct options *options, const struct program *programs,
			struct timings *timings)
{
	struct outcome ignored;
	struct program floor;

	program_open(&floor, "floor", 0, &options->workload);
	for (uint32_t round = 0; round < options->rounds; round++) {
		timings->floor[round] = program_feed(&floor, options->packets, &ignored);
		for (size_t i = 0; i < options->program_count; i++) {
			/* Take the caches back from the program before. */
			flows_time(&programs[i], options->packets / 5);
			timings->gross[i][round] = flows_time(&programs[i], options->packets);
		}
	}
	program_close(&floor);
}

static void print_row(const struct options *options, const struct timings *timings, size_t index)
{
	double gross[MAX_ROUNDS], net[MAX_ROUNDS], ratio[MAX_ROUNDS];

	for (uint32_t round = 0; round < options->rounds; round++) {
		gross[round] = timings->gross[index][round];
		net[round] = gross[round] - timings->floor[round];
		ratio[round] = net[round] / (timings->gross[0][round] - timings->floor[round]);
	}
	printf("%-12s %-12s %9.1f %9.1f", options->label, options->programs[index].name,
	       median(gross, options->rounds), median(net, options->rounds));
	if (index)
		printf(" %12.2f", median(ratio, options->rounds));
	putchar('\n');
}

int main(int argc, char **argv)
{
	struct program programs[MAX_PROGRAMS];
	struct timings timings = { 0 };
	struct options options;

	options_parse(&options, argc, argv);
	stay_on_this_cpu();
	for (size_t i = 0; i < options.program_count; i++)
		program_open(&programs[i], options.programs[i].name, options.programs[i].id,
			     &options.workload);
	for (size_t i = 0; i < options.program_count; i++)
		flows_open(&programs[i]);
	time_rounds(&options, programs, &timings);
	for (size_t i = 0; i < options.program_count; i++)
		flows_require_kept(&programs[i]);
	if (options.grow) {
		if (system(options.grow))
			errx(EXIT_FAILURE, "the --grow command failed");
		flows_require_growth(&programs[0]);
	}
	for (size_t i = 0; i < options.program_count; i++) {
		print_row(&options, &timings, i);
		program_close(&programs[i]);
	}
	return EXIT_SUCCESS;
}
