/* SPDX-License-Identifier: MIT */
/* The maps and globals that several stages share, and the clock. */
#ifndef RINGLB_LIB_MAPS_H
#define RINGLB_LIB_MAPS_H

#include "abi/globals.h"
#include "abi/metrics.h"
#include "lib/verifier.h"

/* Only the daemon and bpftool read these. */
MAP(identity, ARRAY, __u32, struct identity, 1, 0);
MAP(backends, HASH, __u32, struct backend_label, BACKEND_IDS, BPF_F_NO_PREALLOC);
MAP(forgotten_stats, HASH, struct pool_key, struct backend_counters, SERVICE_IDS,
    BPF_F_NO_PREALLOC);
MAP(rule_sets, ARRAY, __u32, __u64, SERVICE_IDS, 0);

MAP(backend_entries, ARRAY, __u32, struct backend_entry, BACKEND_IDS, BPF_F_MMAPABLE);
MAP(egress_links, HASH, __u32, struct egress_link, 8192, BPF_F_NO_PREALLOC);

const volatile struct constants constants;
struct settings settings;

INLINE struct backend_entry *backend_at(__u32 id)
{
	return array_at(&backend_entries, id);
}

/* The verifier turns this helper into one load, and it ticks with no daemon. */
INLINE __u32 clock_now(void)
{
	return (__u32)(bpf_jiffies64() * constants.seconds_per_jiffy >> 32) + settings.clock_offset;
}

/* Never 0, and changes whenever clock_now() may have. */
INLINE __u64 clock_tick(void)
{
	return bpf_jiffies64() + settings.clock_offset;
}

/* All CPUs share the line, so it is written only when the second changes. */
INLINE void stamp(__u32 *time, __u32 now)
{
	if (UNLIKELY(*time < now))
		*time = now;
}

#endif
