/* SPDX-License-Identifier: MIT */
/* The rewrites that differ in tc, where a packet may be many merged and the kernel must be told. */
#ifndef RINGLB_REWRITE_SKB_H
#define RINGLB_REWRITE_SKB_H

#include "abi/decision.h"
#include "rewrite/fragment.h"
#include "rewrite/mapping.h"
#include "rewrite/tunnel.h"

/*
 * Has the kernel cut a merged TCP packet into segments that are shorter by `excess`, as it could
 * neither fragment nor quote them. Making room lowers the segment size, and giving it back need not
 * raise it again.
 */
VERIFIED_ONCE int skb_shorten_segments(struct __sk_buff *skb, int excess)
{
	enum { MOST_ROOM = 4095, MOST_STEPS = 4 };

#pragma nounroll
	for (int i = 0; i < MOST_STEPS && excess > 0; i++, excess -= MOST_ROOM) {
		const int step = excess < MOST_ROOM ? excess : MOST_ROOM;

		if (bpf_skb_adjust_room(skb, step, BPF_ADJ_ROOM_MAC, 0) ||
		    bpf_skb_adjust_room(skb, -step, BPF_ADJ_ROOM_MAC, BPF_F_ADJ_ROOM_FIXED_GSO))
			return false;
	}
	return excess <= 0;
}

INLINE bool skb_write_tunnel(struct frame frame, const struct packet *packet,
			     const struct backend_entry *backend, struct tunnel_extras extras,
			     bool ipv6, enum mode mode)
{
	__be16 *type = frame_at(frame, 2 * ETH_ALEN, sizeof(*type) + tunnel_reach(ipv6, mode));

	if (!type)
		return false;
	*type = ethernet_type(ipv6);
	tunnel_write(type + 1, packet, backend, extras, ipv6, mode);
	return true;
}

/* The kernel would give every segment the same one. RFC 6935 lets a tunnel go without. */
INLINE void skb_omit_gue_checksum(struct frame frame)
{
	struct udp_header *udp =
		frame_at(frame, ETH_HLEN + sizeof(struct ipv6_header), sizeof(*udp));

	if (udp)
		udp->checksum = 0;
}

/* The kernel must know of the tunnel to segment a packet, and then refuses to let us fragment it.
 */
VERIFIED_ONCE int skb_encapsulate(struct __sk_buff *skb, const struct packet *packet, __u32 id,
				  __u32 fits)
{
	const struct frame frame = frame_of_skb(skb);
	const struct backend_entry *backend = backend_at(id);

	if (!packet || !backend)
		return false;

	const struct datagram *ip = &packet->ip;
	const bool ipv6 = backend->ipv6;
	const enum mode mode = backend->mode == MODE_GUE ? MODE_GUE : MODE_IPIP;
	const __u64 flags = BPF_F_ADJ_ROOM_FIXED_GSO |
			    (ipv6 ? BPF_F_ADJ_ROOM_ENCAP_L3_IPV6 : BPF_F_ADJ_ROOM_ENCAP_L3_IPV4) |
			    (mode == MODE_GUE ? BPF_F_ADJ_ROOM_ENCAP_L4_UDP : 0);
	int sum = 0;

	lower_ttl(frame, ip);
	if (tunnel_needs_inner_sum(backend) && !skb->gso_size)
		sum = packet->checksum_covers_all ? tunnel_implied_sum(frame, ip)
						  : payload_sum(skb, ip->offset, ip->length);
	if (sum < 0 ||
	    bpf_skb_adjust_room(
		    skb, (__s32)(mode_overhead(mode, ipv6) + tunnel_option_bytes(packet, ipv6)),
		    BPF_ADJ_ROOM_MAC, fits ? flags : 0))
		return false;

	const struct tunnel_extras extras = { tunnel_entropy(packet), (__u16)bpf_get_prandom_u32(),
					      (__u16)sum };

	if (!TUNNEL_SPECIALISED(backend, skb_write_tunnel, frame, packet, backend, extras))
		return false;
	if (tunnel_needs_inner_sum(backend) && skb->gso_size)
		skb_omit_gue_checksum(frame);
	return true;
}

VERIFIED_ONCE int skb_rewrite_bare(struct __sk_buff *skb, const struct packet *packet,
				   const struct translated_end *end, int decision)
{
	const struct backend_entry *backend = backend_at(decision_backend(decision));

	if (!packet || !end || !backend)
		return 0;
	if (end->mapping)
		skb_rewrite_mapped(skb, packet, end, decision & REPLY_FROM);
	if (!mapping_has(end->mapping, MAPPING_DIRECT))
		rewrite_bare(frame_of_skb(skb), packet, backend, decision & REPLY_FROM);
	return 0;
}

#endif
