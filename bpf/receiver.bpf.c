// SPDX-License-Identifier: MIT
/*
 * Runs on a backend, at tc ingress. It takes the tunnel headers off packets for the service
 * addresses, and passes a packet of a connection that this host lacks to its second chance.
 */
#include <linux/pkt_cls.h>

#include "abi/receiver.h"
#include "parse/parse.h"

enum { FOR_THIS_HOST = 0, HEADER_BYTES = 256, ECN_MASK = 3, ECN_CONGESTED = 3 };

MAP(trusted, LPM_TRIE, struct trusted_prefix, __u8, 1, BPF_F_NO_PREALLOC);
MAP(addresses, HASH, struct ip_address, __u8, 1, 0);
MAP(receiver_stats, PERCPU_ARRAY, __u32, struct receiver_counters, 1, 0);

const volatile __be16 gue_port;

struct tunnel {
	struct datagram outer;
	struct ip_address second_chance;
	bool has_second_chance;
	__u8 inner_protocol;
	__u16 inner_offset;
};

#define COUNT(name) COUNT_IN(receiver_stats, struct receiver_counters, name)

INLINE bool is_trusted(const struct ip_address *address)
{
	const struct trusted_prefix key = { 8 * sizeof(*address), *address };

	return bpf_map_lookup_elem(&trusted, &key);
}

INLINE bool parse_gue(struct frame frame, struct tunnel *tunnel)
{
	const bool ipv6 = tunnel->outer.ipv6;
	/* With the longest option, or else the start of the inner packet. */
	const struct gue_header *gue =
		frame_at(frame, tunnel->inner_offset, sizeof(*gue) + sizeof(struct ip_address));

	if (!gue || gue->udp.destination_port != gue_port || gue->flags)
		return false;
	tunnel->inner_protocol = gue->protocol;
	tunnel->inner_offset += sizeof(*gue);
	if (!gue->version_and_words)
		return true;

	const struct ip_address *option = (const void *)(gue + 1);

	tunnel->inner_offset += address_bytes_of(ipv6);
	tunnel->second_chance = ipv6 ? *option : address_from_ipv4(option->words[0]);
	tunnel->has_second_chance = option->words[0];
	return gue->version_and_words == address_bytes_of(ipv6) / sizeof(__be32);
}

/* Outer fragments are left to the kernel, which may have a decapsulator of its own. */
VERIFIED_ONCE int parse_tunnel(struct __sk_buff *skb, struct tunnel *tunnel)
{
	const struct frame frame = frame_of_skb(skb);

	if (!tunnel ||
	    !parse_ip(frame, ETH_HLEN, skb->protocol == ethernet_type(true), &tunnel->outer) ||
	    !tunnel->outer.plain)
		return false;
	tunnel->inner_protocol = tunnel->outer.protocol;
	tunnel->inner_offset = tunnel->outer.payload_offset;
	if (tunnel->outer.protocol == IPPROTO_UDP && !parse_gue(frame, tunnel))
		return false;
	return tunnel->inner_protocol == IPPROTO_IPIP || tunnel->inner_protocol == IPPROTO_IPV6;
}

/* The ACK that ends a handshake under SYN cookies finds only the listener. */
INLINE bool bears_our_cookie(struct __sk_buff *skb, struct bpf_sock *listener,
			     const struct packet *packet)
{
	const struct frame frame = frame_of_skb(skb);
	/* An IPv4 header with its TCP header is as long. */
	void *ip = frame_at(frame, packet->ip.offset, sizeof(struct ipv6_header));
	void *tcp = frame_at(frame, packet->ip.payload_offset, sizeof(struct tcp_header));

	return packet->kind == PACKET_TRANSPORT && ip && tcp &&
	       !bpf_tcp_check_syncookie(listener, ip, sizeof(struct ipv6_header), tcp,
					sizeof(struct tcp_header));
}

/* Handshakes and time-wait count, which bpf_sk_lookup_tcp() would miss. */
VERIFIED_ONCE int has_connection(struct __sk_buff *skb, const struct packet *packet)
{
	struct bpf_sock_tuple tuple = {};
	struct bpf_sock *socket;
	struct flow flow;

	if (!packet)
		return true;
	packet_flow(packet, false, &flow);
	if (flow.ipv6) {
		*(struct ip_address *)tuple.ipv6.saddr = flow.client;
		*(struct ip_address *)tuple.ipv6.daddr = flow.server;
		tuple.ipv6.sport = flow.client_port;
		tuple.ipv6.dport = flow.server_port;
		socket =
			bpf_skc_lookup_tcp(skb, &tuple, sizeof(tuple.ipv6), BPF_F_CURRENT_NETNS, 0);
	} else {
		tuple.ipv4.saddr = flow.client.words[3];
		tuple.ipv4.daddr = flow.server.words[3];
		tuple.ipv4.sport = flow.client_port;
		tuple.ipv4.dport = flow.server_port;
		socket =
			bpf_skc_lookup_tcp(skb, &tuple, sizeof(tuple.ipv4), BPF_F_CURRENT_NETNS, 0);
	}
	if (!socket)
		return false;

	const bool known = socket->state != BPF_TCP_LISTEN || bears_our_cookie(skb, socket, packet);

	bpf_sk_release(socket);
	return known;
}

