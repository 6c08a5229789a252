/* SPDX-License-Identifier: MIT */
/*
 * Which clients the kernel routes alike, so that one route lookup serves them all. The daemon draws
 * the groups from the prefixes of every route and rule. The kernel still chooses the way.
 */
#ifndef RINGLB_CLIENT_GROUPS_H
#define RINGLB_CLIENT_GROUPS_H

#include "types.h"

enum { GROUP_PAGES = 256, GROUP_DEPTH = 8 };

/* What an entry says of the addresses that lead to it. */
enum {
	GROUP_NONE = 0,		/* each goes by itself */
	GROUP_FREE_BITS = 0x3f, /* how many of the first 64 bits make no difference */
	GROUP_SHARED = 0x40,
	GROUP_SPREAD = 0x80, /* over several paths, so the last bits count too */
	GROUP_LINK = 0x8000, /* to the page for the next byte */
};

enum { GROUP_SPREAD_BITS = 0x3f };

/*
 * The free bits of a delegate. A new route that covers a delegate takes its whole group until the
 * groups are drawn again, so it lies at neither end of its block, where subnets are first cut off.
 */
#define GROUP_FILLING 0x9e3779807f4a7c15ULL
_Static_assert(!(GROUP_FILLING >> 32 & GROUP_SPREAD_BITS), "in IPv4 those come from the client");

struct client_groups {
	/* By a byte of the address. Page 0 is the first of IPv4, and page 1 of IPv6. */
	__u16 pages[GROUP_PAGES][256];
	__u32 valid_until; /* so that routes are obeyed without the daemon */
};

/* The first 64 bits, of which IPv4 fills half. */
INLINE __u64 group_bits(const struct ip_address *address, bool ipv6)
{
	return ipv6 ? (__u64)__builtin_bswap32(address->words[0]) << 32 |
			       __builtin_bswap32(address->words[1])
		    : (__u64)__builtin_bswap32(address->words[3]) << 32;
}

/* The address that stands for the client's group. It is always the same, and so is its path. */
INLINE struct ip_address group_delegate(const struct client_groups *groups,
					const struct ip_address *client, bool ipv6, __u32 now)
{
	/* First, as the pages are rewritten only while they are not valid. */
	if (*(const volatile __u32 *)&groups->valid_until < now)
		return *client;

	const __u64 bits = group_bits(client, ipv6);
	__u64 entry = groups->pages[ipv6 ? 1 : 0][bits >> 56];

	for (int shift = 48; entry & GROUP_LINK && shift >= 0; shift -= 8)
		entry = groups->pages[entry % GROUP_PAGES][bits >> shift & 0xff];
	if (entry == GROUP_NONE)
		return *client;

	const __u64 kept =
		((bits ^ GROUP_FILLING) & ~0ULL << (entry & GROUP_FREE_BITS)) ^ GROUP_FILLING;
	const __be32 first = __builtin_bswap32(kept >> 32);
	const __be32 last = entry & GROUP_SPREAD
				    ? client->words[3] & __constant_cpu_to_be32(GROUP_SPREAD_BITS)
				    : 0;

	return ipv6 ? (struct ip_address){ { first, __builtin_bswap32((__u32)kept), 0, last } }
		    : address_from_ipv4(first | last);
}

#endif
