/* SPDX-License-Identifier: MIT */
/* Finds a flow's record, and writes nothing. Every `table` is a constant in its caller. */
#ifndef RINGLB_FLOW_LOOKUP_H
#define RINGLB_FLOW_LOOKUP_H

#include "lib/maps.h"

/* The daemon sets the size. */
MAP(flows, ARRAY, __u32, union flow_block, 1, BPF_F_MMAPABLE);

struct flow_key {
	__u64 hash;
	__u32 check;
};

enum { NOWHERE = -1 };

/* Where a flow's record is, or is to go. */
struct place {
	struct flow_key key;
	__u64 word;	 /* as it was read; another flow's if this is room that was found */
	__s32 position;	 /* or NOWHERE */
	bool found;	 /* it is this flow's, and still remembered */
	bool evicts;	 /* it is another's, and still remembered */
	__u8 open, live; /* the records in its bucket, if this is room that was found; else 0 */
};

INLINE struct flow_key flow_key(const struct flow *flow)
{
	return (struct flow_key){ flow_hash(&settings.secret, flow), flow_check(flow) };
}

/* What a client is known by in TABLE_CLIENTS. */
INLINE struct flow flow_of_client(const struct flow *flow, __u16 service_id)
{
	return (struct flow){ .client = flow->client,
			      .server_port = service_id,
			      .ipv6 = flow->ipv6 };
}

/* The `size` bytes at a multiple of that size. */
INLINE void *table_bytes(__u64 offset, __u32 size)
{
	void *block = array_at(&flows, offset / sizeof(union flow_block));

	return block ? block + (offset & (sizeof(union flow_block) - size)) : NULL;
}

INLINE __u32 table_stride(enum flow_table table)
{
	return table == TABLE_CLIENTS ? sizeof(__u64) : sizeof(struct flow_record);
}

INLINE void *table_bucket(enum flow_table table, __u32 bucket)
{
	if (table != TABLE_CLIENTS)
		return array_at(&flows, table * constants.buckets + bucket);
	return table_bytes(word_offset(table, (__u64)bucket * BUCKET_RECORDS, constants.buckets),
			   BUCKET_RECORDS * sizeof(__u64));
}

/* Of a client's record, only the word is there. */
INLINE struct flow_record *table_record(enum flow_table table, __u32 position)
{
	void *bucket = table_bucket(table, position / BUCKET_RECORDS);

	return bucket ? bucket + position % BUCKET_RECORDS * table_stride(table) : NULL;
}

INLINE struct flow_details *table_details(__u32 position)
{
	return table_bytes(details_offset(position, constants.buckets),
			   sizeof(struct flow_details));
}

INLINE __u32 home_position(__u64 hash)
{
	return bucket_of(hash, false, constants.buckets) * BUCKET_RECORDS + home_lane(hash);
}

INLINE struct flow_record *table_home(enum flow_table table, __u64 hash)
{
	void *bucket = table_bucket(table, bucket_of(hash, false, constants.buckets));

	return LIKELY(bucket) ? bucket + home_lane(hash) * table_stride(table) : NULL;
}

INLINE bool record_is_of(const struct flow_record *record, enum flow_table table,
			 struct flow_key key)
{
	return (table == TABLE_CLIENTS || READ_ONCE(record->check) == key.check) &&
	       record_has_tag(READ_ONCE(record->word), key.hash);
}

INLINE __s32 bucket_find(enum flow_table table, struct flow_key key, bool second)
{
	const __u32 number = bucket_of(key.hash, second, constants.buckets);
	const void *bucket = table_bucket(table, number);

	if (!bucket)
		return NOWHERE;
#pragma unroll
	for (__u32 lane = 0; lane < BUCKET_RECORDS; lane++)
		if (UNLIKELY(record_is_of(bucket + lane * table_stride(table), table, key)))
			return (__s32)(number * BUCKET_RECORDS + lane);
	return NOWHERE;
}

/* A flow's record, remembered or not, with its word as it was when it was seen to be that flow's.
 */
struct hit {
	struct flow_record *record; /* or NULL */
	__u64 word;
	__s32 position;
};

#define NO_HIT ((struct hit){ .position = NOWHERE })

/* Another flow may take the place at any moment, so the word is read once. */
INLINE struct hit hit_at(struct flow_record *record, __s32 position, __u64 hash)
{
	const __u64 word = READ_ONCE(record->word);

	return LIKELY(record_has_tag(word, hash)) ? (struct hit){ record, word, position } : NO_HIT;
}

/* Looks only in the cache line of the flow's home lane, where most records are. */
INLINE struct hit table_find_near(enum flow_table table, struct flow_key key)
{
	enum { LINE_RECORDS = BUCKET_RECORDS / 2 };
	const __u32 number = bucket_of(key.hash, false, constants.buckets);
	union flow_block *bucket = table_bucket(table, number);
	__u64 lane = home_lane(key.hash);

	if (UNLIKELY(!bucket || table == TABLE_CLIENTS))
		return NO_HIT;
	if (UNLIKELY(READ_ONCE(bucket->records[lane].check) != key.check)) {
		const struct flow_record *line = &bucket->records[lane &= LINE_RECORDS];

		/* Without a branch, as none could be predicted. */
#pragma unroll
		for (__u32 i = 1; i < LINE_RECORDS; i++)
			lane += i * is_negative((__s64)(READ_ONCE(line[i].check) ^ key.check) - 1);
		lane %= BUCKET_RECORDS;
		if (UNLIKELY(READ_ONCE(bucket->records[lane].check) != key.check))
			return NO_HIT;
	}
	return hit_at(&bucket->records[lane], (__s32)(number * BUCKET_RECORDS + lane), key.hash);
}

INLINE struct hit table_find(enum flow_table table, struct flow_key key)
{
	const struct hit near = table_find_near(table, key);

	if (LIKELY(near.record))
		return near;

	__s32 position = bucket_find(table, key, false);

	if (position == NOWHERE)
		position = bucket_find(table, key, true);
	OPAQUE(position);

	struct flow_record *record = position == NOWHERE ? NULL : table_record(table, position);

	return record ? hit_at(record, position, key.hash) : NO_HIT;
}

/* Returns `place->found`. */
INLINE bool table_look_up_key(struct place *place, enum flow_table table, struct flow_key key,
			      __u32 now)
{
	const struct hit hit = table_find(table, key);

	place->key = key;
	place->word = hit.word;
	place->position = hit.position;
	place->evicts = false;
	place->open = place->live = 0;
	return place->found =
		       hit.record && record_is_remembered(hit.word, now, &settings.lifetimes);
}

INLINE bool table_look_up(struct place *place, enum flow_table table, const struct flow *flow,
			  __u32 now)
{
	return table_look_up_key(place, table, flow_key(flow), now);
}

/*
 * BPF has no prefetch, but loads that nothing depends on wait for memory side by side. This reads
 * each line that a search for the flow may need.
 */
INLINE void table_prefetch(enum flow_table table, __u64 hash)
{
	const union flow_block *first =
		table_bucket(table, bucket_of(hash, false, constants.buckets));
	const union flow_block *second =
		table_bucket(table, bucket_of(hash, true, constants.buckets));

	if (!first || !second)
		return;
	READ_ONCE(first->records[0].check);
	READ_ONCE(first->records[BUCKET_RECORDS - 1].check);
	READ_ONCE(second->records[0].check);
	READ_ONCE(second->records[BUCKET_RECORDS - 1].check);
}

INLINE void details_prefetch(__u64 hash)
{
	const struct flow_details *details = table_details(home_position(hash));

	if (details)
		READ_ONCE(details->return_route);
}

#endif
