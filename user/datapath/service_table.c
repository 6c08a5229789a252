// SPDX-License-Identifier: MIT
/* Fills the spare service table with our MACs, addresses and ports, and switches to it. */
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "datapath/internal.h"
#include "net/announce.h"

enum { KEY_ATTEMPTS = 1 << 16 };

struct builder {
	struct service_table *table;
	uint16_t host_count, page_count;
	bool overlong; /* a chain is, so the key will not do */
	__u64 *macs;
	size_t mac_count;
};

static void want_mac(struct builder *builder, const struct link *link, uint16_t vlan)
{
	__u64 mac = 0;

	memcpy(&mac, link->mac, sizeof(link->mac));

	const __u64 entry = service_table_mac_entry(mac, vlan);

	for (size_t i = 0; i < builder->mac_count; i++)
		if (builder->macs[i] == entry)
			return;
	*ARRAY_APPEND(builder->macs, builder->mac_count) = entry;
}

/* A frame is for this host if it is for the named link, or for one that stands on it. */
static void want_macs_of(struct builder *builder, struct datapath *datapath,
			 const struct link *named)
{
	const struct attachment *attachment = attach_find(datapath, named);
	const struct link *carrier = net_link_carrier(datapath->net, named);
	const bool every_vlan = carrier == named;
	size_t count;
	const struct link *links = net_links(datapath->net, &count);

	for (const struct link *link = links; attachment && link < links + count; link++) {
		if (link != named && link->lower != named->ifindex &&
		    link->ifindex != named->master)
			continue;
		want_mac(builder, link, every_vlan ? VLAN_ANY : named->vlan);
		if (every_vlan)
			want_mac(builder, link, VLAN_NONE);
	}
}

static bool place_macs(const struct builder *builder, uint64_t seed)
{
	struct service_table *table = builder->table;

	table->mac_key = hash_mix(seed) | 1;
	for (size_t i = 0; i < ARRAY_SIZE(table->macs); i++)
		table->macs[i] = NO_MAC;
	for (size_t i = 0; i < builder->mac_count; i++) {
		__u64 *place = &table->macs[service_table_mac_index(table, builder->macs[i])];

		if (*place != NO_MAC)
			return false;
		*place = builder->macs[i];
	}
	return true;
}

static int list_macs(struct builder *builder, struct datapath *datapath,
		     const struct config *config, struct error *error)
{
	for (size_t i = 0; i < config->interfaces.count; i++) {
		const struct link *link =
			net_link_by_name(datapath->net, config->interfaces.items[i].text);

		if (link)
			want_macs_of(builder, datapath, link);
	}
	for (uint64_t seed = 1; seed <= KEY_ATTEMPTS; seed++)
		if (place_macs(builder, seed))
			return 0;
	return fail(error, "the interfaces have too many MAC addresses between them (%zu)",
		    builder->mac_count / 2);
}

static struct host *list_host(struct builder *builder, const struct ip_address *address)
{
	struct service_table *table = builder->table;
	const bool ipv6 = !address_is_ipv4(address);
	__u16 *link = &table->heads[service_table_head(table, address, ipv6)];

	for (int length = 1; *link; link = &table->hosts[*link].next) {
		if (address_equal(&table->hosts[*link].address, address))
			return &table->hosts[*link];
		builder->overlong |= ++length > SERVICE_TABLE_CHAIN;
	}
	*link = ++builder->host_count;
	table->hosts[*link] = (struct host){ .address = *address, .ipv6 = ipv6 };
	return &table->hosts[*link];
}

/* Over whatever had these ports before. `entry` stands for `count` ports from `first` on. */
static void list_ports(struct builder *builder, __u16 *entry, unsigned int first,
		       unsigned int count, struct port_range ports, __u16 service)
{
	const unsigned int last = first + count - 1, step = count / SERVICE_TABLE_PAGE_SIZE;
	__u16(*pages)[SERVICE_TABLE_PAGE_SIZE] = builder->table->pages;

	if (ports.last < first || ports.first > last)
		return;
	if (ports.first <= first && ports.last >= last) {
		*entry = service;
		return;
	}
	if (!(*entry & SERVICE_TABLE_PAGE_LINK)) {
		for (size_t i = 0; i < SERVICE_TABLE_PAGE_SIZE; i++)
			pages[builder->page_count][i] = *entry;
		*entry = SERVICE_TABLE_PAGE_LINK | builder->page_count++;
	}
	for (size_t i = 0; i < SERVICE_TABLE_PAGE_SIZE; i++)
		list_ports(builder, &pages[*entry - SERVICE_TABLE_PAGE_LINK][i], first + i * step,
			   step, ports, service);
}

static void list_pool(struct builder *builder, const struct datapath *datapath,
		      const struct pool *pool)
{
	const bool udp = pool->key.protocol == PROTOCOL_UDP;
	struct host *host = list_host(builder, &pool->key.address);

	list_ports(builder, &host->ports[udp], 0, UINT16_MAX + 1, pool->key.ports,
		   (__u16)(pool - datapath->pools + 1));
	/* The kernel answers for an address that the operator gave it, behind the firewall. */
	if (pool->service && (!net_is_local(datapath->net, &pool->key.address) ||
			      announce_owns(datapath->net, &pool->key.address)))
		host->roles |= HOST_ANSWERS_PING;
	for (size_t i = 0; i < pool->backend_count; i++) {
		const struct backend_entry *entry = &datapath->entries[pool->ids[i]];

		if (entry->mode == MODE_DSR)
			continue;
		host = list_host(builder, &entry->address);
		host->roles |=
			entry->mode == MODE_NAT ? HOST_NAT_BACKEND << udp : HOST_TUNNEL_BACKEND;
		if (entry->mode == MODE_NAT)
			host->nat_backend = pool->ids[i];
	}
}

