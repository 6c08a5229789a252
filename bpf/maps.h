/* SPDX-License-Identifier: MIT */
/* The pinned maps, what else the stages share, and the small steps that they take with it. */
#ifndef RINGLB_MAPS_H
#define RINGLB_MAPS_H

#include "directory.h"
#include "verifier.h"

/* Pinned. The daemon sets the size of the flow tables. */
MAP(identity, ARRAY, __u32, struct identity, 1, 0);
MAP(backends, HASH, __u32, struct backend_label, BACKEND_IDS, BPF_F_NO_PREALLOC);
MAP(targets, ARRAY, __u32, struct target, BACKEND_IDS, BPF_F_MMAPABLE);
MAP(flows, ARRAY, __u32, union flow_line, 1, BPF_F_MMAPABLE);
MAP(old_flows, ARRAY, __u32, union flow_line, 1, BPF_F_MMAPABLE);
MAP(backend_stats, PERCPU_ARRAY, __u32, struct backend_counters, BACKEND_IDS, 0);
MAP(forgotten_stats, HASH, struct pool_key, struct backend_counters, SERVICE_IDS,
    BPF_F_NO_PREALLOC);
MAP(drop_stats, PERCPU_HASH, enum drop_reason, struct drop_counters, 64, 0);
MAP(event_stats, PERCPU_ARRAY, __u32, struct event_counters, 1, 0);

struct ring_table_map {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(struct ring_table));
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY_OF_MAPS);
	__uint(max_entries, UNUSED_TABLE + 1);
	__type(key, __u32);
	__array(values, struct ring_table_map);
} tables SEC(".maps");

/* Private to one load of the programs; the daemon fills them before it takes over. */
MAP(rules, LPM_TRIE, struct rule, __u32, 1 << 18, BPF_F_NO_PREALLOC);
MAP(exits, HASH, __u32, struct exit, 8192, BPF_F_NO_PREALLOC);

const volatile struct constants constants;
struct settings settings;
struct directory directories[2];
__u32 live_directory;
__u32 probes_sent;

enum rate { RATE_SYNS, RATE_REFUSALS, RATE_PATH_ERRORS, RATE_PINGS, RATE_COUNT };

struct rate_window {
	__u32 second, count;
};

MAP(rates, PERCPU_ARRAY, __u32, struct rate_window, RATE_COUNT, 0);

/* The verifier turns this helper into one load, and it ticks with no daemon. */
INLINE __u32 clock_now(void)
{
	return (__u32)(bpf_jiffies64() * constants.seconds_per_jiffy >> 32) + settings.clock_offset;
}

INLINE __u64 secret_hash(const struct flow *flow)
{
	return flow_hash(&settings.secret, flow);
}

/* Counts one more on this CPU, and returns how many that makes in this second. */
INLINE __u32 rate_count(enum rate rate, __u32 now)
{
	struct rate_window *window = array_at(&rates, rate);

	if (!window)
		return 0;
	if (window->second != now)
		*window = (struct rate_window){ .second = now };
	return ++window->count;
}

#define COUNT_EVENT(name) COUNT_IN(event_stats, struct event_counters, name)

INLINE void count_new_flow(__u32 backend)
{
	struct backend_counters *counters = array_at(&backend_stats, backend);

	if (counters)
		counters->new_flows++;
}

INLINE void count_drop(enum drop_reason reason)
{
	struct drop_counters *counters = bpf_map_lookup_elem(&drop_stats, &reason);

	if (counters)
		counters->packets++;
}

/* All CPUs share the line, so it is written only when the second changes. */
INLINE void stamp(__u32 *time, __u32 now)
{
	if (*time != now)
		*time = now;
}

#endif
