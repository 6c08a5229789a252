/* SPDX-License-Identifier: MIT */
/* How a frame enters the pipeline at each hook: is it for this host, and has it been here before?
 */
#ifndef RINGLB_HOOKS_H
#define RINGLB_HOOKS_H

#include "pipeline.h"
#include "route/loop.h"

INLINE bool cpu_is_left_to_tc(void)
{
	const __u32 first = settings.first_tc_cpu;

	return UNLIKELY(first) && bpf_get_smp_processor_id() >= first;
}

/* mlx5 with a jumbo MTU puts no byte at all in the first buffer. */
INLINE bool headers_may_be_out_of_reach(struct frame frame)
{
	enum { HEADERS_AND_QUOTE = 512 };

	return !frame_starts_with(frame, HEADERS_AND_QUOTE) &&
	       !frame_starts_with(frame, frame_length(frame));
}

VERIFIED_ONCE int xdp_leave_to_tc(struct xdp_md *context)
{
	__u32 start = 0;

	if (bpf_xdp_load_bytes(context, 0, &start, sizeof(start)) || !punt_is_forged(start))
		return XDP_PASS;
	count_drop(DROP_forged_handover);
	return XDP_DROP;
}

INLINE int xdp_receive(struct xdp_md *context, int decision)
{
	const struct frame frame = frame_of_xdp(context);
	struct plan *plan = array_at(&plans, PLAN_OF_PACKET);

	if (decision == UNDECIDED && (cpu_is_left_to_tc() || headers_may_be_out_of_reach(frame)))
		return xdp_leave_to_tc(context);
	if (!plan || !parse_ethernet(frame, &plan->ethernet))
		return XDP_PASS;
	if (punt_is_forged(plan->ethernet.destination)) {
		count_drop(DROP_forged_handover);
		return XDP_DROP;
	}
	if (!match_ethernet(match_service_table(), &plan->ethernet))
		return XDP_PASS;
	return pipeline(frame, plan, decision, FROM_WIRE);
}

/* Makes the first `length` bytes, or all that there are, readable and our own to change. */
INLINE bool tc_pull(struct __sk_buff *skb, __u32 length)
{
	return !bpf_skb_pull_data(skb, skb->len < length ? skb->len : length);
}

/* A quick look, since tc sees all that XDP passes. The kernel has taken the first tag off. */
VERIFIED_ONCE int tc_may_be_ours(struct __sk_buff *skb, struct plan *plan)
{
	if (!plan)
		return false;

	struct ethernet *ethernet = &plan->ethernet;
	struct datagram *ip = &plan->packet.ip;
	const bool ipv6 = ethernet->type == ethernet_type(true);

	if (ethernet->tagged || (!ipv6 && ethernet->type != ethernet_type(false)) ||
	    (skb->vlan_present && skb->vlan_proto != bpf_htons(ETH_P_8021Q)))
		return false;
	ethernet->tagged = skb->vlan_present;
	ethernet->vlan = skb->vlan_present ? skb->vlan_tci & VLAN_ANY : VLAN_NONE;

	const struct service_table *table = match_service_table();

	if (!match_ethernet(table, ethernet) || !parse_ip(frame_of_skb(skb), ETH_HLEN, ipv6, ip))
		return false;

	const struct host *to = match_host(table, &ip->destination, ipv6);

	if (host_has_services(to))
		loop_note_arrival(skb, ethernet);
	if (!is_tcp_or_udp(ip->protocol))
		return protocol_may_be_ours(ip->protocol, ipv6);
	return host_role(to, ipv6, ip->protocol) & ROLE_SERVICE ||
	       host_role(match_host(table, &ip->source, ipv6), ipv6, ip->protocol);
}

INLINE int tc_receive(struct __sk_buff *skb)
{
	enum { FIRST_HEADERS = ETH_HLEN + sizeof(struct ipv6_header) };
	const struct frame frame = frame_of_skb(skb);
	struct plan *plan = array_at(&plans, PLAN_OF_PACKET);

	if (!frame_at(frame, 0, FIRST_HEADERS))
		tc_pull(skb, FIRST_HEADERS);

	const struct punt_header *header = frame_at(frame, 0, sizeof(*header));

	if (!plan || !header || !parse_ethernet(frame, &plan->ethernet))
		return TC_ACT_UNSPEC;

	const enum origin origin = punt_origin(skb, header);
	const int decision = origin == FROM_WIRE ? UNDECIDED : header->decision;

	if (origin == FROM_WIRE &&
	    !(frame_is_on_loopback(frame) ? local_is_ours(skb, plan) : tc_may_be_ours(skb, plan)))
		return TC_ACT_UNSPEC;
	if (origin == FROM_OUTER_FRAGMENTING) {
		const struct backend_entry *backend = backend_at(decision_backend(decision));

		return backend ? tc_transmit(skb, &backend->hop, &backend->route) : TC_ACT_SHOT;
	}
	/* A reset or an ICMP error is sent from the MAC that the punt overwrote. */
	if (origin != FROM_WIRE) {
		const struct egress_link *link = array_at(&egress_links, skb->ifindex);

		if (link && link->tc_alone && origin == FROM_XDP)
			return tc_drop(DROP_forged_handover);
		if (link)
			__builtin_memcpy(&plan->ethernet.destination, link->mac, ETH_ALEN);
	}

	const int verdict = tc_pull(skb, MAX_HEADER_OFFSET)
				    ? pipeline(frame, plan, decision, origin)
				    : tc_drop(DROP_rewrite_failed);

	/* The loop guard is only for what the kernel routes. */
	if (verdict != TC_ACT_UNSPEC)
		skb->tc_index = 0;
	return verdict;
}

/* What this host sends is turned round to the loopback device, if the pipeline is to have it. */
INLINE int tc_leave(struct __sk_buff *skb)
{
	struct plan *plan = array_at(&plans, PLAN_OF_PACKET);

	if (skb->ingress_ifindex)
		return loop_guard(skb);
	return plan && parse_ethernet(frame_of_skb(skb), &plan->ethernet) &&
			       local_is_ours(skb, plan)
		       ? (int)bpf_redirect(LOOPBACK_IFINDEX, BPF_F_INGRESS)
		       : TC_ACT_UNSPEC;
}

#endif
