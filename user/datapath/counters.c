// SPDX-License-Identifier: MIT
/* The per-CPU counters, summed, and the totals of the backends that are forgotten. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "datapath/eligibility.h"
#include "datapath/internal.h"

/* Adds up `count` per-CPU values, which consist of 64-bit counters. */
static void sum_cpus(void *totals, const __u64 *values, size_t count, size_t size)
{
	const size_t words = size / sizeof(__u64), cpus = libbpf_num_possible_cpus();

	for (size_t i = 0; i < count * cpus * words; i++)
		((__u64 *)totals)[i / (cpus * words) * words + i % words] += values[i];
}

static int read_counter(const struct bpf_map *map, __u32 key, void *total, size_t size)
{
	__u64 *values = memory_zeroed(libbpf_num_possible_cpus(), size);
	const int result = bpf_map_lookup_elem(bpf_map__fd(map), &key, values);

	sum_cpus(total, values, 1, size);
	free(values);
	return result;
}

static int read_backend_counters(const struct datapath *datapath, struct backend_counters *totals)
{
	__u32 count = BACKEND_IDS, position;

	while (count > 1 && !datapath->backends[count - 1].used)
		count--;

	__u32 *ids = memory_zeroed(count, sizeof(*ids));
	__u64 *values = memory_zeroed((size_t)count * libbpf_num_possible_cpus(), sizeof(*totals));
	const int result = bpf_map_lookup_batch(bpf_map__fd(datapath->programs->maps.backend_stats),
						NULL, &position, ids, values, &count, NULL);

	sum_cpus(totals, values, count, sizeof(*totals));
	free(values);
	free(ids);
	return result == -ENOENT ? 0 : result;
}

/* Adds to `backends`, by id, and to the drops and events of the report. */
int counters_read(const struct datapath *datapath, struct backend_counters *backends,
		  struct report *report, struct error *error)
{
	const struct balancer_bpf *programs = datapath->programs;
	int failure = read_backend_counters(datapath, backends);

	for (enum drop_reason reason = DROP_none + 1; reason < DROP_REASON_COUNT && !failure;
	     reason++)
		failure = read_counter(programs->maps.drop_stats, reason, &report->drops[reason],
				       sizeof(struct drop_counters));
	if (!failure)
		failure = read_counter(programs->maps.event_stats, 0, &report->events,
				       sizeof(report->events));
	return failure ? fail(error, "cannot read the counters: %s", strerror(-failure)) : 0;
}

void datapath_client_traffic(const struct datapath *datapath, uint16_t id, uint64_t *packets,
			     uint64_t *replies, uint32_t *errors)
{
	struct backend_counters counters = { 0 };

	read_counter(datapath->programs->maps.backend_stats, id, &counters, sizeof(counters));
	*packets = counters.packets;
	*replies = counters.reply_packets;
	*errors = __atomic_load_n(&datapath->programs->bss->errors_returned[id], __ATOMIC_RELAXED);
}

struct backend_counters counters_forgotten(const struct datapath *datapath, const struct pool *pool)
{
	struct backend_counters sum = { 0 };

	bpf_map_lookup_elem(bpf_map__fd(datapath->programs->maps.forgotten_stats), &pool->key,
			    &sum);
	return sum;
}

/* So that a service's totals do not fall when the id of one of its backends is released. */
void counters_keep(const struct datapath *datapath, const struct pool *pool, uint16_t id)
{
	struct backend_counters sum = counters_forgotten(datapath, pool);

	if (!read_counter(datapath->programs->maps.backend_stats, id, &sum, sizeof(sum)))
		bpf_map_update_elem(bpf_map__fd(datapath->programs->maps.forgotten_stats),
				    &pool->key, &sum, BPF_ANY);
}

int counters_zero(const struct datapath *datapath, __u32 id, struct error *error)
{
	struct backend_counters *zeroes =
		memory_zeroed(libbpf_num_possible_cpus(), sizeof(*zeroes));
	const int result = bpf_map_update_elem(bpf_map__fd(datapath->programs->maps.backend_stats),
					       &id, zeroes, BPF_ANY)
				   ? fail(error, "cannot reset a backend's counters: %m")
				   : 0;

	free(zeroes);
	return result;
}
