// SPDX-License-Identifier: MIT
/*
 * A small IPIP balancer with no flow table and a choice of faults, which the benchmark must refuse.
 * bench.bats sets the fault and the size of the pool through the `settings` map.
 */
#include <linux/bpf.h>
#include <linux/if_ether.h>
#include <linux/in.h>
#include <linux/ip.h>

#include <bpf/bpf_endian.h>
#include <bpf/bpf_helpers.h>

#include "abi/types.h"

/* bench.bats lists these in the same order. */
enum fault {
	NONE,
	CHECKSUM,
	PAYLOAD,
	NEXT_HOP,
	HALF_POOL,
	RANDOM_BACKEND,
	DROPS_WHEN_TIMED,
	MOVES_FIN,
	DAMAGES_FIN,
	DROPS_TIMED_FIN
};

/* The packets that open 1024 flows. */
enum { OPENING_PACKETS = 3 * 1024 };
/* The FINs that are sent one at a time before connections of 8 packets come at full speed. */
enum { OPENING_FINS = 1024 };
enum { TCP_FLAGS_OFFSET = 13, TCP_FLAG_FIN = 1 };

struct settings {
	__u8 fault, backends;
	__u16 packets;
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct settings);
} settings SEC(".maps");

struct tunnel_frame {
	struct ethhdr ethernet;
	struct iphdr outer, inner;
	__u8 transport[24];
} __attribute__((packed));

INLINE __u32 choose_backend(const struct settings *now, __be32 client)
{
	__u32 hash = now->fault == RANDOM_BACKEND ? bpf_get_prandom_u32() : bpf_ntohl(client);

	return 1 + hash % (now->fault == HALF_POOL ? now->backends / 2 : now->backends);
}

INLINE struct iphdr outer_header(__u16 inner_size, __u32 backend)
{
	struct iphdr header = {
		.version = 4,
		.ihl = sizeof(header) / 4,
		.tot_len = bpf_htons(sizeof(header) + inner_size),
		.ttl = 64,
		.protocol = IPPROTO_IPIP,
	};
	__u32 sum = 0;

	header.daddr = bpf_htonl(0xcb007100 + backend);
	for (__u32 i = 0; i < sizeof(header) / 2; i++)
		sum += ((__u16 *)&header)[i];
	sum = (sum & 0xffff) + (sum >> 16);
	header.check = ~(sum + (sum >> 16));
	return header;
}

SEC("xdp")
int faulty_balancer(struct xdp_md *context)
{
	__u32 first = 0;
	struct settings *now = bpf_map_lookup_elem(&settings, &first);
	struct tunnel_frame *frame;

	if (!now || (now->fault == DROPS_WHEN_TIMED && ++now->packets == OPENING_PACKETS + 5))
		return XDP_DROP;
	if (bpf_xdp_adjust_head(context, -(int)sizeof(struct iphdr)))
		return XDP_DROP;
	frame = (void *)(long)context->data;
	if ((void *)(frame + 1) > (void *)(long)context->data_end)
		return XDP_DROP;

	const bool fin = frame->inner.protocol == IPPROTO_TCP &&
			 frame->transport[TCP_FLAGS_OFFSET] & TCP_FLAG_FIN;

	if (fin && now->fault == DROPS_TIMED_FIN && ++now->packets == OPENING_FINS + 5) {
		bpf_xdp_adjust_head(context, sizeof(struct iphdr));
		return XDP_DROP;
	}
	frame->ethernet = (struct ethhdr){
		.h_dest = { 2, 0, 0, 0, 0, now->fault == NEXT_HOP ? 0xfd : 0xfe },
		.h_source = { 2, 0, 0, 0, 0, 1 },
		.h_proto = bpf_htons(ETH_P_IP),
	};
	frame->outer = outer_header(
		bpf_ntohs(frame->inner.tot_len),
		choose_backend(now, frame->inner.saddr + (fin && now->fault == MOVES_FIN)));
	frame->outer.check ^= now->fault == CHECKSUM || (fin && now->fault == DAMAGES_FIN);
	frame->transport[sizeof(frame->transport) - 1] ^= now->fault == PAYLOAD;
	return XDP_TX;
}

char LICENSE[] SEC("license") = "Dual MIT/GPL";
