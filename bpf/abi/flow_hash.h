/* SPDX-License-Identifier: MIT */
/* What names a flow, and the one hash that the XDP program and user space both apply to it. */
#ifndef RINGLB_ABI_FLOW_HASH_H
#define RINGLB_ABI_FLOW_HASH_H

#include "abi/types.h"

/* From the client's side, whichever way a packet goes. `server` is a service or a nat backend. */
struct flow {
	struct ip_address client, server;
	union {
		struct {
			__be16 client_port, server_port;
		};
		__u32 ports;
	};
	__u8 protocol;
	bool ipv6;
};

struct hash_key {
	__u64 client[4], server[4], ports, protocol;
};

INLINE __u64 hash_mix(__u64 value)
{
	value = (value ^ value >> 32) * 0x9e3779b97f4a7c15ULL;
	value = (value ^ value >> 29) * 0xbf58476d1ce4e5b9ULL;
	return value ^ value >> 32;
}

/* Part of a released format: it decides the slot of every flow. */
INLINE struct hash_key hash_key_from_seed(__u64 seed)
{
	union {
		struct hash_key key;
		__u64 words[sizeof(struct hash_key) / sizeof(__u64)];
	} result;

	for (size_t i = 0; i < ARRAY_SIZE(result.words); i++)
		result.words[i] = hash_mix(seed + (i + 1) * 0x9e3779b97f4a7c15ULL) | 1;
	return result.key;
}

INLINE __u64 hash_address(const __u64 key[4], const struct ip_address *address, bool ipv6)
{
	const __u64 sum = key[3] * address->words[3];

	if (!ipv6)
		return sum;
	return sum + key[0] * address->words[0] + key[1] * address->words[1] +
	       key[2] * address->words[2];
}

/*
 * Each 32-bit word has a multiplier of its own. The products are independent, so they overlap in
 * the pipeline, and without the key no two flows can be chosen to collide.
 */
INLINE __u64 flow_hash(const struct hash_key *key, const struct flow *flow)
{
	return hash_mix(hash_address(key->client, &flow->client, flow->ipv6) +
			hash_address(key->server, &flow->server, flow->ipv6) +
			key->ports * flow->ports + key->protocol * flow->protocol);
}

/*
 * Independent of the hash, so that the two together name a flow. Flows of one IPv4 client to one
 * address always differ in it.
 */
INLINE __u32 flow_check(const struct flow *flow)
{
	const __be32 *client = flow->client.words;
	const __u32 folded = flow->ipv6 ? client[1] ^ client[2] ^ client[3] : client[3];

	return folded * 0x9e3779b1U + flow->ports;
}

/* By client alone, two services with the same backends give a client the same one. */
INLINE __u64 flow_ring_hash(const struct hash_key *key, const struct flow *flow, bool by_client)
{
	return __builtin_expect(by_client, false)
		       ? hash_mix(hash_address(key->client, &flow->client, flow->ipv6))
		       : flow_hash(key, flow);
}

INLINE __u32 flow_slot(const struct hash_key *key, const struct flow *flow, bool by_client)
{
	return flow_ring_hash(key, flow, by_client) >> (64 - RING_BITS);
}

#endif
