// SPDX-License-Identifier: MIT
/*
 * BPF_PROG_TEST_RUN repeats a program over one buffer and never restores it, so from the second
 * repeat on a balancer would see its own output. The feeder writes a fresh packet of the next flow,
 * then tail-calls the program under test.
 */
#include <linux/bpf.h>
#include <linux/if_ether.h>

#include <bpf/bpf_endian.h>
#include <bpf/bpf_helpers.h>

#include "life.h"

struct feed feed;
struct life_feed life;

struct {
	__uint(type, BPF_MAP_TYPE_PROG_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, __u32);
} target SEC(".maps");

INLINE void *bytes_at(const struct xdp_md *context, __u8 offset, __u32 size)
{
	void *at = (void *)(long)context->data + offset;

	return at + size <= (void *)(long)context->data_end ? at : NULL;
}

INLINE void fill_field(const struct xdp_md *context, __u8 offset, __be16 value)
{
	__be16 *field = bytes_at(context, offset, sizeof(*field));

	if (offset && field)
		*field |= value;
}

INLINE void add_to_checksum(const struct xdp_md *context, __u8 offset, __u32 sum, __u16 zero)
{
	__sum16 *checksum = bytes_at(context, offset, sizeof(*checksum));

	if (!offset || !checksum)
		return;
	sum += *checksum ^ 0xffff;
	sum = (sum & 0xffff) + (sum >> 16);
	*checksum = (__u16) ~(sum + (sum >> 16)) ?: zero;
}

INLINE void write_flow(const struct xdp_md *context, struct feed_fields at, struct client client,
		       __be16 server)
{
	__be16 host = bpf_htons(client.host), port = bpf_htons(client.port);

	fill_field(context, at.client_host, host);
	fill_field(context, at.client_port, port);
	fill_field(context, at.server_host, server);
	add_to_checksum(context, at.ip_checksum, host + server, 0);
	add_to_checksum(context, at.transport_checksum, host + server + port, feed.zero_checksum);
}

/* Puts the template in the place of the last run's output. */
INLINE bool write_template(struct xdp_md *context, const __u64 *template)
{
	const __u16 *mac = bytes_at(context, 0, ETH_ALEN);
	__u64 *frame;

	/* Only the last run's verdict is reported, so this is the one witness of the others. */
	if (mac)
		feed.untouched += mac[2] == ((const __u16 *)template)[2];

	/* Undoes the last run's encapsulation. Called every time, so that the floor pays too. */
	if (bpf_xdp_adjust_head(context, (int)(context->data_end - context->data) - FRAME_BYTES))
		return false;
	frame = bytes_at(context, 0, FRAME_BYTES);
	if (!frame)
		return false;
	__builtin_memcpy(frame, template, FRAME_BYTES);
	return true;
}

SEC("xdp")
int feed_packet(struct xdp_md *context)
{
	if (!write_template(context, feed.template))
		return XDP_ABORTED;

	const __u32 flow = feed_flow(feed.sequence++, feed.flow_mask);
	const struct client client = flow_client(flow);

	if (feed.replies) {
		const struct placement placement = feed.placements[flow % MAX_REPLY_FLOWS];

		write_flow(context, feed.fields,
			   feed.snat ? (struct client){ .port = placement.port } : client,
			   bpf_htons(placement.backend));
	} else {
		write_flow(context, feed.fields, client,
			   bpf_htons(client.host & feed.service_mask));
	}
	bpf_tail_call(context, &target, 0);
	return XDP_ABORTED;
}

/* Reads from the last run's output where that packet went. Replies must come from there. */
INLINE void note_backend(const struct xdp_md *context)
{
	const __be16 *seen = bytes_at(context, life.backend_offset, sizeof(*seen));
	__be16 *backend = &life.backends[life.last.lane % LANES];

	if (!seen || life.phases[life.last.phase % MAX_LIFE].reply)
		return;
	if (life.last.phase) {
		life.moved += *seen != *backend;
		return;
	}
	*backend = *seen;

	/* In IPv4 the source port follows the destination address. */
	const __be16 *port =
		feed.snat ? bytes_at(context, life.backend_offset + sizeof(*seen), sizeof(*port))
			  : NULL;

	if (port)
		life.ports[life.last.lane % LANES] = bpf_ntohs(*port);
}

SEC("xdp")
int feed_connection(struct xdp_md *context)
{
	const struct life_step step = life_step_at(life.position++, life.bits);
	const struct phase *phase = &life.phases[step.phase % MAX_LIFE];

	note_backend(context);
	life.last = step;
	life.opened += !step.phase;
	if (!write_template(context, phase->template))
		return XDP_ABORTED;
	write_flow(context, phase->fields,
		   feed.snat && phase->reply ? (struct client){ .port = life.ports[step.lane] }
					     : flow_client(step.flow),
		   phase->reply ? life.backends[step.lane] : 0);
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
