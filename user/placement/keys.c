// SPDX-License-Identifier: MIT
#include "placement/keys.h"

#include "base/memory.h"

struct keys *keys_new(const struct config *config, const struct service *service)
{
	struct keys *keys = memory_zeroed(1, sizeof(*keys));

	keys->service = service;
	keys->hash_key = hash_key_from_seed(config->hash_key);
	return keys;
}

void keys_add_flow(struct keys *keys, const struct flow *flow)
{
	keys->in_slot[flow_slot(&keys->hash_key, flow,
				keys->service->affinity == AFFINITY_CLIENT)]++;
	keys->count++;
}

void keys_add_all(struct keys *keys)
{
	for (uint32_t slot = 0; slot < RING_SLOTS; slot++)
		keys->in_slot[slot]++;
	keys->count += RING_SLOTS;
}

void keys_add_random(struct keys *keys, uint32_t count)
{
	for (uint32_t i = 0; i < count; i++) {
		const uint64_t random = hash_mix(i + UINT64_C(1));
		const struct flow flow = { .client = address_from_ipv4((__be32)random),
					   .client_port = (__be16)(random >> 32) };

		keys_add_flow(keys, &flow);
	}
}
