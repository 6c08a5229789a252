// SPDX-License-Identifier: MIT
/* What the data path is doing, for `status`: shares, open flows and counters. */
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/memory.h"
#include "datapath/internal.h"
#include "datapath/walk.h"

enum { LOOP_SECONDS = 60, LOSS_MICROSECONDS = 60 * 1000000 };

struct readings {
	struct flow_census census;
	struct backend_counters counters[BACKEND_IDS];
	uint32_t now;
};

static void add_counters(struct backend_counters *sum, const struct backend_counters *counters)
{
	sum->packets += counters->packets;
	sum->bytes += counters->bytes;
	sum->reply_packets += counters->reply_packets;
	sum->reply_bytes += counters->reply_bytes;
	sum->new_flows += counters->new_flows;
}

static void report_backend(const struct datapath *datapath, const struct readings *readings,
			   const struct pool *pool, uint16_t id, struct service_report *service)
{
	const struct pool_backend *backend = &datapath->backends[id];
	const struct backend_entry *entry = &datapath->entries[id];
	const uint32_t until = backend->is_previous && !backend->slots
				       ? previous_unrecorded_until(datapath, pool, id)
				       : 0;
	struct backend_report line = {
		.backend = backend->config,
		.id = id,
		.since = backend->label.since,
		.address = entry->address,
		.port = entry_nat_port(entry),
		.slots = backend->slots,
		.health = backend->label.health,
		.starting = backend->steps_left,
		.loops = entry->looped_at && readings->now <= entry->looped_at + LOOP_SECONDS,
		.flows = readings->census.open[id],
		.sending = readings->census.sending[id],
		.half_closed = readings->census.half_closed[id],
		.unrecorded_wait = until >= readings->now ? until - readings->now + 1 : 0,
		.counters = readings->counters[id],
		.snat = snat_report(datapath, &readings->census, id, readings->now),
	};

	add_counters(&service->counters, &line.counters);
	if (!line.backend && !line.flows && !line.unrecorded_wait)
		return;
	memcpy(line.name, backend->label.backend, sizeof(line.name));
	memcpy(line.health_reason, backend->label.health_reason, sizeof(line.health_reason));
	if (backend->problem)
		strncpy(line.problem, backend->problem, sizeof(line.problem) - 1);
	*ARRAY_APPEND(service->backends, service->backend_count) = line;
}

static void report_pool(const struct datapath *datapath, const struct readings *readings,
			const struct pool *pool, struct report *report)
{
	const struct service *wanted = pool->service;
	struct service_report service = {
		.service = wanted,
		.address = pool->key.address,
		.ports = pool->key.ports,
		.protocol = pool->key.protocol,
		.mode = wanted ? wanted->mode : datapath->entries[pool->ids[0]].mode,
		.counters = counters_forgotten(datapath, pool),
	};

	memcpy(service.name, wanted ? wanted->name : pool->name, sizeof(service.name));
	for (size_t i = 0; wanted && i < wanted->backend_count; i++)
		report_backend(datapath, readings, pool,
			       registry_id(datapath, pool, wanted, &wanted->backends[i]), &service);
	for (size_t i = 0; i < pool->backend_count; i++)
		if (!datapath->backends[pool->ids[i]].config)
			report_backend(datapath, readings, pool, pool->ids[i], &service);
	if (wanted || service.backend_count)
		*ARRAY_APPEND(report->services, report->service_count) = service;
}

static void report_interface(const struct datapath *datapath, const struct interface_name *name,
			     struct report *report)
{
	const struct link *link = net_link_by_name(datapath->net, name->text);
	const struct attachment *attachment = link ? attach_find(datapath, link) : NULL;
	struct interface_report *interface =
		ARRAY_APPEND(report->interfaces, report->interface_count);

	interface->name = *name;
	if (attachment) {
		interface->attached = true;
		interface->cause = attachment->choice.cause;
		interface->reason = attachment->choice.reason;
		interface->limit = attachment->limit;
		interface->counts_losses = attachment->losses.counted;
		interface->lost = attachment->losses.total;
		interface->loses =
			interface->lost &&
			clock_microseconds() - attachment->losses.rose_at < LOSS_MICROSECONDS;
	} else {
		fail(&interface->reason, "%s",
		     link ? "ringlb could not attach to it; its log says why"
			  : "the interface is gone; ringlb attaches again when it is back");
	}
}

static int make_report(struct datapath *datapath, bool with_flows, struct report *report,
		       struct error *error)
{
	const struct config *config = datapath->config;
	struct readings *readings = memory_zeroed(1, sizeof(*readings));

	*report = (struct report){ .hook = config->hook, .flow_capacity = config->flows };
	if (programs_clock(datapath, &readings->now, error) ||
	    (with_flows && flows_count(datapath, &readings->census, error)) ||
	    counters_read(datapath, readings->counters, report, error)) {
		free(readings);
		return -1;
	}
	attach_read_losses(datapath, 1);
	report->open_flows = readings->census.total;
	report->unconfirmed_flows = readings->census.unconfirmed;
	for (size_t i = 0; i < config->interfaces.count; i++)
		report_interface(datapath, &config->interfaces.items[i], report);
	for (size_t i = 0; i < config->service_count; i++)
		report_pool(datapath, readings, registry_pool(datapath, &config->services[i]),
			    report);
	for (size_t i = 0; i < datapath->pool_count; i++)
		if (!datapath->pools[i].service && datapath->pools[i].backend_count)
			report_pool(datapath, readings, &datapath->pools[i], report);
	free(readings);
	return 0;
}

int datapath_report(struct datapath *datapath, struct report *report, struct error *error)
{
	return make_report(datapath, true, report, error);
}

int datapath_outline(struct datapath *datapath, struct report *report, struct error *error)
{
	return make_report(datapath, false, report, error);
}

bool datapath_know_backend(const struct datapath *datapath, uint16_t id,
			   struct known_backend *known)
{
	const struct pool_backend *backend = &datapath->backends[id];
	const struct backend_entry *entry = &datapath->entries[id];

	*known = (struct known_backend){ backend->label.service, backend->label.backend,
					 entry->address,
					 entry_nat_port(entry) ?: ntohs(entry->service_port) };
	return backend->used;
}

void report_free(struct report *report)
{
	for (size_t i = 0; i < report->service_count; i++)
		free(report->services[i].backends);
	free(report->services);
	free(report->interfaces);
	*report = (struct report){ 0 };
}
