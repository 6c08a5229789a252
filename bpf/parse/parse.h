/* SPDX-License-Identifier: MIT */
/*
 * Reads a frame's headers into a `struct packet` and changes nothing. The result holds offsets
 * rather than pointers, so it can cross calls and outlive a resize of the frame.
 */
#ifndef RINGLB_PARSE_PARSE_H
#define RINGLB_PARSE_PARSE_H

#include "abi/flow_hash.h"
#include "parse/frame.h"
#include "parse/headers.h"

enum { MAX_EXTENSION_HEADERS = 8 };

enum packet_kind {
	PACKET_OTHER,
	PACKET_TRANSPORT, /* TCP or UDP, whole or its first fragment */
	PACKET_PORTLESS,  /* TCP or UDP that ends before its ports */
	PACKET_LATER_FRAGMENT,
	PACKET_ICMP_ERROR, /* about TCP or UDP */
	PACKET_PING,
};

struct datagram {
	struct ip_address source, destination;
	__be32 fragment_id;
	__u32 length;
	__u16 offset, payload_offset; /* in the frame */
	__u16 fragment_offset;	      /* in bytes */
	__u16 fragment_header;	      /* IPv6: its offset in the frame */
	__u8 protocol, traffic_class, ttl;
	bool ipv6, dont_fragment, more_fragments, malformed;
	bool plain; /* going by the fixed header: well formed, whole, and without options */
};

/*
 * An ICMP error travels against the packet that it quotes. Its ports are kept swapped, so that the
 * later stages treat it as a packet of the flow going that way.
 */
struct packet {
	struct datagram ip, quoted;
	__be16 source_port, destination_port;
	__u32 sequence, acknowledgement;
	__u32 data_length;
	__u32 reported_mtu; /* by an ICMP too-big; else 0 */
	__u8 kind;
	__u8 tcp_flags;
	bool checksum_covers_all; /* its own checksums tell the sum of the whole packet */
	/* Not parsed: the backend to name besides the one that was chosen. */
	bool has_second_chance;
	struct ip_address second_chance;
};

INLINE bool is_tcp_or_udp(__u8 protocol)
{
	return protocol == IPPROTO_TCP || protocol == IPPROTO_UDP;
}

INLINE bool is_extension_header(__u8 protocol)
{
	return protocol == PROTOCOL_HOP_BY_HOP || protocol == PROTOCOL_ROUTING ||
	       protocol == PROTOCOL_FRAGMENT || protocol == PROTOCOL_DESTINATION_OPTIONS;
}

INLINE bool is_syn(__u8 tcp_flags)
{
	return (tcp_flags & (TCP_SYN | TCP_ACK | TCP_RST)) == TCP_SYN;
}

INLINE bool packet_is_syn(const struct packet *packet)
{
	return is_syn(packet->tcp_flags);
}

INLINE __u32 payload_length(const struct datagram *ip)
{
	return ip->length - (ip->payload_offset - ip->offset);
}

INLINE __be16 ethernet_type(bool ipv6)
{
	return ipv6 ? bpf_htons(ETH_P_IPV6) : bpf_htons(ETH_P_IP);
}

struct ethernet {
	__u64 destination, source;
	__be16 type;
	__u16 vlan;
	bool tagged;
};

INLINE bool parse_ethernet(struct frame frame, struct ethernet *ethernet)
{
	const __be16 *words = frame_at(frame, 0, ETH_HLEN + VLAN_TAG_BYTES);

	if (!words)
		return false;
	*ethernet = (struct ethernet){ *(const __u64 *)words << 16 >> 16,
				       *(const __u64 *)&words[2] >> 16, words[6], VLAN_NONE,
				       words[6] == bpf_htons(ETH_P_8021Q) };
	if (UNLIKELY(ethernet->tagged)) {
		ethernet->vlan = bpf_ntohs(words[7]) & VLAN_ANY;
		ethernet->type = words[8];
	}
	return true;
}

INLINE __u32 ethernet_bytes(const struct ethernet *ethernet)
{
	return ethernet->tagged ? ETH_HLEN + VLAN_TAG_BYTES : ETH_HLEN;
}

