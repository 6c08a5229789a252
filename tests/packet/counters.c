// SPDX-License-Identifier: MIT
#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "counters.h"

struct pin {
	const char *path;
	int fd;
};

static struct pin events = { .path = PIN_DIRECTORY "/event_stats" };

static int pin_fd(struct pin *pin)
{
	if (!pin->fd)
		pin->fd = bpf_obj_get(pin->path);
	check(pin->fd > 0, "cannot open %s: %m", pin->path);
	return pin->fd;
}

/* Adds up every CPU's values into `totals`, an array of `count` that the map's keys index. */
static void read_pin(struct pin *pin, void *totals, __u32 count, size_t size)
{
	const size_t cpus = libbpf_num_possible_cpus(), words = size / sizeof(__u64);
	__u32 *keys = memory_zeroed(count, sizeof(*keys));
	__u64 *values = memory_zeroed(count * cpus, size), position;
	int result = bpf_map_lookup_batch(pin_fd(pin), NULL, &position, keys, values, &count, NULL);

	check(!result || result == -ENOENT, "cannot read %s: %m", pin->path);
	for (size_t i = 0; i < count * cpus * words; i++)
		((__u64 *)totals)[keys[i / (cpus * words)] * words + i % words] += values[i];
	free(values);
	free(keys);
}

static uint64_t account_backend(__u32 id, const struct backend_counters *old,
				const struct backend_counters *new, struct outcome *outcome)
{
	static struct pin labels = { .path = PIN_DIRECTORY "/backends" };
	struct backend_label label = { 0 };

	outcome->new_flows += new->new_flows - old->new_flows;
	if (!memcmp(old, new, offsetof(struct backend_counters, new_flows)))
		return 0;
	bpf_map_lookup_elem(pin_fd(&labels), &id, &label);
	memcpy(outcome->backend, label.backend, NAME_SIZE);
	memcpy(outcome->service, label.service, NAME_SIZE);
	outcome->bytes = new->bytes - old->bytes + new->reply_bytes - old->reply_bytes;
	outcome->fate = new->packets != old->packets ? FORWARDED : RETURNED;
	return new->packets - old->packets + new->reply_packets - old->reply_packets;
}

struct event_counters counters_events(void)
{
	struct event_counters counted = { 0 };

	read_pin(&events, &counted, 1, sizeof(counted));
	return counted;
}

uint64_t counters_answers(void)
{
	const struct event_counters counted = counters_events();

	return counted.answers_sent + counted.pings_answered;
}

uint64_t counters_advance(struct counters *counters, struct outcome *outcome)
{
	static struct pin backends = { .path = PIN_DIRECTORY "/backend_stats" };
	static struct pin drops = { .path = PIN_DIRECTORY "/drop_stats" };
	const struct counters old = *counters;
	uint64_t count = 0;

	memset(counters, 0, sizeof(*counters));
	read_pin(&backends, counters->backends, COUNTED_IDS, sizeof(struct backend_counters));
	read_pin(&drops, counters->drops, DROP_REASON_COUNT, sizeof(struct drop_counters));
	read_pin(&events, &counters->events, 1, sizeof(struct event_counters));

	for (__u32 id = 0; id < COUNTED_IDS; id++)
		count += account_backend(id, &old.backends[id], &counters->backends[id], outcome);
	for (enum drop_reason reason = 0; reason < DROP_REASON_COUNT; reason++) {
		if (counters->drops[reason].packets == old.drops[reason].packets)
			continue;
		count += counters->drops[reason].packets - old.drops[reason].packets;
		outcome->reason = reason;
		outcome->fate = DROPPED;
	}
#define SUBTRACT(name) outcome->events.name = counters->events.name - old.events.name;
	EVENTS(SUBTRACT)
#undef SUBTRACT
	if (outcome->events.answers_sent || outcome->events.pings_answered)
		outcome->fate = ANSWERED;
	return count + outcome->events.pings_answered;
}
