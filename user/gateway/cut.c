// SPDX-License-Identifier: MIT
#include "gateway/cut.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"
#include "control/json.h"

/* Either the removed backends of a selection, or those with a deadline in (after, until]. */
struct victims {
	const struct selection *selection;
	int64_t after, until;
	const char *cause;
};

static bool is_due(const struct victims *victims, const struct backend *backend)
{
	return backend->drain && backend->deadline > victims->after &&
	       backend->deadline <= victims->until;
}

static bool is_victim(const struct victims *victims, const struct service_report *service,
		      const struct backend_report *backend)
{
	if (backend->backend)
		return is_due(victims, backend->backend);
	return victims->selection && selection_has(victims->selection, service, backend);
}

static int cut(struct gateway *gateway, const struct victims *victims, json_t *lines,
	       struct error *error)
{
	uint16_t *ids = NULL;
	struct report report;
	size_t count = 0;
	int result;

	if (datapath_report(gateway->datapath, &report, error))
		return -1;
	REPORT_FOREACH(service, backend, &report) {
		if (!is_victim(victims, service, backend))
			continue;
		*ARRAY_APPEND(ids, count) = backend->id;
		if (backend->flows || backend->unrecorded_wait)
			json_array_append_new(
				lines,
				json_text("backend %s/%s: %u open %s cut by %s", service->name,
					  backend->name, backend->flows,
					  backend->flows == 1 ? "flow" : "flows", victims->cause));
	}
	report_free(&report);
	result = count ? datapath_cut(gateway->datapath, ids, count, error) : 0;
	free(ids);
	return result;
}

int cut_removed(struct gateway *gateway, const struct selection *selection, json_t *lines,
		struct error *error)
{
	const struct victims victims = { .selection = selection, .cause = "--force" };

	return cut(gateway, &victims, lines, error);
}

static bool any_is_due(const struct config *config, const struct victims *victims)
{
	for (size_t i = 0; i < config->service_count; i++)
		for (size_t j = 0; j < config->services[i].backend_count; j++)
			if (is_due(victims, &config->services[i].backends[j]))
				return true;
	return false;
}

void cut_overdue(struct gateway *gateway)
{
	const struct victims victims = { .after = gateway->enforced,
					 .until = clock_unix_ms(),
					 .cause = "its deadline" };
	json_t *lines = json_array();
	struct error error;
	int result = 0;

	if (any_is_due(gateway->served, &victims))
		result = cut(gateway, &victims, lines, &error);
	gateway_note_chore(gateway, CHORE_DEADLINES, result, &error);
	if (!result) {
		gateway->enforced = victims.until;
		for (size_t i = 0; i < json_array_size(lines); i++)
			log_line("%s", json_string_value(json_array_get(lines, i)));
	}
	json_decref(lines);
}
