// SPDX-License-Identifier: MIT
/* The flow table is walked once for all services, and then their tables are built one at a time. */
#include "reports/preview.h"

#include <stdlib.h>

#include "abi/flow_record.h"
#include "base/memory.h"
#include "datapath/walk.h"
#include "reports/comparison.h"

struct flow_slots {
	uint32_t before, after;
};

struct prospect {
	const char *name;
	struct address_text endpoint;
	bool stateless;
	const struct pool_ring *before;
	struct pool_ring *after;
	struct flow_slots *staying;
	size_t staying_count, cut_count;
};

struct preview {
	struct gateway *gateway;
	const struct selection *doomed;
	struct hash_key key_before, key_after;
	struct prospect *prospects; /* never moved */
	size_t count;
	struct prospect *by_id[BACKEND_IDS]; /* for the backends whose flows stay */
};

/* That is what a service is known by: it may be renamed, or added again while its flows last. */
static bool has_endpoint(const struct service *service, const struct service_report *reported)
{
	return address_equal(&service->address, &reported->address) &&
	       service->ports.first == reported->ports.first &&
	       service->ports.last == reported->ports.last &&
	       service->protocol == reported->protocol;
}

static bool changes_ring(const struct prospect *prospect)
{
	const struct pool_ring *before = prospect->before, *after = prospect->after;

	return (before->spec.member_count || after->spec.member_count) &&
	       (before->digest != after->digest || before->by_client != after->by_client);
}

static size_t count_doomed(const struct preview *preview, const struct service_report *reported)
{
	size_t count = 0;

	for (size_t i = 0; i < reported->backend_count; i++)
		if (selection_has(preview->doomed, reported, &reported->backends[i]))
			count += reported->backends[i].flows;
	return count;
}

static void consider(struct preview *preview, const struct config *config,
		     const struct service *service, const struct service_report *reported)
{
	const struct datapath *datapath = preview->gateway->datapath;
	struct prospect prospect = {
		.name = *service->name ? service->name : reported->name,
		.endpoint = endpoint_text(&service->address, service->ports),
		.stateless = (reported->service ?: service)->stateless,
		.before = datapath_ring(datapath, service),
		.after = datapath_foresee_ring(datapath, config, service),
		.cut_count = count_doomed(preview, reported),
	};

	if (!changes_ring(&prospect) && !prospect.cut_count) {
		free(prospect.after);
		return;
	}
	for (size_t i = 0; i < reported->backend_count; i++)
		if (!selection_has(preview->doomed, reported, &reported->backends[i]))
			preview->by_id[reported->backends[i].id] =
				&preview->prospects[preview->count];
	preview->prospects[preview->count++] = prospect;
}

static void consider_all(struct preview *preview, const struct config *config,
			 const struct report *report)
{
	static const struct service_report unknown;
	bool *kept = memory_zeroed(report->service_count + 1, sizeof(*kept));

	for (size_t i = 0; i < config->service_count; i++) {
		size_t j = 0;

		while (j < report->service_count &&
		       !has_endpoint(&config->services[i], &report->services[j]))
			j++;
		kept[j] = true;
		consider(preview, config, &config->services[i],
			 j < report->service_count ? &report->services[j] : &unknown);
	}
	for (size_t j = 0; j < report->service_count; j++) {
		const struct service_report *reported = &report->services[j];
		const struct service emptied = { .address = reported->address,
						 .ports = reported->ports,
						 .protocol = reported->protocol };

		if (!kept[j])
			consider(preview, config, &emptied, reported);
	}
	free(kept);
}

static void note_flow(void *context, const struct open_flow *open)
{
	const struct flow *flow = &open->flow;
	const uint16_t id = open->backend;
	const struct preview *preview = context;
	struct prospect *prospect = preview->by_id[id];

	if (prospect)
		*ARRAY_APPEND(prospect->staying, prospect->staying_count) = (struct flow_slots){
			flow_slot(&preview->key_before, flow, prospect->before->by_client),
			flow_slot(&preview->key_after, flow, prospect->after->by_client),
		};
}

static json_t *prospect_json(const struct prospect *prospect)
{
	struct comparison *comparison = comparison_new(prospect->before, prospect->after);
	json_t *object = json_pack("{ss ss sb}", "service", prospect->name, "endpoint",
				   prospect->endpoint.text, "stateless", prospect->stateless);
	json_int_t moved = 0;

	for (size_t i = 0; i < prospect->staying_count; i++)
		moved += comparison->before[prospect->staying[i].before] !=
			 comparison->after[prospect->staying[i].after];
	json_object_update_new(object, comparison_json(comparison));
	json_object_set_new(object, "flows",
			    json_pack("{sI sI sI}", "staying", (json_int_t)prospect->staying_count,
				      "in_moved_keys", moved, "cut",
				      (json_int_t)prospect->cut_count));
	free(comparison);
	return object;
}

json_t *preview_change(struct gateway *gateway, const struct config *config,
		       const struct selection *doomed, struct error *error)
{
	struct preview *preview;
	json_t *rings = NULL;
	struct report report;

	if (datapath_report(gateway->datapath, &report, error))
		return NULL;
	preview = memory_zeroed(1, sizeof(*preview));
	preview->gateway = gateway;
	preview->doomed = doomed;
	preview->key_before = hash_key_from_seed(gateway->config->hash_key);
	preview->key_after = hash_key_from_seed(config->hash_key);
	preview->prospects = memory_zeroed(config->service_count + report.service_count,
					   sizeof(*preview->prospects));
	consider_all(preview, config, &report);
	if (!preview->count ||
	    !datapath_walk_flows(gateway->datapath, 0, datapath_flow_positions(gateway->datapath),
				 note_flow, preview, error))
		rings = json_array();
	gateway->rehearsing = true;
	for (size_t i = 0; i < preview->count; i++) {
		gateway->interlude(gateway->context);
		if (rings)
			json_array_append_new(rings, prospect_json(&preview->prospects[i]));
		free(preview->prospects[i].after);
		free(preview->prospects[i].staying);
	}
	gateway->rehearsing = false;
	free(preview->prospects);
	free(preview);
	report_free(&report);
	return rings;
}
