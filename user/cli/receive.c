// SPDX-License-Identifier: MIT
/* `receive`, which runs on a backend. */
#include <stdlib.h>

#include "base/memory.h"
#include "cli/cli.h"
#include "config/hosts.h"
#include "config/parse.h"
#include "config/validate.h"
#include "receive/receive.h"

static const struct setting flags[] = {
	{ SETTING(receive_spec, trusted, "from", prefix_list), .most = MAX_PREFIXES,
	  .argument = "PREFIX,...",
	  .help = "take ipip and gue from these: the balancers, and for a second chance the "
		  "backends" },
	{ SETTING(receive_spec, gue_port, "gue-port", number), .fallback = "6080", .least = 1,
	  .most = UINT16_MAX, .argument = "PORT", .help = "the service's gue-port" },
};

const struct setting_table receive_settings = { flags, ARRAY_SIZE(flags) };

static int read_spec(const struct invocation *invocation, struct receive_spec *spec,
		     struct ip_address *addresses, struct error *error)
{
	if (!invocation->operand_count && !invocation->options[OPTION_UNDO])
		return fail(error, "name the service addresses, or --undo; for example: ringlb %s",
			    invocation->command->example);
	if (invocation->options[OPTION_UNDO] &&
	    (invocation->operand_count || invocation->interface_count))
		return fail(error, "--undo reverses everything, and takes no address or interface; "
				   "to drop some, run `ringlb receive` with those that stay");
	if (json_object_get(invocation->settings, "gue-port") &&
	    !json_object_get(invocation->settings, "from"))
		return fail(error, "--gue-port needs --from, without which no tunnel is taken");
	if (json_apply_settings(&receive_settings, spec, invocation->settings, error))
		return -1;
	for (size_t i = 0; i < invocation->operand_count; i++)
		if (parse_address(invocation->operands[i], &addresses[i], error) ||
		    address_check(&addresses[i], error))
			return -1;
	spec->addresses = addresses;
	spec->address_count = invocation->operand_count;
	spec->interfaces = invocation->interfaces;
	spec->interface_count = invocation->interface_count;
	spec->dry_run = invocation->options[OPTION_DRY_RUN];
	return need_root(invocation, error);
}

int command_receive(const struct invocation *invocation, struct error *error)
{
	struct ip_address *addresses = memory_zeroed(invocation->operand_count, sizeof(*addresses));
	struct receive_spec spec = { 0 };
	struct remarks done = { 0 };

	settings_init(&receive_settings, &spec);

	const int result = read_spec(invocation, &spec, addresses, error)
				   ? -1
				   : receive_set_up(&spec, &done, error);
	json_t *reply =
		json_pack("{sb so}", "dry_run", spec.dry_run, "changes", json_take_remarks(&done));

	if (!result)
		invocation_print(invocation, reply, print_changes);
	json_decref(reply);
	settings_free(&receive_settings, &spec);
	free(addresses);
	return result;
}