/* The fixed header. False if there is not even that. */
INLINE bool parse_ip(struct frame frame, __u32 offset, bool ipv6, struct datagram *ip)
{
	ip->ipv6 = ipv6;
	ip->offset = offset;
	if (ipv6) {
		const struct ipv6_header *header = frame_at(frame, offset, sizeof(*header));

		if (!header)
			return false;
		ip->source = header->source;
		ip->destination = header->destination;
		ip->length = sizeof(*header) + bpf_ntohs(header->payload_length);
		ip->payload_offset = offset + sizeof(*header);
		ip->protocol = header->protocol;
		ip->traffic_class = bpf_ntohl(header->version_class_and_label) >> 20;
		ip->ttl = header->ttl;
		ip->plain = (header->version_class_and_label & bpf_htonl(0xf0000000)) ==
			    bpf_htonl(6U << 28);
		ip->malformed = !ip->plain;
		return true;
	}

	const struct ipv4_header *header = frame_at(frame, offset, sizeof(*header));

	if (!header)
		return false;
	ip->source = address_from_ipv4(header->source);
	ip->destination = address_from_ipv4(header->destination);
	ip->length = bpf_ntohs(header->length);
	ip->payload_offset = offset + (header->version_and_words & 0xf) * 4;
	ip->protocol = header->protocol;
	ip->traffic_class = header->traffic_class;
	ip->ttl = header->ttl;
	ip->fragment_id = header->id;
	ip->fragment_offset = (bpf_ntohs(header->fragment) & IPV4_OFFSET_MASK) * 8;
	ip->more_fragments = header->fragment & bpf_htons(IPV4_MORE_FRAGMENTS);
	ip->dont_fragment = header->fragment & bpf_htons(IPV4_DONT_FRAGMENT);
	ip->plain = header->version_and_words == 0x45 &&
		    !(header->fragment & bpf_htons(IPV4_MORE_FRAGMENTS | IPV4_OFFSET_MASK));
	ip->malformed = header->version_and_words < 0x45 || header->version_and_words > 0x4f;
	return true;
}

/* Stops, with an extension header as the protocol, where the packet is not for its address. */
INLINE void skip_extension_headers(struct frame frame, struct datagram *ip)
{
#pragma nounroll
	for (int i = 0; i < MAX_EXTENSION_HEADERS; i++) {
		if (!is_extension_header(ip->protocol) || ip->fragment_offset)
			return;

		const struct ipv6_extension *header =
			frame_at(frame, ip->payload_offset, sizeof(*header));

		if (!header)
			break;
		if (ip->protocol == PROTOCOL_ROUTING && header->segments_left)
			return;
		if (ip->protocol == PROTOCOL_FRAGMENT) {
			ip->fragment_header = ip->payload_offset;
			ip->fragment_id = header->id;
			ip->fragment_offset = bpf_ntohs(header->offset_and_more) & ~7;
			ip->more_fragments = bpf_ntohs(header->offset_and_more) & 1;
		} else {
			ip->payload_offset += header->extra_units * 8;
		}
		ip->payload_offset += sizeof(*header);
		ip->protocol = header->protocol;
	}
	ip->malformed |= is_extension_header(ip->protocol);
}

INLINE bool parse_datagram(struct frame frame, __u32 offset, bool ipv6, struct datagram *ip)
{
	if (!parse_ip(frame, offset, ipv6, ip))
		return false;
	if (ipv6)
		skip_extension_headers(frame, ip);
	return true;
}

/* The rest of a TCP or UDP header. False if it is cut short or lies. */
INLINE bool parse_transport(struct frame frame, struct packet *packet)
{
	const struct datagram *ip = &packet->ip;
	const __u32 length = payload_length(ip);

	if (ip->protocol == IPPROTO_TCP) {
		const struct tcp_header *tcp = frame_at(frame, ip->payload_offset, sizeof(*tcp));

		if (!tcp)
			return false;

		const __u32 header_length = (tcp->words_and_reserved >> 4) * 4;

		packet->source_port = tcp->source_port;
		packet->destination_port = tcp->destination_port;
		packet->tcp_flags = tcp->flags;
		packet->sequence = bpf_ntohl(tcp->sequence);
		packet->acknowledgement = bpf_ntohl(tcp->acknowledgement);
		packet->data_length = length - header_length;
		packet->checksum_covers_all = true;
		return header_length >= sizeof(*tcp) && (__s32)header_length <= (__s32)length;
	}

	const struct udp_header *udp = frame_at(frame, ip->payload_offset, sizeof(*udp));

	if (!udp)
		return false;

	const __u32 claimed = bpf_ntohs(udp->length);

	packet->source_port = udp->source_port;
	packet->destination_port = udp->destination_port;
	packet->data_length = length - sizeof(*udp);
	packet->checksum_covers_all = udp->checksum && claimed == length;
	return claimed >= sizeof(*udp) &&
	       (__s32)(ip->more_fragments ? sizeof(*udp) : claimed) <= (__s32)length;
}

/* The ports that start the payload of `ip`, if the packet that carries it reaches that far. */
INLINE const __be16 *parse_ports(struct frame frame, const struct datagram *ip,
				 const struct datagram *carrier)
{
	if (ip->payload_offset < ip->offset + sizeof(struct ipv4_header) ||
	    ip->payload_offset + 2 * sizeof(__be16) > carrier->offset + carrier->length)
		return NULL;
	return frame_at(frame, ip->payload_offset, 2 * sizeof(__be16));
}

