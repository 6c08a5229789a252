/* SPDX-License-Identifier: MIT */
/* Whether a client may reach a service: `allow`, `deny`, and what a removed service still takes. */
#ifndef RINGLB_ADMIT_ADMIT_H
#define RINGLB_ADMIT_ADMIT_H

#include "plan.h"

MAP(rules, LPM_TRIE, struct rule, __u32, 1 << 18, BPF_F_NO_PREALLOC);

/* The key that finds a client's longest prefix in a set. */
INLINE struct rule rule_for(__u64 set, const struct ip_address *client)
{
	return (struct rule){ .prefix_length = 8 * (sizeof(set) + sizeof(*client)),
			      .rule_set = { (__u32)set, set >> 32 },
			      .address = *client };
}

VERIFIED_ONCE int rules_allow(__u64 set, const struct ip_address *client)
{
	if (!client)
		return false;

	const struct rule key = rule_for(set, client);
	const __u32 *allowed = bpf_map_lookup_elem(&rules, &key);

	return allowed && *allowed;
}

INLINE bool admits_all(const struct service_entry *service)
{
	return !(service->flags & (SERVICE_FILTERED | SERVICE_REMOVED));
}

/* UNDECIDED lets the packet go on. A flow that has a record is spared, but no SYN is. */
INLINE int admit(const struct plan *plan)
{
	const struct service_entry *service = &plan->service;

	if (LIKELY(admits_all(service)) || (plan->follows_record && !plan_is_syn(plan)))
		return UNDECIDED;

	const bool allowed = !(service->flags & SERVICE_FILTERED) ||
			     rules_allow(service->rule_set, &plan->flow.client);

	if (!(service->flags & SERVICE_REMOVED))
		return allowed ? UNDECIDED : drop(DROP_denied);

	/* It keeps the connections that have no record. The port is the kernel's again for the
	 * rest. */
	const bool is_new = !plan->follows_record && (plan_is_syn(plan) || plan_is_udp(plan));

	return allowed && !is_new ? UNDECIDED : PASS;
}

#endif
