/* SPDX-License-Identifier: MIT */
/* One's complement arithmetic. Sums are of words in wire order, kept wide until they are folded. */
#ifndef RINGLB_LIB_CHECKSUM_H
#define RINGLB_LIB_CHECKSUM_H

#include "lib/verifier.h"

/* For sums below 2^47. The product adds the words up in its top one, carries included. */
INLINE __u16 sum_fold(__u64 sum)
{
	return sum * 0x0001000100010001ULL >> 48;
}

INLINE __sum16 checksum_of(__u64 sum)
{
	return (__sum16)~sum_fold(sum);
}

INLINE __u64 sum_of_address(const struct ip_address *address, bool ipv6)
{
	const __u64 last = address->words[3];

	return ipv6 ? last + address->words[0] + address->words[1] + address->words[2] : last;
}

INLINE __u64 sum_of_pseudo_header(const struct ip_address *source,
				  const struct ip_address *destination, bool ipv6, __u8 protocol,
				  __u16 length)
{
	return sum_of_address(source, ipv6) + sum_of_address(destination, ipv6) +
	       bpf_htons(protocol) + bpf_htons(length);
}

/* What a sum gains when words worth `from` become words worth `to`. Both are below 2^36. */
INLINE __u64 sum_of_change(__u64 from, __u64 to)
{
	const __u64 zero = 0xffffULL << 24;

	return zero - from + to;
}

INLINE __sum16 checksum_changed(__sum16 checksum, __u64 change)
{
	return checksum_of((__u16)~checksum + change);
}

/* In UDP, zero means that there is no checksum. */
INLINE __sum16 checksum_nonzero(__sum16 checksum)
{
	return checksum ? checksum : 0xffff;
}

#endif
