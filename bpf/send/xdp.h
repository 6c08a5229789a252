/* SPDX-License-Identifier: MIT */
/* Rewrites, sends and counts in XDP, and punts to tc what XDP cannot send. */
#ifndef RINGLB_SEND_XDP_H
#define RINGLB_SEND_XDP_H

#include "count/sampling.h"
#include "rewrite/mapping.h"
#include "rewrite/proxy.h"
#include "send/refuse.h"

/*
 * Gives the packet a new Ethernet header, and returns the `room` bytes made between the two, from
 * where the verifier knows of `reach` bytes.
 */
INLINE void *xdp_reframe(struct frame frame, const struct datagram *ip, const struct hop *hop,
			 __u32 room, __u32 reach, bool ipv6)
{
	const __be16 vlan = hop->vlan;
	int shift = ip->offset - (int)(ETH_HLEN + room);

	if (UNLIKELY(vlan))
		shift -= VLAN_TAG_BYTES;
	if (reach || UNLIKELY(shift)) {
		if (bpf_xdp_adjust_head(frame.context, shift))
			return NULL;
		frame = frame_hold(frame);
	}

	__be16 *words = frame_at(frame, 0, ETH_HLEN + VLAN_TAG_BYTES + reach);

	if (!words)
		return NULL;
	__builtin_memcpy(__builtin_assume_aligned(words, 4), hop->macs, sizeof(hop->macs));
	words += 2 * ETH_ALEN / sizeof(*words);
	if (UNLIKELY(vlan)) {
		*words++ = bpf_htons(ETH_P_8021Q);
		*words++ = vlan;
	}
	*words++ = ethernet_type(ipv6);
	return words;
}

INLINE int xdp_verdict(struct xdp_md *context, const struct hop *hop)
{
	return LIKELY(hop->ifindex == context->ingress_ifindex)
		       ? XDP_TX
		       : (int)bpf_redirect(hop->ifindex, 0);
}

INLINE int xdp_failed(void)
{
	count_drop(DROP_rewrite_failed);
	return XDP_DROP;
}

/* This and the next are for a packet that fits its hop. */
INLINE int xdp_send_in_tunnel(struct frame frame, const struct packet *packet,
			      const struct backend_entry *backend, __u32 id, bool ipv6,
			      enum mode mode)
{
	const struct datagram *ip = &packet->ip;
	struct tunnel_extras extras = { .entropy = tunnel_entropy(packet) };

	lower_ttl(frame, ip);
	if (mode == MODE_GUE && ipv6)
		extras.inner_sum = tunnel_implied_sum(frame, ip);

	const __u32 overhead = mode_overhead(mode, ipv6) + tunnel_option_bytes(packet, ipv6);
	void *header =
		xdp_reframe(frame, ip, &backend->hop, overhead, tunnel_reach(ipv6, mode), ipv6);

	if (!header)
		return xdp_failed();

	const __u32 count = count_packet(id, ip->length, false);

	extras.serial = (__u16)count;
	tunnel_write(header, packet, backend, extras, ipv6, mode);
	if (sample_is_due(backend, count))
		sample_frame(frame.context, id, overhead);
	return xdp_verdict(frame.context, &backend->hop);
}

/* `client` is for the sample, and may be NULL if the packet still shows it. */
INLINE int xdp_send_rewritten(struct frame frame, const struct packet *packet,
			      const struct backend_entry *backend, __u32 id, const struct hop *hop,
			      bool is_reply, const struct ip_address *client)
{
	const struct datagram *ip = &packet->ip;

	if (!xdp_reframe(frame, ip, hop, 0, 0, ip->ipv6))
		return xdp_failed();

	const __u32 count = count_packet(id, ip->length, is_reply);

	if (!is_reply && sample_is_due(backend, count)) {
		if (client)
			sample_take(id, client, ip->length);
		else
			sample_frame(frame.context, id, 0);
	}
	return xdp_verdict(frame.context, hop);
}

/* Linux 6.1, and some drivers since, lose a redirected frame that spans several buffers. */
INLINE bool xdp_can_send(struct frame frame, const struct plan *plan)
{
	const struct datagram *ip = &plan->packet.ip;

	return ip->length <= plan->hop.room && route_excess(frame, plan) <= 0 &&
	       (plan->hop.ifindex == ((struct xdp_md *)frame.context)->ingress_ifindex ||
		frame_starts_with(frame, ip->offset + ip->length));
}

VERIFIED_ONCE int xdp_forward(struct xdp_md *context, const struct plan *plan, int decision)
{
	const struct frame frame = frame_of_xdp(context);
	const __u32 id = decision_backend(decision);
	const struct backend_entry *backend = backend_at(id);
	const bool is_reply = decision & REPLY_FROM;

	if (!plan || !backend)
		return xdp_failed();

	const struct packet *packet = &plan->packet;
	const bool in_tunnel = !is_reply && mode_is_tunnel(backend->mode);

	if (!xdp_can_send(frame, plan) || proxy_is_concerned(plan, decision) ||
	    (in_tunnel && tunnel_needs_inner_sum(backend) && !packet->checksum_covers_all))
		return punt_from_xdp(context, decision, route_excess(frame, plan) > 0);
	if (in_tunnel)
		return TUNNEL_SPECIALISED(backend, xdp_send_in_tunnel, frame, packet, backend, id);
	if (plan->end.mapping)
		xdp_rewrite_mapped(context, packet, &plan->end, is_reply);
	rewrite_bare(frame, packet, backend, is_reply);
	return xdp_send_rewritten(frame, packet, backend, id, &plan->hop, is_reply,
				  &packet->ip.source);
}

VERIFIED_ONCE int xdp_refuse(struct xdp_md *context, const struct plan *plan, int decision)
{
	return plan && refuse_or_answer(frame_of_xdp(context), plan, decision) ? XDP_TX : XDP_DROP;
}

INLINE int xdp_send(struct xdp_md *context, const struct plan *plan, int decision)
{
	if (decision == PASS)
		return XDP_PASS;
	return decision_forwards(decision) ? xdp_forward(context, plan, decision)
					   : xdp_refuse(context, plan, decision);
}

#endif
