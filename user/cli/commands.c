// SPDX-License-Identifier: MIT
/* The tables that drive parsing, dispatch and help. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/cli.h"
#include "config/client_pins.h"
#include "reports/survey.h"

#define TAKES(option) (1U << OPTION_##option)

const struct cli_option cli_options[OPTION_COUNT] = {
	[OPTION_CONFIG] = { "config", "FILE", "the config file (default " DEFAULT_CONFIG ")" },
	[OPTION_INTERFACE] = { "interface", "IF", "an interface besides the file's; may repeat" },
	[OPTION_HOOK] = { "hook", "auto|xdp|tc",
			  "where packets are taken, over the file's `hook`" },
	[OPTION_STATE_DIR] = { "state-dir", "DIR",
			       "keeps the changes made by command (default " DEFAULT_STATE_DIR
			       ")" },
	[OPTION_PIN_DIR] = { "pin-dir", "DIR",
			     "keeps the BPF maps and links (default " DEFAULT_PIN_DIR ")" },
	[OPTION_VERBOSE] = { "verbose", NULL, "log libbpf and the verifier" },
	[OPTION_READY] = { "ready", NULL,
			   "only say, by exit status too, if it should get traffic" },
	[OPTION_RESET] = { "reset", NULL, "also drop the changes made by command" },
	[OPTION_ALL] = { "all", NULL, "in place of SERVICE: every service that has the backend" },
	[OPTION_WAIT] = { "wait", NULL, "show the flows left, and return when there are none" },
	[OPTION_DEADLINE] = { "deadline", "TIME",
			      "cut the flows that are left after 90s, 5m, 2h..." },
	[OPTION_FORCE] = { "force", NULL, "cut the open flows now" },
	[OPTION_UNDO] = { "undo", NULL, "take back all that was set up" },
	[OPTION_CLIENTS] = { "clients", NULL, "only list the heaviest client addresses, once" },
	[OPTION_DRY_RUN] = { "dry-run", NULL, "check it and say what would change" },
	[OPTION_SOCKET] = { "socket", "PATH",
			    "the control socket (default $RINGLB_SOCKET, else " DEFAULT_SOCKET
			    ")" },
	[OPTION_JSON] = { "json", NULL, "print JSON" },
	[OPTION_HELP] = { "help", NULL, "show a command's options and an example" },
	[OPTION_VERSION] = { "version", NULL, "show the version" },
};

static const struct setting zone_flag =
	COMMAND_FLAG("zone", "ZONE", "in place of BACKEND: all of a zone; SERVICE may be left out");
const struct setting_table zone_flags = { &zone_flag, 1 };

/* The first is what `ringlb` alone does. */
const struct command cli_commands[] = {
	{
		.noun = "status",
		.operands = "[SERVICE]",
		.most = 1,
		.options = TAKES(READY),
		.run = command_status,
		.summary = "show services, backends, flows, drops and problems",
		.example = "status web",
	},
	{
		.noun = "run",
		.options = TAKES(CONFIG) | TAKES(INTERFACE) | TAKES(HOOK) | TAKES(STATE_DIR) |
			   TAKES(PIN_DIR) | TAKES(VERBOSE),
		.run = command_run,
		.summary = "start forwarding, and stay in the foreground as the daemon",
		.example = "run --interface eth0 --interface eth1",
	},
	{
		.noun = "detach",
		.options = TAKES(PIN_DIR) | TAKES(DRY_RUN),
		.run = command_detach,
		.summary = "stop forwarding and remove every pin; stop the daemon first",
		.example = "detach",
	},
	{
		.noun = "check",
		.operands = "FILE",
		.least = 1,
		.most = 1,
		.run = command_check,
		.summary = "validate a config file; needs no daemon and no root",
		.example = "check " DEFAULT_CONFIG,
	},
	{
		.noun = "import",
		.operands = "[FILE]",
		.most = 1,
		.options = TAKES(INTERFACE),
		.run = command_import,
		.summary = "turn the output of `ipvsadm-save -n` into a config; reads stdin too",
		.example = "import ipvsadm.rules --interface eth0 > ringlb.yaml",
	},
	{
		.noun = "reload",
		.options = TAKES(RESET) | TAKES(DRY_RUN),
		.request = REQUEST_RELOAD,
		.run = command_change,
		.summary = "read the file again; all of it applies, or nothing",
		.example = "reload --dry-run",
	},
	{
		.noun = "config",
		.run = command_config,
		.summary = "print the running config as a config file",
		.example = "config > saved.yaml",
	},
	{
		.noun = "events",
		.run = command_events,
		.summary = "follow every change of state, until interrupted",
		.example = "events --json",
	},
	{
		.noun = "doctor",
		.options = TAKES(CONFIG) | TAKES(INTERFACE),
		.run = command_doctor,
		.summary = "look for what makes packets vanish, and say how to mend it",
		.example = "doctor --config new.yaml",
	},
	{
		.noun = "flows",
		.operands = "[SERVICE]",
		.most = 1,
		.settings = &flows_flags,
		.run = command_flows,
		.summary = "list the open flows, with their backend, state and idle time",
		.example = "flows web --backend a --client 198.51.100.0/24",
	},
	{
		.noun = "lookup",
		.operands = "SERVICE CLIENT:PORT",
		.least = 2,
		.most = 2,
		.settings = &lookup_flags,
		.run = command_lookup,
		.summary = "say where a flow goes, and why",
		.example = "lookup web 198.51.100.7:40000",
	},
	{
		.noun = "ring",
		.operands = "SERVICE",
		.least = 1,
		.most = 1,
		.settings = &ring_flags,
		.run = command_ring,
		.summary = "show the shares of the ring, and what the last change moved",
		.example = "ring web --svg ring.svg",
	},
	{
		.noun = "simulate",
		.operands = "[FILE [SERVICE]]",
		.most = 2,
		.settings = &simulate_flags,
		.run = command_simulate,
		.summary = "compare five placements on a change; needs no daemon and no root",
		.example = "simulate --backends 100 --leave backend7 --vnodes 128,16384",
	},
	{
		.noun = "service",
		.verb = "add",
		.operands = "NAME ADDRESS:PORT[/udp]",
		.least = 2,
		.most = 2,
		.options = TAKES(DRY_RUN),
		.settings = &service_settings,
		.request = REQUEST_SERVICE_ADD,
		.run = command_change,
		.summary = "add a service; the host's firewall will not see its traffic",
		.example = "service add web 192.0.2.10:80 --mode dsr",
	},
	{
		.noun = "service",
		.verb = "set",
		.operands = "NAME",
		.least = 1,
		.most = 1,
		.options = TAKES(DRY_RUN),
		.settings = &service_settings,
		.request = REQUEST_SERVICE_SET,
		.run = command_change,
		.summary = "change a service's settings; an empty value restores the default",
		.example = "service set web --affinity client --allow 198.51.100.0/24",
	},
	{
		.noun = "service",
		.verb = "remove",
		.operands = "NAME",
		.least = 1,
		.most = 1,
		.options = TAKES(WAIT) | TAKES(FORCE) | TAKES(DRY_RUN),
		.request = REQUEST_SERVICE_REMOVE,
		.run = command_change,
		.summary = "remove a service; its open flows go on until they end",
		.example = "service remove web --wait",
	},
	{
		.noun = "backend",
		.verb = "add",
		.operands = "SERVICE ADDRESS[:PORT]",
		.least = 2,
		.most = 2,
		.options = TAKES(DRY_RUN),
		.settings = &backend_settings,
		.request = REQUEST_BACKEND_ADD,
		.run = command_change,
		.summary = "add a backend, or a DNS name for several; it takes new flows only",
		.example = "backend add web 203.0.113.11:8080 --name a --weight 2",
	},
	{
		.noun = "backend",
		.verb = "set",
		.operands = "SERVICE BACKEND...",
		.least = 2,
		.most = SIZE_MAX,
		.options = TAKES(ALL) | TAKES(DRY_RUN),
		.settings = &backend_settings,
		.request = REQUEST_BACKEND_SET,
		.run = command_change,
		.summary = "change a backend's settings; its open flows stay",
		.example = "backend set web a --weight 5",
	},
	{
		.noun = "backend",
		.verb = "drain",
		.operands = "SERVICE BACKEND...",
		.least = 2,
		.most = SIZE_MAX,
		.options = TAKES(ALL) | TAKES(WAIT) | TAKES(DEADLINE) | TAKES(DRY_RUN),
		.settings = &zone_flags,
		.request = REQUEST_BACKEND_DRAIN,
		.run = command_change,
		.summary = "send a backend no new flows; its open ones go on",
		.example = "backend drain web a --wait --deadline 5m",
	},
	{
		.noun = "backend",
		.verb = "resume",
		.operands = "SERVICE BACKEND...",
		.least = 2,
		.most = SIZE_MAX,
		.options = TAKES(ALL) | TAKES(DRY_RUN),
		.settings = &zone_flags,
		.request = REQUEST_BACKEND_RESUME,
		.run = command_change,
		.summary = "end a drain, and its deadline",
		.example = "backend resume --all 203.0.113.11",
	},
	{
		.noun = "backend",
		.verb = "remove",
		.operands = "SERVICE BACKEND...",
		.least = 2,
		.most = SIZE_MAX,
		.options = TAKES(ALL) | TAKES(WAIT) | TAKES(FORCE) | TAKES(DRY_RUN),
		.request = REQUEST_BACKEND_REMOVE,
		.run = command_change,
		.summary = "drain a backend, and forget it when its last flow ends",
		.example = "backend remove web a --wait",
	},
	{
		.noun = "fleet",
		.run = command_fleet,
		.summary = "list the balancers that share this one's etcd, and whether they agree",
		.example = "fleet",
	},
	{
		.noun = "withdraw",
		.options = TAKES(DRY_RUN),
		.request = REQUEST_WITHDRAW,
		.run = command_change,
		.summary = "stop attracting traffic to this balancer; it goes on forwarding",
		.example = "withdraw",
	},
	{
		.noun = "announce",
		.options = TAKES(DRY_RUN),
		.request = REQUEST_ANNOUNCE,
		.run = command_change,
		.summary = "attract traffic to this balancer again",
		.example = "announce",
	},
	{
		.noun = "receive",
		.operands = "SERVICE_ADDRESS...",
		.most = MAX_SERVICES,
		.options = TAKES(INTERFACE) | TAKES(UNDO) | TAKES(DRY_RUN),
		.settings = &receive_settings,
		.run = command_receive,
		.summary = "on a backend: set it up for dsr, ipip and gue",
		.example = "receive 192.0.2.10 --from 203.0.113.0/24",
	},
	{
		.noun = "top",
		.operands = "[SERVICE]",
		.most = 1,
		.options = TAKES(CLIENTS),
		.settings = &survey_settings,
		.run = command_top,
		.summary = "watch rates, shares, health, drains, drops and the heaviest clients",
		.example = "top web --by bytes",
	},
	{
		.noun = "pin",
		.verb = "add",
		.operands = "SERVICE CLIENTS [BACKEND]",
		.least = 2,
		.most = 3,
		.options = TAKES(DRY_RUN),
		.settings = &client_pin_flags,
		.request = REQUEST_PIN_ADD,
		.run = command_change,
		.summary = "steer the new flows of an address, a prefix or FIRST-LAST",
		.example = "pin add web 198.51.100.0/24 a",
	},
	{
		.noun = "pin",
		.verb = "list",
		.operands = "[SERVICE]",
		.most = 1,
		.run = command_pin_list,
		.summary = "show the pins, and where each leads now",
		.example = "pin list web",
	},
	{
		.noun = "pin",
		.verb = "remove",
		.operands = "SERVICE CLIENTS",
		.least = 2,
		.most = 2,
		.options = TAKES(DRY_RUN),
		.request = REQUEST_PIN_REMOVE,
		.run = command_change,
		.summary = "give pinned clients back to the ring; their open flows stay",
		.example = "pin remove web 198.51.100.0/24",
	},
	{
		.noun = "rebalance",
		.operands = "SERVICE",
		.least = 1,
		.most = 1,
		.options = TAKES(DRY_RUN),
		.settings = &rebalance_flags,
		.run = command_rebalance,
		.summary = "pin a few hot clients away from overloaded backends",
		.example = "rebalance web --every 30s",
	},
	{ 0 },
};

