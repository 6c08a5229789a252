// SPDX-License-Identifier: MIT
#include "cpus.h"

#include <err.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "flows.h"

enum { COMPANION_PACKETS = 100000 };

struct companion {
	struct program program; /* with a feeder of its own, so that the feeders share nothing */
	pthread_t thread;
	sem_t running;
	atomic_bool stopping;
};

static cpu_set_t other_cpus;

void cpus_stay(void)
{
	const int cpu = sched_getcpu();
	cpu_set_t this_cpu;

	CPU_ZERO(&this_cpu);
	CPU_SET(cpu, &this_cpu);
	if (sched_getaffinity(0, sizeof(other_cpus), &other_cpus) ||
	    sched_setaffinity(0, sizeof(this_cpu), &this_cpu))
		err(EXIT_FAILURE, "cannot stay on one CPU");
	CPU_CLR(cpu, &other_cpus);
}

static void *accompany(void *context)
{
	struct companion *companion = context;

	if (sched_setaffinity(0, sizeof(other_cpus), &other_cpus))
		err(EXIT_FAILURE, "cannot get a second CPU");
	sem_post(&companion->running);
	while (!companion->stopping)
		flows_time(&companion->program, COMPANION_PACKETS);
	return NULL;
}

struct companion *cpus_start_companion(const struct program *program, uint32_t id)
{
	struct companion *companion = memory_zeroed(1, sizeof(*companion));

	program_open(&companion->program, program->name, id, program->workload);
	memcpy(companion->program.placements, program->placements,
	       program->workload->flows * sizeof(*program->placements));
	/* In step, each CPU would fetch the other's flows into the cache that they share. */
	companion->program.feed->sequence = program->feed->sequence + INT32_MAX;
	sem_init(&companion->running, 0, 0);
	if (pthread_create(&companion->thread, NULL, accompany, companion))
		errx(EXIT_FAILURE, "cannot start a thread");
	sem_wait(&companion->running);
	return companion;
}

void cpus_stop_companion(struct companion *companion)
{
	companion->stopping = true;
	pthread_join(companion->thread, NULL);
	sem_destroy(&companion->running);
	program_close(&companion->program);
	free(companion);
}