/* Later ones win a port: a removed service gives way to any other, a wide range to a narrow one. */
static int compare_precedence(const void *a, const void *b)
{
	const struct pool *x = *(const struct pool *const *)a, *y = *(const struct pool *const *)b;

	if (!x->service != !y->service)
		return x->service ? 1 : -1;
	return (y->key.ports.last - y->key.ports.first) - (x->key.ports.last - x->key.ports.first);
}

static void list_hosts(struct builder *builder, const struct datapath *datapath)
{
	const struct pool **order =
		memory_zeroed(datapath->pool_count, sizeof(const struct pool *));
	struct service_table *table = builder->table;
	uint64_t seed = datapath->identity.secret_seed;

	for (size_t i = 0; i < datapath->pool_count; i++)
		order[i] = &datapath->pools[i];
	qsort(order, datapath->pool_count, sizeof(const struct pool *), compare_precedence);
	/* Even at the limits, a key in which no chain is too long comes within a few tries. */
	do {
		memcpy(table->address_key, hash_key_from_seed(++seed).client,
		       sizeof(table->address_key));
		memset(table->heads, 0, sizeof(table->heads));
		memset(table->hosts, 0, sizeof(table->hosts));
		memset(table->pages, 0, sizeof(table->pages));
		builder->host_count = builder->page_count = 0;
		builder->overlong = false;
		for (size_t i = 0; i < datapath->pool_count; i++)
			if (order[i]->service || order[i]->backend_count)
				list_pool(builder, datapath, order[i]);
	} while (builder->overlong);
	free(order);
}

static uint16_t flags_of(const struct datapath *datapath, const struct service *service)
{
	const bool nat = service->mode == MODE_NAT;
	const uint16_t flags =
		(nat ? SERVICE_NAT : 0) |
		(nat && service->snat != SNAT_NONE ? SERVICE_TAKES_LOCAL : 0) |
		(snat_has_source(datapath, &service->address) ? SERVICE_ON_SOURCE : 0) |
		(service->stateless ? SERVICE_STATELESS : 0) |
		(service->second_chance ? SERVICE_SECOND_CHANCE : 0) |
		(service->affinity == AFFINITY_CLIENT ? SERVICE_BY_CLIENT : 0) |
		(service->pin_count ? SERVICE_CLIENT_PINS : 0) |
		(service->allow.count || service->deny.count ? SERVICE_FILTERED : 0);

	return flags ?: SERVICE_BATCHED;
}

static int list_service(struct datapath *datapath, const struct config *config,
			const struct pool *pool, struct service_entry *entry, struct error *error)
{
	const struct service *service = pool->service;

	*entry = (struct service_entry){
		.id = pool->backend_count ? pool->id : 0,
		.endpoint = service_table_endpoint(htons(pool->key.ports.first), pool->key.protocol,
						   !address_is_ipv4(&pool->key.address)),
		.address = pool->key.address,
		.affinity_timeout = service ? (__s32)service->affinity_timeout : 0,
		.epoch_mask = globals_epoch_mask(config, pool->key.protocol, service),
	};
	if (rules_add(datapath, pool, &entry->rule_set, error))
		return -1;
	if (!service) {
		entry->flags = SERVICE_REMOVED | (pool->by_client ? SERVICE_BY_CLIENT : 0) |
			       (entry->rule_set ? SERVICE_FILTERED : 0);
		return 0;
	}
	entry->flags = flags_of(datapath, service);
	return service->pin_count
		       ? client_pins_add(datapath, config, pool, &entry->client_pin_set, error)
		       : 0;
}

/* Nothing takes precedence over a present service of one port. */
static void list_single_ports(struct service_table *table, const struct datapath *datapath)
{
	memset(table->by_port_hash, 0, sizeof(table->by_port_hash));
	for (size_t i = 0; i < datapath->pool_count; i++) {
		const struct pool *pool = &datapath->pools[i];
		const struct service_entry *entry = &table->services[i + 1];

		if (pool->service && pool->key.ports.first == pool->key.ports.last)
			table->by_port_hash[service_table_port_hash(
				&entry->address, entry->endpoint,
				!address_is_ipv4(&entry->address))] = i + 1;
	}
}

int service_table_publish(struct datapath *datapath, const struct config *config,
			  struct error *error)
{
	struct balancer_bpf__bss *globals = datapath->programs->bss;
	const __u32 live = globals->live_service_table;
	struct builder builder = { .table = &globals->service_tables[!live] };
	int result = datapath->grace_owed ? programs_wait_for_packets(datapath, error) : 0;

	if (result)
		return -1;
	memset(builder.table->services, 0, sizeof(builder.table->services));
	for (size_t i = 0; i < datapath->pool_count && !result; i++)
		result = list_service(datapath, config, &datapath->pools[i],
				      &builder.table->services[i + 1], error);
	if (!result)
		result = list_macs(&builder, datapath, config, error);
	free(builder.macs);
	if (result)
		return -1;
	list_hosts(&builder, datapath);
	list_single_ports(builder.table, datapath);
	/* NOLINTNEXTLINE(bugprone-suspicious-memory-comparison): the padding is never written */
	if (!memcmp(builder.table, &globals->service_tables[live], sizeof(struct service_table)))
		return 0;
	/* A service that now admits fewer clients spares the flows that have records. */
	if (batches_hold(datapath, error))
		return -1;
	__atomic_store_n(&globals->live_service_table, !live, __ATOMIC_RELEASE);
	datapath->grace_owed = true;
	return 0;
}
