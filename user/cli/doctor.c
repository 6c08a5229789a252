// SPDX-License-Identifier: MIT
/*
 * The thorough checks need capabilities that the daemon has given up, so they run here: on the
 * daemon's config and in its network namespace, or on the file when there is no daemon. A user
 * who is not root gets the daemon's own quick findings.
 */
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "cli/call.h"
#include "cli/cli.h"
#include "cli/print.h"
#include "config/file.h"
#include "daemon/status.h"

/* Takes the config. */
static json_t *examine(struct config *config, const struct interface_report *interfaces,
		       size_t interface_count, struct error *error)
{
	struct net *net = config ? net_open(error) : NULL;
	json_t *result = NULL;

	if (net) {
		struct findings findings =
			doctor_examine(config, net, interfaces, interface_count, DOCTOR_THOROUGH);

		result = status_of_findings(&findings);
		findings_free(&findings);
		net_close(net);
	}
	config_free(config);
	return result;
}

static json_t *examine_file(const struct invocation *invocation, struct error *error)
{
	const struct source source = invocation_source(invocation);

	if (geteuid()) {
		fail(error, "without a daemon, `doctor` needs root; use sudo");
		return NULL;
	}
	return examine(source_load(&source, error), NULL, 0, error);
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

static size_t read_interfaces(const json_t *array, struct interface_report reports[MAX_INTERFACES])
{
	size_t count = 0;

	for (; count < json_array_size(array) && count < MAX_INTERFACES; count++) {
		const json_t *interface = json_array_get(array, count);
		struct interface_report *report = &reports[count];

		*report = (struct interface_report){ 0 };
		snprintf(report->name.text, sizeof(report->name.text), "%s",
			 json_get_text(interface, "name"));
		fail(&report->reason, "%s", json_get_text(interface, "reason"));
		for (enum link_xdp xdp = 0; xdp < ARRAY_SIZE(status_xdp_names); xdp++)
			if (!strcmp(status_xdp_names[xdp], json_get_text(interface, "xdp")))
				report->xdp = xdp;
	}
	return count;
}

static json_t *examine_daemon(struct call *call, const json_t *quick, struct error *error)
{
	const struct request request = { .kind = REQUEST_CONFIG };
	json_t *own = json_object_get(quick, "findings"), *reply, *findings, *finding;
	struct interface_report interfaces[MAX_INTERFACES];
	const char *text;
	size_t i;

	if (!join_network_of(call->daemon_pid)) {
		json_array_append_new(
			own,
			json_pack("{ss ss ss ss}", "check", "doctor", "level", "warning", "what",
				  "the firewall and veth peers are checked only for root", "remedy",
				  "sudo ringlb doctor"));
		return json_incref(own);
	}
	reply = call_daemon(call, &request, error);
	if (!reply)
		return NULL;
	text = json_get_text(reply, "config");
	findings =
		examine(config_parse(text, strlen(text), "the daemon's config", error), interfaces,
			read_interfaces(json_object_get(quick, "interfaces"), interfaces), error);
	json_decref(reply);
	json_array_foreach(own, i, finding)
		if (findings && !strcmp(json_get_text(finding, "check"), CHORE_CHECK))
			json_array_append(findings, finding);
	return findings;
}

static json_t *gather(const struct invocation *invocation, struct error *error)
{
	const struct request request = { .kind = REQUEST_DOCTOR };
	struct call call = { .socket_path = invocation->options[OPTION_SOCKET] };
	json_t *quick, *findings;

	if (invocation->options[OPTION_CONFIG] || invocation->options[OPTION_INTERFACE])
		return examine_file(invocation, error);
	quick = call_daemon(&call, &request, error);
	if (!quick)
		return call.daemon_absent ? examine_file(invocation, error) : NULL;
	findings = examine_daemon(&call, quick, error);
	json_decref(quick);
	return findings;
}

int command_doctor(const struct invocation *invocation, struct error *error)
{
	json_t *findings = gather(invocation, error), *reply, *finding;
	size_t failures = 0, i;

	if (!findings)
		return -1;
	json_array_foreach(findings, i, finding)
		failures += !strcmp(json_get_text(finding, "level"), "failure");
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
