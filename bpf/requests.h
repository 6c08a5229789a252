/* SPDX-License-Identifier: MIT */
/* Decides on a packet to a service by its flow's record, or by choose.h if there is none. */
#ifndef RINGLB_REQUESTS_H
#define RINGLB_REQUESTS_H

#include "choose.h"

/* How far past its SYN the first packet of a connection may start, given TCP Fast Open. */
enum { FIRST_PACKET_REACH = 1500 };
/* Never leave this file: the record does not decide, or it changed under us. */
enum { CHOOSE_AFRESH = ANSWER_PING + 1, LOST_RACE };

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
		state = STATE_TCP_WATCHED;
	if (work->packet.tcp_flags & TCP_FIN)
		details->watched_sequence = work->packet.sequence + work->packet.data_length;
	return table_store(&work->entry, state, backend, work->now) ? (int)backend : LOST_RACE;
}

INLINE int request_consult(struct work *work)
{
	if (!work_find(work))
		return CHOOSE_AFRESH;

	const int decision =
		packet_is_syn(&work->packet) ? request_follow_syn(work) : request_follow(work);

	if (decision > 0 && decision < BACKEND_IDS && work->packet.kind != PACKET_ICMP_ERROR)
		replies_mirror(work);
	return decision;
}

/* Whether the packet speaks for its client. A stateless service has only its SYNs to go by. */
INLINE bool request_binds(const struct work *work, __u32 backend)
{
	if (work->service.flags & SERVICE_STATELESS && packet_is_syn(&work->packet))
		return true;
	return backend == record_backend(work->entry.record);
}

/* `work` comes with its flow and service. */
INLINE int request_decide(struct work *work)
{
	int decision = LOST_RACE;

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
	    request_binds(work, decision) && !steering_find(work))
		affinity_refresh(work, decision);
	if (work->service.flags & SERVICE_SECOND_CHANCE && decision > 0)
		second_chance_name(work, decision);
	return decision;
}

#endif
