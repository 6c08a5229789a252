/* SPDX-License-Identifier: MIT */
/*
 * Tells the daemon, while it asks, who sent a few of the packets that go to a backend. The choice
 * goes by the count that every packet makes anyway. Multiples of the golden ratio are evenly spread
 * along any stride, so clients that take turns are sampled as fairly as any.
 */
#ifndef RINGLB_COUNT_SAMPLING_H
#define RINGLB_COUNT_SAMPLING_H

#include "lib/maps.h"
#include "parse/parse.h"

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 1 << 20);
} samples SEC(".maps");

INLINE bool sample_is_due(const struct backend_entry *backend, __u32 count)
{
	return UNLIKELY(count * 0x9e3779b9U >> (32 - SAMPLE_CHANCE_BITS) < backend->sample_chance);
}

/* When nobody takes the samples, as after the daemon's death, the chance dwindles to nothing. */
VERIFIED_ONCE int sample_take(__u32 id, const struct ip_address *client, __u32 length)
{
	struct backend_entry *backend = backend_at(id);

	if (!backend || !client)
		return 0;

	struct sample *sample = bpf_ringbuf_reserve(&samples, sizeof(*sample), 0);

	if (!sample) {
		backend->sample_chance /= 2;
		return 0;
	}
	*sample = (struct sample){ *client, length, id, backend->sample_chance };
	bpf_ringbuf_submit(sample, BPF_RB_NO_WAKEUP);
	return 0;
}

/* For a frame that is ready to leave. Reading it again spares every other packet the registers. */
VERIFIED_ONCE int sample_frame(struct xdp_md *context, __u32 id, __u32 tunnel_bytes)
{
	const struct backend_entry *backend = backend_at(id);
	struct datagram ip;

	if (!backend)
		return 0;

	const __u32 offset =
		ETH_HLEN + (backend->hop.vlan ? VLAN_TAG_BYTES : 0) + at_most(tunnel_bytes, 0xff);

	if (!parse_ip(frame_of_xdp(context), offset, !address_is_ipv4(&backend->service_address),
		      &ip))
		return 0;

	const struct ip_address client = ip.source;

	return sample_take(id, &client, ip.length);
}

#endif
