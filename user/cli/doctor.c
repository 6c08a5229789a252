// SPDX-License-Identifier: MIT
/*
 * The daemon makes the checks, but for veth peers: entering their namespaces needs a capability
 * that it has given up, so that is done here. With no daemon, every check is, on the config file.
 */
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <unistd.h>

#include "cli/cli.h"
#include "cli/print.h"
#include "config/file.h"
#include "discovery/expand.h"
#include "reports/problems.h"

/* Takes the findings, and adds to the array those from this level up. */
static void append_findings(json_t *array, struct findings findings, enum finding_level least)
{
	problems_append(array, &findings, least);
	findings_free(&findings);
}

static json_t *examine_file(const struct invocation *invocation, struct error *error)
{
	const struct source source = invocation_source(invocation);
	json_t *findings = NULL;
	struct config *config;
	struct net *net;

	if (geteuid()) {
		fail(error, "without a daemon, `doctor` needs root; use sudo");
		return NULL;
	}
	config = source_load(&source, error);
	net = config ? net_open(error) : NULL;
	if (net) {
		config_drop_names(config);
		findings = json_array();
		append_findings(findings, doctor_examine(config, net, NULL), FINDING_OK);
		append_findings(findings, doctor_examine_peers(&config->interfaces, config->hook),
				FINDING_OK);
	}
	net_close(net);
	config_free(config);
	return findings;
}

static bool join_network_of(pid_t pid)
{
	char path[64];
	bool joined;
	int fd;

	snprintf(path, sizeof(path), "/proc/%d/ns/net", pid);
	fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return false;
	joined = !setns(fd, CLONE_NEWNET);
	close(fd);
	return joined;
}

bool add_peer_findings(pid_t daemon, const json_t *reply, json_t *array, enum finding_level least)
{
	const json_t *reported = json_object_get(reply, "interfaces");
	struct interface_name names[MAX_INTERFACES];
	struct interface_list interfaces = { .items = names };
	const enum hook hook = json_says(reply, "hook", "xdp")	? HOOK_XDP
			       : json_says(reply, "hook", "tc") ? HOOK_TC
								: HOOK_AUTO;

	if (!join_network_of(daemon))
		return false;
	for (size_t i = 0; i < json_array_size(reported) && i < MAX_INTERFACES; i++)
		snprintf(names[interfaces.count++].text, IF_NAMESIZE, "%s",
			 json_get_text(json_array_get(reported, i), "name"));
	append_findings(array, doctor_examine_peers(&interfaces, hook), least);
	return true;
}

static json_t *examine_daemon(const struct call *call, const json_t *reply)
{
	json_t *findings = json_incref(json_object_get(reply, "findings"));

	if (!add_peer_findings(call->daemon_pid, reply, findings, FINDING_OK))
		json_array_append_new(findings, json_pack("{ss ss ss ss}", "check", "veth-peers",
							  "level", "warning", "what",
							  "veth peers are checked only for root",
							  "remedy", "sudo ringlb doctor"));
	return findings;
}

static json_t *gather(const struct invocation *invocation, struct error *error)
{
	struct call call = invocation_call(invocation);
	json_t *reply, *findings;

	if (invocation->options[OPTION_CONFIG] || invocation->options[OPTION_INTERFACE])
		return examine_file(invocation, error);
	reply = invocation_ask(invocation, REQUEST_DOCTOR, &call, error);
	if (!reply)
		return call.daemon_absent ? examine_file(invocation, error) : NULL;
	findings = examine_daemon(&call, reply);
	json_decref(reply);
	return findings;
}

int command_doctor(const struct invocation *invocation, struct error *error)
{
	json_t *findings = gather(invocation, error), *reply, *finding;
	size_t failures = 0, i;

	if (!findings)
		return -1;
	json_array_foreach(findings, i, finding)
		failures += json_says(finding, "level", "failure");
	reply = json_pack("{sb so}", "ok", !failures, "findings", findings);
	if (invocation->options[OPTION_JSON])
		print_json(reply);
	else
		print_findings(findings);
	json_decref(reply);
	return failures ? fail(error, "doctor found %zu %s", failures,
			       failures == 1 ? "failure" : "failures")
			: 0;
}
