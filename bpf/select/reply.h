/* SPDX-License-Identifier: MIT */
/* Tells whether a packet is a backend's reply, and plans what its records become. */
#ifndef RINGLB_SELECT_REPLY_H
#define RINGLB_SELECT_REPLY_H

#include "flow/mapped.h"
#include "flow/old_table.h"
#include "flow/transitions.h"
#include "select/client_pins.h"

/* Whether the packet answers the SYN of a mapped flow, and is not of the port's last connection. */
INLINE bool answers_syn(const struct plan *plan, const struct flow_details *details)
{
	enum { MOST_SYN_DATA = 1 << 16 };
	const struct packet *packet = &plan->packet;
	const __u32 taken = packet->acknowledgement - details->syn_sequence - 1;

	if (!(packet->tcp_flags & TCP_ACK) || !(packet->tcp_flags & (TCP_SYN | TCP_RST)))
		return false;
	return mapping_has(plan->mapping, MAPPING_HEADER_DUE)
		       ? taken == -proxy_header_bytes(plan->flow.ipv6)
		       : taken < MOST_SYN_DATA;
}

/* A stray segment without data is let through, since it makes the client try again at once. */
VERIFIED_ONCE int select_mapped_reply(struct plan *plan)
{
	if (!plan)
		return PASS;

	const struct flow_details *details = table_details(plan->request.position);
	const enum flow_state before = record_state(plan->request.word);

	if (!details || (before == STATE_SYN_UNANSWERED && !answers_syn(plan, details))) {
		plan->action = ACTION_NONE;
		return plan->packet.data_length ? drop(DROP_no_mapping)
						: REPLY_FROM | plan->backend;
	}
	plan->state = state_when_mapped(before, plan->state, &plan->packet, true, details);
	return REPLY_FROM | plan->backend;
}

/* For a packet from a nat backend, whose copy is in `plan->reply`. */
INLINE int select_reply(struct plan *plan)
{
	const __u64 copy = plan->reply.word;
	const __u32 id = record_backend(copy);
	const struct backend_entry *backend = backend_at(id);

	plan->action = ACTION_NONE;
	plan->backend = id;
	plan->mapping = 0;
	if (!backend)
		return PASS;
	if (plan->packet.ip.malformed)
		return drop(DROP_malformed);
	if (plan_is_error(plan))
		return record_state(copy) == STATE_CUT ? drop(DROP_flow_cut) : REPLY_FROM | (int)id;

	/* The request record is the authority, unless it was evicted or its port was reused. */
	const bool linked = is_link(place_extra(&plan->reply));

	if (UNLIKELY(linked)) {
		plan->follows_record = look_up_original(plan);
	} else {
		const struct flow sent = flow_to_service(&plan->flow, backend);

		table_look_up(&plan->request, TABLE_REQUESTS, &sent, plan->now);
		plan->follows_record = plan->request.position != NOWHERE &&
				       record_backend(plan->request.word) == id &&
				       !place_mapping(&plan->request);
	}
	/* No SYN came through the service: the client has reused the port directly. */
	if (plan->packet.tcp_flags & TCP_SYN &&
	    !record_is_open(copy, plan->now, &settings.lifetimes)) {
		plan->action = ACTION_DELETE;
		return PASS;
	}
	if (record_state(copy) == STATE_CUT)
		return drop(DROP_flow_cut);
	if (linked && !plan->follows_record)
		return drop(DROP_no_mapping);
	plan->state =
		state_after_reply(record_state(plan->follows_record ? plan->request.word : copy),
				  plan->packet.tcp_flags);
	plan->action = ACTION_UPDATE;
	return UNLIKELY(linked) ? select_mapped_reply(plan) : REPLY_FROM | (int)id;
}

INLINE bool is_sent_by(const struct plan *plan, __u32 id)
{
	const struct backend_entry *backend = backend_at(id);

	return id && backend && backend->mode != MODE_NAT &&
	       *(const __u64 *)backend->hop.macs << 16 >> 16 == plan->ethernet.source;
}

/*
 * A direct-return reply that is routed through this gateway. The kernel would drop it as spoofed,
 * so we route it, but only if it comes from a backend that we may have given the flow to.
 */
VERIFIED_ONCE int direct_reply_sender(struct plan *plan)
{
	if (!plan || plan->packet.ip.malformed)
		return PASS;

	const struct flow_record *record =
		table_look_up(&plan->request, TABLE_REQUESTS, &plan->flow, plan->now)
			? table_record(TABLE_REQUESTS, plan->request.position)
			: NULL;

	if (record && is_sent_by(plan, record_backend(plan->request.word)))
		return REPLY_FROM | (int)record_backend(plan->request.word);
	if (record && !place_mapping(&plan->request) && is_sent_by(plan, record->second_chance))
		return REPLY_FROM | record->second_chance;

	const __u32 pinned = client_pin_find(plan);

	if (is_sent_by(plan, pinned))
		return REPLY_FROM | (int)pinned;

	const struct slot slot = match_slot(&plan->service, &plan->flow);

	if (is_sent_by(plan, slot.owner))
		return REPLY_FROM | slot.owner;
	return is_sent_by(plan, slot.previous) ? REPLY_FROM | slot.previous : PASS;
}

/* The same for a flow that has yet to move to a new table, which only a request makes it do. */
INLINE int select_direct_reply(struct plan *plan)
{
	const int decision = direct_reply_sender(plan);

	if (LIKELY(!constants.old_buckets) || decision != PASS || plan->packet.ip.malformed ||
	    !old_find_flow(plan, false))
		return decision;

	const __u32 id = record_backend(plan->move.record.word);

	return is_sent_by(plan, id) ? REPLY_FROM | (int)id : PASS;
}

#endif
