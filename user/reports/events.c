// SPDX-License-Identifier: MIT
/* An event's place is its time in microseconds, made unique, so a cursor outlives a restart. */
#include "reports/events.h"

#include <stdlib.h>
#include <sys/param.h>
#include <sys/time.h>
#include <time.h>

#include "base/log.h"
#include "base/memory.h"
#include "config/model.h"

enum { EVENTS_KEPT = MAX_BACKENDS };

struct events {
	char *items[EVENTS_KEPT]; /* as JSON text, a sixth of the size of its tree */
	json_int_t places[EVENTS_KEPT];
	size_t count; /* ever */
	json_int_t newest, forgotten;
};

static void keep(void *context, struct log_subject subject, const char *line)
{
	struct events *events = context;
	const size_t index = events->count++ % EVENTS_KEPT;
	struct timeval now;
	struct tm fields;
	char date[32] = "";
	json_t *item;

	gettimeofday(&now, NULL);
	strftime(date, sizeof(date), "%FT%T", gmtime_r(&now.tv_sec, &fields));
	item = json_pack("{so ss ss* ss* ss}", "time",
			 json_text("%s.%03ldZ", date, now.tv_usec / 1000), "event",
			 subject.event ?: "log", "service", subject.service, "backend",
			 subject.backend, "message", line);
	free(events->items[index]);
	events->items[index] = json_dumps(item, JSON_COMPACT);
	json_decref(item);
	events->forgotten = events->places[index];
	events->newest = MAX(events->newest + 1, now.tv_sec * 1000000LL + now.tv_usec);
	events->places[index] = events->newest;
}

struct events *events_open(void)
{
	struct events *events = memory_zeroed(1, sizeof(*events));

	log_listen(keep, events);
	return events;
}

void events_close(struct events *events)
{
	log_listen(NULL, NULL);
	for (size_t i = 0; i < EVENTS_KEPT; i++)
		free(events->items[i]);
	free(events);
}

json_t *events_reply(const struct events *events, const struct request *request)
{
	const char *cursor = json_get_text(request->settings, "after");
	const json_int_t after = *cursor ? strtoll(cursor, NULL, 10) : events->newest;
	json_t *items = json_array();
	size_t next = events->count;

	while (next && events->count - next < EVENTS_KEPT &&
	       events->places[(next - 1) % EVENTS_KEPT] > after)
		next--;
	for (; next < events->count; next++)
		json_array_append_new(items,
				      json_loads(events->items[next % EVENTS_KEPT], 0, NULL));
	return json_pack("{so so sb}", "events", items, "cursor", json_text("%lld", events->newest),
			 "missed", after < events->forgotten);
}
