/* SPDX-License-Identifier: MIT */
/*
 * Says in a few loads whether a frame is ours: MAC, then address, then port. It is plain memory,
 * because one call into a kernel hash map would cost as much as the rest of the packet. The daemon
 * fills the spare of two copies and switches with one store.
 */
#ifndef RINGLB_ABI_SERVICE_TABLE_H
#define RINGLB_ABI_SERVICE_TABLE_H

#include "abi/backend.h"

enum {
	SERVICE_TABLE_MAC_BITS = 12,
	SERVICE_TABLE_PORT_HASH_BITS = 15,
	SERVICE_TABLE_HEAD_BITS = 16,
	SERVICE_TABLE_ENTRIES = 1 << 12, /* a power of two above SERVICE_IDS */
	SERVICE_TABLE_CHAIN = 8,
	SERVICE_TABLE_HOSTS = SERVICE_IDS + BACKEND_IDS,
	SERVICE_TABLE_PAGE_BITS = 4,
	SERVICE_TABLE_PAGE_SIZE = 1 << SERVICE_TABLE_PAGE_BITS,
	SERVICE_TABLE_PAGES = 1 << 14,
	SERVICE_TABLE_PAGE_LINK = 0x8000,
};

_Static_assert(SERVICE_TABLE_PAGES >= 7 * SERVICE_IDS,
	       "each needs a root, and three for either end");

enum {
	SERVICE_NAT = 1,
	SERVICE_STATELESS = 2,
	SERVICE_BY_CLIENT = 4,
	SERVICE_REMOVED = 8, /* only the flows that it has are served */
	SERVICE_FILTERED = 16,
	SERVICE_CLIENT_PINS = 32,
	SERVICE_SECOND_CHANCE = 64,
	SERVICE_BATCHED =
		128, /* in a settled slot its packets need no record in order to be sent */
	SERVICE_TAKES_LOCAL = 256, /* this host's own connections too */
	SERVICE_ON_SOURCE =
		512,	       /* its address is a source of mappings, which may be older than it */
	SERVICE_DIRECT = 1024, /* no service, but a backend's own address; see match/local.h */
};

struct service_entry {
	__u16 id; /* 0 while it has never had a backend */
	__u16 flags;
	__u32 endpoint; /* service_table_endpoint() of its first port */
	struct ip_address address;
	__u64 rule_set, client_pin_set;
	__s32 affinity_timeout;
	__u8 epoch_mask; /* for record_is_steady() */
	__u8 padding[19];
};
_Static_assert(sizeof(struct service_entry) == 64, "one cache line");

/* The key of `rules`, a longest-prefix map. Its value is a __u32: 1 allows, 0 denies. */
struct rule {
	__u32 prefix_length;
	__u32 rule_set[2];
	struct ip_address address;
};

/* A value of `client_pins`, whose key is a struct rule too. */
struct client_pin_backends {
	__u16 count;
	__u16 backends[MAX_SPREAD];
};

#define NO_MAC (~0ULL)

enum {
	HOST_NAT_BACKEND = 1, /* shifted left by one for UDP */
	HOST_TUNNEL_BACKEND = 4,
	HOST_ANSWERS_PING = 8,
};

/* The address of a service or a backend. */
struct host {
	struct ip_address address;
	__u16 next;
	__u16 ports[2];	   /* TCP, UDP: an entry as in `pages`; 0 without a service */
	__u16 nat_backend; /* the id of one at this address, or 0 */
	__u8 roles;
	bool ipv6;
};

struct service_table {
	__u64 mac_key;
	__u64 address_key[4];
	__u64 macs[1 << SERVICE_TABLE_MAC_BITS]; /* mac_key is chosen so that none collide */
	/* A guess at the service of an address and port, which spares the walk through the rest. */
	__u16 by_port_hash[1 << SERVICE_TABLE_PORT_HASH_BITS];
	__u16 heads[1 << SERVICE_TABLE_HEAD_BITS];
	struct service_entry services[SERVICE_TABLE_ENTRIES] __attribute__((aligned(64)));
	struct host hosts[SERVICE_TABLE_HOSTS];
	/* By four bits of a port: a service, or a link to the page for the next four. */
	__u16 pages[SERVICE_TABLE_PAGES][SERVICE_TABLE_PAGE_SIZE];
};

/* `mac` is the first six bytes of a frame, read as a little-endian number. */
INLINE __u64 service_table_mac_entry(__u64 mac, __u16 vlan)
{
	return mac | (__u64)vlan << 48;
}

INLINE __u32 service_table_mac_index(const struct service_table *table, __u64 entry)
{
	return entry * table->mac_key >> (64 - SERVICE_TABLE_MAC_BITS);
}

INLINE __u32 service_table_head(const struct service_table *table, const struct ip_address *address,
				bool ipv6)
{
	return hash_address(table->address_key, address, ipv6) >> (64 - SERVICE_TABLE_HEAD_BITS);
}

INLINE __u32 service_table_endpoint(__be16 port, __u8 protocol, bool ipv6)
{
	return port | (__u32)protocol << 16 | (__u32)ipv6 << 24;
}

/* The key is fixed: services that collide only take the longer way. */
INLINE __u32 service_table_port_hash(const struct ip_address *address, __u32 endpoint, bool ipv6)
{
	const __u32 folded = address->words[3] ^ (ipv6 ? address->words[1] * 0x9e3779b9U : 0);

	return (folded | (__u64)endpoint << 32) * 0x9e3779b97f4a7c15ULL >>
	       (64 - SERVICE_TABLE_PORT_HASH_BITS);
}

#endif
