// SPDX-License-Identifier: MIT
/*
 * A backend's counters start at zero with its id, so `id` and `since` are among its labels: a name
 * that comes back, or stands for two backends while one drains, then makes another series.
 *
 * No name or address has a character that a label would have to escape.
 */
#include "reports/exposition.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "config/settings.h"
#include "reports/status.h"
#include "reports/status_text.h"

#define SERIES(out, format, ...) evbuffer_add_printf(out, "ringlb_" format "\n", __VA_ARGS__)

static const struct {
	const char *name, *help;
	size_t offset;
} counters[] = {
#define COUNTER(field, help)                                                                       \
	{                                                                                          \
		"backend_" #field "_total", help, offsetof(struct backend_counters, field)         \
	}
	COUNTER(packets, "Packets sent to the backend."),
	COUNTER(bytes, "Bytes of the IP packets sent to the backend."),
	COUNTER(reply_packets, "Replies that came back through this gateway."),
	COUNTER(reply_bytes, "Bytes of the replies that came back through this gateway."),
	COUNTER(new_flows, "Flows that began on the backend."),
};

/* Printed once for all of a backend's series. */
struct row {
	const struct backend_report *backend;
	char labels[3 * NAME_SIZE + 32];
};

static void describe(struct evbuffer *out, const char *name, const char *help)
{
	evbuffer_add_printf(out, "# HELP ringlb_%s %s\n# TYPE ringlb_%s %s\n", name, help, name,
			    strstr(name, "_total") ? "counter" : "gauge");
}

static void write_gauge(struct evbuffer *out, const char *name, const char *help, uint32_t value)
{
	describe(out, name, help);
	SERIES(out, "%s %u", name, value);
}

static void write_counters(struct evbuffer *out, const struct row *rows, size_t count)
{
	for (size_t i = 0; i < ARRAY_SIZE(counters); i++) {
		describe(out, counters[i].name, counters[i].help);
		for (const struct row *row = rows; row < rows + count; row++)
			SERIES(out, "%s{%s} %llu", counters[i].name, row->labels,
			       *(const __u64 *)((const char *)&row->backend->counters +
						counters[i].offset));
	}
}

static void write_gauges(struct evbuffer *out, const struct row *rows, size_t count)
{
	const struct row *const end = rows + count;

	describe(out, "backend_open_flows", "Open flows that have a record.");
	for (const struct row *row = rows; row < end; row++)
		SERIES(out, "backend_open_flows{%s} %u", row->labels, row->backend->flows);
	describe(out, "backend_weight", "The configured weight; 0 once removed.");
	for (const struct row *row = rows; row < end; row++)
		SERIES(out, "backend_weight{%s} %u", row->labels,
		       row->backend->backend ? row->backend->backend->weight : 0);
	describe(out, "backend_share_ratio", "The part of the ring that the backend owns.");
	for (const struct row *row = rows; row < end; row++)
		SERIES(out, "backend_share_ratio{%s} %g", row->labels,
		       (double)row->backend->slots / RING_SLOTS);
	describe(out, "backend_snat_ports_ratio",
		 "The part of its source NAT ports that is in use.");
	for (const struct row *row = rows; row < end; row++)
		if (row->backend->snat.ports)
			SERIES(out, "backend_snat_ports_ratio{%s} %g", row->labels,
			       (double)row->backend->snat.used / row->backend->snat.ports);
	describe(out, "backend_info", "The backend's address, zone, state and health.");
	for (const struct row *row = rows; row < end; row++)
		SERIES(out,
		       "backend_info{%s,address=\"%s\",zone=\"%s\",state=\"%s\",health=\"%s\"} 1",
		       row->labels, address_text(&row->backend->address).text,
		       row->backend->backend ? row->backend->backend->zone : "",
		       status_state_name(row->backend), status_health_name(row->backend));
}

