/* SPDX-License-Identifier: MIT */
/*
 * The order of packets when whole connections are timed, shared by xdpbench and its feeder.
 *
 * Packets go to LANES lanes in turn, and each lane carries one connection after another. The lanes
 * are staggered, so any stretch of traffic has every phase of a connection in equal parts. A UDP
 * query, with its reply if there is one, counts as a connection.
 */
#ifndef RINGLB_BENCH_LIFE_H
#define RINGLB_BENCH_LIFE_H

#include "feed.h"

enum { LANES = 4096, MAX_LIFE = 64 };

/* One packet of a connection. The fields that differ between flows are zero in the template. */
struct phase {
	__u64 template[FRAME_BYTES / 8];
	struct feed_fields fields;
	bool reply;
};

struct life_step {
	__u32 flow;
	__u16 lane, phase;
};

struct life_feed {
	__u64 position;		/* of the next packet */
	struct life_step last;	/* the packet before it */
	__u32 bits;		/* a connection has 2^bits packets */
	__u32 opened;		/* connections */
	__u32 moved;		/* packets that did not follow the first of their connection */
	__u8 backend_offset;	/* of 16 bits that tell the backend in an output frame */
	__be16 backends[LANES]; /* those bits, for each lane's connection */
	__u16 ports[LANES];	/* its source port there, under source NAT */
	struct phase phases[MAX_LIFE];
};

INLINE struct life_step life_step_at(__u64 position, __u32 bits)
{
	const __u32 life = 1U << bits, lane = position % LANES;
	const __u64 step = position / LANES + (lane & (life - 1));

	/* A peer keeps its table from case to case, so each length has flow numbers of its own. */
	return (struct life_step){ .flow = (life << 24) + (step >> bits) * LANES + lane,
				   .lane = lane,
				   .phase = step & (life - 1) };
}

#endif
