// SPDX-License-Identifier: MIT
/* `run` and `detach`. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "cli/cli.h"
#include "daemon/daemon.h"
#include "net/announce.h"

int need_root(const struct invocation *invocation, struct error *error)
{
	return geteuid() ? fail(error, "`%s` needs root; use sudo", invocation->command->noun) : 0;
}

struct source invocation_source(const struct invocation *invocation)
{
	return (struct source){ invocation->options[OPTION_CONFIG], invocation->interfaces,
				invocation->interface_count, invocation->options[OPTION_HOOK] };
}

static const char *pin_dir(const struct invocation *invocation)
{
	return invocation->options[OPTION_PIN_DIR] ?: DEFAULT_PIN_DIR;
}

int command_run(const struct invocation *invocation, struct error *error)
{
	const struct gateway_options options = {
		.source = invocation_source(invocation),
		.state_dir = invocation->options[OPTION_STATE_DIR] ?: DEFAULT_STATE_DIR,
		.pin_dir = pin_dir(invocation),
		.verbose = invocation->options[OPTION_VERBOSE],
	};

	if (need_root(invocation, error))
		return -1;
	return daemon_run(&options, invocation->options[OPTION_SOCKET], error);
}

static int take_back_announcements(const char *directory, struct error *error)
{
	struct exports routes = exports_of(directory);
	struct net *net = net_open(error);
	int result;

	if (!net)
		return -1;
	result = exports_read(net, &routes, error)
			 ?: exports_change(net, &routes, &(struct exports){ 0 }, error);
	result |= announce_addresses(net, NULL, 0, NULL, 0, error);
	free(routes.addresses);
	net_close(net);
	return result;
}

int command_detach(const struct invocation *invocation, struct error *error)
{
	const bool dry_run = invocation->options[OPTION_DRY_RUN];
	const char *directory = pin_dir(invocation);
	json_t *changes, *reply;
	bool pinned;

	if (need_root(invocation, error))
		return -1;
	/* A mistyped directory must not cost a running balancer its announced addresses. */
	pinned = !access(directory, F_OK);
	if (pinned && (datapath_detach(directory, dry_run, error) ||
		       (!dry_run && take_back_announcements(directory, error))))
		return -1;
	changes = json_array();
	if (pinned)
		json_array_append_new(
			changes,
			json_text("forwarding stopped, and the pins in %s removed", directory));
	reply = json_pack("{sb so}", "dry_run", dry_run, "changes", changes);
	invocation_print(invocation, reply, print_changes);
	json_decref(reply);
	return 0;
}
