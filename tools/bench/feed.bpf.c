// SPDX-License-Identifier: MIT
/*
 * BPF_PROG_TEST_RUN repeats a program over one buffer and never restores it, so from the second
 * repeat on a balancer would see its own output. The feeder writes a fresh packet of the next flow,
 * then tail-calls the program under test.
 */
#include <linux/bpf.h>

#include <bpf/bpf_endian.h>
#include <bpf/bpf_helpers.h>

#include "feed.h"

struct feed feed;

struct {
	__uint(type, BPF_MAP_TYPE_PROG_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, __u32);
} target SEC(".maps");

INLINE __be16 *field(__u8 *frame, __u64 offset)
{
	barrier_var(offset);
	return (__be16 *)(frame + (offset < FRAME_BYTES - 1 ? offset : 0));
}

INLINE void add_to_checksum(__be16 *checksum, __u32 added, __u16 zero)
{
	__u32 sum = (__u16) ~*checksum + added;

	sum = (sum & 0xffff) + (sum >> 16);
	*checksum = (__u16) ~(sum + (sum >> 16)) ?: zero;
}

INLINE void write_flow(__u8 *frame, __u32 flow)
{
	struct feed_fields at = feed.fields;
	struct client client = flow_client(flow);
	__be16 host = bpf_htons(client.host), port = bpf_htons(client.port), backend = 0;

	*field(frame, at.client_host) = host;
	*field(frame, at.client_port) = port;
	if (at.backend_host) {
		backend = bpf_htons(feed.backends[flow % MAX_REPLY_FLOWS]);
		*field(frame, at.backend_host) |= backend;
	}
	if (at.ip_checksum)
		add_to_checksum(field(frame, at.ip_checksum), host + backend, 0);
	add_to_checksum(field(frame, at.transport_checksum), host + backend + port,
			feed.zero_checksum);
}

INLINE __u64 *frame_of(const struct xdp_md *context, __u32 size)
{
	void *frame = (void *)(long)context->data;

	return frame + size <= (void *)(long)context->data_end ? frame : NULL;
}

SEC("xdp")
int feed_packet(struct xdp_md *context)
{
	__u64 *frame = frame_of(context, sizeof(*frame));

	/* Only the last run's verdict is reported, so this is the one witness of the others. */
	if (frame)
		feed.untouched += ((__u16 *)frame)[2] == ((__u16 *)feed.template)[2];

	/* Undoes the last run's encapsulation. Called every time, so that the floor pays too. */
	if (bpf_xdp_adjust_head(context, (int)(context->data_end - context->data) - FRAME_BYTES))
		return XDP_ABORTED;
	frame = frame_of(context, FRAME_BYTES);
	if (!frame)
		return XDP_ABORTED;
	__builtin_memcpy(frame, feed.template, FRAME_BYTES);
	write_flow((__u8 *)frame, feed_flow(feed.sequence++, feed.flow_mask));
	bpf_tail_call(context, &target, 0);
	return XDP_ABORTED;
}

/* The floor: what the feeder and the test run cost with no balancer behind them. */
SEC("xdp")
int bounce(struct xdp_md *context __attribute__((unused)))
{
	return XDP_TX;
}

char LICENSE[] SEC("license") = "Dual MIT/GPL";