struct command_name command_name(const struct command *command)
{
	struct command_name name;

	snprintf(name.text, sizeof(name.text), "%s%s%s", command->noun, command->verb ? " " : "",
		 command->verb ?: "");
	return name;
}

bool command_takes_option(const struct command *command, enum option_id option)
{
	return option >= OPTION_SOCKET || (command && (command->options & 1U << option));
}

/* What an `add` takes as operands is no flag of it, and a drain has commands of its own. */
bool command_takes_setting(const struct command *command, const struct setting *setting)
{
	const bool adds =
		command->request == REQUEST_SERVICE_ADD || command->request == REQUEST_BACKEND_ADD;

	if (!strcmp(setting->key, "deadline") || !strcmp(setting->key, "discovered") ||
	    (!adds && !strcmp(setting->key, "drain")))
		return false;
	return !(adds && setting->required);
}

void command_visit_flags(const struct command *command, flag_visitor *visit)
{
	if (command && command->settings)
		SETTINGS_FOREACH(setting, command->settings)
			if (command_takes_setting(command, setting))
				visit(setting->key, setting->argument, setting->help,
				      setting->fallback);
	for (enum option_id id = 0; id < OPTION_COUNT; id++)
		if (command_takes_option(command, id))
			visit(cli_options[id].name, cli_options[id].argument, cli_options[id].help,
			      NULL);
}

const char *default_socket(void)
{
	const char *path = getenv("RINGLB_SOCKET");

	return path && *path ? path : DEFAULT_SOCKET;
}
