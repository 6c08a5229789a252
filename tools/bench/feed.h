/* SPDX-License-Identifier: MIT */
/* What xdpbench and its feeder program share. */
#ifndef RINGLB_BENCH_FEED_H
#define RINGLB_BENCH_FEED_H

#include "abi/types.h"

enum {
	FRAME_BYTES = 80,
	FLOW_NUMBER_MASK = 0x7fffffff,
	MAX_REPLY_FLOWS = 1 << 16,
};

/* Offsets in the frame of the 16-bit fields that differ between flows; 0 for one that is absent. */
struct feed_fields {
	__u8 client_host, client_port, server_host, ip_checksum, transport_checksum;
};

/* Where a flow went. */
struct placement {
	__u16 backend;
	__u16 port; /* the source port that it got there */
};

struct feed {
	/* Copied over the packet before each run. The fields that differ are zero in it. */
	__u64 template[FRAME_BYTES / 8];
	struct feed_fields fields;
	__u16 zero_checksum; /* how the transport writes a checksum of zero */
	__u16 service_mask;
	bool replies, snat;
	__u32 flow_mask;
	__u32 sequence;
	__u32 untouched; /* runs that left the destination MAC as it was */
	struct placement placements[MAX_REPLY_FLOWS]; /* by flow, when the packets are replies */
};

struct client {
	__u16 host; /* the low bits of its address */
	__u16 port;
};

/* Flows come in random order, or the prefetcher would walk a table in the order it was filled. */
INLINE __u32 feed_flow(__u32 sequence, __u32 flow_mask)
{
	__u32 flow = sequence * 0x9e3779b1U;

	flow = (flow ^ flow >> 16) * 0x85ebca6bU;
	return (flow ^ flow >> 13) & flow_mask;
}

/* Scatters the flows over addresses and ports, one to one, so that no weak hash is flattered. */
INLINE struct client flow_client(__u32 flow)
{
	flow = flow * 0x2c1b3c6dU & FLOW_NUMBER_MASK;
	flow ^= flow >> 15;
	return (struct client){ .host = (__u16)flow, .port = 1024 + (flow >> 16) };
}

#endif
