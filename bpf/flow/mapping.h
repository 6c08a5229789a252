/* SPDX-License-Identifier: MIT */
/*
 * Reads a flow's mapping, and the rules for new ones. Either of a mapped flow's records may have
 * been evicted or taken over alone, so a mapping holds only while both agree.
 */
#ifndef RINGLB_FLOW_MAPPING_H
#define RINGLB_FLOW_MAPPING_H

#include "abi/mapping.h"
#include "flow/lookup.h"

/* Pinned. An address keeps its index while any mapping has it. */
MAP(snat_sources, ARRAY, __u32, struct ip_address, SNAT_SOURCES, 0);

struct snat_rule snat_rules[BACKEND_IDS];

INLINE const struct snat_rule *snat_rule_of(__u32 id)
{
	OPAQUE(id);
	return &snat_rules[id % BACKEND_IDS];
}

/* NULL if the client's address stays. */
INLINE const struct ip_address *mapping_address(__u32 mapping)
{
	return mapping_source(mapping) ? array_at(&snat_sources, mapping_source(mapping)) : NULL;
}

INLINE struct flow flow_as_seen(const struct flow *flow, const struct backend_entry *backend,
				__u32 mapping)
{
	return flow_mapped(flow, backend, mapping, mapping_address(mapping));
}

/* The mapping of a request record with this word, or 0. */
INLINE __u32 record_mapping(const struct flow_record *record, __u64 word)
{
	const __u32 extra = record ? READ_ONCE(record->extra) : 0;

	if (LIKELY(!extra))
		return 0;

	const struct backend_entry *backend = backend_at(record_backend(word));

	return backend && backend->mode == MODE_NAT ? extra : 0;
}

/* Whether the copy, which may be none, is that of the request record at this position. */
INLINE bool copy_is_of(struct hit copy, __u32 id, __u32 position)
{
	return copy.record && record_backend(copy.word) == id &&
	       link_leads_to(READ_ONCE(copy.record->extra), position);
}

VERIFIED_ONCE int mapping_is_held(__u32 mapping, __u32 id, __u32 position)
{
	const struct backend_entry *backend = backend_at(id);
	const struct flow_details *details = table_details(position);

	if (!backend || !details)
		return false;

	struct flow flow = flow_from_details(details, backend, mapping);

	flow = flow_as_seen(&flow, backend, mapping);
	return copy_is_of(table_find(TABLE_REPLIES, flow_key(&flow)), id, position);
}

#endif
