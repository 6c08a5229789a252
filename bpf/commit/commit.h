/* SPDX-License-Identifier: MIT */
/*
 * Carries out a plan. Each function returns false if it lost a race for a record, and the packet
 * must then be planned again. Every change of a flow's state by a packet is made here, with the old
 * word and the new at hand.
 */
#ifndef RINGLB_COMMIT_COMMIT_H
#define RINGLB_COMMIT_COMMIT_H

#include "abi/tokens.h"
#include "commit/mapping.h"
#include "count/counters.h"
#include "flow/request.h"
#include "flow/share.h"
#include "match/fragments.h"
#include "select/client_pins.h"

/* Tells the daemon that this backend has a flow which it cannot count. */
INLINE void commit_unrecorded(struct backend_entry *backend, __u32 id, bool syn, __u32 now)
{
	if (syn) {
		count_new_flow(id);
		stamp(&backend->unrecorded_at[UNRECORDED_SYN], now);
	} else {
		stamp(&backend->unrecorded_at[UNRECORDED_FLOW], now);
	}
}

/* For a packet of which needs_no_record() holds. */
INLINE void commit_no_record(const struct service_entry *service, struct backend_entry *backend,
			     __u32 id, bool syn, __u32 now)
{
	commit_unrecorded(backend, id, syn, now);
	if (syn && !(service->flags & SERVICE_STATELESS))
		COUNT_EVENT(syns_unrecorded);
}

/* An evicted flow may be alive all the same, and then only its slot knows its backend. */
INLINE void commit_eviction(__u64 victim, __u32 now)
{
	const enum flow_state state = record_state(victim);

	COUNT_EVENT(flows_evicted);
	if (LIKELY(state != STATE_SYN && state != STATE_TCP_ADOPTED))
		return;

	struct backend_entry *backend = backend_at(record_backend(victim));

	if (!backend || !record_is_open(victim, now, &settings.lifetimes))
		return;
	if (state == STATE_SYN)
		stamp(&backend->unrecorded_at[UNRECORDED_SYN], now);
	else
		stamp(&backend->unrecorded_at[UNRECORDED_FLOW], now);
}

/* What a flow that had no record does to the counters, whether or not it gets one. */
INLINE void commit_choice(const struct plan *plan)
{
	if (plan_is_syn(plan) && rate_count(RATE_SYNS, plan->now) >= SYN_FLOOD_RATE)
		stamp(&flooded_at, plan->now);
	if (LIKELY(plan->backend != plan->slot.previous))
		return;

	struct backend_entry *backend = backend_at(plan->backend);

	COUNT_EVENT(sent_to_previous);
	if (backend)
		stamp(&backend->fallen_back_at, plan->now);
}

/* Keeps the number that the client's next packets are measured against. */
INLINE void commit_sequence(struct flow_details *details, const struct packet *packet,
			    enum flow_state state)
{
	if (state_is_unconfirmed(state) ||
	    (packet->tcp_flags & (TCP_FIN | TCP_RST) && !packet_is_syn(packet)))
		details->watched_sequence = packet->sequence + packet->data_length;
}

/* An unconfirmed nat flow watches its backend's number, and until that comes a secret one. */
INLINE void commit_watch(const struct plan *plan, struct flow_details *details,
			 enum flow_state before)
{
	if (!state_is_unconfirmed(plan->state) || !is_nat(plan->backend))
		commit_sequence(details, &plan->packet, plan->state);
	else if (!state_is_unconfirmed(before))
		details->watched_sequence = (__u32)plan->request.key.hash;
}

INLINE void commit_answer(const struct plan *plan)
{
	struct flow_details *details = table_details(plan->request.position);
	const bool syn = plan->packet.tcp_flags & TCP_SYN;

	if (details && state_is_unconfirmed(plan->state) &&
	    (syn || plan->state != record_state(plan->request.word)))
		details->watched_sequence = plan->packet.sequence + syn;
}

