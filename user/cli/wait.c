// SPDX-License-Identifier: MIT
/*
 * `--wait` polls, so the daemon keeps nothing for it: the drain goes on when the command is
 * interrupted, and the command goes on when the daemon restarts. It follows backends by their id
 * in the data path, which lasts through a rename, a removal and a restart.
 */
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"
#include "cli/cli.h"
#include "cli/others.h"
#include "cli/print.h"

enum { POLL_MS = 250, DAEMON_PATIENCE_SECONDS = 60 };

struct progress {
	bool quiet, terminal;
	json_int_t flows, wait, sending; /* as last shown */
	size_t notes_shown;
	struct others others;
};

static json_t *id_text(const json_t *backend)
{
	return json_text("%lld", json_get_number(backend, "id"));
}

/* A removed backend leaves the status with its last flow, and its id may then go to another. */
static void update(json_t *backends, const json_t *news)
{
	json_t *by_id = json_object(), *backend;
	size_t i;

	json_array_foreach(news, i, backend) {
		json_t *id = id_text(backend);

		json_object_set(by_id, json_string_value(id), backend);
		json_decref(id);
	}
	json_array_foreach(backends, i, backend) {
		json_t *id = id_text(backend), *now = json_object_get(by_id, json_string_value(id));

		if (json_says(now, "address", json_get_text(backend, "address")))
			json_array_set(backends, i, now);
		else
			json_object_update_new(
				backend, json_pack("{ss si si si}", "state", "drained", "flows", 0,
						   "unrecorded_wait", 0, "sending", 0));
		json_decref(id);
	}
	json_decref(by_id);
}

static int poll_once(struct call *call, json_t *backends, struct error *error)
{
	const struct request request = { .kind = REQUEST_PROGRESS, .backends = json_array() };
	json_t *reply;

	for (size_t i = 0; i < json_array_size(backends); i++)
		json_array_append_new(request.backends, id_text(json_array_get(backends, i)));
	reply = call_daemon(call, &request, error);
	json_decref(request.backends);
	if (!reply)
		return -1;
	update(backends, json_object_get(reply, "backends"));
	json_decref(reply);
	return 0;
}

static void show_notes(struct progress *progress)
{
	const json_t *notes = progress->others.notes;

	while (!progress->quiet && progress->notes_shown < json_array_size(notes))
		printf("%snote: %s\n", progress->terminal ? "\r\033[K" : "",
		       json_string_value(json_array_get(notes, progress->notes_shown++)));
	fflush(stdout);
}

/* Returns after the next poll that a daemon, and in a fleet etcd, answers. */
static int poll_patiently(struct call *call, json_t *backends, struct progress *progress,
			  struct error *error)
{
	const struct timespec pause = { .tv_nsec = POLL_MS * 1000000L };
	const double limit = clock_seconds() + DAEMON_PATIENCE_SECONDS;

	do {
		show_notes(progress);
		nanosleep(&pause, NULL);
		if (poll_once(call, backends, error)) {
			if (!call->daemon_absent)
				return -1;
		} else if (!others_poll(&progress->others, call, error)) {
			return 0;
		}
	} while (clock_seconds() < limit);
	return fail_within(error, "the drain goes on, but cannot be followed");
}

static void raise_to(json_t *total, const char *key, json_int_t value)
{
	if (value > json_get_number(total, key))
		json_object_set_new(total, key, json_integer(value));
}

/* The backends that still drain as if they were one, with their `count`. */
static json_t *sum_up(const json_t *backends, const struct others *others)
{
	json_t *total = json_pack("{ss sI}", "label", "the other balancers", "unrecorded_wait",
				  others->unrecorded_wait);
	json_int_t count = 0, flows = others->flows, sending = 0;
	const json_t *backend;
	size_t i;

	json_array_foreach(backends, i, backend) {
		if (!json_says(backend, "state", "draining") && !others->busy)
			continue;
		flows += json_get_number(backend, "flows");
		sending += json_get_number(backend, "sending");
		if (json_get_flag(backend, "removed"))
			json_object_set_new(total, "removed", json_true());
		raise_to(total, "unrecorded_wait", json_get_number(backend, "unrecorded_wait"));
		raise_to(total, "deadline_ms", json_get_number(backend, "deadline_ms"));
		if (json_get_flag(backend, "stateless"))
			json_object_set_new(total, "stateless", json_true());
		json_object_set_new(total, "label",
				    count++ ? json_text("%lld backends", count)
					    : json_text("%s/%s", json_get_text(backend, "service"),
							json_get_text(backend, "name")));
	}
	raise_to(total, "count", count ?: (json_int_t)others->busy);
	raise_to(total, "flows", flows);
	raise_to(total, "sending", sending);
	return total;
}

