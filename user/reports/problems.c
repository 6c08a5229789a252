// SPDX-License-Identifier: MIT
#include "reports/problems.h"

#include <string.h>

#include "base/log.h"

static void append(json_t *array, const char *check, enum finding_level level, const char *what,
		   const char *remedy)
{
	json_array_append_new(array,
			      json_pack("{ss ss so so}", "check", check, "level",
					finding_level_name(level), "what", json_text("%s", what),
					"remedy", json_text("%s", remedy)));
}

static void append_finding(json_t *array, const struct finding *finding)
{
	append(array, finding->check, finding->level, finding->what, finding->remedy);
}

void problems_append(json_t *array, const struct findings *findings, enum finding_level least)
{
	for (size_t i = 0; i < findings->count; i++)
		if (findings->items[i].level >= least)
			append_finding(array, &findings->items[i]);
}

static bool was_failing(const struct findings *findings, const struct finding *finding)
{
	for (size_t i = 0; i < findings->count; i++)
		if (findings->items[i].level == FINDING_FAILURE &&
		    !strcmp(findings->items[i].what, finding->what))
			return true;
	return false;
}

static void log_problem(const struct finding *finding)
{
	log_line("problem: %s%s%s", finding->what, *finding->remedy ? "; to mend it: " : "",
		 finding->remedy);
}

json_t *problems_examine(struct gateway *gateway, const struct report *report,
			 const json_t *services)
{
	const struct findings findings = doctor_examine(gateway->served, gateway->net, report);
	json_t *news = json_array();

	for (size_t i = 0; i < findings.count; i++) {
		const struct finding *finding = &findings.items[i];
		const bool is_new = finding->level == FINDING_FAILURE &&
				    !was_failing(&gateway->findings, finding);

		if (is_new)
			log_problem(finding);
		if (is_new || json_object_get(services, finding->service))
			append_finding(news, finding);
	}
	findings_free(&gateway->findings);
	gateway->findings = findings;
	return news;
}

json_t *problems_list(struct gateway *gateway, const struct report *report,
		      enum finding_level least)
{
	json_t *array = json_array();

	json_decref(problems_examine(gateway, report, NULL));
	problems_append(array, &gateway->findings, least);
	for (size_t i = 0; i < CHORE_COUNT; i++)
		if (*gateway->faults[i].text)
			append(array, "daemon", FINDING_FAILURE, gateway->faults[i].text, "");
	return array;
}

int problems_log_at_start(struct gateway *gateway, struct error *error)
{
	struct findings peers;
	struct report report;

	if (datapath_outline(gateway->datapath, &report, error))
		return -1;
	json_decref(problems_examine(gateway, &report, NULL));
	report_free(&report);
	peers = doctor_examine_peers(&gateway->config->interfaces, gateway->config->hook);
	for (size_t i = 0; i < peers.count; i++)
		if (peers.items[i].level == FINDING_FAILURE)
			log_problem(&peers.items[i]);
	findings_free(&peers);
	return 0;
}
