/* SPDX-License-Identifier: MIT */
/* The lookup stage of a mapped flow, which finds each of its two records from the other. */
#ifndef RINGLB_FLOW_MAPPED_H
#define RINGLB_FLOW_MAPPED_H

#include "plan.h"

/* The mapping of the request record in this place, or 0. */
INLINE __u32 place_mapping(const struct place *place)
{
	return record_mapping(table_record(TABLE_REQUESTS, place->position), place->word);
}

/* The link or the kept route of the copy in this place, or 0. */
INLINE __u32 place_extra(const struct place *place)
{
	const struct flow_record *copy = table_record(TABLE_REPLIES, place->position);

	return place->position != NOWHERE && copy ? READ_ONCE(copy->extra) : 0;
}

/* The port may still carry an older connection, which this client must not get to speak on. */
INLINE bool mapping_awaits_backend(__u32 mapping, enum flow_state state)
{
	return state == STATE_SYN_UNANSWERED ||
	       (state == STATE_ABORTED && mapping_has(mapping, MAPPING_HEADER_DUE));
}

/* For a request whose record has a mapping. False if that is no longer its own. */
VERIFIED_ONCE int look_up_mapped_copy(struct plan *plan)
{
	const struct backend_entry *backend =
		plan ? backend_at(record_backend(plan->request.word)) : NULL;

	if (!backend)
		return false;
	plan->seen = flow_as_seen(&plan->flow, backend, plan->mapping);

	const struct flow_key key = flow_key(&plan->seen);
	const struct hit copy = table_find(TABLE_REPLIES, key);

	plan->reply = (struct place){ key, copy.word, copy.position, .found = true };
	return copy_is_of(copy, record_backend(plan->request.word), plan->request.position);
}

/* The same for a reply whose copy has a link. It leaves the client in `plan->end`. */
VERIFIED_ONCE int look_up_original(struct plan *plan)
{
	if (!plan)
		return false;

	const __u32 link = place_extra(&plan->reply), id = record_backend(plan->reply.word);
	const struct backend_entry *backend = backend_at(id);
	struct flow_record *record = table_record(TABLE_REQUESTS, link_position(link));
	const struct flow_details *details = table_details(link_position(link));

	if (!is_link(link) || !backend || !record || !details)
		return false;

	const __u64 word = READ_ONCE(record->word), tail = READ_ONCE(*record_tail(record));
	struct translated_end *end = &plan->end;

	plan->request = (struct place){ .key.hash = word,
					.word = word,
					.position = (__s32)link_position(link),
					.found = true };
	plan->reply.found = true;

	const struct flow sent = { .client = details->client,
				   .ports = READ_ONCE(details->ports),
				   .ipv6 = plan->flow.ipv6 };

	*end = (struct translated_end){ sent.client, sent.client_port, tail >> 32 };
	/* The check does not match if a new flow is writing over the details. */
	if (record_backend(word) != id || flow_check(&sent) != (__u32)tail || !end->mapping ||
	    mapping_port(end->mapping) != plan->flow.client_port ||
	    (backend->port ?: sent.server_port) != plan->flow.server_port ||
	    !address_equal(mapping_address(end->mapping) ?: &end->address, &plan->flow.client))
		return false;
	plan->mapping = plan->end.mapping;
	return true;
}

#endif
