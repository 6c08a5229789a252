// SPDX-License-Identifier: MIT
/* `reload`, and the commands that change services, backends and pins: they differ only in their
 * request. */
#include <stdio.h>
#include <string.h>

#include "cli/call.h"
#include "cli/cli.h"
#include "cli/print.h"

static json_t *ask(const struct invocation *invocation, struct error *error)
{
	struct call call = { .socket_path = invocation->options[OPTION_SOCKET] };
	struct request request = {
		.kind = invocation->command->request,
		.backends = json_array(),
		.settings = invocation->settings,
		.deadline = invocation->deadline,
		.force = invocation->options[OPTION_FORCE],
		.reset = invocation->options[OPTION_RESET],
		.dry_run = invocation->options[OPTION_DRY_RUN],
	};
	size_t next = 0;
	json_t *reply;

	if (invocation->operand_count && !invocation->options[OPTION_ALL])
		request.service = invocation->operands[next++];
	if (request.kind == REQUEST_SERVICE_ADD || request.kind == REQUEST_BACKEND_ADD ||
	    request.kind == REQUEST_PIN_ADD || request.kind == REQUEST_PIN_REMOVE)
		request.endpoint = invocation->operands[next++];
	while (next < invocation->operand_count)
		json_array_append_new(request.backends, json_string(invocation->operands[next++]));
	reply = call_daemon(&call, &request, error);
	json_decref(request.backends);
	return reply;
}

static void print_draining(const json_t *backends)
{
	const json_t *backend;
	size_t i;

	json_array_foreach(backends, i, backend)
		if (!strcmp(json_get_text(backend, "state"), "draining"))
			printf("%s/%s: draining, %s\n", json_get_text(backend, "service"),
			       json_get_text(backend, "name"),
			       drain_text(backend, json_get_flag(backend, "stateless")).text);
}

int command_change(const struct invocation *invocation, struct error *error)
{
	const bool wait = invocation->options[OPTION_WAIT] && !invocation->options[OPTION_DRY_RUN];
	json_t *reply = ask(invocation, error);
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