/* Whether the message is an error, whose quote should be parsed next. */
INLINE bool parse_icmp(struct frame frame, struct packet *packet)
{
	const struct datagram *ip = &packet->ip;
	const struct icmp_header *icmp = frame_at(frame, ip->payload_offset, sizeof(*icmp));

	if (!icmp || ip->malformed || ip->more_fragments || payload_length(ip) < sizeof(*icmp))
		return false;
	if (icmp->type == (ip->ipv6 ? ICMPV6_ECHO : ICMP_ECHO)) {
		packet->kind = PACKET_PING;
		return false;
	}
	if (ip->ipv6) {
		if (icmp->type == ICMPV6_TOO_BIG)
			packet->reported_mtu = bpf_ntohl(icmp->mtu);
		return icmp->type >= ICMPV6_UNREACHABLE && icmp->type <= ICMPV6_PARAMETER_PROBLEM;
	}
	if (icmp->type == ICMP_UNREACHABLE && icmp->code == ICMP_CODE_TOO_BIG)
		packet->reported_mtu = bpf_ntohl(icmp->mtu) & 0xffff;
	return icmp->type == ICMP_UNREACHABLE || icmp->type == ICMP_TIME_EXCEEDED ||
	       icmp->type == ICMP_PARAMETER_PROBLEM;
}

INLINE void parse_quoted_ports(struct frame frame, struct packet *packet)
{
	const struct datagram *quoted = &packet->quoted;
	const __be16 *ports = parse_ports(frame, quoted, &packet->ip);

	if (!ports || quoted->malformed || quoted->fragment_offset ||
	    !is_tcp_or_udp(quoted->protocol) ||
	    !address_equal(&quoted->source, &packet->ip.destination))
		return;
	packet->source_port = ports[1];
	packet->destination_port = ports[0];
	packet->kind = PACKET_ICMP_ERROR;
}

/* Sets the kind of a packet whose IP headers are parsed. True if a quote is to be parsed next. */
INLINE bool parse_payload(struct frame frame, struct packet *packet)
{
	struct datagram *ip = &packet->ip;

	if (ip->offset + ip->length < ip->payload_offset ||
	    !frame_holds(frame, ip->offset + ip->length))
		ip->malformed = true;
	if (ip->fragment_offset) {
		packet->kind = PACKET_LATER_FRAGMENT;
		return false;
	}
	if (ip->protocol == icmp_protocol(ip->ipv6))
		return parse_icmp(frame, packet);
	if (!is_tcp_or_udp(ip->protocol)) {
		/* A chain of headers that cannot be followed may hide either. */
		if (ip->ipv6 && ip->malformed && is_extension_header(ip->protocol))
			packet->kind = PACKET_PORTLESS;
		return false;
	}

	const __be16 *ports = parse_ports(frame, ip, ip);

	if (!ports) {
		packet->kind = PACKET_PORTLESS;
		return false;
	}
	packet->kind = PACKET_TRANSPORT;
	packet->source_port = ports[0];
	packet->destination_port = ports[1];
	if (!parse_transport(frame, packet))
		ip->malformed = true;
	if (ip->more_fragments ||
	    (ip->ipv6 && ip->payload_offset != ip->offset + sizeof(struct ipv6_header)))
		packet->checksum_covers_all = false;
	return false;
}

/*
 * Defines `bool NAME(context, type, offset, packet)`, which parses all that follows the Ethernet
 * header into a zeroed packet, and is false unless that is IP.
 */
#define DEFINE_PARSER(name, context_type, frame_of)                                                \
	VERIFIED_ONCE int name##_datagram(context_type *context, __u32 offset, __u32 ipv6,         \
					  struct datagram *ip)                                     \
	{                                                                                          \
		return ip && parse_datagram(frame_of(context), offset, ipv6, ip);                  \
	}                                                                                          \
                                                                                                   \
	VERIFIED_ONCE int name(context_type *context, __u32 type, __u32 offset,                    \
			       struct packet *packet)                                              \
	{                                                                                          \
		const bool ipv6 = type == bpf_htons(ETH_P_IPV6);                                   \
                                                                                                   \
		if (!packet || (!ipv6 && type != bpf_htons(ETH_P_IP)) ||                           \
		    !name##_datagram(context, offset, ipv6, &packet->ip))                          \
			return false;                                                              \
		if (parse_payload(frame_of(context), packet) &&                                    \
		    name##_datagram(context,                                                       \
				    packet->ip.payload_offset + sizeof(struct icmp_header), ipv6,  \
				    &packet->quoted))                                              \
			parse_quoted_ports(frame_of(context), packet);                             \
		return true;                                                                       \
	}

DEFINE_PARSER(xdp_parse, struct xdp_md, frame_of_xdp)
DEFINE_PARSER(skb_parse, struct __sk_buff, frame_of_skb)

/* The flow that a packet belongs to if it comes from the client, or else if it is a reply. */
INLINE void packet_flow(const struct packet *packet, bool is_reply, struct flow *flow)
{
	const bool is_error = packet->kind == PACKET_ICMP_ERROR;
	struct ip_address *source = is_reply ? &flow->server : &flow->client;

	*source = packet->ip.source;
	if (is_error)
		*source = packet->quoted.destination;
	*(is_reply ? &flow->client : &flow->server) = packet->ip.destination;
	flow->client_port = is_reply ? packet->destination_port : packet->source_port;
	flow->server_port = is_reply ? packet->source_port : packet->destination_port;
	flow->protocol = is_error ? packet->quoted.protocol : packet->ip.protocol;
	flow->ipv6 = packet->ip.ipv6;
}

#endif
