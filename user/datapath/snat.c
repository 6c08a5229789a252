// SPDX-License-Identifier: MIT
/* Tells the programs which new flows of each nat backend get a mapping, and from which sources. */
#include <string.h>
#include <sys/param.h>

#include "datapath/internal.h"
#include "net/host.h"

/* As for backend ids: a packet can copy a record to a place that one sweep has passed. */
enum { SWEEPS_TO_RELEASE = 2 };

static const struct ip_address nothing;

static int write_source(struct datapath *datapath, __u32 index, const struct ip_address *address,
			struct error *error)
{
	if (bpf_map_update_elem(bpf_map__fd(datapath->programs->maps.snat_sources), &index, address,
				BPF_ANY))
		return fail(error, "cannot publish a source address: %m");
	datapath->sources[index] = (struct snat_source){ .address = *address };
	datapath->last_source = MAX(datapath->last_source, index);
	return 0;
}

void snat_adopt(struct datapath *datapath)
{
	for (__u32 i = 1; i < SNAT_SOURCES; i++)
		if (!bpf_map_lookup_elem(bpf_map__fd(datapath->programs->maps.snat_sources), &i,
					 &datapath->sources[i].address) &&
		    !address_equal(&datapath->sources[i].address, &nothing))
			datapath->last_source = i;
}

/* The first index of a run that has these addresses, or with NULL of a free one; else 0. */
static uint16_t find_run(const struct datapath *datapath, const struct ip_address *addresses,
			 size_t count)
{
	for (size_t first = 1; first <= datapath->last_source + 1 && first + count <= SNAT_SOURCES;
	     first++) {
		size_t equal = 0;

		while (equal < count && address_equal(&datapath->sources[first + equal].address,
						      addresses ? &addresses[equal] : &nothing))
			equal++;
		if (equal == count)
			return first;
	}
	return 0;
}

static int give_sources(struct datapath *datapath, const struct ip_address *addresses, size_t count,
			struct snat_rule *rule, struct error *error)
{
	rule->source_count = count;
	rule->first_source = find_run(datapath, addresses, count);
	if (rule->first_source)
		return 0;
	rule->first_source = find_run(datapath, NULL, count);
	if (!rule->first_source)
		return fail(
			error,
			"the limit of %d source addresses is reached, counting former ones whose "
			"flows are still remembered",
			SNAT_SOURCES - 1);
	for (size_t i = 0; i < count; i++)
		if (write_source(datapath, rule->first_source + i, &addresses[i], error))
			return -1;
	return 0;
}

/* Of the narrowest subnet of this host that has the backend, counted in 128 bits. */
static uint8_t subnet_length(const struct datapath *datapath, const struct backend_entry *entry)
{
	const uint32_t mapped = entry->ipv6 ? 0 : 96;
	size_t count;
	const struct host_address *own = host_addresses(datapath->net, &count);
	uint32_t length = 0;

	if (!address_equal(&entry->route.via, &entry->address))
		return 0;
	for (; count--; own++)
		if (own->ifindex == (int)entry->route.ifindex &&
		    host_subnet_holds(own, &entry->address) && mapped + own->prefix_length > length)
			length = mapped + own->prefix_length;
	return length;
}

static int publish_rule(struct datapath *datapath, const struct service *service, uint16_t id,
			struct error *error)
{
	const struct backend_entry *entry = &datapath->entries[id];
	const struct address_list *own = &service->snat_addresses;
	struct snat_rule rule = { .snat = service->snat,
				  .subnet_length = subnet_length(datapath, entry),
				  .proxy_protocol = service->proxy_protocol };

	if (own->count ? give_sources(datapath, own->items, own->count, &rule, error)
		       : !address_equal(&entry->source, &nothing) &&
				 give_sources(datapath, &entry->source, 1, &rule, error))
		return -1;
	programs_share(&datapath->programs->bss->snat_rules[id], &rule, sizeof(rule));
	return 0;
}

/* After egress_follow(). The backends of a removed service get no new flows, so no rules. */
int snat_publish(struct datapath *datapath, struct error *error)
{
	for (const struct pool *pool = datapath->pools;
	     pool < datapath->pools + datapath->pool_count; pool++)
		for (size_t i = 0; pool->service && i < pool->backend_count; i++)
			if (datapath->entries[pool->ids[i]].mode == MODE_NAT &&
			    publish_rule(datapath, pool->service, pool->ids[i], error))
				return -1;
	return 0;
}

/* For an id that is released. */
void snat_forget(const struct datapath *datapath, uint16_t id)
{
	datapath->programs->bss->snat_rules[id] = (struct snat_rule){ 0 };
	datapath->programs->bss->exhausted_at[id] = 0;
}

/* `named` has the sources that a sweep found in records. */
int snat_release_sources(struct datapath *datapath, bool named[SNAT_SOURCES], struct error *error)
{
	const struct snat_rule *rules = datapath->programs->bss->snat_rules;

	for (size_t id = 0; id < BACKEND_IDS; id++)
		if (datapath->backends[id].used)
			memset(&named[rules[id].first_source], true, rules[id].source_count);
	for (size_t i = 1; i < SNAT_SOURCES; i++) {
		struct snat_source *source = &datapath->sources[i];

		if (named[i] || address_equal(&source->address, &nothing))
			source->unnamed_sweeps = 0;
		else if (++source->unnamed_sweeps >= SWEEPS_TO_RELEASE &&
			 write_source(datapath, i, &nothing, error))
			return -1;
	}
	return 0;
}

bool snat_has_source(const struct datapath *datapath, const struct ip_address *address)
{
	return find_run(datapath, address, 1);
}

struct flow snat_flow_as_seen(const struct datapath *datapath, const struct flow *flow, uint16_t id,
			      uint32_t mapping)
{
	return flow_mapped(flow, &datapath->entries[id], mapping,
			   &datapath->sources[mapping_source(mapping)].address);
}

/* Backends of several services may be one address and port, and then draw on the same ports. */
static bool share_ports(const struct datapath *datapath, uint16_t a, uint16_t b)
{
	const struct backend_entry *x = &datapath->entries[a], *y = &datapath->entries[b];
	const struct snat_rule *rules = datapath->programs->bss->snat_rules;

	return address_equal(&x->address, &y->address) && x->protocol == y->protocol &&
	       (x->port ?: x->service_port) == (y->port ?: y->service_port) &&
	       rules[a].first_source == rules[b].first_source;
}

struct snat_report snat_report(const struct datapath *datapath, const struct flow_census *census,
			       uint16_t id, uint32_t now)
{
	enum { EXHAUSTED_SECONDS = 60 };
	const struct balancer_bpf__bss *globals = datapath->programs->bss;
	const struct snat_rule *rule = &globals->snat_rules[id];
	const struct port_range ports = datapath->backends[id].label.service_ports;
	struct snat_report report = {
		.exhausted = globals->exhausted_at[id] &&
			     now <= globals->exhausted_at[id] + EXHAUSTED_SECONDS,
	};

	if (rule->snat != SNAT_ALL && !census->mapped[id] && !report.exhausted)
		return report;
	report.ports = rule->source_count * SNAT_PORTS;
	/* Each port of a range has the sources' ports to itself, so a sum would say nothing. */
	if (ports.first != ports.last)
		report.ports = 0;
	for (size_t i = 0; i < census->mapping_backend_count; i++)
		if (share_ports(datapath, id, census->mapping_backends[i]))
			report.used += census->mapped[census->mapping_backends[i]];
	return report;
}
