/* SPDX-License-Identifier: MIT */
/* Only a datagram's first fragment has ports, so the others are given what was decided for it. */
#ifndef RINGLB_FRAGMENTS_H
#define RINGLB_FRAGMENTS_H

#include "decision.h"
#include "maps.h"
#include "parse.h"

/* Short, because a sender may soon use the id again for a datagram of another flow. */
enum { FRAGMENT_SECONDS = 3 };

struct fragment_key {
	struct ip_address source, destination;
	__be32 id;
	__u32 protocol;
};

struct fragment_train {
	__s32 decision;
	__u32 started_at;
	__u32 missing; /* bytes, once the last fragment has added the datagram's length */
};

MAP(fragments, LRU_HASH, struct fragment_key, struct fragment_train, 16384, 0);

/* In IPv6 the first fragment may have more headers before its protocol; the id is enough. */
INLINE struct fragment_key fragment_key(const struct datagram *ip)
{
	return (struct fragment_key){ ip->source, ip->destination, ip->fragment_id,
				      ip->ipv6 ? 0 : ip->protocol };
}

VERIFIED_ONCE int fragments_remember(const struct datagram *ip, int decision, __u32 now)
{
	if (!ip)
		return 0;

	const struct fragment_key key = fragment_key(ip);
	const struct fragment_train train = { decision, now, -payload_length(ip) };

	return (int)bpf_map_update_elem(&fragments, &key, &train, BPF_ANY);
}

/* What was decided for the first fragment, or `otherwise` if that has not come. */
VERIFIED_ONCE int fragments_follow(const struct datagram *ip, int otherwise, __u32 now)
{
	if (!ip)
		return otherwise;

	const struct fragment_key key = fragment_key(ip);
	struct fragment_train *train = bpf_map_lookup_elem(&fragments, &key);

	if (!train || (__s32)(now - train->started_at) > FRAGMENT_SECONDS)
		return otherwise;

	const int decision = train->decision;

	if (ip->malformed && decision != PASS)
		return drop(DROP_malformed);

	const __u32 change = ip->more_fragments ? -payload_length(ip) : ip->fragment_offset;

	if (!(__sync_fetch_and_add(&train->missing, change) + change))
		bpf_map_delete_elem(&fragments, &key);
	return decision;
}

#endif
