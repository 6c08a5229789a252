/* SPDX-License-Identifier: MIT */
/* The counters that operators read, and the rates that the programs keep to. */
#ifndef RINGLB_COUNT_COUNTERS_H
#define RINGLB_COUNT_COUNTERS_H

#include "abi/service_table.h"
#include "lib/maps.h"

MAP(backend_stats, PERCPU_ARRAY, __u32, struct backend_counters, BACKEND_IDS, 0);
MAP(drop_stats, PERCPU_HASH, enum drop_reason, struct drop_counters, 64, 0);
MAP(event_stats, PERCPU_ARRAY, __u32, struct event_counters, 1, 0);

#define COUNT_EVENT(name) COUNT_IN(event_stats, struct event_counters, name)

/* The one counter update of a packet. Returns this CPU's count, which serves as a serial. */
INLINE __u32 count_packet(__u32 backend, __u32 length, bool is_reply)
{
	struct backend_counters *counters = array_at(&backend_stats, backend);

	if (UNLIKELY(!counters))
		return 0;
	if (is_reply) {
		counters->reply_bytes += length;
		return ++counters->reply_packets;
	}
	counters->bytes += length;
	return ++counters->packets;
}

/* By backend id: the ICMP errors among a nat backend's replies. Only a change matters. */
__u32 errors_returned[BACKEND_IDS];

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

enum rate {
	RATE_SYNS,
	RATE_CUTS,
	RATE_PATH_ERRORS,
	RATE_FLOWS /* plus a service id */
};

MAP(rates, PERCPU_ARRAY, __u32, struct rate_window, RATE_FLOWS + SERVICE_IDS, 0);

/* Counts one more on this CPU, and returns how many that makes in this second. */
INLINE __u32 rate_count(__u32 rate, __u32 now)
{
	struct rate_window *window = array_at(&rates, rate);

	if (!window)
		return 0;
	if (window->second != now)
		*window = (struct rate_window){ .second = now };
	return ++window->count;
}

/* For answers that no connection depends on, so that more CPUs do not make a stronger reflector. */
struct rate_window refusal_rate, ping_rate;

/* Of all CPUs together. Past the limit it is only read, so a flood leaves it in every cache. */
INLINE bool shared_rate_allows(struct rate_window *window, __u32 limit, __u32 now)
{
	if (READ_ONCE(window->second) != now) {
		WRITE_ONCE(window->second, now);
		WRITE_ONCE(window->count, 0);
	}
	if (READ_ONCE(window->count) >= limit)
		return false;
	__sync_fetch_and_add(&window->count, 1);
	return true;
}

/*
 * With more flows than this in a second on one CPU, their records are no longer in its cache. It is
 * counted by service, since a batch pays only if the service's ring table is.
 */
enum { BUSY_FLOW_RATE = 32768 };

/* By service id: before this second, its packets are committed in batches. */
__u32 busy_until[SERVICE_TABLE_ENTRIES];

INLINE bool service_is_busy(__u32 id, __u32 now)
{
	return now < busy_until[id % SERVICE_TABLE_ENTRIES];
}

/* For a flow's first packet in this second. */
INLINE void count_active_flow(__u32 service_id, __u32 now)
{
	OPAQUE(service_id);
	service_id %= SERVICE_TABLE_ENTRIES;
	if (rate_count(RATE_FLOWS + service_id, now) >= BUSY_FLOW_RATE)
		stamp(&busy_until[service_id], now + 2);
}

#endif
