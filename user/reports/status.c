// SPDX-License-Identifier: MIT
#include "reports/status.h"

#include <stdlib.h>

#include "config/file.h"
#include "config/fingerprint.h"
#include "config/parse.h"
#include "config/settings.h"
#include "reports/names.h"
#include "reports/problems.h"
#include "reports/status_text.h"

enum { PRESSURE_PERCENT = 90 };

static void set_number(json_t *object, const char *key, uint64_t number)
{
	json_object_set_new(object, key, json_integer((json_int_t)number));
}

static void set_text(json_t *object, const char *key, const char *text)
{
	json_object_set_new(object, key, json_text("%s", text));
}

static void set_traffic(json_t *object, uint64_t flows, const struct backend_counters *counters)
{
	set_number(object, "flows", flows);
	set_number(object, "new_flows", counters->new_flows);
	set_number(object, "packets", counters->packets);
	set_number(object, "bytes", counters->bytes);
	set_number(object, "reply_packets", counters->reply_packets);
	set_number(object, "reply_bytes", counters->reply_bytes);
}

static json_t *stateless_json(const struct service_report *service)
{
	return json_boolean(service->service && service->service->stateless);
}

json_t *status_of_backend(const struct service_report *service,
			  const struct backend_report *backend)
{
	char *text = status_text_of_backend(service, backend);
	json_t *object = json_loads(text, 0, NULL);

	free(text);
	set_text(object, "service", service->name);
	json_object_set_new(object, "stateless", stateless_json(service));
	return object;
}

json_t *status_of_fingerprint(uint32_t fingerprint)
{
	return json_text("%08x", fingerprint);
}

static json_t *service_json(const struct service_report *service)
{
	json_t *object = json_object();
	uint64_t flows = 0;

	for (size_t i = 0; i < service->backend_count; i++)
		flows += service->backends[i].flows;
	set_text(object, "name", service->name);
	set_text(object, "endpoint", endpoint_text(&service->address, service->ports).text);
	set_text(object, "address", address_text(&service->address).text);
	set_number(object, "port", service->ports.first);
	set_number(object, "last_port", service->ports.last);
	set_text(object, "protocol", protocol_name(service->protocol));
	set_text(object, "mode", mode_name(service->mode));
	if (service->service)
		set_text(object, "affinity", affinity_name(service->service->affinity));
	json_object_set_new(object, "stateless", stateless_json(service));
	json_object_set_new(object, "removed", json_boolean(!service->service));
	set_traffic(object, flows, &service->counters);
	json_object_set_new(object, "backends", json_null()); /* status_text() fills it */
	return object;
}

static json_t *services_json(const struct report *report, const char *name)
{
	json_t *services = json_array();

	for (size_t i = 0; i < report->service_count; i++)
		if (status_covers(name, &report->services[i]))
			json_array_append_new(services, service_json(&report->services[i]));
	return services;
}

/* Alerts take "none" for an interface that is not served, so one in tc has another word. */
const char *status_xdp_name(const struct interface_report *interface)
{
	if (!interface->attached)
		return "none";
	return interface->cause ? "off" : "native";
}

const char *status_hook_name(const struct interface_report *interface)
{
	return interface->attached ? hook_name(interface->cause ? HOOK_TC : HOOK_XDP) : "none";
}

const char *status_cause_name(const struct interface_report *interface)
{
#define NAME(name) #name,
	static const char *const names[] = { "", TC_CAUSES(NAME) };
#undef NAME

	return names[interface->cause];
}

static json_t *interfaces_json(const struct report *report)
{
	json_t *interfaces = json_array();

	for (size_t i = 0; i < report->interface_count; i++) {
		const struct interface_report *interface = &report->interfaces[i];
		json_t *object = json_object();

		set_text(object, "name", interface->name.text);
		set_text(object, "hook", status_hook_name(interface));
		set_text(object, "xdp", status_xdp_name(interface));
		if (interface->cause)
			set_text(object, "cause", status_cause_name(interface));
		if (interface->counts_losses)
			set_number(object, "lost", interface->lost);
		if (*interface->reason.text)
			set_text(object, "reason", interface->reason.text);
		json_array_append_new(interfaces, object);
	}
	return interfaces;
}

static json_t *flow_table_json(const struct report *report)
{
	json_t *object = json_object();

	set_number(object, "capacity", report->flow_capacity);
	set_number(object, "open", report->open_flows);
	set_number(object, "unconfirmed", report->unconfirmed_flows);
	json_object_set_new(object, "pressure",
			    json_boolean((uint64_t)report->open_flows * 100 >=
					 (uint64_t)report->flow_capacity * PRESSURE_PERCENT));
	return object;
}

static json_t *drops_json(const struct report *report)
{
	json_t *object = json_object();

#define SET_DROPS(name) set_number(object, #name, report->drops[DROP_##name]);
	DROP_REASONS(SET_DROPS)
	return object;
}

static json_t *events_json(const struct report *report)
{
	json_t *object = json_object();

#define SET_EVENTS(name) set_number(object, #name, report->events.name);
	EVENTS(SET_EVENTS)
	return object;
}

