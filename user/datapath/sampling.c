// SPDX-License-Identifier: MIT
/*
 * Keeps the samples to a budget, however heavy the traffic. Each carries the chance with which it
 * was taken, so the chance can change at any time and the estimates stay fair.
 */
#include "datapath/sampling.h"

#include <sys/param.h>

#include "datapath/internal.h"

enum {
	SAMPLES_PER_ROUND = 1024, /* over all services */
	FEWEST_SAMPLES_PER_ROUND = 16,
	FIRST_CHANCE = SAMPLE_CERTAINTY / 256,
};

/* Of the packets in a round, so that a pause between bursts does not make the next one costly. */
#define FADING 0.9

struct collection {
	const struct datapath *datapath;
	const struct sampling_round *round;
	double packets[SERVICE_IDS];
};

static int collect(void *context, void *data, size_t size)
{
	struct collection *collection = context;
	const struct sample *sample = data;
	const struct datapath *datapath = collection->datapath;
	const double packets = (double)SAMPLE_CERTAINTY / MAX(sample->chance, 1);
	const struct client_load load = { sample->client, sample->backend, 1, packets,
					  packets * sample->length };

	(void)size;
	/* Its sampling had just been turned off. */
	if (!sample->chance)
		return 0;
	collection->packets[datapath->entries[sample->backend].service] += packets;
	collection->round->take(collection->round->context,
				datapath->backends[sample->backend].label.service, &load);
	return 0;
}

static int drain(struct collection *collection, struct error *error)
{
	struct ring_buffer *buffer =
		ring_buffer__new(bpf_map__fd(collection->datapath->programs->maps.samples), collect,
				 collection, NULL);
	const bool failed = !buffer || ring_buffer__consume(buffer) < 0;

	if (failed)
		fail(error, "cannot read the samples: %m");
	ring_buffer__free(buffer);
	return failed ? -1 : 0;
}

static uint16_t next_chance(struct pool *pool, double packets, double budget)
{
	if (!pool->sampled) {
		pool->sampled = true;
		pool->packets_per_round = 0;
		return FIRST_CHANCE;
	}
	pool->packets_per_round = MAX(packets, FADING * pool->packets_per_round);
	return (uint16_t)MAX(1, SAMPLE_CERTAINTY * budget / MAX(pool->packets_per_round, budget));
}

int datapath_sample(struct datapath *datapath, const struct sampling_round *round,
		    struct error *error)
{
	struct collection collection = { .datapath = datapath, .round = round };
	const int result = drain(&collection, error);
	double busy_pools = 0;

	for (size_t i = 0; i < SERVICE_IDS; i++)
		busy_pools += collection.packets[i] > 0;

	const double budget = MAX(SAMPLES_PER_ROUND / MAX(busy_pools, 1), FEWEST_SAMPLES_PER_ROUND);

	for (struct pool *pool = datapath->pools; pool < datapath->pools + datapath->pool_count;
	     pool++) {
		const uint16_t chance =
			pool->service && round->wants(round->context, pool->name)
				? next_chance(pool, collection.packets[pool->id], budget)
				: 0;

		pool->sampled = chance;
		for (size_t i = 0; i < pool->backend_count; i++) {
			__u16 *shared = &datapath->entries[pool->ids[i]].sample_chance;

			if (*shared != chance)
				__atomic_store_n(shared, chance, __ATOMIC_RELAXED);
		}
	}
	return result;
}

bool datapath_is_active(const struct datapath *datapath, uint16_t id)
{
	return datapath->entries[id].flags & BACKEND_IS_ACTIVE;
}
