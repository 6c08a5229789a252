/* SPDX-License-Identifier: MIT */
/*
 * Moves records out of the old flow table. The daemon asks for every flow in turn, and a packet
 * whose flow's turn has not come moves it before it is looked up.
 */
#ifndef RINGLB_COMMIT_MOVE_H
#define RINGLB_COMMIT_MOVE_H

#include "commit/write.h"
#include "flow/old_table.h"
#include "flow/room.h"
#include "flow/transitions.h"
#include "match/fragments.h"

/*
 * While only some interfaces are taken over, each table sees one direction of a nat flow. Returns
 * the state that follows from both, or 0 if the new table's stands.
 */
INLINE enum flow_state move_merged_state(__u64 word, __u64 old)
{
	const enum flow_state ours = record_state(word), theirs = record_state(old);

	if (record_backend(word) != record_backend(old))
		return STATE_FREE;
	if ((ours == STATE_CLIENT_FIN && theirs == STATE_SERVER_FIN) ||
	    (ours == STATE_SERVER_FIN && (theirs == STATE_CLIENT_FIN || theirs == STATE_CLOSED)))
		return STATE_CLOSED;
	if (state_is_half_open(ours) && record_age(word, (__u32)old) >= 0 &&
	    (state_is_established(theirs) || theirs == STATE_TCP_UNANSWERED))
		return theirs;
	return STATE_FREE;
}

/* A call of its own, which keeps its callers' frames small. */
VERIFIED_ONCE int move_hash(struct plan *plan)
{
	if (plan)
		plan->request.key = flow_key(&plan->move.flow);
	return 0;
}

/* Writes the old record under `move->flow`, or returns NULL. Leaves its place in the plan. */
INLINE struct flow_record *move_record(struct plan *plan, enum flow_table table)
{
	const __u64 old = plan->move.record.word;
	struct place *place = &plan->request;

	plan->move.lost_race = false;
	move_hash(plan);

	const enum flow_state state = table_look_up_key(place, table, place->key, clock_now())
					      ? move_merged_state(place->word, old)
					      : record_state(old);

	if (!state || !table_find_room(place, table, false))
		return NULL;

	struct flow_record *record =
		table_write(place, table, state, record_backend(old), (__u32)old);

	plan->move.lost_race = !record;
	return record;
}

/* True if the flow also needs its copy for replies. */
VERIFIED_ONCE int move_request(struct plan *plan)
{
	if (!constants.old_buckets || !plan)
		return false;

	struct move *move = &plan->move;
	struct flow_record *record = move_record(plan, TABLE_REQUESTS);
	struct flow_details *details = table_details(plan->request.position);
	const __u64 old = move->record.word;
	const struct backend_entry *backend = backend_at(record_backend(old));

	/* The details go with the table that saw the client's FIN. */
	if (record && details &&
	    !(plan->request.found && record_state(plan->request.word) == STATE_CLIENT_FIN)) {
		record->extra = move->record.extra;
		*details = move->details;
		/* Format 2 watched the client's number, where nat now needs the backend's. */
		if (constants.old_format2 && backend && backend->mode == MODE_NAT &&
		    state_is_unconfirmed(record_state(old)))
			details->watched_sequence = token_sequence(details, TOKEN_UNKNOWN);
	}
	if (!backend || backend->mode != MODE_NAT)
		return false;
	move->new_position = plan->request.position;
	if (move->record.extra && plan->request.position == NOWHERE)
		return false;
	/* If it is still as it was, another CPU may be moving it and have yet to write the copy. */
	if (!record && plan->request.found && plan->request.word != old)
		return false;
	/* Format 2 kept no pairs. */
	if (record && constants.old_format2 &&
	    record_is_live(old, clock_now(), &settings.lifetimes))
		fragments_note_pair(&move->flow, record_backend(old), record_state(old),
				    clock_now());
	return true;
}

/* Makes `move->flow` that of the copy. False if the flow's mapping had gone to another. */
VERIFIED_ONCE int move_turn_to_copy(struct plan *plan)
{
	const struct backend_entry *backend =
		plan ? backend_at(record_backend(plan->move.record.word)) : NULL;

	if (!constants.old_buckets || !backend)
		return false;

	struct move *move = &plan->move;
	const struct flow_record request = move->record;

	move->flow = flow_as_seen(&move->flow, backend, request.extra);
	if (!request.extra)
		return true;

	const __u32 position = move->position;
	const bool held =
		old_find(move, TABLE_REPLIES) && link_leads_to(move->record.extra, position);

	move->record = request;
	return held;
}

VERIFIED_ONCE int move_copy(struct plan *plan)
{
	struct flow_record *copy =
		constants.old_buckets && plan ? move_record(plan, TABLE_REPLIES) : NULL;

	if (copy && plan->move.record.extra && !plan->request.found)
		copy->extra = link_make(plan->move.new_position,
					record_state(plan->move.record.word) == STATE_TIME_WAIT
						? plan->move.details.watched_sequence + 1
						: 0);
	return 0;
}

/*
 * For a request record that has been read into `plan->move`, with its flow. A new flow on another
 * CPU may take a place first, so each write gets a second try.
 */
INLINE void move_flow(struct plan *plan)
{
	bool has_copy = move_request(plan);

	if (plan->move.lost_race)
		has_copy = move_request(plan);
	if (!has_copy || !move_turn_to_copy(plan))
		return;
	move_copy(plan);
	if (plan->move.lost_race)
		move_copy(plan);
}

/* Reads the old record of the client of `plan->move.flow`. */
VERIFIED_ONCE int move_find_client(struct plan *plan, __u32 service_id)
{
	if (!constants.old_buckets || !plan)
		return false;
	plan->move.flow = flow_of_client(&plan->move.flow, service_id);
	return old_find(&plan->move, TABLE_CLIENTS);
}

VERIFIED_ONCE int move_found_client(struct plan *plan)
{
	return constants.old_buckets && plan && move_record(plan, TABLE_CLIENTS);
}

INLINE int move_client(struct plan *plan, __u32 service_id)
{
	return move_find_client(plan, service_id) && move_found_client(plan);
}

INLINE void move_for_packet(struct plan *plan, bool is_reply)
{
	if (LIKELY(!constants.old_buckets))
		return;
	if (old_find_flow(plan, is_reply))
		move_flow(plan);
	if (!is_reply && plan->service.flags & SERVICE_BY_CLIENT)
		move_client(plan, plan->service.id);
}

#endif
