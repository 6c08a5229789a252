/* SPDX-License-Identifier: MIT */
/* Looks a frame up in the service table: its MAC, then its address, then its port. */
#ifndef RINGLB_MATCH_SERVICE_H
#define RINGLB_MATCH_SERVICE_H

#include "abi/service_table.h"
#include "lib/maps.h"
#include "parse/parse.h"

struct service_table service_tables[2];
__u32 live_service_table;

INLINE struct service_table *match_service_table(void)
{
	__u64 offset = (READ_ONCE(live_service_table) & 1) * sizeof(struct service_table);

	OPAQUE(offset);
	return (void *)service_tables + offset;
}

INLINE bool match_mac(const struct service_table *table, __u64 mac, __u16 vlan)
{
	const __u64 wanted = service_table_mac_entry(mac, vlan);

	return LIKELY(table->macs[service_table_mac_index(table, wanted)] == wanted);
}

INLINE bool match_ethernet(const struct service_table *table, const struct ethernet *ethernet)
{
	if (UNLIKELY(ethernet->tagged) && match_mac(table, ethernet->destination, VLAN_ANY))
		return true;
	return match_mac(table, ethernet->destination, ethernet->vlan);
}

INLINE const struct host *host_at(const struct service_table *table, __u64 index)
{
	if (!index)
		return NULL;
	OPAQUE(index);
	if (UNLIKELY(index >= SERVICE_TABLE_HOSTS))
		return NULL;

	const struct host *host = &table->hosts[index];

	OPAQUE_POINTER(host);
	return host;
}

INLINE bool host_is(const struct host *host, const struct ip_address *address, bool ipv6)
{
	return host->ipv6 == ipv6 && address_equal_in(&host->address, address, ipv6);
}

INLINE const struct host *match_host(const struct service_table *table,
				     const struct ip_address *address, bool ipv6)
{
	const struct host *host =
		host_at(table, table->heads[service_table_head(table, address, ipv6)]);

	if (LIKELY(!host || host_is(host, address, ipv6)))
		return host;
#pragma nounroll
	for (int i = 1; i < SERVICE_TABLE_CHAIN; i++) {
		host = host_at(table, host->next);
		if (!host || host_is(host, address, ipv6))
			return host;
	}
	return NULL;
}

INLINE __u16 host_ports(const struct host *host, __u8 protocol)
{
	return protocol == IPPROTO_TCP ? host->ports[0] : host->ports[1];
}

INLINE bool host_has_services(const struct host *host)
{
	return host && (host->ports[0] || host->ports[1]);
}

INLINE bool host_is_nat_backend(const struct host *host, __u8 protocol)
{
	return host->roles & (protocol == IPPROTO_TCP ? HOST_NAT_BACKEND : HOST_NAT_BACKEND << 1);
}

INLINE struct service_entry *service_at(struct service_table *table, __u64 index)
{
	if (!index)
		return NULL;
	OPAQUE(index);
	if (UNLIKELY(index >= SERVICE_IDS))
		return NULL;

	struct service_entry *service = &table->services[index];

	OPAQUE_POINTER(service);
	return service;
}

INLINE struct service_entry *match_service(struct service_table *table, const struct host *host,
					   const struct flow *flow)
{
	__u64 port = bpf_ntohs(flow->server_port);
	__u64 entry = host_ports(host, flow->protocol);

	OPAQUE(port);
#pragma unroll
	for (int shift = 16 - SERVICE_TABLE_PAGE_BITS; shift >= 0; shift -= SERVICE_TABLE_PAGE_BITS)
		if (entry & SERVICE_TABLE_PAGE_LINK)
			entry = table->pages[entry % SERVICE_TABLE_PAGES]
					    [(port >> shift) % SERVICE_TABLE_PAGE_SIZE];
	return service_at(table, entry);
}

/* The same in two loads, for nearly every service of one port. NULL tells nothing. */
INLINE struct service_entry *match_single_port(struct service_table *table, const struct flow *flow)
{
	const __u32 endpoint =
		service_table_endpoint(flow->server_port, flow->protocol, flow->ipv6);
	const __u64 index =
		table->by_port_hash[service_table_port_hash(&flow->server, endpoint, flow->ipv6)];
	/* The entry at 0 is empty, and matches nothing. */
	struct service_entry *service = &table->services[index % SERVICE_TABLE_ENTRIES];

	OPAQUE_POINTER(service);
	return LIKELY(service->endpoint == endpoint &&
		      address_equal_in(&service->address, &flow->server, flow->ipv6))
		       ? service
		       : NULL;
}

enum role { ROLE_NONE, ROLE_SERVICE = 1, ROLE_NAT_BACKEND = 2, ROLE_PINGED = 4 };

/* What a host is to packets of this protocol. Behind an IPv6 extension header it may be any. */
INLINE enum role host_role(const struct host *host, bool ipv6, __u8 protocol)
{
	if (!host)
		return ROLE_NONE;
	if (is_tcp_or_udp(protocol))
		return (host_ports(host, protocol) ? ROLE_SERVICE : 0) |
		       (host_is_nat_backend(host, protocol) ? ROLE_NAT_BACKEND : 0);
	if (protocol == icmp_protocol(ipv6))
		return host->roles & HOST_ANSWERS_PING ? ROLE_PINGED : ROLE_NONE;
	return ipv6 && is_extension_header(protocol) && host_has_services(host) ? ROLE_SERVICE
										: ROLE_NONE;
}

/* Whether a packet that is neither TCP nor UDP may yet be ours, by what it quotes or hides. */
INLINE bool protocol_may_be_ours(__u8 protocol, bool ipv6)
{
	return protocol == icmp_protocol(ipv6) || (ipv6 && is_extension_header(protocol));
}

#endif
