/* SPDX-License-Identifier: MIT */
/* Reads the flow table that a resize or an upgrade is emptying. Otherwise this is dead code. */
#ifndef RINGLB_FLOW_OLD_TABLE_H
#define RINGLB_FLOW_OLD_TABLE_H

#include "abi/format2.h"
#include "plan.h"

/* The daemon sets the size of the map, and of its values. */
struct old_table_map {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(union flow_block));
};

struct old_table_map old_flows SEC(".maps");
/* If format 2 was stopped in a resize of its own. Its positions follow those of `old_flows`. */
struct old_table_map older_flows SEC(".maps");

/* As table_bytes(). */
INLINE const void *old_bytes(bool older, __u64 offset, __u32 size)
{
	const __u32 block_bytes =
		constants.old_format2 ? FORMAT2_BLOCK_BYTES : sizeof(union flow_block);
	const void *block = older ? array_at(&older_flows, offset / block_bytes)
				  : array_at(&old_flows, offset / block_bytes);

	return block ? block + (offset & (block_bytes - size)) : NULL;
}

/*
 * Copies the record at a position into `move`, with its details if it is a request's. False unless
 * it is remembered or lingers. The verifier reads every function, so each of these checks for an
 * old table.
 */
VERIFIED_ONCE int old_read(struct move *move, __u32 table, __u32 position)
{
	const __u32 first_older = constants.old_buckets * BUCKET_RECORDS;
	const bool older = constants.older_buckets && position >= first_older;
	const __u32 buckets = older ? constants.older_buckets : constants.old_buckets;
	const bool format2 = constants.old_format2;

	if (!buckets || !move)
		return false;
	move->position = position;
	if (older)
		position -= first_older;

	const __u64 offset = format2 ? format2_word_offset(table, position, buckets)
				     : word_offset(table, position, buckets);
	const __u64 *word = old_bytes(older, offset, sizeof(*word));

	if (!word)
		return false;
	move->record.word = format2 ? format2_word(READ_ONCE(*word)) : READ_ONCE(*word);
	if (!record_is_remembered(move->record.word, clock_now(), &settings.lifetimes) &&
	    !state_lingers(record_state(move->record.word)))
		return false;
	if (table == TABLE_CLIENTS)
		return true;

	const struct flow_record *record =
		format2 ? NULL : old_bytes(older, offset, sizeof(*record));

	*record_tail(&move->record) = record ? tail_make(record->check, record->extra) : 0;
	if (table == TABLE_REPLIES)
		return true;

	const struct flow_details *details =
		old_bytes(older,
			  format2 ? format2_details_offset(position, buckets)
				  : details_offset(position, buckets),
			  sizeof(*details));

	if (!details)
		return false;
	move->details = *details;
	/* Format 2 kept `extra` at the end of the details. */
	if (format2)
		move->record.extra = details->return_route;
	move->details.return_route = 0;
	return true;
}

INLINE __u32 move_mapping(const struct move *move, const struct backend_entry *backend)
{
	return backend->mode == MODE_NAT ? move->record.extra : 0;
}

/* Format 2 has no check, so the tuple tells: a request's details, or a reply's backend. */
VERIFIED_ONCE int old_is_of_flow(const struct move *move, __u32 table)
{
	const struct backend_entry *backend =
		move ? backend_at(record_backend(move->record.word)) : NULL;

	if (!backend)
		return false;
	if (table != TABLE_REQUESTS)
		return table == TABLE_CLIENTS ||
		       (backend->mode == MODE_NAT &&
			address_equal(&backend->address, &move->flow.server) &&
			(constants.old_format2 || move->record.check == flow_check(&move->flow)));
	return move->details.client_port == move->flow.client_port &&
	       move->details.server_port == move->flow.server_port &&
	       address_equal(&move->details.client, &move->flow.client) &&
	       address_equal(mapping_has(move_mapping(move, backend), MAPPING_DIRECT)
				     ? &backend->address
				     : &backend->service_address,
			     &move->flow.server) &&
	       backend->protocol == move->flow.protocol;
}

INLINE bool old_search(struct move *move, enum flow_table table, __u32 first_bucket, __u32 buckets)
{
	const __u64 hash = flow_key(&move->flow).hash;

#pragma nounroll
	for (__u32 i = 0; i < 2 * BUCKET_RECORDS; i++) {
		const __u32 bucket = first_bucket + bucket_of(hash, i >= BUCKET_RECORDS, buckets);

		if (old_read(move, table, bucket * BUCKET_RECORDS + i % BUCKET_RECORDS) &&
		    record_has_tag(move->record.word, hash) && old_is_of_flow(move, table))
			return true;
	}
	return false;
}

/* Reads the record of `move->flow`. */
INLINE bool old_find(struct move *move, enum flow_table table)
{
	return old_search(move, table, 0, constants.old_buckets) ||
	       (constants.older_buckets &&
		old_search(move, table, constants.old_buckets, constants.older_buckets));
}

/* Reads the request record that a copy links to. To move another flow's early does no harm. */
INLINE bool old_follow_link(struct move *move)
{
	const struct backend_entry *backend =
		old_read(move, TABLE_REQUESTS, link_position(move->record.extra))
			? backend_at(record_backend(move->record.word))
			: NULL;

	if (backend)
		move->flow =
			flow_from_details(&move->details, backend, move_mapping(move, backend));
	return backend;
}

/* Reads the request record of `plan->flow`, which a reply knows by its backend's address. */
VERIFIED_ONCE int old_find_flow(struct plan *plan, __u32 is_reply)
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
		if (is_link(move->record.extra))
			return old_follow_link(move);
		move->flow = flow_to_service(&move->flow, backend);
	}
	return old_find(move, TABLE_REQUESTS);
}

/* Whether a flow that has yet to move owns the port of `plan->seen`. */
VERIFIED_ONCE int old_find_seen(struct plan *plan)
{
	if (!constants.old_buckets || !plan)
		return false;
	plan->move.flow = plan->seen;
	return old_find(&plan->move, TABLE_REPLIES);
}

INLINE bool old_has_copy(struct plan *plan)
{
	return UNLIKELY(constants.old_buckets) && old_find_seen(plan);
}

#endif