/* From us to the second chance, which is struck out so that the packet goes no further. */
VERIFIED_ONCE int pass_on(struct __sk_buff *skb, const struct tunnel *tunnel)
{
	const struct frame frame = frame_of_skb(skb);
	void *header = frame_at(frame, ETH_HLEN, sizeof(struct ipv6_header));
	struct gue_header *gue = tunnel ? frame_at(frame, tunnel->outer.payload_offset,
						   sizeof(*gue) + sizeof(struct ip_address))
					: NULL;

	if (!header || !gue)
		return TC_ACT_SHOT;

	const struct datagram *outer = &tunnel->outer;
	const bool ipv6 = outer->ipv6;

	if (ipv6) {
		struct ipv6_header *ip = header;

		ip->source = outer->destination;
		ip->destination = tunnel->second_chance;
		*(struct ip_address *)(gue + 1) = (struct ip_address){};
	} else {
		struct ipv4_header *ip = header;

		ip->source = outer->destination.words[3];
		ip->destination = tunnel->second_chance.words[3];
		ip->checksum = checksum_changed(
			ip->checksum, sum_of_change(outer->source.words[3], ip->destination));
		*(__be32 *)(gue + 1) = 0;
	}
	/* Of the three addresses that UDP sums, only the old source has gone. */
	if (gue->udp.checksum)
		gue->udp.checksum = checksum_nonzero(checksum_changed(
			gue->udp.checksum, sum_of_change(sum_of_address(&outer->source, ipv6), 0)));
	COUNT(passed_on);
	return (int)bpf_redirect_neigh(skb->ifindex, NULL, 0, 0);
}

INLINE void mark_congested(struct __sk_buff *skb, bool ipv6)
{
	struct ipv4_header *header = frame_at(frame_of_skb(skb), ETH_HLEN, sizeof(*header));

	if (!header)
		return;

	const __be16 before = *(__be16 *)header;
	const __be16 after = before | bpf_htons(ipv6 ? ECN_CONGESTED << 4 : ECN_CONGESTED);

	if (!ipv6)
		header->checksum = checksum_changed(header->checksum, sum_of_change(before, after));
	/* The IPv4 header still sums to zero, while IPv6's changes what a NIC has summed. */
	bpf_skb_store_bytes(skb, ETH_HLEN, &after, sizeof(after), ipv6 ? BPF_F_RECOMPUTE_CSUM : 0);
}

VERIFIED_ONCE int deliver(struct __sk_buff *skb, const struct tunnel *tunnel,
			  const struct datagram *inner)
{
	if (!tunnel || !inner)
		return TC_ACT_SHOT;

	const __be16 type = ethernet_type(inner->ipv6);
	__s32 outer_bytes = tunnel->inner_offset - ETH_HLEN;

	/* The kernel will not leave less than an IPv6 header of what it still takes for IPv6. */
	if (tunnel->outer.ipv6 && inner->length < sizeof(struct ipv6_header)) {
		if (bpf_skb_change_proto(skb, type, 0))
			return TC_ACT_SHOT;
		outer_bytes -= sizeof(struct ipv6_header) - sizeof(struct ipv4_header);
	}
	if (bpf_skb_adjust_room(skb, -outer_bytes, BPF_ADJ_ROOM_MAC, BPF_F_ADJ_ROOM_FIXED_GSO) ||
	    bpf_skb_store_bytes(skb, 2 * ETH_ALEN, &type, sizeof(type), 0))
		return TC_ACT_SHOT;
	/* A router on the way marked the outer header, and the endpoints must hear of it. */
	if ((tunnel->outer.traffic_class & ECN_MASK) == ECN_CONGESTED &&
	    inner->traffic_class & ECN_MASK)
		mark_congested(skb, inner->ipv6);
	COUNT(delivered);
	/* Across families it must be received anew, for the kernel to read the new type. */
	if (tunnel->outer.ipv6 != inner->ipv6)
		return (int)bpf_redirect(skb->ifindex, BPF_F_INGRESS);
	return TC_ACT_UNSPEC;
}

SEC("tc")
int ringlb_receive(struct __sk_buff *skb)
{
	struct tunnel tunnel = {};
	struct packet inner = {};

	if (skb->pkt_type != FOR_THIS_HOST ||
	    (skb->protocol != ethernet_type(false) && skb->protocol != ethernet_type(true)) ||
	    bpf_skb_pull_data(skb, skb->len < HEADER_BYTES ? skb->len : HEADER_BYTES) ||
	    !parse_tunnel(skb, &tunnel) ||
	    !skb_parse(skb, ethernet_type(tunnel.inner_protocol == IPPROTO_IPV6),
		       tunnel.inner_offset, &inner) ||
	    !bpf_map_lookup_elem(&addresses, &inner.ip.destination))
		return TC_ACT_UNSPEC;
	if (!is_trusted(&tunnel.outer.source)) {
		COUNT(refused);
		return TC_ACT_SHOT;
	}
	if (tunnel.has_second_chance &&
	    (inner.kind == PACKET_TRANSPORT || inner.kind == PACKET_ICMP_ERROR) &&
	    !packet_is_syn(&inner) && is_trusted(&tunnel.second_chance) &&
	    !has_connection(skb, &inner))
		return pass_on(skb, &tunnel);
	return deliver(skb, &tunnel, &inner.ip);
}

char LICENSE[] SEC("license") = "Dual MIT/GPL";
