/* SPDX-License-Identifier: MIT */
/* Only a datagram's first fragment has ports, so the others are given what was decided for it. */
#ifndef RINGLB_MATCH_FRAGMENTS_H
#define RINGLB_MATCH_FRAGMENTS_H

#include "abi/decision.h"
#include "lib/maps.h"
#include "parse/parse.h"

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

	/* Not accounted for, as tc sees again what XDP has passed. */
	if (decision == PASS)
		return PASS;
	if (ip->malformed)
		return drop(DROP_malformed);

	const __u32 change = ip->more_fragments ? -payload_length(ip) : ip->fragment_offset;

	if (!(__sync_fetch_and_add(&train->missing, change) + change))
		bpf_map_delete_elem(&fragments, &key);
	return decision;
}

/* Whether the first fragment has come and was ours. */
VERIFIED_ONCE int fragments_are_taken(const struct datagram *ip)
{
	if (!ip)
		return false;

	const struct fragment_key key = fragment_key(ip);
	const struct fragment_train *train = bpf_map_lookup_elem(&fragments, &key);

	return train && train->decision != PASS &&
	       (__s32)(clock_now() - train->started_at) <= FRAGMENT_SECONDS;
}

/*
 * A nat backend also talks to other hosts, and those fragments must pass in any order. So the pairs
 * of client and backend that have flows are noted, each as a record's word. A place that two pairs
 * want stands for every pair: to lose a stranger's early fragment is better than to leak a reply's.
 */
enum { NAT_PAIRS = 1 << 18, ANY_PAIR = 0 };

MAP(nat_pairs, ARRAY, __u32, __u64, NAT_PAIRS, 0);

INLINE __u64 pair_hash(const struct ip_address *client, const struct ip_address *backend, bool ipv6,
		       __u8 protocol)
{
	const struct flow pair = { *client, *backend, .protocol = protocol, .ipv6 = ipv6 };

	return flow_hash(&settings.secret, &pair);
}

INLINE void fragments_note_pair(const struct flow *flow, __u32 id, enum flow_state state, __u32 now)
{
	const struct backend_entry *backend = backend_at(id);

	if (!backend)
		return;

	const __u64 hash = pair_hash(&flow->client, &backend->address, flow->ipv6, flow->protocol);
	__u64 *pair = array_at(&nat_pairs, hash % NAT_PAIRS);

	if (!pair)
		return;

	const __u64 word = READ_ONCE(*pair);
	const bool shared = word && !record_has_tag(word, hash) &&
			    record_is_open(word, now, &settings.lifetimes);

	/* An established connection outlasts a UDP flow. */
	WRITE_ONCE(*pair, shared ? record_make(ANY_PAIR, STATE_TCP_ESTABLISHED, id, now)
				 : record_make(hash, state, id, now));
}

/* Whether a fragment from a nat backend goes to a host that has a flow on it. */
VERIFIED_ONCE int fragment_may_be_reply(const struct datagram *ip, __u32 now)
{
	if (!ip)
		return false;

	const __u64 hash = pair_hash(&ip->destination, &ip->source, ip->ipv6, ip->protocol);
	const __u64 *pair = array_at(&nat_pairs, hash % NAT_PAIRS);
	const __u64 word = pair ? READ_ONCE(*pair) : 0;

	return word && (record_has_tag(word, hash) || record_has_tag(word, ANY_PAIR)) &&
	       record_is_open(word, now, &settings.lifetimes);
}

#endif
