/* SPDX-License-Identifier: MIT */
/* The pinned counters, read as an operator's tool would read them. */
#ifndef RINGLB_TESTS_COUNTERS_H
#define RINGLB_TESTS_COUNTERS_H

#include "gateway.h"

enum { COUNTED_IDS = 128 }; /* the lowest free id is given out, and no scenario needs more */

struct counters {
	struct backend_counters backends[COUNTED_IDS];
	struct drop_counters drops[DROP_REASON_COUNT];
	struct event_counters events;
};

/* Reads them anew, and puts what rose in `outcome`. Returns how many packets that accounts for. */
uint64_t counters_advance(struct counters *counters, struct outcome *outcome);
struct event_counters counters_events(void);
/* Of resets, ICMP errors and echo replies. */
uint64_t counters_answers(void);

#endif
