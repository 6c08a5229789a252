/* SPDX-License-Identifier: MIT */
/* The vocabulary that the BPF programs and every layer of user space share. */
#ifndef RINGLB_ABI_TYPES_H
#define RINGLB_ABI_TYPES_H

#include <asm/byteorder.h>
#include <linux/types.h>
#include <stdbool.h>
#include <stddef.h>

/* Shared logic is inlined so that constant arguments, the address family above all, fold away. */
#define INLINE static inline __attribute__((always_inline, unused))

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))

enum {
	NAME_SIZE = 64, /* of a service, backend or zone, with its terminator */
	RING_BITS = 18,
	RING_SLOTS = 1 << RING_BITS,
	MAX_SPREAD = 16, /* backends of one pin */
};

/* An IPv6 address, or an IPv4 address in its mapped form ::ffff:a.b.c.d. */
struct ip_address {
	__be32 words[4];
};

struct port_range {
	__u16 first, last;
};

enum { LOOPBACK_IFINDEX = 1 };

enum { VLAN_NONE = 0, VLAN_ANY = 0xfff };

enum snat { SNAT_NONE, SNAT_HAIRPIN, SNAT_ALL };

enum mode { MODE_NAT, MODE_DSR, MODE_IPIP, MODE_GUE };

INLINE struct ip_address address_from_ipv4(__be32 ipv4)
{
	return (struct ip_address){ { 0, 0, __constant_cpu_to_be32(0xffff), ipv4 } };
}

INLINE bool address_is_ipv4(const struct ip_address *address)
{
	return !address->words[0] && !address->words[1] &&
	       address->words[2] == __constant_cpu_to_be32(0xffff);
}

INLINE bool address_equal(const struct ip_address *a, const struct ip_address *b)
{
	return a->words[3] == b->words[3] && a->words[2] == b->words[2] &&
	       a->words[1] == b->words[1] && a->words[0] == b->words[0];
}

/* For two addresses that are known to be of this family. */
INLINE bool address_equal_in(const struct ip_address *a, const struct ip_address *b, bool ipv6)
{
	return ipv6 ? address_equal(a, b) : a->words[3] == b->words[3];
}

INLINE bool mode_is_tunnel(enum mode mode)
{
	return mode == MODE_IPIP || mode == MODE_GUE;
}

/* The bytes that a mode adds to a packet on its way to an IPv4 or IPv6 backend. */
INLINE __u32 mode_overhead(enum mode mode, bool ipv6_backend)
{
	if (!mode_is_tunnel(mode))
		return 0;
	return (ipv6_backend ? 40 : 20) + (mode == MODE_GUE ? 12 : 0);
}

#endif
