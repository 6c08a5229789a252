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

/*
 * Writes the old record under `move->flow`, or returns NULL. One that has moved already stays,
 * unless its handshake went on in the old table, on an interface that was taken over later.
 */
INLINE struct flow_record *move_record(struct plan *plan, enum flow_table table)
{
	const __u64 old = plan->move.record.word;
	struct place *place = &plan->request;

	if (table_look_up(place, table, &plan->move.flow, clock_now()) &&
	    !(state_is_half_open(record_state(place->word)) &&
	      state_is_established(record_state(old)) &&
	      record_backend(place->word) == record_backend(old) &&
	      record_age(place->word, (__u32)old) >= 0))
		return NULL;
	if (!table_find_room(place, table, false))
		return NULL;
	return table_write(place, table, record_state(old), record_backend(old), (__u32)old);
}

/* For a request record that has been read into `plan->move`, with its flow. */
VERIFIED_ONCE int move_flow(struct plan *plan)
{
	if (!constants.old_buckets || !plan)
		return 0;

	struct move *move = &plan->move;
	struct flow_record *record = move_record(plan, TABLE_REQUESTS);
	struct flow_details *details = table_details(plan->request.position);
	const struct backend_entry *backend = backend_at(record_backend(move->record.word));

	if (!record || !details || !backend)
		return 0;
	record->extra = move->record.extra;
	*details = move->details;
	if (backend->mode == MODE_NAT) {
		move->flow = flow_to_backend(&move->flow, backend);
		move_record(plan, TABLE_REPLIES);
	}
	return 0;
}

/* Of the client of `plan->move.flow`. */
VERIFIED_ONCE int move_client(struct plan *plan, __u32 service_id)
{
	if (!constants.old_buckets || !plan)
		return 0;
	plan->move.flow = flow_of_client(&plan->move.flow, service_id);
	if (old_find(&plan->move, TABLE_CLIENTS))
		move_record(plan, TABLE_CLIENTS);
	return 0;
}

/* Reads the request record of `plan->flow`, which a reply knows by its backend's address. */
VERIFIED_ONCE int move_find(struct plan *plan, __u32 is_reply)
{
	if (!constants.old_buckets || !plan)
		return false;

	struct move *move = &plan->move;

	move->flow = plan->flow;
	if (is_reply) {
		const struct backend_entry *backend =
			old_find(move, TABLE_REPLIES)
				? backend_at(record_backend(move->record.word))
				: NULL;

		if (!backend)
			return false;
		move->flow = flow_to_service(&move->flow, backend);
	}
	return old_find(move, TABLE_REQUESTS);
}

INLINE void move_for_packet(struct plan *plan, bool is_reply)
{
	if (LIKELY(!constants.old_buckets))
		return;
	if (move_find(plan, is_reply))
		move_flow(plan);
	if (!is_reply && plan->service.flags & SERVICE_BY_CLIENT)
		move_client(plan, plan->service.id);
}

#endif
