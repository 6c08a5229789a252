/* SPDX-License-Identifier: MIT */
/* Looks a flow up in its service's ring table. */
#ifndef RINGLB_MATCH_RING_H
#define RINGLB_MATCH_RING_H

#include "abi/service_table.h"
#include "lib/maps.h"

struct ring_table_map {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(struct ring_table));
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY_OF_MAPS);
	__uint(max_entries, UNUSED_TABLE + 1);
	__type(key, __u32);
	__array(values, struct ring_table_map);
} tables SEC(".maps");

struct slot {
	__u16 owner, previous;
	bool contested;
};

INLINE const struct ring_table *ring_table_at(__u32 table_id)
{
	void *map = array_at(&tables, table_id);

	return map ? array_at(map, 0) : NULL;
}

INLINE struct slot match_slot_in(__u32 table_id, const struct service_entry *service,
				 const struct flow *flow)
{
	__u64 index = flow_slot(&settings.ring_key, flow, service->flags & SERVICE_BY_CLIENT);

	OPAQUE(index);

	const struct ring_table *table = ring_table_at(table_id);

	if (UNLIKELY(!table))
		return (struct slot){ .contested = true };
	index %= RING_SLOTS;

	const struct ring_slot slot = table->slots[index];

	return (struct slot){ slot.owner, UNLIKELY(slot.contested) ? table->previous[index] : 0,
			      slot.contested };
}

INLINE struct slot match_slot(const struct service_entry *service, const struct flow *flow)
{
	return match_slot_in(service->id, service, flow);
}

/* Where a packet in mid-connection goes when it has no record. */
INLINE __u32 slot_fallback(struct slot slot)
{
	return slot.previous ? slot.previous : slot.owner;
}

#endif