INLINE void commit_creation(const struct plan *plan, struct flow_record *record,
			    struct flow_details *details)
{
	/* First, or fast_mapped_reply() would send the last flow's replies to this client. */
	details->return_route = 0;
	asm volatile("" ::: "memory");
	*details = (struct flow_details){
		.client = plan->flow.client,
		.ports = plan->flow.ports,
		.syn_sequence = plan->packet.sequence,
	};
	/* Last, since look_up_original() reads the details of any record with a mapping. */
	asm volatile("" ::: "memory");
	record->extra = plan->mapping;
	if (plan->second_chance)
		record->second_chance = plan->second_chance;
	commit_watch(plan, details, STATE_FREE);
	COUNT_EVENT(flows_recorded);
	if (!plan->has_copy)
		count_active_flow(plan->service.id, plan->now);
	if (UNLIKELY(plan->request.open > PACKED_BUCKET))
		stamp(&crowded_until, plan->now + CROWDED_SECONDS);
	if (plan->request.evicts)
		commit_eviction(plan->request.word, plan->now);
	if (plan_is_syn(plan) || plan_is_udp(plan))
		count_new_flow(plan->backend);
	commit_choice(plan);
}

/* `sent_to` differs from the record's backend for a SYN that reopens the flow. */
INLINE void commit_update(const struct plan *plan, struct flow_record *record,
			  struct flow_details *details, __u32 sent_to)
{
	if (UNLIKELY(sent_to != plan->backend)) {
		details->watched_sequence = plan->packet.sequence;
		record->reopened_to = sent_to;
	} else if (UNLIKELY(plan->backend != record_backend(plan->request.word))) {
		details->syn_sequence = details->watched_sequence;
	}
	commit_watch(plan, details, record_state(plan->request.word));

	struct backend_entry *backend = UNLIKELY(plan->held_back) ? backend_at(sent_to) : NULL;

	/* Its slot must remember the backend, as the record may not last. */
	if (backend && backend->mode != MODE_NAT)
		commit_unrecorded(backend, sent_to, false, plan->now);
}

/*
 * Select and commit in one, for the commonest change: a direct-return flow with nothing special
 * about it goes on to its next state. The packet is no SYN. False leaves it to track().
 */
INLINE bool commit_next_state(struct hit hit, const struct packet *packet, bool batched, __u32 now)
{
	struct flow_record *record = hit.record;
	const __u64 word = hit.word;
	struct flow_details *details = table_details(hit.position);

	if (!details || READ_ONCE(record->extra) || record_state(word) == STATE_CUT ||
	    record_state(word) == STATE_REOPENING ||
	    !record_is_remembered(word, now, &settings.lifetimes) ||
	    echoes_question(packet, details) || record_is_superseded(word, details, packet, now))
		return false;

	const enum flow_state state = state_after_request(record_state(word), packet, false,
							  details, reach_for(batched, word, now));

	if (share_is_at_stake(record_state(word), state, now) ||
	    !record_swap(record, word, record_make(word, state, record_backend(word), now)))
		return false;
	commit_sequence(details, packet, state);
	return true;
}

/* `flow` has the client as the backend sees it. */
INLINE void commit_pair(const struct plan *plan, const struct flow *flow)
{
	if (plan->state == STATE_TCP_ESTABLISHED || plan_is_udp(plan))
		fragments_note_pair(flow, plan->backend, plan->state, plan->now);
}

INLINE bool commit_copy(const struct plan *plan, const struct flow *flow)
{
	commit_pair(plan, flow);
	return table_write(&plan->reply, TABLE_REPLIES, plan->state, plan->backend, plan->now);
}

INLINE bool commit_records(const struct plan *plan, __u32 sent_to)
{
	/* A mapped flow must own its port before its state may count on that. */
	if (UNLIKELY(plan->mapping) && plan->action == ACTION_UPDATE &&
	    !commit_copy(plan, &plan->seen))
		return false;

	struct flow_record *record =
		table_write(&plan->request, TABLE_REQUESTS, plan->state, plan->backend, plan->now);
	/* Before the details, since a compare-and-swap would wait for their line to arrive. */
	const bool copied =
		!record || !plan->has_copy || plan->mapping || commit_copy(plan, &plan->flow);
	struct flow_details *details = table_details(plan->request.position);

	if (!record || !details)
		return false;
	if (plan->action == ACTION_UPDATE) {
		commit_update(plan, record, details, sent_to);
		return true;
	}
	commit_creation(plan, record, details);
	return copied;
}

