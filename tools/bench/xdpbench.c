// SPDX-License-Identifier: MIT
/*
 * Times loaded XDP load balancers side by side on the same packets, and prints a figure only when
 * all of them have forwarded rightly. docs/performance.md has the method.
 */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>

#include "cpus.h"
#include "flows.h"
#include "measure.h"
#include "options.h"

/* Nanoseconds a packet, by round. */
struct timings {
	double floor[MAX_ROUNDS];
	double gross[MAX_PROGRAMS][MAX_ROUNDS];
};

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

/* Leaves the times with two CPUs at work, and returns how many times one they do, net. */
static double time_two_cpus(const struct options *options, const struct program *program,
			    struct timings *timings)
{
	struct options one_round = *options;
	double speed_up[MAX_ROUNDS];
	struct timings one = { 0 }, two = { 0 };

	one_round.rounds = 1;
	for (uint32_t round = 0; round < options->rounds; round++) {
		struct companion *companion;

		time_rounds(&one_round, program, &one);
		companion = cpus_start_companion(program, options->programs[0].id);
		time_rounds(&one_round, program, &two);
		cpus_stop_companion(companion);
		timings->floor[round] = two.floor[0];
		timings->gross[0][round] = two.gross[0][0];
		speed_up[round] =
			2 * (one.gross[0][0] - one.floor[0]) / (two.gross[0][0] - two.floor[0]);
	}
	return median(speed_up, options->rounds);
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
	double speed_up = 0;

	options_parse(&options, argc, argv);
	cpus_stay();
	for (size_t i = 0; i < options.program_count; i++)
		program_open(&programs[i], options.programs[i].name, options.programs[i].id,
			     &options.workload);
	for (size_t i = 0; i < options.program_count; i++)
		flows_open(&programs[i]);
	/* Opening many flows takes so long that the first have gone idle. */
	for (size_t i = 0; i < options.program_count; i++)
		flows_time(&programs[i], 5 * options.workload.flows);
	if (options.two_cpus)
		speed_up = time_two_cpus(&options, programs, &timings);
	else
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
	if (options.two_cpus)
		printf("%-12s forward %.2f times as much as one, net\n", options.label, speed_up);
	return EXIT_SUCCESS;
}
