/* SPDX-License-Identifier: MIT */
/* Turns a packet into the answer to it: a TCP reset, an ICMP error or an echo reply. */
#ifndef RINGLB_REWRITE_ANSWER_H
#define RINGLB_REWRITE_ANSWER_H

#include "count/counters.h"
#include "parse/parse.h"

enum { ANSWERS_PER_SECOND = 1000, MAX_QUOTE_BYTES = 256 };
/* More than the daemon's questions draw. Each needs a record, and is no longer than its cause. */
enum { CUT_RESETS_PER_SECOND = 100000 };

union answer {
	struct tcp_header tcp;
	struct {
		struct icmp_header icmp;
		__u8 quote[MAX_QUOTE_BYTES];
	};
	__be32 words[(sizeof(struct icmp_header) + MAX_QUOTE_BYTES) / sizeof(__be32)];
};

MAP(answers, PERCPU_ARRAY, __u32, union answer, 1, 0);

INLINE bool is_one_host(const struct ip_address *address, bool ipv6)
{
	const __u8 first = bpf_ntohl(address->words[ipv6 ? 0 : 3]) >> 24;

	return first && (ipv6 ? first != 0xff : first != 127 && first < 224);
}

/* An error is never answered with another, or two hosts could keep each other busy. */
INLINE bool deserves_answer(const struct packet *packet, enum drop_reason reason)
{
	if (packet->kind != PACKET_TRANSPORT || !is_one_host(&packet->ip.source, packet->ip.ipv6))
		return false;
	if (reason == DROP_too_big || reason == DROP_ttl_expired)
		return true;
	return (reason == DROP_no_active_backend || reason == DROP_flow_cut ||
		reason == DROP_snat_ports_exhausted || reason == DROP_no_mapping) &&
	       !(packet->tcp_flags & TCP_RST);
}

INLINE struct tcp_header reset_for(const struct packet *packet)
{
	const bool acknowledged = packet->tcp_flags & TCP_ACK;
	const __u32 end = packet->sequence + packet->data_length + !!(packet->tcp_flags & TCP_SYN) +
			  !!(packet->tcp_flags & TCP_FIN);

	return (struct tcp_header){
		.source_port = packet->destination_port,
		.destination_port = packet->source_port,
		.sequence = acknowledged ? bpf_htonl(packet->acknowledgement) : 0,
		.acknowledgement = acknowledged ? 0 : bpf_htonl(end),
		.words_and_reserved = sizeof(struct tcp_header) / 4 << 4,
		.flags = acknowledged ? TCP_RST : TCP_RST | TCP_ACK,
	};
}

INLINE struct icmp_header icmp_error_for(enum drop_reason reason, bool ipv6, __u32 mtu)
{
	if (reason == DROP_too_big)
		return (struct icmp_header){ .type = ipv6 ? ICMPV6_TOO_BIG : ICMP_UNREACHABLE,
					     .code = ipv6 ? 0 : ICMP_CODE_TOO_BIG,
					     .mtu = bpf_htonl(mtu) };
	if (reason == DROP_ttl_expired)
		return (struct icmp_header){ .type = ipv6 ? ICMPV6_TIME_EXCEEDED
							  : ICMP_TIME_EXCEEDED };
	return (struct icmp_header){ .type = ipv6 ? ICMPV6_UNREACHABLE : ICMP_UNREACHABLE,
				     .code = ipv6 ? ICMPV6_CODE_PORT : ICMP_CODE_PORT };
}

/*
 * A merged or locally sent packet has a checksum still to be finished, which would spoil the
 * answer. The kernel forgets that when the bytes before the checksummed part are cut away.
 */
INLINE bool answer_forget_offload(struct frame frame, const struct datagram *ip)
{
	const __u32 cut = ip->payload_offset + sizeof(struct tcp_header);

	return !frame_set_length(frame, 2 * cut + sizeof(struct ipv6_header)) &&
	       !bpf_skb_adjust_room(frame.context, -(__s32)cut, BPF_ADJ_ROOM_MAC, 0);
}

/* A driver promises room before a frame but none after it, so in XDP a frame grows at its head. */
INLINE bool answer_resize(struct frame frame, __u32 length)
{
	const int growth = (int)(length - frame_length(frame));
	__u8 ethernet[ETH_HLEN + VLAN_TAG_BYTES];

	if (frame.is_skb || growth <= 0)
		return !frame_set_length(frame, length);
	return !frame_load(frame, 0, ethernet, sizeof(ethernet)) &&
	       !bpf_xdp_adjust_head(frame.context, -growth) &&
	       !frame_store(frame, 0, ethernet, sizeof(ethernet));
}

/*
 * Puts the IP header and checksum to the `length` bytes in `answer`, and that in the frame. It goes
 * between the addresses of `ip`, either back or on.
 */
