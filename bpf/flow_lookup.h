/* SPDX-License-Identifier: MIT */
/*
 * Finds a flow's record. Steady packets go by the tag alone, and all others check whose it is.
 *
 * Flows with one tag and one pair of buckets are namesakes. Each gets a record of its own, and
 * neither is steady while the other is there.
 */
#ifndef RINGLB_FLOW_LOOKUP_H
#define RINGLB_FLOW_LOOKUP_H

#include "maps.h"

enum { NOWHERE = -1 };

#define TAG_MASK (~0ULL << RECORD_TAG_SHIFT)

/* A record as it was read, and where. */
struct entry {
	__u64 hash;
	__u64 record;
	__s32 position;
	__u16 namesake; /* its backend, or 0 */
	__u8 table;	/* enum flow_table */
	bool rehearsal; /* records change only here, and not in the table */
};

INLINE __u64 *record_at(__u32 index, __u32 lane)
{
	union flow_line *line = array_at(&flows, index);

	return line ? &line->records[lane] : NULL;
}

INLINE struct flow_details *details_in(void *map, __u32 buckets, __u32 position)
{
	union flow_line *line = array_at(map, details_line(position, buckets));

	return line ? &line->details[position % 2] : NULL;
}

INLINE struct flow_details *details_at(__u32 position)
{
	return details_in(&flows, constants.buckets, position);
}

INLINE bool is_reply_from(const struct target *target, const struct ip_address *source)
{
	return target->mode == MODE_NAT && address_equal(&target->address, source);
}

/* A reply copy has no details, but serves any flow to its backend. A client's is only a hint. */
INLINE bool record_is_of(const struct flow *flow, enum flow_table table, __u64 record,
			 const struct flow_details *details)
{
	const struct target *target = array_at(&targets, record_backend(record));

	if (table != TABLE_REQUESTS)
		return table == TABLE_CLIENTS || (target && is_reply_from(target, &flow->server));
	return target && details && details->client_port == flow->client_port &&
	       details->server_port == flow->server_port &&
	       address_equal(&details->client, &flow->client) &&
	       address_equal(&target->service_address, &flow->server) &&
	       target->protocol == flow->protocol;
}

/* Replies need none of this: even a steady one is checked against its backend's address. */
INLINE void table_note_namesake(struct entry *entry, __u64 *place, __u64 record)
{
	if (entry->table != TABLE_REQUESTS)
		return;
	entry->namesake = record_backend(record);
	if (!entry->rehearsal)
		__sync_val_compare_and_swap(place, record, record_never_steady(record));
}

/* What a scan looks for: a record that equals `wanted` under `mask`, and is `flow`'s if given. */
struct search {
	void *map;
	__u32 buckets;
	__u64 wanted, mask;
	const struct flow *flow;
};

/* Without a loop, so that the waits for a flow's two buckets overlap. */
INLINE bool bucket_has_tag(const struct entry *entry, struct search search, bool second)
{
	const union flow_line *line = array_at(
		search.map, bucket_line(entry->table, entry->hash, second, search.buckets));
	__u64 below = 0;

	if (!line)
		return false;
#pragma unroll
	for (__u32 lane = 0; lane < BUCKET_RECORDS; lane++)
		below |= ((READ_ONCE(line->records[lane]) ^ entry->hash) >> RECORD_TAG_SHIFT) - 1;
	return (__s64)below < 0;
}

/* Without a flow it stops at the first match, and returns its place. */
INLINE __u64 *bucket_scan(struct entry *entry, struct search search, bool second)
{
	const __u32 index = bucket_line(entry->table, entry->hash, second, search.buckets);
	union flow_line *line = array_at(search.map, index);

#pragma nounroll
	for (__u32 step = 0; line && step < BUCKET_RECORDS; step++) {
		const __u32 lane = (bucket_lane(entry->hash) + step) % BUCKET_RECORDS;
		const __u32 position = index * BUCKET_RECORDS + lane;
		const __u64 record = READ_ONCE(line->records[lane]);

		if ((record ^ search.wanted) & search.mask || !record)
			continue;
		if (search.flow &&
		    !record_is_of(search.flow, entry->table, record,
				  details_in(search.map, search.buckets, position))) {
			table_note_namesake(entry, &line->records[lane], record);
		} else if (entry->position == NOWHERE) {
			entry->record = record;
			entry->position = (__s32)position;
			if (!search.flow)
				return &line->records[lane];
		}
	}
	return NULL;
}

/* In the order that insertion prefers. */
INLINE __u64 *table_scan(struct entry *entry, struct search search)
{
	return bucket_scan(entry, search, false) ?: bucket_scan(entry, search, true);
}

/* The backend of a flow whose record needs no bookkeeping for an ordinary packet; else 0. */
INLINE __u32 table_steady_backend(enum flow_table table, __u64 hash, __u8 protocol, __u64 mask,
				  __u32 now)
{
	const enum flow_state state =
		protocol == IPPROTO_TCP ? STATE_TCP_ESTABLISHED : STATE_UDP_ESTABLISHED;
	const __u64 wanted = record_make(hash, state, 0, now);
	struct entry entry = { .hash = hash, .position = NOWHERE, .table = table };
	/* Most flows are in the very first place, which is worth a look without the loop. */
	__u64 *place =
		record_at(bucket_line(table, hash, false, constants.buckets), bucket_lane(hash));

	if (UNLIKELY(!place))
		return 0;
	entry.record = READ_ONCE(*place);
	if (UNLIKELY((entry.record ^ wanted) & mask))
		place = table_scan(
			&entry, (struct search){ &flows, constants.buckets, wanted, mask, NULL });
	if (UNLIKELY(!place))
		return 0;
	/* Within an epoch only the lowest bits of the time change, and no state hangs on them. */
	if (UNLIKELY((__u8)entry.record != (__u8)wanted))
		*(volatile __u8 *)place = (__u8)wanted;
	return record_backend(entry.record);
}

/*
 * Fills in `entry`, with NOWHERE if there is no record. True if there is one and it counts. `old`
 * looks in the table that a resize is emptying.
 */
VERIFIED_ONCE int table_find(struct entry *entry, __u32 table, const struct flow *flow, __u32 now,
			     __u32 old)
{
	if (!entry || !flow)
		return false;
	*entry = (struct entry){ .hash = secret_hash(flow),
				 .position = NOWHERE,
				 .table = table,
				 .rehearsal = entry->rehearsal };

	struct search search = { &flows, constants.buckets, entry->hash, TAG_MASK, flow };

	if (constants.old_buckets && old) {
		search.map = &old_flows;
		search.buckets = constants.old_buckets;
	}
	if (bucket_has_tag(entry, search, false) || bucket_has_tag(entry, search, true))
		table_scan(entry, search);
	return entry->position != NOWHERE &&
	       record_is_remembered(entry->record, now, &settings.lifetimes);
}

#endif
