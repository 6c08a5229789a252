/* SPDX-License-Identifier: MIT */
/* Sends a packet on from XDP, and holds the rules on size and TTL that tc applies as well. */
#ifndef RINGLB_FORWARD_H
#define RINGLB_FORWARD_H

#include "nat.h"
#include "path_mtu.h"
#include "sampling.h"
#include "tunnel.h"

INLINE bool forward_expires(const struct datagram *ip, const struct target *target, bool is_reply)
{
	return ip->ttl <= 1 && (is_reply || target->mode == MODE_NAT);
}

/* How long this packet may be to get to its backend by the route. May be negative. */
INLINE __s32 forward_room(const struct packet *packet, const struct target *target, __u32 now)
{
	if (!mode_is_tunnel(target->mode))
		return (__s32)target->route.mtu;
	return (__s32)(path_mtu(target, now) - mode_overhead(target->mode, target->ipv6) -
		       tunnel_option_bytes(packet, target->ipv6));
}

/* 0 if the packet may go on, whole or in fragments; else the MTU to tell its sender. */
INLINE __u32 forward_mtu_to_report(const struct datagram *ip, __u32 length, __s32 room)
{
	if ((__s32)length <= room || tunnel_may_fragment(ip))
		return 0;
	return ip->ipv6 && room < IPV6_MINIMUM_MTU ? IPV6_MINIMUM_MTU : room;
}

/* Whether the packet fits a way out that XDP can send on. */
INLINE bool forward_fits(const struct packet *packet, const struct target *target, __u32 now)
{
	if (UNLIKELY(packet->ip.length > target->hop.room))
		return false;
	return LIKELY(!path_mtus_known(now) && !packet->has_second_chance) ||
	       (__s32)packet->ip.length <= forward_room(packet, target, now);
}

/* The one counter update of a packet. Returns this CPU's count, which serves as a serial. */
INLINE __u32 forward_count(__u32 backend, __u32 length, bool is_reply)
{
	struct backend_counters *counters = array_at(&backend_stats, backend);

	if (UNLIKELY(!counters))
		return 0;
	if (is_reply) {
		counters->reply_bytes += length;
		return ++counters->reply_packets;
	}
	counters->bytes += length;
	return ++counters->packets;
}

/*
 * Gives the packet a new Ethernet header, and returns the `room` bytes made between the two, from
 * where the verifier knows of `reach` bytes.
 */
INLINE void *forward_reframe(struct frame frame, const struct datagram *ip, const struct hop *hop,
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

INLINE int forward_verdict(struct xdp_md *context, const struct hop *hop)
{
	return LIKELY(hop->ifindex == context->ingress_ifindex)
		       ? XDP_TX
		       : (int)bpf_redirect(hop->ifindex, 0);
}

INLINE int forward_failed(void)
{
	count_drop(DROP_rewrite_failed);
	return XDP_DROP;
}

/* This and the next are for a packet that forward_fits(). */
INLINE int forward_in_tunnel(struct frame frame, const struct packet *packet,
			     const struct target *target, __u32 backend, bool ipv6, enum mode mode)
{
	const struct datagram *ip = &packet->ip;
	struct tunnel_extras extras = { .entropy = tunnel_entropy(packet) };

	if (mode == MODE_GUE && ipv6)
		extras.inner_sum = tunnel_implied_sum(frame, ip);

	const __u32 overhead = mode_overhead(mode, ipv6) + tunnel_option_bytes(packet, ipv6);
	void *header =
		forward_reframe(frame, ip, &target->hop, overhead, tunnel_reach(ipv6, mode), ipv6);

	if (!header)
		return forward_failed();

	const __u32 count = forward_count(backend, ip->length, false);

	extras.serial = (__u16)count;
	tunnel_write(header, packet, target, extras, ipv6, mode);
	if (sample_is_due(target, count))
		sample_frame(frame.context, backend, overhead);
	return forward_verdict(frame.context, &target->hop);
}

INLINE int forward_bare(struct frame frame, const struct packet *packet,
			const struct target *target, __u32 backend)
{
	const struct datagram *ip = &packet->ip;

	if (target->mode == MODE_NAT)
		nat_translate(frame, packet, target, false);
	if (!forward_reframe(frame, ip, &target->hop, 0, 0, ip->ipv6))
		return forward_failed();
	if (sample_is_due(target, forward_count(backend, ip->length, false)))
		sample_frame(frame.context, backend, 0);
	return forward_verdict(frame.context, &target->hop);
}

INLINE void forward_rewrite_reply(struct frame frame, const struct packet *packet,
				  const struct target *target)
{
	if (target->mode == MODE_NAT)
		nat_translate(frame, packet, target, true);
	else
		lower_ttl(frame, &packet->ip);
}

INLINE int forward_reply(struct frame frame, const struct packet *packet,
			 const struct target *target, __u32 backend, const struct hop *hop)
{
	forward_rewrite_reply(frame, packet, target);
	if (!forward_reframe(frame, &packet->ip, hop, 0, 0, packet->ip.ipv6))
		return forward_failed();
	forward_count(backend, packet->ip.length, true);
	return forward_verdict(frame.context, hop);
}

#endif
