/* SPDX-License-Identifier: MIT */
/* Direct return changes nothing in a packet but its TTL, without which a loop would never end. */
#ifndef RINGLB_REWRITE_TTL_H
#define RINGLB_REWRITE_TTL_H

#include "parse/parse.h"

INLINE void lower_ttl(struct frame frame, const struct datagram *ip)
{
	if (ip->ipv6) {
		struct ipv6_header *header = frame_at(frame, ip->offset, sizeof(*header));

		if (header)
			header->ttl--;
		return;
	}

	struct ipv4_header *header = frame_at(frame, ip->offset, sizeof(*header));

	if (!header)
		return;

	const __u64 sum = (__u64)header->checksum + bpf_htons(1 << 8);

	header->ttl--;
	/* The carry goes round, and 0xffff becomes 0. */
	header->checksum = sum + ((sum + 1) >> 16);
}

#endif