/* Whether the packet speaks for its client. A stateless service has only its SYNs to go by. */
INLINE bool request_binds(const struct plan *plan)
{
	return plan->follows_record || plan->action == ACTION_CREATE ||
	       (plan->service.flags & SERVICE_STATELESS && plan_is_syn(plan));
}

/* Binds the client to this flow's backend, unless it is pinned or bound elsewhere. */
VERIFIED_ONCE int commit_affinity(struct plan *plan, int sent_to)
{
	if (!plan || sent_to != plan->backend || !request_binds(plan) ||
	    !is_active_in(&plan->service, plan->backend) || client_pin_find(plan))
		return 0;

	const __u32 bound = affinity_find(plan);
	/* A flood of spoofed clients must displace only its own kind. */
	const bool known = (plan->follows_record && (state_is_established(plan->state) ||
						     plan->state == STATE_UDP_ESTABLISHED)) ||
			   (bound && record_state(plan->client.word) == STATE_CLIENT_KNOWN);

	if ((!bound || bound == plan->backend) &&
	    table_find_room(&plan->client, TABLE_CLIENTS, false))
		table_write(&plan->client, TABLE_CLIENTS,
			    known ? STATE_CLIENT_KNOWN : STATE_CLIENT_NEW, plan->backend,
			    plan->now);
	return 0;
}

/* For a request that is forwarded to `sent_to`. */
INLINE bool commit_request(struct plan *plan, __u32 sent_to)
{
	if (plan->action == ACTION_UPDATE || plan->action == ACTION_CREATE) {
		if (!commit_records(plan, sent_to))
			return false;
	} else if (plan->action == ACTION_NOTE_ECHO) {
		struct flow_details *details = table_details(plan->request.position);

		if (details)
			details->watched_sequence = plan->packet.sequence;
	} else if (plan->action != ACTION_NONE) {
		struct backend_entry *backend = backend_at(sent_to);

		if (backend && plan->action == ACTION_NO_RECORD) {
			commit_no_record(&plan->service, backend, sent_to, plan_is_syn(plan),
					 plan->now);
		} else if (backend) {
			COUNT_EVENT(flows_unrecorded);
			commit_unrecorded(backend, sent_to, plan_is_syn(plan), plan->now);
			commit_choice(plan);
		}
	}
	return true;
}

/*
 * The earliest segment that a cut keeps from an end has the number with which the daemon resets it.
 * A forged number is most likely further from the SYN, and a reset's may be an echo.
 */
INLINE void commit_cut(const struct plan *plan)
{
	struct flow_details *details = table_details(plan->request.position);

	if (!details || plan_is_error(plan) || !plan->follows_record ||
	    record_state(plan->request.word) != STATE_CUT)
		return;
	if (token_watched(details) < TOKEN_COUNT ||
	    (!(plan->packet.tcp_flags & TCP_RST) &&
	     plan->packet.sequence - details->syn_sequence <
		     details->watched_sequence - details->syn_sequence))
		details->watched_sequence = plan->packet.sequence;
}

INLINE bool commit_reply(const struct plan *plan)
{
	if (UNLIKELY(plan_is_error(plan)))
		errors_returned[plan->backend % BACKEND_IDS]++;
	if (plan->action == ACTION_DELETE) {
		table_swap(&plan->reply, TABLE_REPLIES, 0);
		/* A resize would make a new copy from it. */
		if (plan->follows_record)
			table_swap(&plan->request, TABLE_REQUESTS, 0);
	}
	if (plan->action != ACTION_UPDATE)
		return true;
	if (plan->follows_record &&
	    !table_swap(&plan->request, TABLE_REQUESTS,
			record_make(plan->request.key.hash, plan->state, plan->backend, plan->now)))
		return false;
	if (plan->follows_record)
		commit_answer(plan);
	/* Losing the race for a copy leaves one that is just as new. */
	commit_copy(plan, &plan->flow);
	if (UNLIKELY(plan->mapping))
		commit_mapped_reply(plan);
	return true;
}

#endif
