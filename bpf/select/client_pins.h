/* SPDX-License-Identifier: MIT */
/*
 * `ringlb pin`. A pin only chooses where a new flow goes, and its record keeps it there. The daemon
 * marks the slots of pinned clients as contested, so that their packets always look for a record.
 */
#ifndef RINGLB_SELECT_CLIENT_PINS_H
#define RINGLB_SELECT_CLIENT_PINS_H

#include "admit/admit.h"
#include "select/affinity.h"

MAP(client_pins, LPM_TRIE, struct rule, struct client_pin_backends, 1 << 22, BPF_F_NO_PREALLOC);

VERIFIED_ONCE int client_pin_choose(const struct plan *plan)
{
	if (!plan)
		return 0;

	const struct rule key = rule_for(plan->service.client_pin_set, &plan->flow.client);
	const struct client_pin_backends *pin = bpf_map_lookup_elem(&client_pins, &key);

	if (!pin)
		return 0;

	/* By the ring's key, so that every balancer picks alike. */
	const __u64 salt = (__u32)flow_hash(&settings.ring_key, &plan->flow);
	const __u32 id = pin->backends[at_most(salt * pin->count >> 32, MAX_SPREAD - 1)];

	return is_active_in(&plan->service, id) ? (int)id : 0;
}

/* The backend that a pin gives this flow, or 0. */
INLINE __u32 client_pin_find(const struct plan *plan)
{
	return UNLIKELY(plan->service.flags & SERVICE_CLIENT_PINS) ? client_pin_choose(plan) : 0;
}

#endif
