// SPDX-License-Identifier: MIT
/*
 * Takes IP-in-IP and GUE headers off at a lab backend's tc ingress, for kernels that were built
 * without tunnels. It does not reassemble: an outer packet in fragments is left to the kernel.
 */
#include <linux/bpf.h>
#include <linux/if_ether.h>
#include <linux/in.h>
#include <linux/ip.h>
#include <linux/ipv6.h>
#include <linux/pkt_cls.h>
#include <linux/udp.h>

#include <bpf/bpf_endian.h>
#include <bpf/bpf_helpers.h>

enum { GUE_PORT = 6080, FRAGMENT_BITS = 0x3fff };

struct gue {
	struct udphdr udp;
	__u8 variant_and_length;
	__u8 protocol;
	__be16 flags;
};

/* The size of the outer IP header and the protocol after it, or 0 for anything else. */
static __always_inline int read_outer(struct __sk_buff *skb, __u8 *protocol)
{
	struct ipv6hdr ipv6;
	struct iphdr ipv4;

	if (skb->protocol == bpf_htons(ETH_P_IP) &&
	    !bpf_skb_load_bytes(skb, ETH_HLEN, &ipv4, sizeof(ipv4)) &&
	    !(ipv4.frag_off & bpf_htons(FRAGMENT_BITS))) {
		*protocol = ipv4.protocol;
		return ipv4.ihl * 4;
	}
	if (skb->protocol == bpf_htons(ETH_P_IPV6) &&
	    !bpf_skb_load_bytes(skb, ETH_HLEN, &ipv6, sizeof(ipv6))) {
		*protocol = ipv6.nexthdr;
		return sizeof(ipv6);
	}
	return 0;
}

SEC("tc")
int decapsulate(struct __sk_buff *skb)
{
	__u8 protocol = 0;
	int outer = read_outer(skb, &protocol);
	struct gue gue;
	__be16 inner;

	if (protocol == IPPROTO_UDP &&
	    !bpf_skb_load_bytes(skb, ETH_HLEN + outer, &gue, sizeof(gue)) &&
	    gue.udp.dest == bpf_htons(GUE_PORT) && !gue.variant_and_length && !gue.flags) {
		protocol = gue.protocol;
		outer += sizeof(gue);
	}
	if (protocol != IPPROTO_IPIP && protocol != IPPROTO_IPV6)
		return TC_ACT_OK;

	inner = bpf_htons(protocol == IPPROTO_IPIP ? ETH_P_IP : ETH_P_IPV6);
	/* A short IPv4 packet is less than the kernel leaves of what it still takes for IPv6. */
	if (skb->protocol == bpf_htons(ETH_P_IPV6) && protocol == IPPROTO_IPIP) {
		if (bpf_skb_change_proto(skb, inner, 0))
			return TC_ACT_SHOT;
		outer -= sizeof(struct ipv6hdr) - sizeof(struct iphdr);
	}
	if (bpf_skb_adjust_room(skb, -outer, BPF_ADJ_ROOM_MAC, BPF_F_ADJ_ROOM_FIXED_GSO) ||
	    bpf_skb_store_bytes(skb, 2 * ETH_ALEN, &inner, sizeof(inner), 0))
		return TC_ACT_SHOT;
	/* Received anew, so that the kernel reads the new ethertype. */
	return bpf_redirect(skb->ifindex, BPF_F_INGRESS);
}

char LICENSE[] SEC("license") = "Dual MIT/GPL";
