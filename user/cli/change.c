// SPDX-License-Identifier: MIT
/* The commands that change something in the daemon, which differ only in their request. */
#include <stdio.h>

#include "cli/cli.h"
#include "cli/print.h"
#include "cli/ring.h"

void print_changes(const json_t *reply)
{
	const json_t *changes = json_object_get(reply, "changes");

	if (!json_array_size(changes) && !json_array_size(json_object_get(reply, "rings")))
		puts("nothing to change");
	else if (json_get_flag(reply, "dry_run"))
		puts("dry run; this would change:");
	print_lines("", changes);
	print_lines("note: ", json_object_get(reply, "notes"));
	print_findings(json_object_get(reply, "problems"));
	ring_print_previews(json_object_get(reply, "rings"));
}

static void print_draining(const json_t *backends)
{
	const json_t *backend;
	size_t i;

	json_array_foreach(backends, i, backend)
		if (json_says(backend, "state", "draining"))
			printf("%s/%s: draining, %s\n", json_get_text(backend, "service"),
			       json_get_text(backend, "name"),
			       drain_text(backend, json_get_flag(backend, "stateless")).text);
}

int command_change(const struct invocation *invocation, struct error *error)
{
	const bool wait = invocation->options[OPTION_WAIT] && !invocation->options[OPTION_DRY_RUN];
	struct call call = invocation_call(invocation);
	json_t *reply = invocation_ask(invocation, invocation->command->request, &call, error);
	int result = 0;

	if (!reply)
		return -1;
	if (!invocation->options[OPTION_JSON]) {
		print_changes(reply);
		if (!wait)
			print_draining(json_object_get(reply, "backends"));
		if (!wait && !invocation->options[OPTION_FORCE] &&
		    json_array_size(json_object_get(reply, "selection")))
			puts("note: other balancers have flows of their own; --wait counts them "
			     "all");
	}
	if (wait)
		result = wait_until_drained(invocation, reply, error);
	if (!result && invocation->options[OPTION_JSON])
		print_json(reply);
	json_decref(reply);
	return result;
}