static json_t *fingerprints_json(const struct gateway *gateway, const char *name)
{
	struct error ignored;
	const struct service *service = config_find_service(gateway->config, name, &ignored);

	return json_pack("{so so}", "config", status_of_fingerprint(service_fingerprint(service)),
			 "table",
			 status_of_fingerprint(datapath_fingerprint(gateway->datapath, service)));
}

/* How this balancer stands among others. */
static void add_standing(const struct gateway *gateway, json_t *status)
{
	json_t *routes = json_array(), *service;
	size_t i;

	json_array_foreach(json_object_get(status, "services"), i, service)
		if (!json_get_flag(service, "removed"))
			json_object_set_new(
				service, "fingerprints",
				fingerprints_json(gateway, json_get_text(service, "name")));
	if (gateway->config->fleet.etcd.count)
		set_text(status, "fleet", gateway->config->fleet.name);
	for (i = 0; i < gateway->routes.count; i++)
		json_array_append_new(
			routes, json_string(address_text(&gateway->routes.addresses[i]).text));
	json_object_set_new(status, "routes", routes);
	json_object_set_new(status, "withdrawn", json_boolean(store_is_withdrawn(gateway->store)));
}

/* The gateway's configs are the old ones or none, so nothing here may be looked up in them. */
static int add_busy(const struct gateway *gateway, json_t *status)
{
	set_text(status, "busy", gateway->config ? "applying a change" : "starting");
	json_object_set_new(status, "problems", json_array());
	json_object_set_new(status, "differences", json_array());
	return json_array_size(json_object_get(status, "services")) ? 0 : -1;
}

static int add_rest(struct gateway *gateway, const struct report *report, const char *name,
		    json_t *status, struct error *error)
{
	struct remarks differences = { 0 };

	if (name && !json_array_size(json_object_get(status, "services")) &&
	    !config_find_service(gateway->config, name, error))
		return -1;
	config_diff(gateway->file, gateway->config, &differences);
	json_object_set_new(status, "problems", problems_list(gateway, report, FINDING_FAILURE));
	json_object_set_new(status, "differences", json_take_remarks(&differences));
	add_standing(gateway, status);
	names_add_status(gateway, status);
	return 0;
}

static char *write_status(struct gateway *gateway, const char *name, bool busy, struct error *error)
{
	struct report report;
	char *text = NULL;
	json_t *status;

	if (datapath_report(gateway->datapath, &report, error))
		return NULL;
	status = json_pack("{ss so so so so so}", "hook", hook_name(report.hook), "interfaces",
			   interfaces_json(&report), "services", services_json(&report, name),
			   "flow_table", flow_table_json(&report), "drops", drops_json(&report),
			   "events", events_json(&report));
	if (!(busy ? add_busy(gateway, status) : add_rest(gateway, &report, name, status, error)))
		text = status_text(status, &report, name);
	json_decref(status);
	report_free(&report);
	return text;
}

char *status_while_busy(struct gateway *gateway, const char *name)
{
	struct error unused;

	return write_status(gateway, name, !gateway->rehearsing, &unused);
}

static int read_ids(const json_t *ids, bool *wanted, struct error *error)
{
	for (size_t i = 0; i < json_array_size(ids); i++) {
		uint32_t id;

		if (parse_number(json_string_value(json_array_get(ids, i)), 0, UINT16_MAX, &id,
				 error))
			return -1;
		wanted[id] = true;
	}
	return 0;
}

json_t *status_progress(struct gateway *gateway, const json_t *ids, struct error *error)
{
	bool wanted[UINT16_MAX + 1] = { false };
	struct report report;
	json_t *backends;

	if (read_ids(ids, wanted, error) || datapath_report(gateway->datapath, &report, error))
		return NULL;
	backends = json_array();
	REPORT_FOREACH(service, backend, &report)
		if (wanted[backend->id])
			json_array_append_new(backends, status_of_backend(service, backend));
	report_free(&report);
	return json_pack("{so}", "backends", backends);
}

json_t *status_config(const struct gateway *gateway, struct error *error)
{
	char *text = config_format(gateway->config);
	json_t *reply = json_pack("{ss}", "config", text);

	free(text);
	if (!reply)
		fail(error, "the config holds a path that is not UTF-8");
	return reply;
}

void status_serve(struct gateway *gateway, struct client *client, const char *service)
{
	struct error error;
	char *text = write_status(gateway, service, false, &error);

	if (text)
		control_reply_text(client, text);
	else
		control_refuse(client, &error);
}

json_t *status_doctor(struct gateway *gateway, struct error *error)
{
	struct report report;
	json_t *reply;

	if (datapath_report(gateway->datapath, &report, error))
		return NULL;
	reply = json_pack("{so ss so}", "findings", problems_list(gateway, &report, FINDING_OK),
			  "hook", hook_name(report.hook), "interfaces", interfaces_json(&report));
	report_free(&report);
	return reply;
}
