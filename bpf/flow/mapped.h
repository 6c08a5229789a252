/* SPDX-License-Identifier: MIT */
/* The lookup stage of a mapped flow, which puts in the plan what flow/mapping.h finds. */
#ifndef RINGLB_FLOW_MAPPED_H
#define RINGLB_FLOW_MAPPED_H

#include "plan.h"

/* Of a request's place, or 0. */
INLINE __u32 place_mapping(const struct place *place)
{
	return record_mapping(table_record(TABLE_REQUESTS, place->position), place->word);
}

/* Of a copy's place. */
INLINE __u32 place_extra(const struct place *place)
{
	const struct flow_record *copy = table_record(TABLE_REPLIES, place->position);

	return place->position != NOWHERE && copy ? READ_ONCE(copy->extra) : 0;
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
	return copy_is_of(copy, plan->request.word, plan->request.position);
}

/* The same for a reply whose copy has a link. */
VERIFIED_ONCE int look_up_original(struct plan *plan)
{
	const struct backend_entry *backend =
		plan ? backend_at(record_backend(plan->reply.word)) : NULL;

	if (!backend)
		return false;

	const __u32 link = place_extra(&plan->reply);
	const struct original original =
		link_follow(link, &plan->flow, record_backend(plan->reply.word), backend);

	if (!is_link(link) || !original.details)
		return false;
	plan->request = (struct place){ .key.hash = original.word,
					.word = original.word,
					.position = (__s32)link_position(link),
					.found = true };
	plan->reply.found = true;
	plan->mapping = original.mapping;
	plan->end =
		(struct translated_end){ original.client, original.client_port, original.mapping };
	return true;
}

#endif
