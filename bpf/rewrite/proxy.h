/* SPDX-License-Identifier: MIT */
/*
 * The PROXY protocol, version 2, in tc.
 *
 * The SYN's sequence number is lowered by the header's length, so the header fills the gap before
 * the client's first byte and no later packet needs shifting. Until the backend acknowledges it,
 * the header goes ahead of every segment that starts at that byte. So the client's own
 * retransmissions repair its loss.
 */
#ifndef RINGLB_REWRITE_PROXY_H
#define RINGLB_REWRITE_PROXY_H

#include "flow/mapped.h"
#include "flow/transitions.h"
#include "rewrite/answer.h"
#include "rewrite/nat.h"
#include "send/punt.h"

enum { PROXY_VERSION_AND_COMMAND = 0x21, PROXY_TCP_IPV4 = 0x11, PROXY_TCP_IPV6 = 0x21 };
enum { TCP_MOST_WORDS = 15, TCP_LARGEST_WINDOW = 1 << 30 };

/* Whether the packet is one for proxy_rewrite(). */
INLINE bool proxy_is_concerned(const struct plan *plan, int decision)
{
	return UNLIKELY(plan->end.mapping) && plan->packet.kind == PACKET_TRANSPORT &&
	       (mapping_has(plan->end.mapping, MAPPING_HEADER_DUE) ||
		(plan_is_syn(plan) && !(decision & REPLY_FROM) &&
		 state_is_connected(record_state(plan->request.word))));
}

INLINE void proxy_write_header(__be32 *words, const struct packet *packet)
{
	const struct datagram *ip = &packet->ip;
	const __u32 length = proxy_header_bytes(ip->ipv6) - 4 * sizeof(*words);

	words[0] = bpf_htonl(0x0d0a0d0a);
	words[1] = bpf_htonl(0x000d0a51);
	words[2] = bpf_htonl(0x5549540a);
	words[3] = bpf_htonl(PROXY_VERSION_AND_COMMAND << 24 |
			     (ip->ipv6 ? PROXY_TCP_IPV6 : PROXY_TCP_IPV4) << 16 | length);
	words += 4;
	if (ip->ipv6) {
		*(struct ip_address *)words = ip->source;
		*(struct ip_address *)(words + 4) = ip->destination;
		words += 8;
	} else {
		*words++ = ip->source.words[3];
		*words++ = ip->destination.words[3];
	}
	*words = bpf_htonl((__u32)bpf_ntohs(packet->source_port) << 16 |
			   bpf_ntohs(packet->destination_port));
}

/* Makes the segment anew, with its options and without its data. TCP_PSH gives it the header. */
VERIFIED_ONCE int proxy_rebuild(struct __sk_buff *skb, const struct packet *packet, __u32 flags,
				__u32 sequence)
{
	union answer *segment = array_at(&answers, 0);

	if (!segment || !packet)
		return false;

	const struct datagram *ip = &packet->ip;
	const __u64 words =
		verified_length((payload_length(ip) - packet->data_length) / 4, TCP_MOST_WORDS);
	__u64 length = 4 * words;

	__builtin_memset(segment->words, 0, sizeof(segment->words));
	if (bpf_skb_load_bytes(skb, ip->payload_offset, segment->words, length))
		return false;
	segment->tcp.sequence = bpf_htonl(sequence);
	segment->tcp.flags = flags;
	segment->tcp.checksum = 0;
	if (flags & TCP_PSH) {
		proxy_write_header(segment->words + words, packet);
		length += proxy_header_bytes(ip->ipv6);
	}
	return frame_rebuild(frame_of_skb(skb), ip, segment, IPPROTO_TCP, length, false);
}

/* The client must not see an acknowledgement of less than its SYN. */
INLINE void proxy_reply(struct frame frame, const struct packet *packet, __u32 first_byte)
{
	struct tcp_header *tcp = frame_at(frame, packet->ip.payload_offset, sizeof(*tcp));

	if (!tcp || first_byte - packet->acknowledgement > proxy_header_bytes(packet->ip.ipv6))
		return;

	const __u64 change = sum_of_change(tcp->acknowledgement, bpf_htonl(first_byte));

	tcp->acknowledgement = bpf_htonl(first_byte);
	transport_checksum_change(frame, &packet->ip, 0, change);
}

/* A copy of the segment goes round to the start of tc, and so leaves after the header. */
INLINE bool proxy_send_later(struct __sk_buff *skb, int decision)
{
	struct punt_header *header = frame_at(frame_of_skb(skb), 0, sizeof(*header));

	if (!header)
		return false;
	header->decision = decision;

	const bool sent = punt_mark_again(skb, FROM_BEHIND_HEADER) &&
			  !bpf_clone_redirect(skb, skb->ifindex, BPF_F_INGRESS);

	skb->mark = 0;
	return sent;
}

enum proxy_result { PROXY_FAILED, PROXY_REFUSED, PROXY_AS_IT_WAS, PROXY_REBUILT };

INLINE enum proxy_result proxy_rebuilt(struct __sk_buff *skb, const struct packet *packet,
				       __u32 flags, __u32 sequence)
{
	return proxy_rebuild(skb, packet, flags, sequence) ? PROXY_REBUILT : PROXY_FAILED;
}

/* An enum proxy_result. */
VERIFIED_ONCE int proxy_rewrite(struct __sk_buff *skb, const struct plan *plan, int decision)
{
	const struct flow_details *details = plan ? table_details(plan->request.position) : NULL;

	if (!details)
		return PROXY_FAILED;

	const struct packet *packet = &plan->packet;
	const __u32 first_byte = details->syn_sequence + 1;
	const __u32 lowered = packet->sequence - proxy_header_bytes(packet->ip.ipv6);

	if (decision & REPLY_FROM) {
		proxy_reply(frame_of_skb(skb), packet, first_byte);
		return PROXY_AS_IT_WAS;
	}
	if (packet->tcp_flags & TCP_RST)
		return PROXY_AS_IT_WAS;
	if (packet->ip.more_fragments)
		return PROXY_REFUSED;
	/*
	 * A SYN on an open connection could start another that has no header, so it goes on as an
	 * ACK. That draws a challenge ACK or a reset just as well. Data on a first SYN is dropped,
	 * and its client sends it again.
	 */
	if (packet_is_syn(packet))
		return mapping_has(plan->end.mapping, MAPPING_HEADER_DUE) &&
				       packet->sequence == details->syn_sequence
			       ? proxy_rebuilt(skb, packet, packet->tcp_flags & ~TCP_PSH, lowered)
			       : proxy_rebuilt(skb, packet, TCP_ACK, packet->sequence);
	/* Anything before the first byte would be a header of the client's making. */
	if (packet->sequence - first_byte >= TCP_LARGEST_WINDOW || packet->tcp_flags & TCP_SYN)
		return PROXY_REFUSED;
	/* The flow may have started afresh since XDP saw this packet. */
	if (mapping_awaits_backend(plan->end.mapping, record_state(plan->request.word)))
		return PROXY_REFUSED;
	if (packet->sequence != first_byte)
		return PROXY_AS_IT_WAS;
	if ((packet->data_length || packet->tcp_flags & TCP_FIN) &&
	    !proxy_send_later(skb, decision))
		return PROXY_FAILED;
	return proxy_rebuilt(skb, packet, TCP_ACK | TCP_PSH, lowered);
}

#endif
