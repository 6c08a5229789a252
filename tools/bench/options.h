/* SPDX-License-Identifier: MIT */
/* The command line of xdpbench. */
#ifndef RINGLB_BENCH_OPTIONS_H
#define RINGLB_BENCH_OPTIONS_H

#include <stddef.h>

#include "workload.h"

enum { MAX_PROGRAMS = 16, MAX_ROUNDS = 99 };

struct options {
	struct workload workload;
	const char *label;
	const char *grow; /* a command that grows the first program's pool, or NULL */
	bool two_cpus;
	uint32_t rounds, packets;
	struct {
		const char *name;
		uint32_t id;
	} programs[MAX_PROGRAMS];
	size_t program_count;
};

/* Exits with status 2 on bad usage. */
void options_parse(struct options *options, int argc, char **argv);

#endif
