// SPDX-License-Identifier: MIT
/* No name or address has a character that JSON would escape; a reason may have any. */
#include "reports/status_text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

static const char *const health_names[] = {
	[HEALTH_unchecked] = "unchecked",
	[HEALTH_pending] = "down",
	[HEALTH_up] = "up",
	[HEALTH_down] = "down",
};

const char *status_health_name(const struct backend_report *backend)
{
	return health_names[backend->health];
}

const char *status_state_name(const struct backend_report *backend)
{
	if (backend->backend && !backend->backend->drain)
		return "active";
	return backend->flows || backend->unrecorded_wait ? "draining" : "drained";
}

static void write_reason(FILE *out, const char *key, const char *reason)
{
	json_t *text = *reason ? json_text("%s", reason) : NULL;

	if (!text)
		return;
	fprintf(out, ",\"%s\":", key);
	json_dumpf(text, out, JSON_ENCODE_ANY);
	json_decref(text);
}

static void write_wishes(FILE *out, const struct backend *wanted)
{
	if (*wanted->zone)
		fprintf(out, ",\"zone\":\"%s\"", wanted->zone);
	write_reason(out, "origin", wanted->origin);
	if (wanted->backup)
		fputs(",\"backup\":true", out);
	if (wanted->deadline)
		fprintf(out, ",\"deadline_ms\":%" PRId64, wanted->deadline);
}

static void write_backend(FILE *out, const struct service_report *service,
			  const struct backend_report *backend)
{
	const struct backend_counters *counters = &backend->counters;
	const struct backend *wanted = backend->backend;

	fprintf(out, "{\"name\":\"%s\",\"id\":%u,\"since\":%u,\"address\":\"%s\"", backend->name,
		backend->id, backend->since, address_text(&backend->address).text);
	if (backend->port || service->ports.first == service->ports.last)
		fprintf(out, ",\"port\":%u", backend->port ?: service->ports.first);
	if (wanted)
		write_wishes(out, wanted);
	fprintf(out, ",\"state\":\"%s\",\"health\":\"%s\"", status_state_name(backend),
		status_health_name(backend));
	write_reason(out, "health_reason", backend->health_reason);
	if (backend->starting)
		fputs(",\"slow_start\":true", out);
	fprintf(out,
		",\"removed\":%s,\"weight\":%u,\"share\":%.*f,\"flows\":%u,\"new_flows\":%llu,"
		"\"packets\":%llu,\"bytes\":%llu,\"reply_packets\":%llu,\"reply_bytes\":%llu,"
		"\"unrecorded_wait\":%u",
		wanted ? "false" : "true", wanted ? wanted->weight : 0, RING_BITS,
		(double)backend->slots / RING_SLOTS, backend->flows, counters->new_flows,
		counters->packets, counters->bytes, counters->reply_packets, counters->reply_bytes,
		backend->unrecorded_wait);
	if (backend->sending)
		fprintf(out, ",\"sending\":%u", backend->sending);
	if (backend->half_closed)
		fprintf(out, ",\"half_closed\":%u", backend->half_closed);
	if (backend->snat.ports)
		fprintf(out, ",\"snat_ports\":{\"used\":%u,\"capacity\":%u}", backend->snat.used,
			backend->snat.ports);
	write_reason(out, "problem", backend->problem);
	fputc('}', out);
}

char *status_text_of_backend(const struct service_report *service,
			     const struct backend_report *backend)
{
	struct text_buffer buffer;

	write_backend(text_buffer_open(&buffer), service, backend);
	return text_buffer_close(&buffer);
}

bool status_covers(const char *name, const struct service_report *service)
{
	return !name || !strcmp(service->name, name);
}

char *status_text(const json_t *status, const struct report *report, const char *name)
{
	/* No string can hold this, as its quotes would be escaped. */
	static const char gap[] = "\"backends\":null";
	char *outline = json_dumps(status, JSON_COMPACT);
	struct text_buffer buffer;
	FILE *out = text_buffer_open(&buffer);
	const char *rest = outline;

	for (size_t i = 0; i < report->service_count; i++) {
		const struct service_report *service = &report->services[i];
		const char *next = status_covers(name, service) ? strstr(rest, gap) : NULL;

		if (!next)
			continue;
		fprintf(out, "%.*s\"backends\":[", (int)(next - rest), rest);
		for (size_t j = 0; j < service->backend_count; j++) {
			fputs(j ? "," : "", out);
			write_backend(out, service, &service->backends[j]);
		}
		fputc(']', out);
		rest = next + strlen(gap);
	}
	fputs(rest, out);
	free(outline);
	return text_buffer_close(&buffer);
}
