/* SPDX-License-Identifier: MIT */
/*
 * Chooses the backend for a packet to a service, and keeps the flow's record.
 *
 * A record decides if there is one. Without one, a new flow goes to its slot's owner, and anything
 * else to the slot's fallback: its previous owner while it has one. A flow therefore needs a record
 * only where it differs from the fallback, and a flow that cannot have one is sent to the fallback.
 */
#ifndef RINGLB_REQUESTS_H
#define RINGLB_REQUESTS_H

#include "affinity.h"
#include "match.h"
#include "replies.h"
#include "second_chance.h"
#include "steering.h"

/* Above this many in a second on one CPU, SYNs are taken for a flood. */
enum { SYN_FLOOD_RATE = 50000 };
/* How far past its SYN the first packet of a connection may start, given TCP Fast Open. */
enum { FIRST_PACKET_REACH = 1500 };
/* Never leave this file: the record does not decide, or it changed under us. */
enum { CHOOSE_AFRESH = ANSWER_PING + 1, LOST_RACE };

/* Tells the daemon that this backend has flows which it cannot count. */
INLINE __u32 note_unrecorded(__u32 backend, bool syn, __u32 now)
{
	struct target *target = array_at(&targets, backend);

	if (target)
		stamp(syn ? &target->unrecorded_at[UNRECORDED_SYN]
			  : &target->unrecorded_at[UNRECORDED_FLOW],
		      now);
	return backend;
}

INLINE bool is_flooded(__u32 now)
{
	const struct rate_window *syns = array_at(&rates, RATE_SYNS);

	return syns && syns->second == now && syns->count >= SYN_FLOOD_RATE;
}

/*
 * The slot's owner if the flow table can be left out, else 0. That holds in a slot that no record
 * contests, for a stateless service and for SYNs in a flood: the first ACK then makes the record.
 */
INLINE __u32 backend_without_record(const struct listed_service *service, const struct flow *flow,
				    bool syn, __u32 now)
{
	const bool stateless = service->flags & SERVICE_STATELESS;

	if (!stateless &&
	    (!syn || service->flags & (SERVICE_NAT | SERVICE_BY_CLIENT) || !is_flooded(now)))
		return 0;
	if (!syn && service->flags & SERVICE_SECOND_CHANCE)
		return 0;

	const struct slot slot = match_slot(service, flow);

	if (slot.contested || !slot.owner || !service_admits(service, flow))
		return 0;
	if (!stateless)
		COUNT_EVENT(syns_unrecorded);
	return note_unrecorded(slot.owner, syn, now);
}

INLINE bool is_reachable(__u32 backend)
{
	const struct target *target = array_at(&targets, backend);

	return backend && target && !(target->flags & (TARGET_UNREACHABLE | TARGET_DOWN));
}

/* By the backend, not the service: after a change of mode a slot may fall back to either kind. */
INLINE bool is_nat(__u32 backend)
{
	const struct target *target = array_at(&targets, backend);

	return target && target->mode == MODE_NAT;
}

/* Returns why the flow could not be recorded, or DROP_none. */
VERIFIED_ONCE int request_record(struct work *work, __u32 backend, __u32 pinned)
{
	if (!work || work->unrecordable)
		return DROP_flow_table_full;

	const enum flow_state state =
		pinned ? STATE_SYN_PINNED : state_at_first(&work->packet, is_nat(backend));

	if (!table_store(&work->entry, state, backend, work->now))
		return DROP_flow_table_full;

	const __u32 second_chance = work->service.flags & SERVICE_SECOND_CHANCE
					    ? second_chance_of_slot(work, backend)
					    : 0;
	struct flow_details *details = work_details(work);

	if (details)
		*details = (struct flow_details){
			.client = work->flow.client,
			.client_port = work->flow.client_port,
			.server_port = work->flow.server_port,
			.syn_sequence = work->packet.sequence,
			.watched_sequence = work->packet.sequence + work->packet.data_length,
			.second_chance = second_chance,
		};

	const int reason = is_nat(backend) ? replies_mirror(work) : DROP_none;

	if (reason) {
		table_replace(&work->entry, 0);
		work->entry.position = NOWHERE;
		return reason;
	}
	if (work_is_rehearsal(work))
		return DROP_none;
	COUNT_EVENT(flows_recorded);
	if (packet_is_syn(&work->packet) || work->packet.ip.protocol == IPPROTO_UDP)
		count_new_flow(backend);
	return DROP_none;
}

/* Where a new flow belongs. */
INLINE __u32 request_owner(struct work *work, struct slot slot)
{
	const __u32 steered = steering_find(work);

	if (steered) {
		work->ground = GROUND_pin;
		return steered;
	}

	const __u32 bound = work->service.flags & SERVICE_BY_CLIENT ? affinity_find(work) : 0;

	work->ground = bound ? GROUND_affinity : GROUND_owner;
	return bound ? bound : slot.owner;
}