static void write_backends(struct evbuffer *out, const struct report *report)
{
	struct row *rows = NULL;
	size_t count = 0;

	REPORT_FOREACH(service, backend, report) {
		struct row *row = ARRAY_APPEND(rows, count);

		row->backend = backend;
		snprintf(row->labels, sizeof(row->labels),
			 "service=\"%s\",backend=\"%s\",id=\"%u\",since=\"%u\"", service->name,
			 backend->name, backend->id, backend->since);
	}
	if (count) {
		write_counters(out, rows, count);
		write_gauges(out, rows, count);
	}
	free(rows);
}

static void write_services(struct evbuffer *out, const struct report *report)
{
	describe(out, "service_usable_backends", "Backends that take new flows.");
	for (size_t i = 0; i < report->service_count && report->services[i].service; i++) {
		const struct service_report *service = &report->services[i];
		size_t usable = 0;

		for (size_t j = 0; j < service->backend_count; j++)
			usable += service->backends[j].slots > 0;
		SERIES(out,
		       "service_usable_backends{service=\"%s\",endpoint=\"%s/%s\",mode=\"%s\"} %zu",
		       service->name, endpoint_text(&service->address, service->ports).text,
		       protocol_name(service->protocol), mode_name(service->mode), usable);
	}
}

static void write_drops_and_events(struct evbuffer *out, const struct report *report)
{
#define WRITE_DROPS(name)                                                                          \
	SERIES(out, "dropped_packets_total{reason=\"%s\"} %" PRIu64, #name,                        \
	       report->drops[DROP_##name]);
#define WRITE_EVENTS(name)                                                                         \
	SERIES(out, "events_total{event=\"%s\"} %llu", #name, report->events.name);

	describe(out, "dropped_packets_total", "Packets that were dropped, by reason.");
	DROP_REASONS(WRITE_DROPS)
	describe(out, "events_total", "What the data path did besides forwarding and dropping.");
	EVENTS(WRITE_EVENTS)
}

static void write_gateway(struct evbuffer *out, const struct gateway *gateway,
			  const struct report *report)
{
	uint32_t faults = 0;

	for (size_t i = 0; i < CHORE_COUNT; i++)
		faults += *gateway->faults[i].text != '\0';
	write_gauge(out, "daemon_faults", "Tasks that the daemon keeps failing at.", faults);
	write_gauge(out, "withdrawn", "Whether this balancer was told to attract no traffic.",
		    store_is_withdrawn(gateway->store));
	write_gauge(out, "flow_table_capacity", "The flows that the table is made for.",
		    report->flow_capacity);
	write_gauge(out, "flow_table_open", "Open flows in the table.", report->open_flows);
	write_gauge(out, "flow_table_unconfirmed", "Open flows with one packet seen.",
		    report->unconfirmed_flows);
	describe(out, "interface_info",
		 "XDP on an interface: native, off in tc, or none if not attached.");
	for (size_t i = 0; i < report->interface_count; i++)
		SERIES(out, "interface_info{interface=\"%s\",xdp=\"%s\"} 1",
		       report->interfaces[i].name.text, status_xdp_name(&report->interfaces[i]));
	describe(out, "interface_hook_info",
		 "The hook of an interface, and the cause if it is tc.");
	for (size_t i = 0; i < report->interface_count; i++)
		SERIES(out, "interface_hook_info{interface=\"%s\",hook=\"%s\",cause=\"%s\"} 1",
		       report->interfaces[i].name.text, status_hook_name(&report->interfaces[i]),
		       status_cause_name(&report->interfaces[i]));
	describe(out, "interface_lost_packets_total", "Packets that XDP sent and the driver lost.");
	for (size_t i = 0; i < report->interface_count; i++)
		if (report->interfaces[i].counts_losses)
			SERIES(out, "interface_lost_packets_total{interface=\"%s\"} %" PRIu64,
			       report->interfaces[i].name.text, report->interfaces[i].lost);
}

int exposition_write(void *context, struct evbuffer *out, struct error *error)
{
	struct gateway *gateway = context;
	struct report report;

	if (datapath_report(gateway->datapath, &report, error))
		return -1;
	write_gateway(out, gateway, &report);
	write_drops_and_events(out, &report);
	write_services(out, &report);
	write_backends(out, &report);
	report_free(&report);
	return 0;
}
