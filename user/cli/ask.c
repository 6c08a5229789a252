// SPDX-License-Identifier: MIT
/* From what was typed to a request, and from its reply to the output. */
#include "cli/cli.h"
#include "cli/print.h"

struct call invocation_call(const struct invocation *invocation)
{
	return (struct call){ .socket_path = invocation->options[OPTION_SOCKET] };
}

json_t *invocation_ask(const struct invocation *invocation, enum request_kind kind,
		       struct call *call, struct error *error)
{
	struct request request = {
		.kind = kind,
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
	if (request_needs_endpoint(&request))
		request.endpoint = invocation->operands[next++];
	while (next < invocation->operand_count)
		json_array_append_new(request.backends, json_string(invocation->operands[next++]));
	reply = call_daemon(call, &request, error);
	json_decref(request.backends);
	remedies_adapt(invocation, json_object_get(reply, "problems"));
	remedies_adapt(invocation, json_object_get(reply, "findings"));
	return reply;
}

void invocation_print(const struct invocation *invocation, const json_t *reply,
		      reply_printer *print)
{
	(invocation->options[OPTION_JSON] ? print_json : print)(reply);
}

int invocation_show(const struct invocation *invocation, enum request_kind kind,
		    reply_printer *print, struct error *error)
{
	struct call call = invocation_call(invocation);
	json_t *reply = invocation_ask(invocation, kind, &call, error);

	if (!reply)
		return -1;
	invocation_print(invocation, reply, print);
	json_decref(reply);
	return 0;
}
