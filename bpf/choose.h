/* SPDX-License-Identifier: MIT */
/*
 * Chooses the backend for a packet that no record speaks for, and records its flow.
 *
 * A new flow goes to its slot's owner, and anything else to the slot's fallback: its previous owner
 * while it has one. A flow therefore needs a record only where it differs from the fallback, and a
 * flow that cannot have one is sent to the fallback.
 */
#ifndef RINGLB_CHOOSE_H
#define RINGLB_CHOOSE_H

#include "affinity.h"
#include "match.h"
#include "replies.h"
#include "second_chance.h"
#include "steering.h"

/* Above this many in a second on one CPU, SYNs are taken for a flood. */
enum { SYN_FLOOD_RATE = 100000 };

/* The last second in which that happened. */
__u32 flooded_at;

/* Tells the daemon that this backend has flows which it cannot count. */
INLINE void note_unrecorded(struct target *target, bool syn, __u32 now)
{
	stamp(syn ? &target->unrecorded_at[UNRECORDED_SYN]
		  : &target->unrecorded_at[UNRECORDED_FLOW],
	      now);
}

/*
 * Whether the flow table can be left out in a slot that no record contests. That holds for a
 * stateless service, and for SYNs in a flood: the first ACK then makes the record.
 */
INLINE bool needs_no_record(const struct listed_service *service, bool syn, __u32 now)
{
	if (!syn)
		return (service->flags & (SERVICE_STATELESS | SERVICE_SECOND_CHANCE)) ==
		       SERVICE_STATELESS;
	return !(service->flags & (SERVICE_NAT | SERVICE_BY_CLIENT)) &&
	       (service->flags & SERVICE_STATELESS || flooded_at == now);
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
	if (!work)
		return DROP_flow_table_full;

	const enum flow_state state =
		pinned ? STATE_SYN_PINNED : state_at_first(&work->packet, is_nat(backend));

	if (!table_store(&work->entry, state, backend, work->now))
		return DROP_flow_table_full;

	const int reason = is_nat(backend) ? replies_mirror(work) : DROP_none;

	if (reason) {
		table_replace(&work->entry, 0);
		work->entry.position = NOWHERE;
		return reason;
	}

	/* Last, since a compare-and-swap would wait for this line to arrive. */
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
	if (work_is_rehearsal(work))
		return DROP_none;
	COUNT_EVENT(flows_recorded);
	if (packet_is_syn(&work->packet) || work->packet.ip.protocol == IPPROTO_UDP)
		count_new_flow(backend);
	return DROP_none;
}

/* With no SYN to tell, a UDP flow passes for a steady namesake until that record's epoch ends. */
INLINE bool follows_namesake(const struct work *work)
{
	return UNLIKELY(work->entry.namesake) && work->flow.protocol == IPPROTO_UDP &&
	       target_in(&work->service, work->entry.namesake) &&
	       is_reachable(work->entry.namesake) && work->entry.position == NOWHERE;
}

/* Where a new flow belongs. */
INLINE __u32 request_owner(struct work *work, struct slot slot)
{
	if (follows_namesake(work))
		return work->entry.namesake;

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
	struct target *target = array_at(&targets, backend);

	if (work_is_rehearsal(work) || !target)
		return (int)backend;
	if (packet_is_syn(&work->packet))
		count_new_flow(backend);
	note_unrecorded(target, packet_is_syn(&work->packet), work->now);
	return (int)backend;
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
	if (packet_is_syn(&work->packet) && !work_is_rehearsal(work) &&
	    rate_count(RATE_SYNS, work->now) >= SYN_FLOOD_RATE)
		stamp(&flooded_at, work->now);

	const int decision = request_open(work, backend, fallback);

	if (decision > 0 && decision == slot.previous && !work_is_rehearsal(work))
		note_fallback(slot.previous, work->now);
	return decision;
}

#endif
