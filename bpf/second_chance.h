/* SPDX-License-Identifier: MIT */
/*
 * A balancer that did not see a connection open cannot be sure which backend has it. So it names a
 * second one in every packet, and the first passes the packet there if it does not know the flow.
 */
#ifndef RINGLB_SECOND_CHANCE_H
#define RINGLB_SECOND_CHANCE_H

#include "steering.h"

/* The pin's or else the slot's candidate besides `backend`, or 0. */
VERIFIED_ONCE int second_chance_of_slot(const struct work *work, __u32 backend)
{
	if (!work || !(work->service.flags & SERVICE_SECOND_CHANCE) || packet_is_syn(&work->packet))
		return 0;

	const __u32 steered = steering_find(work);

	if (steered && steered != backend)
		return (int)steered;

	const struct slot slot = match_slot(&work->service, &work->flow);

	if (slot.owner && slot.owner != backend)
		return slot.owner;

	const __u32 other =
		match_slot_in(CANDIDATE_TABLES + work->service.id, &work->service, &work->flow)
			.owner;

	return other == backend ? 0 : (int)other;
}

/* For a request that goes to `backend`. A record keeps its candidate through pool changes. */
VERIFIED_ONCE int second_chance_name(struct work *work, __u32 backend)
{
	if (!work || packet_is_syn(&work->packet))
		return 0;

	const struct flow_details *details =
		work_find(work) && record_backend(work->entry.record) == backend
			? details_at(work->entry.position)
			: NULL;
	const __u32 id = details ? details->second_chance : second_chance_of_slot(work, backend);
	const struct target *first = array_at(&targets, backend), *second = array_at(&targets, id);

	if (!id || !first || !second || first->mode != MODE_GUE || second->mode != MODE_GUE ||
	    first->ipv6 != second->ipv6 || second->flags & TARGET_UNREACHABLE)
		return 0;
	work->packet.has_second_chance = true;
	work->packet.second_chance = second->address;
	return 0;
}

#endif
