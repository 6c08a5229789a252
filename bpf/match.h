/* SPDX-License-Identifier: MIT */
/* Looks a frame up in the directory, and a flow in its service's ring. */
#ifndef RINGLB_MATCH_H
#define RINGLB_MATCH_H

#include "maps.h"
#include "parse.h"

enum arrival { ARRIVAL_FOREIGN, ARRIVAL_NATIVE, ARRIVAL_GENERIC };

INLINE struct directory *match_directory(void)
{
	__u64 offset = (READ_ONCE(live_directory) & 1) * sizeof(struct directory);

	OPAQUE(offset);
	return (void *)directories + offset;
}

INLINE enum arrival match_mac(const struct directory *directory, __u64 mac, __u16 vlan)
{
	const __u64 wanted = directory_mac_entry(mac, vlan);
	const __u64 difference = directory->macs[directory_mac_index(directory, wanted)] ^ wanted;

	if (LIKELY(!difference))
		return ARRIVAL_NATIVE;
	return difference == MAC_IS_GENERIC ? ARRIVAL_GENERIC : ARRIVAL_FOREIGN;
}

INLINE enum arrival match_ethernet(const struct directory *directory,
				   const struct ethernet *ethernet)
{
	if (UNLIKELY(ethernet->tagged)) {
		const enum arrival arrival = match_mac(directory, ethernet->destination, VLAN_ANY);

		if (arrival != ARRIVAL_FOREIGN)
			return arrival;
	}
	return match_mac(directory, ethernet->destination, ethernet->vlan);
}

INLINE const struct host *host_at(const struct directory *directory, __u64 index)
{
	if (!index)
		return NULL;
	OPAQUE(index);
	if (UNLIKELY(index >= DIRECTORY_HOSTS))
		return NULL;

	const struct host *host = &directory->hosts[index];

	OPAQUE_POINTER(host);
	return host;
}

INLINE bool host_is(const struct host *host, const struct ip_address *address, bool ipv6)
{
	return host->ipv6 == ipv6 && address_equal_in(&host->address, address, ipv6);
}

INLINE const struct host *match_host(const struct directory *directory,
				     const struct ip_address *address, bool ipv6)
{
	const struct host *host =
		host_at(directory, directory->heads[directory_head(directory, address, ipv6)]);

	if (LIKELY(!host || host_is(host, address, ipv6)))
		return host;
#pragma nounroll
	for (int i = 1; i < DIRECTORY_CHAIN; i++) {
		host = host_at(directory, host->next);
		if (!host || host_is(host, address, ipv6))
			return host;
	}
	return NULL;
}

INLINE __u16 host_ports(const struct host *host, __u8 protocol)
{
	return protocol == IPPROTO_TCP ? host->ports[0] : host->ports[1];
}

INLINE bool host_is_nat_backend(const struct host *host, __u8 protocol)
{
	return host->roles & (protocol == IPPROTO_TCP ? HOST_NAT_BACKEND : HOST_NAT_BACKEND << 1);
}

INLINE struct listed_service *service_at(struct directory *directory, __u64 index)
{
	if (!index)
		return NULL;
	OPAQUE(index);
	if (UNLIKELY(index >= SERVICE_IDS))
		return NULL;

	struct listed_service *service = &directory->services[index];

	OPAQUE_POINTER(service);
	return service;
}

INLINE struct listed_service *match_service(struct directory *directory, const struct host *host,
					    const struct flow *flow)
{
	__u64 port = bpf_ntohs(flow->server_port);
	__u64 entry = host_ports(host, flow->protocol);

	OPAQUE(port);
#pragma unroll
	for (int shift = 16 - DIRECTORY_PAGE_BITS; shift >= 0; shift -= DIRECTORY_PAGE_BITS)
		if (entry & DIRECTORY_PAGE_LINK)
			entry = directory->pages[entry % DIRECTORY_PAGES]
						[(port >> shift) % DIRECTORY_PAGE_SIZE];
	return service_at(directory, entry);
}

/* The same in two loads, for nearly every service of one port. NULL tells nothing. */
INLINE struct listed_service *match_shortcut(struct directory *directory, const struct flow *flow)
{
	const __u32 endpoint = directory_endpoint(flow->server_port, flow->protocol, flow->ipv6);
	struct listed_service *service = service_at(
		directory,
		directory->shortcuts[directory_shortcut(&flow->server, endpoint, flow->ipv6)]);

	return LIKELY(service && service->endpoint == endpoint &&
		      address_equal_in(&service->address, &flow->server, flow->ipv6))
		       ? service
		       : NULL;
}

INLINE const struct ring_table *match_table(__u32 table_id)
{
	void *map = array_at(&tables, table_id);

	return map ? array_at(map, 0) : NULL;
}

struct slot {
	__u16 owner, previous;
	bool contested;
};

INLINE struct slot match_slot_in(__u32 table_id, const struct listed_service *service,
				 const struct flow *flow)
{
	__u64 index = flow_slot(&settings.ring_key, flow, service->flags & SERVICE_BY_CLIENT);

	OPAQUE(index);

	const struct ring_table *table = match_table(table_id);

	if (!table)
		return (struct slot){};
	index %= RING_SLOTS;
	return (struct slot){ table->slots[index].owner, table->previous[index],
			      table->slots[index].contested };
}

INLINE struct slot match_slot(const struct listed_service *service, const struct flow *flow)
{
	return match_slot_in(service->id, service, flow);
}

/* Where a packet goes when no record speaks for it. */
INLINE __u32 slot_fallback(struct slot slot)
{
	return slot.previous ? slot.previous : slot.owner;
}

/* The key that finds a client's longest prefix in a set. */
INLINE struct rule rule_for(__u64 set, const struct ip_address *client)
{
	return (struct rule){ .prefix_length = 8 * (sizeof(set) + sizeof(*client)),
			      .rule_set = { (__u32)set, set >> 32 },
			      .address = *client };
}

INLINE bool service_admits(const struct listed_service *service, const struct flow *flow)
{
	if (LIKELY(!(service->flags & SERVICE_FILTERED)))
		return true;

	const struct rule key = rule_for(service->rule_set, &flow->client);
	const __u32 *allowed = bpf_map_lookup_elem(&rules, &key);

	return allowed && *allowed;
}

#endif