INLINE bool frame_rebuild(struct frame frame, const struct datagram *ip, union answer *answer,
			  __u8 protocol, __u64 length, bool back)
{
	__u64 sum = (__u32)bpf_csum_diff(NULL, 0, answer->words, sizeof(answer->words), 0);

	if (protocol != IPPROTO_ICMP)
		sum += sum_of_pseudo_header(&ip->source, &ip->destination, ip->ipv6, protocol,
					    length);
	if (protocol == IPPROTO_TCP)
		answer->tcp.checksum = checksum_of(sum);
	else
		answer->icmp.checksum = checksum_of(sum);

	const __u32 payload_offset = ip->offset + ip_header_bytes(ip->ipv6);
	const struct ip_fields fields = { .source = back ? &ip->destination : &ip->source,
					  .destination = back ? &ip->source : &ip->destination,
					  .traffic_class = back ? 0 : ip->traffic_class,
					  .payload_length = length,
					  .protocol = protocol,
					  .dont_fragment = true };

	if ((frame.is_skb && !answer_forget_offload(frame, ip)) ||
	    !answer_resize(frame, payload_offset + length) ||
	    frame_store(frame, payload_offset, answer->words, length))
		return false;

	/* The shortest IPv4 answer is still as long as an IPv6 header. */
	void *header = frame_at(frame, ip->offset, sizeof(struct ipv6_header));

	if (!header)
		return false;
	write_ip_header(header, ip->ipv6, fields);
	return true;
}

INLINE bool answer_send(struct frame frame, const struct datagram *ip, union answer *answer,
			__u8 protocol, __u64 length)
{
	if (!frame_rebuild(frame, ip, answer, protocol, length, true))
		return false;
	COUNT_EVENT(answers_sent);
	return true;
}

INLINE bool answer_is_within_rate(enum drop_reason reason, bool about_path)
{
	if (reason == DROP_flow_cut)
		return rate_count(RATE_CUTS, clock_now()) <= CUT_RESETS_PER_SECOND;
	if (about_path)
		return rate_count(RATE_PATH_ERRORS, clock_now()) <= ANSWERS_PER_SECOND;
	return shared_rate_allows(&refusal_rate, ANSWERS_PER_SECOND, clock_now());
}

/* Replaces all after the Ethernet header. False if the packet is to be dropped in silence. */
INLINE bool answer_drop(struct frame frame, const struct packet *packet, enum drop_reason reason,
			__u32 mtu)
{
	const struct datagram *ip = &packet->ip;
	const bool about_path = reason == DROP_too_big || reason == DROP_ttl_expired;
	union answer *answer = array_at(&answers, 0);

	if (!answer || !deserves_answer(packet, reason))
		return false;
	if (!answer_is_within_rate(reason, about_path)) {
		COUNT_EVENT(answers_rate_limited);
		return false;
	}
	__builtin_memset(answer->words, 0, sizeof(answer->words));
	if (!about_path && ip->protocol == IPPROTO_TCP) {
		answer->tcp = reset_for(packet);
		return answer_send(frame, ip, answer, IPPROTO_TCP, sizeof(answer->tcp));
	}

	const __u64 quoted = verified_length(ip->length, MAX_QUOTE_BYTES);

	if (frame_load(frame, ip->offset, answer->quote, quoted))
		return false;
	answer->icmp = icmp_error_for(reason, ip->ipv6, mtu);
	return answer_send(frame, ip, answer, icmp_protocol(ip->ipv6),
			   sizeof(answer->icmp) + quoted);
}

/* Swapping the addresses changes no sum. */
INLINE bool answer_ping(struct frame frame, const struct datagram *ip)
{
	struct icmp_header *icmp = frame_at(frame, ip->payload_offset, sizeof(*icmp));
	const __u8 type = ip->ipv6 ? ICMPV6_ECHO_REPLY : ICMP_ECHO_REPLY;

	if (!icmp)
		return false;
	icmp->checksum = checksum_nonzero(checksum_changed(
		icmp->checksum, sum_of_change(bpf_htons(icmp->type << 8), bpf_htons(type << 8))));
	icmp->type = type;

	if (ip->ipv6) {
		struct ipv6_header *header = frame_at(frame, ip->offset, sizeof(*header));

		if (!header)
			return false;
		header->source = ip->destination;
		header->destination = ip->source;
		header->ttl = DEFAULT_TTL;
		return true;
	}

	struct ipv4_header *header = frame_at(frame, ip->offset, sizeof(*header));

	if (!header)
		return false;
	header->source = ip->destination.words[3];
	header->destination = ip->source.words[3];
	header->ttl = DEFAULT_TTL;
	header->checksum =
		checksum_changed(header->checksum, sum_of_change(bpf_htons(ip->ttl << 8),
								 bpf_htons(DEFAULT_TTL << 8)));
	return true;
}

/* Addresses the frame to where it came from. */
INLINE bool answer_address(struct frame frame, __u64 own_mac)
{
	__u16 *words = frame_at(frame, 0, 2 * ETH_ALEN);

	if (!words)
		return false;
	for (int i = 0; i < ETH_ALEN / 2; i++) {
		words[i] = words[ETH_ALEN / 2 + i];
		words[ETH_ALEN / 2 + i] = own_mac >> 16 * i;
	}
	return true;
}

#endif
