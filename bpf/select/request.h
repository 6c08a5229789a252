/* SPDX-License-Identifier: MIT */
/*
 * Selects the backend of a request, and plans what its records become. Nothing is written here.
 *
 * A new flow goes to its slot's owner, and any other packet without a record to the slot's
 * fallback: its previous owner while it has one. A flow therefore needs a record only where it
 * differs from the fallback, and a flow that cannot have one is sent to the fallback.
 */
#ifndef RINGLB_SELECT_REQUEST_H
#define RINGLB_SELECT_REQUEST_H

#include "select/mapping.h"
#include "select/second_chance.h"

/* How far past its SYN the first packet of a connection may start, given TCP Fast Open. */
enum { FIRST_PACKET_REACH = 1500 };

/* Where a new flow belongs. */
INLINE __u32 select_owner(struct plan *plan)
{
	const __u32 pinned = client_pin_find(plan);

	if (pinned) {
		plan->reason = REASON_pin;
		return pinned;
	}

	const __u32 bound = plan->service.flags & SERVICE_BY_CLIENT ? affinity_find(plan) : 0;

	plan->reason = bound ? REASON_affinity : REASON_owner;
	return bound ? bound : plan->slot.owner;
}

/*
 * A SYN on a direct-return connection that we hold for open. The server may have reset it unseen,
 * or the SYN may be forged. So it goes to the owner, and the record moves only if the next packet
 * follows from it.
 */
VERIFIED_ONCE int select_for_reopening(struct plan *plan)
{
	const struct flow_record *record =
		plan ? table_record(TABLE_REQUESTS, plan->request.position) : NULL;
	const struct flow_details *details = plan ? table_details(plan->request.position) : NULL;

	if (!record || !details)
		return PASS;
	if (plan->packet.sequence == details->syn_sequence)
		return plan->backend;
	if (plan->state == STATE_REOPENING && plan->packet.sequence == details->watched_sequence &&
	    is_usable(record->reopened_to))
		return record->reopened_to;

	const __u32 owner = plan->service.flags & SERVICE_REMOVED ? 0 : select_owner(plan);

	if (!owner || owner == plan->backend) {
		plan->reason = REASON_record;
		return plan->backend;
	}
	plan->state = STATE_REOPENING;
	plan->action = ACTION_UPDATE;
	return (int)owner;
}

INLINE int select_by_record(struct plan *plan)
{
	const enum flow_state state = record_state(plan->request.word);
	const struct flow_record *record = table_record(TABLE_REQUESTS, plan->request.position);
	const struct flow_details *details = table_details(plan->request.position);

	plan->reason = REASON_record;
	plan->state = state;
	plan->backend = record_backend(plan->request.word);
	/* The backend of a cut flow must learn that its client has let go. */
	if (!record || !details || state == STATE_CUT)
		return plan->packet.tcp_flags & TCP_RST ? plan->backend : drop(DROP_flow_cut);

	const bool nat = is_nat(plan->backend);

	plan->second_chance = nat ? 0 : record->second_chance;
	if (plan_is_error(plan))
		return plan->backend;
	if (plan_is_syn(plan)) {
		if (state_is_half_open(state))
			plan->action = ACTION_UPDATE;
		return nat || state_is_half_open(state) ? plan->backend
							: select_for_reopening(plan);
	}
	if (UNLIKELY(echoes_question(&plan->packet, details))) {
		if (state_is_connected(state) && state != STATE_REOPENING)
			plan->action = ACTION_NOTE_ECHO;
		return plan->backend;
	}
	if (UNLIKELY(plan->mapping) && mapping_awaits_backend(plan->mapping, state) &&
	    !(plan->packet.tcp_flags & TCP_RST))
		return drop(DROP_no_mapping);
	if (UNLIKELY(state == STATE_REOPENING) &&
	    plan->packet.sequence - details->watched_sequence - 1 <= FIRST_PACKET_REACH &&
	    backend_in(&plan->service, record->reopened_to)) {
		plan->backend = record->reopened_to;
		plan->second_chance = 0;
	}
	plan->action = ACTION_UPDATE;
	plan->state = state_after_request(state, &plan->packet, nat, details,
					  reach_for(plan->batched, plan->request.word, plan->now));
	if (UNLIKELY(plan->mapping))
		plan->state = state_when_mapped(state, plan->state, &plan->packet, false, details);
	if (plan->state == STATE_TCP_ESTABLISHED && plan->second_chance)
		plan->state = STATE_TCP_INHERITED;
	return plan->backend;
}

INLINE int select_by_ring(struct plan *plan)
{
	const struct slot slot = plan->slot;
	const bool stateless = plan->service.flags & SERVICE_STATELESS, udp = plan_is_udp(plan);
	/* Every stateless UDP packet counts as new, so an error about one goes the same way. */
	const bool is_new = plan_is_error(plan) ? udp && stateless : udp || plan_is_syn(plan);

	plan->reason = slot.previous ? REASON_previous_owner : REASON_owner;
	plan->backend = is_new ? select_owner(plan) : slot_fallback(slot);
	if (!plan->backend || plan_is_error(plan) || plan->packet.tcp_flags & TCP_RST) {
		plan->action = ACTION_NONE;
		if (plan->backend)
			return is_nat(plan->backend) && select_translation(plan)
				       ? drop(DROP_no_mapping)
				       : plan->backend;
		return plan->service.flags & SERVICE_REMOVED ? PASS : drop(DROP_no_active_backend);
	}
	/* A record of the port's last connection must be replaced, or the ACK would follow it. */
	if (stateless && !is_nat(plan->backend) &&
	    (udp ||
	     (!slot.previous && plan->backend == slot.owner && plan->request.position == NOWHERE)))
		plan->action = ACTION_NO_RECORD;
	if (plan->action != ACTION_NO_RECORD)
		plan->action = ACTION_CREATE;
	return plan->backend;
}

