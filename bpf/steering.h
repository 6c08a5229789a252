/* SPDX-License-Identifier: MIT */
/*
 * What users call pins. They only choose where a new flow goes: its record keeps it there, and the
 * daemon marks the slots of steered clients as contested, so that no short cut passes it by.
 */
#ifndef RINGLB_STEERING_H
#define RINGLB_STEERING_H

#include "affinity.h"
#include "match.h"

MAP(steering, LPM_TRIE, struct rule, struct steering_choice, 1 << 22, BPF_F_NO_PREALLOC);

VERIFIED_ONCE int steering_choose(const struct work *work)
{
	if (!work)
		return 0;

	const struct rule key = rule_for(work->service.steering_set, &work->flow.client);
	const struct steering_choice *choice = bpf_map_lookup_elem(&steering, &key);

	if (!choice)
		return 0;

	/* By the ring's key, so that every balancer picks alike. */
	const __u64 salt = (__u32)flow_hash(&settings.ring_key, &work->flow);
	const __u32 backend = choice->backends[at_most(salt * choice->count >> 32, MAX_SPREAD - 1)];

	return is_active_in(&work->service, backend) ? (int)backend : 0;
}

/* The backend that a pin gives this flow, or 0. */
INLINE __u32 steering_find(const struct work *work)
{
	return UNLIKELY(work->service.flags & SERVICE_STEERED) ? steering_choose(work) : 0;
}

#endif
