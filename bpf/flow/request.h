/* SPDX-License-Identifier: MIT */
/* The lookup stage of a packet to a service: its slot, its record, and whether that applies. */
#ifndef RINGLB_FLOW_REQUEST_H
#define RINGLB_FLOW_REQUEST_H

#include "flow/mapped.h"
#include "flow/transitions.h"

/* Above this many in a second on one CPU, SYNs are taken for a flood. */
enum { SYN_FLOOD_RATE = 100000 };

/* The last second in which that happened. */
__u32 flooded_at;

/*
 * Whether the flow table can be left out in a settled slot. That holds for a stateless service, and
 * for SYNs in a flood: the first ACK then makes the record.
 */
INLINE bool needs_no_record(const struct service_entry *service, bool syn, __u32 now)
{
	if (!syn)
		return (service->flags & (SERVICE_STATELESS | SERVICE_SECOND_CHANCE)) ==
		       SERVICE_STATELESS;
	return !(service->flags & (SERVICE_NAT | SERVICE_BY_CLIENT)) &&
	       (service->flags & SERVICE_STATELESS || flooded_at == now);
}

INLINE bool backend_is_usable(const struct backend_entry *backend)
{
	return backend && !(backend->flags & (BACKEND_IS_UNREACHABLE | BACKEND_IS_DOWN));
}

INLINE bool is_usable(__u32 id)
{
	return id && backend_is_usable(backend_at(id));
}

/* By the backend, not the service: after a change of mode a slot may fall back to either kind. */
INLINE bool is_nat(__u32 id)
{
	const struct backend_entry *backend = backend_at(id);

	return backend && backend->mode == MODE_NAT;
}

/*
 * With nowhere to go a UDP flow waits out a lost next hop: a refusal would close its client's
 * socket over a carrier flap.
 */
INLINE bool udp_must_move(const struct plan *plan, const struct backend_entry *backend)
{
	if (backend->flags & BACKEND_IS_UNREACHABLE)
		return is_usable(plan->slot.owner);
	return backend->flags & BACKEND_IS_DOWN;
}

/* Long after its FIN, a packet that goes past it is of a connection that began elsewhere. */
INLINE bool record_is_superseded(__u64 word, const struct flow_details *details,
				 const struct packet *packet, __u32 now)
{
	return record_state(word) == STATE_CLOSING &&
	       goes_past_fin(packet, details->watched_sequence, RETRANSMIT_REACH) &&
	       record_age(word, now) > record_lifetime(word, &settings.lifetimes)->fresh_for;
}

/* False if the packet starts a new flow in the place of the recorded one. */
INLINE bool record_applies(const struct plan *plan)
{
	const __u64 word = plan->request.word;
	const enum flow_state state = record_state(word);
	const struct backend_entry *backend = backend_at(record_backend(word));

	if (!backend)
		return false;
	if (plan_is_udp(plan))
		return state != STATE_CUT && !udp_must_move(plan, backend);

	const struct flow_details *details = table_details(plan->request.position);

	if (!plan_is_syn(plan))
		return !details || plan_is_error(plan) ||
		       !record_is_superseded(word, details, &plan->packet, plan->now);

	const bool open = record_is_open(word, plan->now, &settings.lifetimes);

	/* The pauses between retransmissions grow longer than a handshake's time. */
	if (state_is_half_open(state))
		return ((open && !plan->mapping) ||
			(details && plan->packet.sequence == details->syn_sequence)) &&
		       backend_is_usable(backend);
	return open && state_is_established(state) &&
	       (backend->mode != MODE_NAT || backend_is_usable(backend));
}

/* A new flow waits for memory once, and not once for each of its records. */
INLINE void prefetch_new_flow(const struct plan *plan, __u64 hash)
{
	const struct backend_entry *owner =
		plan->service.flags & SERVICE_NAT &&
				snat_rule_of(plan->slot.owner)->snat != SNAT_ALL
			? backend_at(plan->slot.owner)
			: NULL;

	if (owner) {
		const struct flow seen = flow_to_backend(&plan->flow, owner);

		table_prefetch(TABLE_REPLIES, flow_key(&seen).hash);
	}
	table_prefetch(TABLE_REQUESTS, hash);
	details_prefetch(hash);
}

INLINE void look_up_request(struct plan *plan)
{
	const struct flow_key key = flow_key(&plan->flow);

	if (!plan->batched && !(plan->service.flags & SERVICE_DIRECT))
		plan->slot = match_slot(&plan->service, &plan->flow);
	plan->follows_record = false;
	plan->action = ACTION_NONE;
	plan->mapping = 0;
	plan->needs_port = false;
	plan->has_copy = plan->held_back = false;
	if (needs_no_record(&plan->service, plan_is_syn(plan), plan->now) &&
	    !plan->slot.contested && !is_nat(plan->slot.owner)) {
		plan->request = (struct place){ .position = NOWHERE };
		plan->action = ACTION_NO_RECORD;
		return;
	}
	if (plan_is_syn(plan) || plan_is_udp(plan))
		prefetch_new_flow(plan, key.hash);
	table_look_up_key(&plan->request, TABLE_REQUESTS, key, plan->now);
	if (plan->request.position == NOWHERE)
		return;
	plan->mapping = place_mapping(&plan->request);
	/* Unlike a plain flow, this one could not go on without its record. */
	if (UNLIKELY(plan->mapping) && state_lingers(record_state(plan->request.word)))
		plan->request.found = true;
	plan->follows_record = plan->request.found && record_applies(plan) &&
			       (LIKELY(!plan->mapping) || look_up_mapped_copy(plan));
	if (!plan->follows_record)
		plan->mapping = 0;
}

#endif
