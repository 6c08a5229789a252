/* SPDX-License-Identifier: MIT */
/*
 * A balancer that did not see a connection open cannot be sure which backend has it. So it names a
 * second one in every packet, and the first passes the packet there if it does not know the flow.
 */
#ifndef RINGLB_SELECT_SECOND_CHANCE_H
#define RINGLB_SELECT_SECOND_CHANCE_H

#include "select/client_pins.h"

/* The pin's or else the slot's candidate besides `chosen`, or 0. */
VERIFIED_ONCE int second_chance_of_slot(const struct plan *plan, __u32 chosen)
{
	if (!plan || plan_is_syn(plan))
		return 0;

	const __u32 pinned = client_pin_find(plan);

	if (pinned && pinned != chosen)
		return (int)pinned;
	if (plan->slot.owner && plan->slot.owner != chosen)
		return plan->slot.owner;

	const __u32 other =
		match_slot_in(CANDIDATE_TABLES + plan->service.id, &plan->service, &plan->flow)
			.owner;

	return other == chosen ? 0 : (int)other;
}

/*
 * Names it in a request that goes to `chosen`. A record keeps its candidate through pool changes.
 * This looks the flow up anew, since a punt has no room for the result.
 */
VERIFIED_ONCE int second_chance_name(struct plan *plan, __u32 chosen)
{
	if (!plan || plan_is_syn(plan))
		return 0;
	plan->slot = match_slot(&plan->service, &plan->flow);

	const struct flow_record *record =
		table_look_up(&plan->request, TABLE_REQUESTS, &plan->flow, plan->now) &&
				record_backend(plan->request.word) == chosen
			? table_record(TABLE_REQUESTS, plan->request.position)
			: NULL;
	const __u32 id = record ? record->second_chance : second_chance_of_slot(plan, chosen);
	const struct backend_entry *first = backend_at(chosen), *second = backend_at(id);

	if (!id || !first || !second || first->mode != MODE_GUE || second->mode != MODE_GUE ||
	    first->ipv6 != second->ipv6 || second->flags & BACKEND_IS_UNREACHABLE)
		return 0;
	plan->packet.has_second_chance = true;
	plan->packet.second_chance = second->address;
	return 0;
}

#endif
