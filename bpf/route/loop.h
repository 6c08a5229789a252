/* SPDX-License-Identifier: MIT */
/*
 * A router sends a service address here, and the kernel routes what no service takes back to it.
 *
 * Ingress cannot tell that from traffic which the host serves, translates or forwards to the
 * address's real owner. So it only notes the sender in skb->tc_index, and egress drops the packet
 * if the kernel does send it back.
 */
#ifndef RINGLB_ROUTE_LOOP_H
#define RINGLB_ROUTE_LOOP_H

#include <linux/pkt_cls.h>

#include "count/counters.h"
#include "match/service.h"

enum { DEPARTURES = 4096, DEPARTURE_TTL_MASK = 0xff, LOOP_HOPS = 2 };

/* Packets that left lately: a fingerprint, with the TTL in its low byte. */
MAP(departures, ARRAY, __u32, __u64, DEPARTURES, 0);

/* Of a neighbour: one MAC may serve on several links. Never 0, which is no note. */
INLINE __u16 loop_note_of(const struct __sk_buff *skb, __u64 mac)
{
	const __u64 vlan = skb->vlan_present ? skb->vlan_tci & VLAN_ANY : VLAN_NONE;

	return hash_mix(hash_mix(mac | vlan << 48) + skb->ifindex) >> 48 ?: 1;
}

INLINE void loop_note_arrival(struct __sk_buff *skb, const struct ethernet *ethernet)
{
	skb->tc_index = loop_note_of(skb, ethernet->source);
}

/* Of the second, the next hop, and what no router changes. */
INLINE __u64 loop_fingerprint(struct __sk_buff *skb, const struct datagram *ip, __u64 next_hop)
{
	const __u32 length = payload_length(ip);
	__u64 start[3] = {}; /* reaches past TCP's checksum */
	__u64 hash = hash_address(settings.secret.client, &ip->source, true) +
		     hash_address(settings.secret.server, &ip->destination, true);

	bpf_skb_load_bytes(skb, ip->payload_offset, start, verified_length(length, sizeof(start)));
	hash = hash_mix(hash + next_hop) + ((__u64)clock_now() << 32 | ip->fragment_id);
	return hash_mix(hash_mix(hash_mix(hash_mix(hash) + start[0]) + start[1]) + start[2]);
}

/* For a router that sends from another MAC than it receives at, as under VRRP, or for several. */
INLINE bool loop_has_come_round(struct __sk_buff *skb, const struct datagram *ip, __u64 next_hop)
{
	const __u64 hash = loop_fingerprint(skb, ip, next_hop);
	__u64 *departure = array_at(&departures, (hash >> 32) % DEPARTURES);

	if (!departure)
		return false;

	const __u64 last = READ_ONCE(*departure);

	WRITE_ONCE(*departure, (hash & ~(__u64)DEPARTURE_TTL_MASK) | ip->ttl);
	return (last ^ hash) <= DEPARTURE_TTL_MASK &&
	       (__u32)ip->ttl + LOOP_HOPS <= (last & DEPARTURE_TTL_MASK);
}

VERIFIED_ONCE int loop_guard(struct __sk_buff *skb)
{
	const __u16 sender = skb->tc_index;
	const struct frame frame = frame_of_skb(skb);
	struct ethernet ethernet;
	struct datagram ip = {};

	/* A frame that still has its sender's MAC was not routed. */
	if (LIKELY(!sender) || !parse_ethernet(frame, &ethernet) ||
	    loop_note_of(skb, ethernet.source) == sender)
		return TC_ACT_UNSPEC;

	const bool ipv6 = ethernet.type == ethernet_type(true);

	if ((!ipv6 && ethernet.type != ethernet_type(false)) ||
	    !parse_ip(frame, ethernet_bytes(&ethernet), ipv6, &ip) ||
	    !host_has_services(match_host(match_service_table(), &ip.destination, ipv6)))
		return TC_ACT_UNSPEC;
	skb->tc_index = 0;
	if (loop_note_of(skb, ethernet.destination) != sender &&
	    !loop_has_come_round(skb, &ip, ethernet.destination))
		return TC_ACT_UNSPEC;
	count_drop(DROP_routed_back);
	return TC_ACT_SHOT;
}

#endif