/* Whether the copy that was found is of another flow, which has not ended. */
INLINE bool copy_is_taken(const struct plan *plan)
{
	const __u64 word = plan->reply.word;

	if (LIKELY(!plan->reply.found) || state_is_over(record_state(word)))
		return false;

	const __u32 extra = place_extra(&plan->reply);

	if (is_link(extra))
		return !link_leads_to(extra, plan->request.position);
	return record_backend(word) != plan->backend &&
	       (plan_opens_flow(plan) || record_is_open(word, plan->now, &settings.lifetimes));
}

/*
 * Finds the place of the copy that a nat flow's replies look for, or says why there is none. That
 * of a new mapping is left to select/mapping.h.
 */
INLINE enum drop_reason select_copy(struct plan *plan, const struct backend_entry *backend)
{
	struct place *copy = &plan->reply;

	plan->has_copy = true;
	if (UNLIKELY(plan->mapping))
		return DROP_none;
	if (plan->action == ACTION_CREATE && UNLIKELY(may_need_translation(plan, backend)) &&
	    select_translation(plan)) {
		if (!plan_opens_flow(plan))
			return DROP_no_mapping;
		if (plan->needs_port)
			return DROP_none;
	}

	const struct flow seen = flow_to_backend(&plan->flow, backend);

	table_look_up(copy, TABLE_REPLIES, &seen, plan->now);
	if (UNLIKELY(copy_is_taken(plan))) {
		plan->needs_source = false;
		plan->needs_port = plan->has_copy = plan_opens_flow(plan);
		return plan->needs_port ? DROP_none : DROP_reply_tuple_taken;
	}
	/* A copy that does not count as found is written whole, which clears an old link. */
	copy->found &= plan->follows_record;
	plan->has_copy =
		plan->mapping ||
		(table_find_room(copy, TABLE_REPLIES, plan->state == STATE_SYN_PROTECTED) &&
		 (plan->follows_record || share_allows(copy, TABLE_REPLIES, plan->service.id)));
	return plan->has_copy ? DROP_none : DROP_flow_table_full;
}

/* Finds a place for each record that is to be written, or says why a new flow cannot have them. */
INLINE enum drop_reason select_places(struct plan *plan, bool protecting)
{
	const struct backend_entry *backend = backend_at(plan->backend);
	const bool nat = backend && backend->mode == MODE_NAT;

	if (plan->action == ACTION_CREATE) {
		plan->state = protecting ? STATE_SYN_PROTECTED
					 : state_at_first(plan->flow.protocol,
							  plan->packet.tcp_flags, nat);
		plan->second_chance = UNLIKELY(plan->service.flags & SERVICE_SECOND_CHANCE)
					      ? second_chance_of_slot(plan, plan->backend)
					      : 0;
		if (!table_find_room(&plan->request, TABLE_REQUESTS, protecting) ||
		    !share_allows(&plan->request, TABLE_REQUESTS, plan->service.id))
			return DROP_flow_table_full;
	}

	const enum drop_reason reason = nat ? select_copy(plan, backend) : DROP_none;

	return plan->action == ACTION_CREATE ? reason : DROP_none;
}

/* A new flow that cannot be recorded with its backend goes to the slot's fallback. */
INLINE int select_without_room(struct plan *plan, enum drop_reason reason)
{
	const __u32 fallback = slot_fallback(plan->slot);

	if (reason == DROP_flow_table_full && plan->backend != fallback) {
		if (is_usable(fallback)) {
			plan->backend = fallback;
			plan->reason = REASON_table_full;
		}
		if (plan_is_syn(plan))
			reason = select_places(plan, false);
	}
	if (!reason)
		return plan->backend;
	plan->action = is_nat(plan->backend) ? ACTION_NONE : ACTION_NO_ROOM;
	return plan->action == ACTION_NONE ? drop(reason) : plan->backend;
}

/* A flow that its service has no share left for goes on, but may be evicted. */
INLINE void select_within_share(struct plan *plan)
{
	if (!share_is_spent(&plan->request, TABLE_REQUESTS, plan->service.id, true) &&
	    !(plan->has_copy &&
	      share_is_spent(&plan->reply, TABLE_REPLIES, plan->service.id, true)))
		return;
	plan->held_back = true;
	if (plan_is_udp(plan))
		plan->state = STATE_UDP_NEW;
	else
		plan->state = plan->packet.tcp_flags & TCP_FIN ? STATE_CLOSED : STATE_TCP_ADOPTED;
}

INLINE int select_request(struct plan *plan)
{
	const int decision = plan->follows_record ? select_by_record(plan) : select_by_ring(plan);

	if (plan->action != ACTION_UPDATE && plan->action != ACTION_CREATE)
		return decision;

	const enum drop_reason reason = select_places(
		plan, plan_is_syn(plan) && plan->backend != slot_fallback(plan->slot));

	if (plan->follows_record &&
	    share_is_at_stake(record_state(plan->request.word), plan->state, plan->now))
		select_within_share(plan);
	return LIKELY(!reason) ? decision : select_without_room(plan, reason);
}

#endif
