/* SPDX-License-Identifier: MIT */
/*
 * Says in a few loads whether a frame is ours: MAC, then address, then port. It is plain memory,
 * because one call into a kernel hash map would cost as much as the rest of the packet. The daemon
 * fills the spare of two copies and switches with one store.
 */
#ifndef RINGLB_DIRECTORY_H
#define RINGLB_DIRECTORY_H

#include "abi.h"

enum {
	DIRECTORY_MAC_BITS = 12,
	DIRECTORY_SHORTCUT_BITS = 15,
	DIRECTORY_HEAD_BITS = 16,
	DIRECTORY_CHAIN = 8,
	DIRECTORY_HOSTS = SERVICE_IDS + BACKEND_IDS,
	DIRECTORY_PAGE_BITS = 4,
	DIRECTORY_PAGE_SIZE = 1 << DIRECTORY_PAGE_BITS,
	DIRECTORY_PAGES = 1 << 14,
	DIRECTORY_PAGE_LINK = 0x8000,
};

_Static_assert(DIRECTORY_PAGES >= 7 * SERVICE_IDS, "each needs a root, and three for either end");

#define MAC_IS_GENERIC (1ULL << 63)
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
	__u16 ports[2]; /* TCP, UDP: an entry as in `pages`; 0 without a service */
	__u8 roles;
	bool ipv6;
};

struct directory {
	__u64 mac_key;
	__u64 address_key[4];
	__u64 macs[1 << DIRECTORY_MAC_BITS]; /* mac_key is chosen so that none collide */
	/* A guess at the service of an address and port, which spares the walk through the rest. */
	__u16 shortcuts[1 << DIRECTORY_SHORTCUT_BITS];
	__u16 heads[1 << DIRECTORY_HEAD_BITS];
	struct listed_service services[SERVICE_IDS] __attribute__((aligned(64)));
	struct host hosts[DIRECTORY_HOSTS];
	/* By four bits of a port: a service, or a link to the page for the next four. */
	__u16 pages[DIRECTORY_PAGES][DIRECTORY_PAGE_SIZE];
};

/* `mac` is the first six bytes of a frame, read as a little-endian number. */
INLINE __u64 directory_mac_entry(__u64 mac, __u16 vlan)
{
	return mac | (__u64)vlan << 48;
}

INLINE __u32 directory_mac_index(const struct directory *directory, __u64 entry)
{
	return entry * directory->mac_key >> (64 - DIRECTORY_MAC_BITS);
}

INLINE __u32 directory_head(const struct directory *directory, const struct ip_address *address,
			    bool ipv6)
{
	return hash_address(directory->address_key, address, ipv6) >> (64 - DIRECTORY_HEAD_BITS);
}

INLINE __u32 directory_endpoint(__be16 port, __u8 protocol, bool ipv6)
{
	return port | (__u32)protocol << 16 | (__u32)ipv6 << 24;
}

/* The key is fixed: services that collide only take the longer way. */
INLINE __u32 directory_shortcut(const struct ip_address *address, __u32 endpoint, bool ipv6)
{
	const __u32 folded = address->words[3] ^ (ipv6 ? address->words[1] * 0x9e3779b9U : 0);

	return (folded | (__u64)endpoint << 32) * 0x9e3779b97f4a7c15ULL >>
	       (64 - DIRECTORY_SHORTCUT_BITS);
}

#endif
