/* SPDX-License-Identifier: MIT */
/* Sends a packet on from XDP, and holds the rules on size and TTL that tc applies as well. */
#ifndef RINGLB_FORWARD_H
#define RINGLB_FORWARD_H

#include "nat.h"
#include "path_mtu.h"
#include "tunnel.h"

INLINE bool forward_expires(const struct datagram *ip, const struct target *target, bool is_reply)
{
	return ip->ttl <= 1 && (is_reply || target->mode == MODE_NAT);
}

/* The longest packet that gets to this backend over a link of this MTU. May be negative. */
INLINE __s32 forward_room(const struct target *target, __u32 mtu, __u32 now)
{
	if (!mode_is_tunnel(target->mode))
		return (__s32)mtu;
	return (__s32)(path_mtu(target, mtu, now) - mode_overhead(target->mode, target->ipv6));
}

/* 0 if the packet may go on, whole or in fragments; else the MTU to tell its sender. */
INLINE __u32 forward_mtu_to_report(const struct datagram *ip, __u32 length, __s32 room)
{
	if ((__s32)length <= room || tunnel_may_fragment(ip))
		return 0;
	return ip->ipv6 && room < IPV6_MINIMUM_MTU ? IPV6_MINIMUM_MTU : room;
}

/* Whether XDP can send the packet to its backend by itself. */
INLINE bool forward_fits(const struct packet *packet, const struct target *target, __u32 now)
{
	return (__s32)packet->ip.length <= forward_room(target, target->hop.mtu, now) &&
	       (packet->checksum_covers_all || !tunnel_needs_inner_sum(target));
}

/* The one counter update of a packet. Returns this CPU's count, which serves as a serial. */
INLINE __u16 forward_count(__u32 backend, __u32 length, bool is_reply)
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

/* Gives the packet a new Ethernet header, with `room` bytes between the two. */
INLINE bool forward_reframe(struct xdp_md *context, const struct datagram *ip,
			    const struct hop *hop, __be16 vlan, __u32 room, bool ipv6)
{
	const int shift = ip->offset - (int)(ETH_HLEN + (vlan ? VLAN_TAG_BYTES : 0) + room);

	if (shift && bpf_xdp_adjust_head(context, shift))
		return false;

	__be16 *words = frame_at(frame_of_xdp(context), 0, ETH_HLEN + VLAN_TAG_BYTES);
	const __be16 type = ipv6 ? bpf_htons(ETH_P_IPV6) : bpf_htons(ETH_P_IP);

	if (!words)
		return false;
	*(__u64 *)words = *(const __u64 *)hop->macs;
	*(__u32 *)&words[4] = hop->macs[2];
	words[6] = type;
	if (UNLIKELY(vlan)) {
		words[6] = bpf_htons(ETH_P_8021Q);
		words[7] = vlan;
		words[8] = type;
	}
	return true;
}

INLINE int forward_verdict(struct xdp_md *context, const struct hop *hop)
{
	return hop->ifindex == context->ingress_ifindex ? XDP_TX
							: (int)bpf_redirect(hop->ifindex, 0);
}

INLINE int forward_failed(void)
{
	count_drop(DROP_rewrite_failed);
	return XDP_DROP;
}

INLINE int forward_in_tunnel(struct xdp_md *context, const struct packet *packet,
			     const struct target *target, __u32 backend, __u16 entropy, bool ipv6,
			     enum mode mode)
{
	const struct frame frame = frame_of_xdp(context);
	const struct datagram *ip = &packet->ip;
	const __be16 vlan = target->hop.vlan;
	struct tunnel_extras extras = { .entropy = entropy };

	if (mode == MODE_GUE && ipv6)
		extras.inner_sum = tunnel_implied_sum(frame, ip);
	if (!forward_reframe(context, ip, &target->hop, vlan, mode_overhead(mode, ipv6), ipv6))
		return forward_failed();
	extras.serial = forward_count(backend, ip->length, false);
	tunnel_write(frame, ETH_HLEN + (vlan ? VLAN_TAG_BYTES : 0), ip, target, extras, ipv6, mode);
	return forward_verdict(context, &target->hop);
}

/* For a packet that forward_fits(). */
INLINE int forward_request(struct xdp_md *context, const struct packet *packet,
			   const struct target *target, __u32 backend, __u16 entropy)
{
	const struct datagram *ip = &packet->ip;

	if (mode_is_tunnel(target->mode))
		return TUNNEL_SPECIALISED(target, forward_in_tunnel, context, packet, target,
					  backend, entropy);
	if (target->mode == MODE_NAT)
		nat_translate(frame_of_xdp(context), packet, target, false);
	if (!forward_reframe(context, ip, &target->hop, target->hop.vlan, 0, ip->ipv6))
		return forward_failed();
	forward_count(backend, ip->length, false);
	return forward_verdict(context, &target->hop);
}

INLINE void forward_rewrite_reply(struct frame frame, const struct packet *packet,
				  const struct target *target)
{
	if (target->mode == MODE_NAT)
		nat_translate(frame, packet, target, true);
	else
		lower_ttl(frame, &packet->ip);
}

INLINE int forward_reply(struct xdp_md *context, const struct packet *packet,
			 const struct target *target, __u32 backend, const struct hop *hop)
{
	forward_rewrite_reply(frame_of_xdp(context), packet, target);
	if (!forward_reframe(context, &packet->ip, hop, hop->vlan, 0, packet->ip.ipv6))
		return forward_failed();
	forward_count(backend, packet->ip.length, true);
	return forward_verdict(context, hop);
}

#endif
