/* SPDX-License-Identifier: MIT */
/*
 * Finds what the client's end of a nat packet becomes. A decision has no room for that, so it is
 * looked up again for every packet that takes the slow path, and kept for its later fragments.
 */
#ifndef RINGLB_ROUTE_TRANSLATION_H
#define RINGLB_ROUTE_TRANSLATION_H

#include "flow/request.h"
#include "match/fragments.h"

MAP(fragment_ends, LRU_HASH, struct fragment_key, struct translated_end, 16384, 0);

VERIFIED_ONCE int translation_of_fragment(struct plan *plan)
{
	if (!plan)
		return 0;

	const struct fragment_key key = fragment_key(&plan->packet.ip);

	if (plan->packet.kind == PACKET_LATER_FRAGMENT) {
		const struct translated_end *first = bpf_map_lookup_elem(&fragment_ends, &key);

		if (first)
			plan->end = *first;
		return 0;
	}

	const struct translated_end end = plan->end; /* Linux 6.1 wants a value on the stack */

	return (int)(end.mapping ? bpf_map_update_elem(&fragment_ends, &key, &end, BPF_ANY)
				 : bpf_map_delete_elem(&fragment_ends, &key));
}

VERIFIED_ONCE int translation_of_request(struct plan *plan, __u32 id)
{
	if (!plan)
		return false;
	packet_flow(&plan->packet, false, &plan->flow);
	table_look_up(&plan->request, TABLE_REQUESTS, &plan->flow, plan->now);
	/* Without its record, a segment could bring a PROXY header of the client's making. */
	if (plan->request.position == NOWHERE || record_backend(plan->request.word) != id)
		return !snat_rule_of(id)->proxy_protocol;
	plan->mapping = place_mapping(&plan->request);
	return true;
}

VERIFIED_ONCE int translation_of_reply(struct plan *plan)
{
	if (!plan)
		return false;
	packet_flow(&plan->packet, true, &plan->flow);
	table_look_up(&plan->reply, TABLE_REPLIES, &plan->flow, plan->now);
	return true;
}

/* Fills in `plan->end`, and leaves the places of the flow's records. False if its mapping is lost.
 */
INLINE bool translation_find(struct plan *plan, int decision)
{
	const bool has_ports = plan->packet.kind != PACKET_LATER_FRAGMENT;

	plan->mapping = plan->end.mapping = 0;
	if (!is_nat(decision_backend(decision)))
		return true;
	if (has_ports && decision & REPLY_FROM) {
		translation_of_reply(plan);
		if (is_link(place_extra(&plan->reply)) && !look_up_original(plan))
			return false;
	} else if (has_ports) {
		if (!translation_of_request(plan, decision) ||
		    (plan->mapping && !look_up_mapped_copy(plan)))
			return false;
		if (plan->mapping)
			plan->end =
				(struct translated_end){ plan->seen.client, plan->seen.client_port,
							 plan->mapping };
	}
	if (UNLIKELY(!has_ports || plan->packet.ip.more_fragments))
		translation_of_fragment(plan);
	return true;
}

#endif
