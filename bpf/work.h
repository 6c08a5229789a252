/* SPDX-License-Identifier: MIT */
/*
 * All that is known about the packet on the full road. It lives in a per-CPU map, because Linux 6.1
 * gives a whole chain of BPF calls 512 bytes of stack.
 */
#ifndef RINGLB_WORK_H
#define RINGLB_WORK_H

#include "flow_table.h"
#include "parse.h"

struct work {
	struct packet packet;
	__u64 source_mac;
	struct listed_service service;
	struct flow flow; /* from the client to the service */
	struct entry entry;
	struct flow side_flow; /* the key of a record in one of the other tables */
	struct entry side_entry;
	struct flow_details rehearsed_details;
	__u32 now;
	enum ground ground; /* of a request's backend */
};

/* A packet may interrupt a query. */
enum { WORK_OF_PACKET, WORK_OF_QUERY, WORK_OF_REHEARSAL, WORK_COUNT };

MAP(works, PERCPU_ARRAY, __u32, struct work, WORK_COUNT, 0);

/* Then nothing may be stored, counted or stamped; see rehearsal.h. */
INLINE bool work_is_rehearsal(const struct work *work)
{
	return UNLIKELY(work->entry.rehearsal);
}

/* Of the flow's record, to be changed. */
INLINE struct flow_details *work_details(struct work *work)
{
	struct flow_details *details = details_at(work->entry.position);

	if (!details || !work_is_rehearsal(work))
		return details;
	work->rehearsed_details = *details;
	return &work->rehearsed_details;
}

INLINE bool work_find(struct work *work)
{
	return table_find(&work->entry, TABLE_REQUESTS, &work->flow, work->now, false);
}

INLINE bool work_find_side(struct work *work, enum flow_table table)
{
	return table_find(&work->side_entry, table, &work->side_flow, work->now, false);
}

/* The side flow becomes the flow as its nat backend sees it. */
INLINE void work_key_by_backend(struct work *work, const struct target *target)
{
	work->side_flow = work->flow;
	work->side_flow.server = target->address;
	if (target->port)
		work->side_flow.server_port = target->port;
}

/* The reverse. */
INLINE void work_key_by_service(struct work *work, const struct target *target)
{
	work->flow = work->side_flow;
	work->flow.server = target->service_address;
	if (target->port)
		work->flow.server_port = target->service_port;
}

INLINE void work_key_by_client(struct work *work, __u16 service_id)
{
	work->side_flow = (struct flow){ .server_port = service_id, .ipv6 = work->flow.ipv6 };
	work->side_flow.client = work->flow.client;
}

#endif
