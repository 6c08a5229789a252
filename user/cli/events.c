// SPDX-License-Identifier: MIT
/* `events`: prints each change as it happens, and goes on through a restart of the daemon. */
#include <stdio.h>
#include <time.h>

#include "cli/cli.h"

static const struct timespec poll_pause = { .tv_nsec = 100000000 };

static void print_events(const struct invocation *invocation, const json_t *reply)
{
	const json_t *event;
	size_t i;

	if (json_get_flag(reply, "missed"))
		fputs("ringlb: some events came too fast to follow; the daemon's log has them\n",
		      stderr);
	json_array_foreach(json_object_get(reply, "events"), i, event) {
		if (invocation->options[OPTION_JSON])
			json_dumpf(event, stdout, JSON_COMPACT);
		else
			printf("%s %s", json_get_text(event, "time"),
			       json_get_text(event, "message"));
		putchar('\n');
	}
}

int command_events(const struct invocation *invocation, struct error *error)
{
	struct call call = invocation_call(invocation);

	for (bool first = true;; first = false) {
		json_t *reply = invocation_ask(invocation, REQUEST_EVENTS, &call, error);

		if (!reply && (first || !call.daemon_absent))
			return -1;
		if (reply) {
			print_events(invocation, reply);
			json_object_set(invocation->settings, "after",
					json_object_get(reply, "cursor"));
			json_decref(reply);
		}
		if (fflush(stdout))
			return fail(error, "cannot write the output: %m");
		nanosleep(&poll_pause, NULL);
	}
}