INLINE int request_unrecorded(const struct work *work, __u32 backend)
{
	if (work_is_rehearsal(work))
		return (int)backend;
	if (packet_is_syn(&work->packet))
		count_new_flow(backend);
	return (int)note_unrecorded(backend, packet_is_syn(&work->packet), work->now);
}

INLINE void note_fallback(__u32 backend, __u32 now)
{
	struct target *target = array_at(&targets, backend);

	COUNT_EVENT(sent_to_previous);
	if (target)
		stamp(&target->fallen_back_at, now);
}

/* Records the flow with `backend` if it can, and else gives it to the slot's fallback. */
INLINE int request_open(struct work *work, __u32 backend, __u32 fallback)
{
	const bool pinning = packet_is_syn(&work->packet) && backend != fallback;
	int reason = request_record(work, backend, pinning);

	if (reason == DROP_flow_table_full && backend != fallback) {
		if (is_reachable(fallback)) {
			backend = fallback;
			work->ground = GROUND_table_full;
		}
		if (pinning)
			reason = request_record(work, backend, false);
	}
	if (!reason)
		return (int)backend;
	if (is_nat(backend))
		return drop(reason);
	if (!work_is_rehearsal(work))
		COUNT_EVENT(flows_unrecorded);
	return request_unrecorded(work, backend);
}

/* Decides on a packet that no record speaks for. */
VERIFIED_ONCE int request_choose(struct work *work)
{
	if (!work)
		return PASS;

	const struct listed_service *service = &work->service;
	const struct slot slot = match_slot(service, &work->flow);
	const bool is_error = work->packet.kind == PACKET_ICMP_ERROR;
	const bool is_udp = work->flow.protocol == IPPROTO_UDP;
	/* Every stateless UDP packet counts as new, so an error about one goes the same way. */
	const bool is_new = is_error ? is_udp && service->flags & SERVICE_STATELESS
				     : is_udp || packet_is_syn(&work->packet);
	const __u32 fallback = slot_fallback(slot);
	const __u32 backend = is_new ? request_owner(work, slot) : fallback;

	if (!is_new)
		work->ground = slot.previous ? GROUND_previous_owner : GROUND_owner;
	if (!backend && service->flags & SERVICE_LEAVING)
		return PASS;
	if (!service_admits(service, &work->flow))
		return drop(DROP_denied);
	if (!backend)
		return drop(DROP_no_active_backend);
	if (is_error || work->packet.tcp_flags & TCP_RST)
		return (int)backend;
	/* A record of the port's last connection must be replaced, or the ACK would follow it. */
	if (service->flags & SERVICE_STATELESS &&
	    (work->packet.ip.protocol == IPPROTO_UDP ||
	     (!slot.previous && backend == slot.owner && work->entry.position == NOWHERE)))
		return request_unrecorded(work, backend);
	if (packet_is_syn(&work->packet) && !work_is_rehearsal(work))
		rate_count(RATE_SYNS, work->now);

	const int decision = request_open(work, backend, fallback);

	if (decision > 0 && decision == slot.previous && !work_is_rehearsal(work))
		note_fallback(slot.previous, work->now);
	return decision;
}

/*
 * A SYN on a connection that we hold for open. With direct return the server may have reset it
 * unseen, or the SYN may be forged. So it goes to the owner, and the record moves only if the
 * next packet follows from it.
 */
INLINE int request_reopen(struct work *work, struct flow_details *details)
{
	const __u32 backend = record_backend(work->entry.record);

	if (work->packet.sequence == details->syn_sequence)
		return (int)backend;
	if (record_state(work->entry.record) == STATE_REOPENING &&
	    work->packet.sequence == details->watched_sequence &&
	    is_reachable(details->reopened_to))
		return (int)details->reopened_to;

	const __u32 owner = request_owner(work, match_slot(&work->service, &work->flow));

	if (!owner || owner == backend) {
		work->ground = GROUND_record;
		return (int)backend;
	}
	details->watched_sequence = work->packet.sequence;
	details->reopened_to = owner;
	return table_store(&work->entry, STATE_REOPENING, backend, work->now) ? (int)owner
									      : LOST_RACE;
}

VERIFIED_ONCE int request_follow_syn(struct work *work)
{
	if (!work)
		return PASS;

	const __u64 record = work->entry.record;
	const enum flow_state state = record_state(record);
	struct flow_details *details = work_details(work);
	const __u32 backend = record_backend(record);

	if (!details)
		return CHOOSE_AFRESH;

	const bool open = record_is_open(record, work->now, &settings.lifetimes);

	/* The pauses between retransmissions grow longer than a handshake's time. */
	if (state_is_half_open(state) && (open || work->packet.sequence == details->syn_sequence)) {
		if (!is_reachable(backend))
			return CHOOSE_AFRESH;
		table_store(&work->entry, state, backend, work->now);
		return (int)backend;
	}
	if (!open || !state_is_established(state))
		return CHOOSE_AFRESH;
	if (!service_admits(&work->service, &work->flow))
		return drop(DROP_denied);
	if (is_nat(backend))
		return is_reachable(backend) ? (int)backend : CHOOSE_AFRESH;
	return request_reopen(work, details);
}

