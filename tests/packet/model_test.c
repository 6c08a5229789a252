// SPDX-License-Identifier: MIT
/* Seeded random packets and pool changes, against the model and against each other way. */
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "model.h"
#include "scenario.h"

enum { PACKETS = 20000 };

SCENARIO(random_packets_of_every_mode_obey_the_model, ONCE)
{
	unsigned short seed[3] = { 1, 2, 3 };
	unsigned int fates[ANSWERED + 1] = { 0 };

	model_start(1);
	for (int i = 0; i < PACKETS; i++)
		fates[HERE(model_check_random(seed))->fate]++;
	for (size_t fate = 0; fate < ARRAY_SIZE(fates); fate++)
		assert_in_range(fates[fate], PACKETS / 100, PACKETS);
}

/* All of an outcome that does not depend on the hook. */
struct trace {
	char text[128];
	uint64_t bytes, new_flows, output, records;
	struct event_counters events;
};

static uint64_t digest(uint64_t sum, const void *bytes, size_t size)
{
	for (size_t i = 0; i < size; i++)
		sum = hash_mix(sum + ((const uint8_t *)bytes)[i] + 1);
	return sum;
}

/* Of the IP packet, but for the id of an outer IPv4 header, which counts the backend's packets. */
static uint64_t output_digest(const struct outcome *outcome)
{
	enum { ID = 4, CHECKSUM = 10 };
	struct bytes frame = outcome->frame;
	struct view view;

	if (outcome->fate == DROPPED || outcome->events.packets_fragmented ||
	    decode_frame(&frame, &view))
		return 0;
	if (outcome->fate == FORWARDED && view.size > outcome->bytes && view.ip[0] >> 4 == 4) {
		put16(frame.data + (view.ip - frame.data) + ID, 0);
		put16(frame.data + (view.ip - frame.data) + CHECKSUM, 0);
	}
	return digest(0, view.ip, view.size);
}

static void add_flow(void *sum, const struct open_flow *flow)
{
	const uint32_t facts[] = { flow->flow.ports, flow->flow.client.words[3],
				   flow->flow.server.words[3], flow->state };

	*(uint64_t *)sum += digest(0, facts, sizeof(facts));
}

static struct trace trace_of(const struct outcome *outcome)
{
	static struct outcome plain;
	struct trace trace = { .bytes = outcome->bytes,
			       .new_flows = outcome->new_flows,
			       .output = output_digest(outcome),
			       .events = outcome->events };

	plain = *outcome;
	plain.punted = false;
	snprintf(trace.text, sizeof(trace.text), "%s", outcome_text(&plain));
	trace.events.sent_through_kernel = 0;
	gateway_walk_flows(add_flow, &trace.records);
	return trace;
}

#define expect_same(field)                                                                         \
	check(!memcmp(&got.field, &traces[i].field, sizeof(got.field)),                            \
	      "packet %d differs in its " #field ": %s by %s, and %s by XDP", i, got.text,         \
	      way_names[way], traces[i].text)

void model_compare_ways(void)
{
	/* No multiple of it comes just before a timeout, where real time would decide. */
	enum { TIME_STEP = 71 };
	struct trace *traces = memory_zeroed(PACKETS, sizeof(*traces));

	for (enum way next = WAY_XDP; next < WAY_COUNT; next++) {
		unsigned short seed[3] = { 4, 5, 6 };

		gateway_choose_way(next);
		model_start(TIME_STEP);
		for (int i = 0; i < PACKETS; i++) {
			const struct trace got = trace_of(HERE(model_check_random(seed)));

			if (next == WAY_XDP)
				traces[i] = got;
			expect_same(text);
			expect_same(bytes);
			expect_same(new_flows);
			expect_same(output);
			expect_same(events);
			expect_same(records);
		}
	}
	free(traces);
}
