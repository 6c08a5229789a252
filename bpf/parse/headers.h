/* SPDX-License-Identifier: MIT */
/*
 * The headers on the wire, and how one of ours is written. They are declared here, word-aligned
 * and without bit-fields, so that the compiler reads and writes them a word at a time.
 */
#ifndef RINGLB_PARSE_HEADERS_H
#define RINGLB_PARSE_HEADERS_H

#include "lib/checksum.h"

enum { IPV4_DONT_FRAGMENT = 0x4000, IPV4_MORE_FRAGMENTS = 0x2000, IPV4_OFFSET_MASK = 0x1fff };
enum { IPV4_MINIMUM_MTU = 576, IPV6_MINIMUM_MTU = 1280, DEFAULT_TTL = 64 };
enum { PROTOCOL_HOP_BY_HOP = 0, PROTOCOL_ROUTING = 43, PROTOCOL_FRAGMENT = 44 };
enum { PROTOCOL_ICMPV6 = 58, PROTOCOL_DESTINATION_OPTIONS = 60 };
enum { FAMILY_IPV4 = 2, FAMILY_IPV6 = 10 };

struct ipv4_header {
	__u8 version_and_words, traffic_class;
	__be16 length, id, fragment;
	__u8 ttl, protocol;
	__sum16 checksum;
	__be32 source, destination;
};

struct ipv6_header {
	__be32 version_class_and_label;
	__be16 payload_length;
	__u8 protocol, ttl;
	struct ip_address source, destination;
};

/* The first eight bytes of any extension header; the last six are named for a fragment's. */
struct ipv6_extension {
	__u8 protocol, extra_units;
	union {
		__be16 offset_and_more;
		struct {
			__u8 routing_type, segments_left;
		};
	};
	__be32 id;
};

enum { TCP_FIN = 0x01, TCP_SYN = 0x02, TCP_RST = 0x04, TCP_PSH = 0x08, TCP_ACK = 0x10 };
enum { TCP_EVENTS = TCP_SYN | TCP_FIN | TCP_RST };

struct tcp_header {
	__be16 source_port, destination_port;
	__be32 sequence, acknowledgement;
	__u8 words_and_reserved, flags;
	__be16 window;
	__sum16 checksum;
	__be16 urgent;
};

struct udp_header {
	__be16 source_port, destination_port, length;
	__sum16 checksum;
};

/*
 * Variant 0 with no flags. Its private data, if any, is the address of a second chance in the outer
 * family, or zero once that has been taken.
 */
struct gue_header {
	struct udp_header udp;
	__u8 version_and_words, protocol;
	__be16 flags;
};

enum {
	ICMP_ECHO_REPLY = 0,
	ICMP_UNREACHABLE = 3,
	ICMP_ECHO = 8,
	ICMP_TIME_EXCEEDED = 11,
	ICMP_PARAMETER_PROBLEM = 12,
	ICMP_CODE_PORT = 3,
	ICMP_CODE_TOO_BIG = 4,

	ICMPV6_UNREACHABLE = 1,
	ICMPV6_TOO_BIG = 2,
	ICMPV6_TIME_EXCEEDED = 3,
	ICMPV6_PARAMETER_PROBLEM = 4,
	ICMPV6_ECHO = 128,
	ICMPV6_ECHO_REPLY = 129,
	ICMPV6_CODE_PORT = 4,
};

struct icmp_header {
	__u8 type, code;
	__sum16 checksum;
	__be32 mtu;
};

INLINE __u32 ip_header_bytes(bool ipv6)
{
	return ipv6 ? sizeof(struct ipv6_header) : sizeof(struct ipv4_header);
}

INLINE __u32 address_bytes_of(bool ipv6)
{
	return ipv6 ? sizeof(struct ip_address) : sizeof(__be32);
}

INLINE __u8 icmp_protocol(bool ipv6)
{
	return ipv6 ? PROTOCOL_ICMPV6 : IPPROTO_ICMP;
}

struct ip_fields {
	const struct ip_address *source, *destination;
	__u16 payload_length;
	__u16 id; /* the IPv4 id, or the IPv6 flow label */
	__u8 protocol, traffic_class;
	bool dont_fragment;
};

INLINE void write_ip_header(void *at, bool ipv6, struct ip_fields fields)
{
	__be32 *words = at;

	if (ipv6) {
		struct ipv6_header *header = at;

		words[0] = bpf_htonl(6U << 28 | (__u32)fields.traffic_class << 20 | fields.id);
		words[1] = bpf_htonl((__u32)fields.payload_length << 16 |
				     (__u32)fields.protocol << 8 | DEFAULT_TTL);
		header->source = *fields.source;
		header->destination = *fields.destination;
		return;
	}

	const __be32 first = bpf_htonl(0x45000000 + ((__u32)fields.traffic_class << 16) +
				       sizeof(struct ipv4_header) + fields.payload_length);
	const __be32 second = fields.dont_fragment ? bpf_htonl(IPV4_DONT_FRAGMENT)
						   : bpf_htonl((__u32)fields.id << 16);
	const __be32 third = bpf_htonl(DEFAULT_TTL << 24 | (__u32)fields.protocol << 16);
	const __be32 source = fields.source->words[3];
	const __be32 destination = fields.destination->words[3];

	words[0] = first;
	words[1] = second;
	words[2] = third;
	words[3] = source;
	words[4] = destination;
	((struct ipv4_header *)at)->checksum =
		checksum_of((__u64)first + second + third + source + destination);
}

#endif