/* A terminal gets one line, redrawn. A log gets a line for each change, but not for a countdown. */
static void show(struct progress *progress, const json_t *total)
{
	const json_int_t flows = json_get_number(total, "flows");
	const json_int_t wait = json_get_number(total, "unrecorded_wait") > 0;
	const json_int_t sending = json_get_number(total, "sending") > 0;

	if (progress->quiet || (!progress->terminal && flows == progress->flows &&
				wait == progress->wait && sending == progress->sending))
		return;
	progress->flows = flows;
	progress->wait = wait;
	progress->sending = sending;
	printf(progress->terminal ? "\r\033[K\033[?7l%s: draining, %s\033[?7h"
				  : "%s: draining, %s\n",
	       json_get_text(total, "label"),
	       flows || wait ? drain_text(total, json_get_flag(total, "stateless")).text
			     : "until the other balancers have reported");
	fflush(stdout);
}

/* Returns 1 while a backend drains. */
static int judge(struct progress *progress, const json_t *backends, struct error *error)
{
	const json_t *backend;
	json_t *total;
	bool draining;
	size_t i;

	json_array_foreach(backends, i, backend)
		if (json_says(backend, "state", "active"))
			return fail(error, "backend %s/%s was resumed, and takes new flows again",
				    json_get_text(backend, "service"),
				    json_get_text(backend, "name"));
	show_notes(progress);
	if (*progress->others.loss.text)
		return fail(error, "the drain goes on, but %s", progress->others.loss.text);
	total = sum_up(backends, &progress->others);
	draining = json_get_number(total, "count");
	if (draining)
		show(progress, total);
	json_decref(total);
	return draining;
}

static void note_half_closed(struct progress *progress, const json_t *backends)
{
	const json_t *backend;
	size_t i;

	json_array_foreach(backends, i, backend) {
		const json_int_t count = json_get_number(backend, "half_closed");

		if (count)
			json_array_append_new(
				progress->others.notes,
				json_text(
					"%s/%s: %lld %s ended half-closed as far as ringlb knows; "
					"direct return hides whether the backend is still sending",
					json_get_text(backend, "service"),
					json_get_text(backend, "name"), count,
					count == 1 ? "flow" : "flows"));
	}
	show_notes(progress);
}

int wait_until_drained(const struct invocation *invocation, json_t *reply, struct error *error)
{
	json_t *backends = json_object_get(reply, "backends");
	json_t *notes = json_object_get(reply, "notes");
	struct call call = invocation_call(invocation);
	struct progress progress = {
		.quiet = invocation->options[OPTION_JSON],
		.terminal = isatty(STDOUT_FILENO),
		.flows = -1,
		.notes_shown = json_array_size(notes),
		.others = { .selection = json_object_get(reply, "selection"),
			    .notes = notes,
			    .states = json_object() },
	};
	const json_t *backend;
	int result;
	size_t i;

	result = others_poll(&progress.others, &call, error)
			 ? poll_patiently(&call, backends, &progress, error)
			 : 0;
	while (!result && (result = judge(&progress, backends, error)) > 0)
		result = poll_patiently(&call, backends, &progress, error);
	json_decref(progress.others.states);
	if (!result)
		note_half_closed(&progress, backends);
	if (progress.quiet)
		return result;
	if (progress.terminal)
		fputs("\r\033[K", stdout);
	if (result)
		return result;
	json_array_foreach(backends, i, backend)
		printf("%s/%s: drained, 0 flows left\n", json_get_text(backend, "service"),
		       json_get_text(backend, "name"));
	return 0;
}