/*
 * Whether a UDP flow leaves its backend. With nowhere to go it waits out a lost next hop: a refusal
 * would close its client's socket over a carrier flap.
 */
INLINE bool request_must_move(const struct work *work, const struct target *target)
{
	if (target->flags & TARGET_UNREACHABLE)
		return is_reachable(match_slot(&work->service, &work->flow).owner);
	return target->flags & TARGET_DOWN;
}

/* Decides on a packet by its flow's record, and brings that up to date. */
VERIFIED_ONCE int request_follow(struct work *work)
{
	if (!work)
		return PASS;

	enum flow_state state = record_state(work->entry.record);
	__u32 backend = record_backend(work->entry.record);
	const struct target *target = array_at(&targets, backend);
	struct flow_details *details = work_details(work);

	if (!target || !details)
		return CHOOSE_AFRESH;
	if (work->packet.ip.protocol == IPPROTO_UDP &&
	    (state == STATE_CUT || request_must_move(work, target)))
		return CHOOSE_AFRESH;
	/* As on the express path, which reads no record of a stateless service in such a slot. */
	if (state == STATE_CUT && work->service.flags & SERVICE_STATELESS &&
	    !match_slot(&work->service, &work->flow).contested)
		return CHOOSE_AFRESH;
	if (state == STATE_CUT)
		return drop(DROP_flow_cut);
	if (work->packet.kind == PACKET_ICMP_ERROR)
		return (int)backend;
	if (state == STATE_REOPENING &&
	    work->packet.sequence - details->watched_sequence - 1 <= FIRST_PACKET_REACH &&
	    target_in(&work->service, details->reopened_to)) {
		backend = details->reopened_to;
		details->syn_sequence = details->watched_sequence;
		details->second_chance = 0;
	}

	state = state_after_request(state, &work->packet, target->mode == MODE_NAT,
				    details->watched_sequence);
	if (state == STATE_TCP_ESTABLISHED && details->second_chance)
		state = STATE_TCP_INHERITED;
	if (work->packet.tcp_flags & TCP_FIN)
		details->watched_sequence = work->packet.sequence + work->packet.data_length;
	return table_store(&work->entry, state, backend, work->now) ? (int)backend : LOST_RACE;
}

/* Whether the record that was found is this flow's, and not one with the same tag. */
INLINE bool request_owns_record(const struct work *work)
{
	const struct target *target = array_at(&targets, record_backend(work->entry.record));
	const struct flow_details *details = details_at(work->entry.position);
	const struct flow *flow = &work->flow;

	return target && details && details->client_port == flow->client_port &&
	       details->server_port == flow->server_port &&
	       address_equal(&details->client, &flow->client) &&
	       address_equal(&target->service_address, &flow->server);
}

/*
 * Steady packets go by the tag alone, so flows of one service that share it share the backend. Not
 * in nat, where the second would have no record for its replies: it is refused instead.
 */
INLINE int request_share_record(struct work *work)
{
	const __u32 backend = record_backend(work->entry.record);
	const struct target *target = target_in(&work->service, backend);

	work->unrecordable = true;
	return target && target->mode != MODE_NAT ? (int)backend : CHOOSE_AFRESH;
}

INLINE int request_consult(struct work *work)
{
	if (!work_find(work))
		return CHOOSE_AFRESH;
	if (!request_owns_record(work))
		return request_share_record(work);

	const int decision =
		packet_is_syn(&work->packet) ? request_follow_syn(work) : request_follow(work);

	if (decision > 0 && decision < BACKEND_IDS && work->packet.kind != PACKET_ICMP_ERROR)
		replies_mirror(work);
	return decision;
}

/* `work` comes with its flow and service. */
INLINE int request_decide(struct work *work)
{
	int decision = LOST_RACE;

	work->unrecordable = false;
	work->ground = GROUND_record;
	resize_move_request(work);
	resize_move_client(work, work->service.id);
#pragma nounroll
	for (int attempt = 0; attempt < 2 && decision == LOST_RACE; attempt++)
		decision = request_consult(work);
	if (decision == LOST_RACE)
		return (int)record_backend(work->entry.record);
	if (decision == CHOOSE_AFRESH)
		decision = request_choose(work);
	if (work->service.flags & SERVICE_BY_CLIENT && decision > 0 &&
	    decision == (int)record_backend(work->entry.record) && !work->unrecordable &&
	    !steering_find(work))
		affinity_refresh(work);
	if (work->service.flags & SERVICE_SECOND_CHANCE && decision > 0)
		second_chance_name(work, decision);
	return decision;
}

#endif
