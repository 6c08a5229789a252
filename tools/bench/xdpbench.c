// SPDX-License-Identifier: MIT
/*
 * Times loaded XDP load balancers side by side on the same packets, and prints a figure only when
 * all of them have forwarded rightly. docs/performance.md has the method.
 */
#include <assert.h>
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

#include "connections.h"
#include "cpus.h"
#include "flows.h"
#include "measure.h"
#include "options.h"

/* Nanoseconds a packet, by round. */
struct timings {
	double floor[MAX_ROUNDS];
	double gross[MAX_PROGRAMS][MAX_ROUNDS];
};

static double take_turn(struct program *program, uint32_t packets)
{
	if (program->workload->life)
		return connections_take_turn(program, packets);
	flows_time(program, packets / WARM_UP_DIVISOR);
	return flows_time(program, packets);
}

/* The programs take turns, so that whatever else the machine does weighs on all alike. */
static void time_rounds(const struct options *options, struct program *programs,
			struct timings *timings)
{
	struct outcome ignored;
	struct program floor;

	program_open(&floor, "floor", 0, &options->workload);
	for (uint32_t round = 0; round < options->rounds; round++) {
		timings->floor[round] = program_feed(&floor, options->packets, &ignored);
		if (options->workload.life)
			connections_await_turn(&options->workload, options->packets);
		for (size_t i = 0; i < options->program_count; i++)
			timings->gross[i][round] = take_turn(&programs[i], options->packets);
	}
	program_close(&floor);
}

/* Leaves the times with two CPUs at work, and returns how many times one they do, net. */
static double time_two_cpus(const struct options *options, struct program *program,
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
	printf("%-14s %-12s %9.1f %9.1f", options->label, options->programs[index].name,
	       median(gross, options->rounds), median(net, options->rounds));
	if (index)
		printf(" %12.2f", median(ratio, options->rounds));
	putchar('\n');
}

/* The command learns from $CONNECTIONS how many whole connections the program was sent. */
static void grow(const char *command, const struct program *program)
{
	char connections[sizeof("4294967295")];

	snprintf(connections, sizeof(connections), "%u", program->life->opened);
	if (setenv("CONNECTIONS", connections, true) || system(command))
		errx(EXIT_FAILURE, "the --grow command failed");
	flows_require_growth(program);
}

int main(int argc, char **argv)
{
	struct program programs[MAX_PROGRAMS];
	struct timings timings = { 0 };
	struct options options;
	double speed_up = 0;

	options_parse(&options, argc, argv);
	assert(options.program_count);
	cpus_stay();
	for (size_t i = 0; i < options.program_count; i++)
		program_open(&programs[i], options.programs[i].name, options.programs[i].id,
			     &options.workload);
	for (size_t i = 0; i < options.program_count; i++)
		flows_open(&programs[i]);
	if (options.workload.life) {
		options.packets = MIN(options.packets, connections_longest_turn(&options.workload));
		connections_fill(programs, options.program_count);
	} else {
		/* Opening many flows takes so long that the first have gone idle. */
		for (size_t i = 0; i < options.program_count; i++)
			flows_time(&programs[i], 5 * options.workload.flows);
	}
	if (options.two_cpus)
		speed_up = time_two_cpus(&options, programs, &timings);
	else
		time_rounds(&options, programs, &timings);
	for (size_t i = 0; i < options.program_count; i++)
		flows_require_kept(&programs[i]);
	if (options.grow)
		grow(options.grow, &programs[0]);
	for (size_t i = 0; i < options.program_count; i++) {
		print_row(&options, &timings, i);
		program_close(&programs[i]);
	}
	if (options.two_cpus)
		printf("%-14s forward %.2f times as much as one, net\n", options.label, speed_up);
	return EXIT_SUCCESS;
}
