/* SPDX-License-Identifier: MIT */
/*
 * Packets for the tests: a description, the builder that turns one into bytes, and a decoder that
 * verifies bytes. They follow the RFCs and share no code with the data path that they judge.
 */
#ifndef RINGLB_TESTS_PACKET_H
#define RINGLB_TESTS_PACKET_H

#include <stdint.h>

#include "base/address.h"

enum {
	MAX_FRAME = 9400,
	ETHERNET_SIZE = 14,
	TAG_SIZE = 4,
	IPV4_SIZE = 20,
	IPV6_SIZE = 40,
	TCP_SIZE = 20,
	UDP_SIZE = 8,
	ICMP_SIZE = 8,
	GUE_SIZE = 4,
	GUE_PORT = 6080,
	DEFAULT_TTL = 64,
	ZERO_TTL = 256, /* 0 on the wire */
};

enum tcp_flags {
	FIN = 0x01,
	SYN = 0x02,
	RST = 0x04,
	PSH = 0x08,
	ACK = 0x10,
	ECE = 0x40,
	CWR = 0x80
};

/* ICMP messages by their meaning, whatever the family calls them. */
enum message {
	ECHO_REQUEST,
	ECHO_REPLY,
	PORT_UNREACHABLE,
	HOST_UNREACHABLE,
	TOO_BIG,
	TIME_EXCEEDED,
	BAD_PARAMETER,
	MESSAGE_COUNT,
};

struct bytes {
	size_t size;
	uint8_t data[MAX_FRAME];
};

struct endpoint {
	struct ip_address address;
	uint16_t port;
};

struct packet {
	struct endpoint from, to;
	uint8_t protocol; /* IPPROTO_ICMP stands for ICMPv6 too */

	uint16_t tag;	/* the 802.1Q control word; 0: untagged */
	size_t padding; /* bytes in the frame after the IP packet */

	uint16_t ttl; /* 0: DEFAULT_TTL */
	uint8_t traffic_class;
	bool may_fragment; /* IPv4 without DF */
	uint32_t id;
	size_t options; /* bytes of IPv4 options, or of IPv6 extension headers; a multiple of 8 */
	struct {
		size_t offset, size;
	} fragment; /* the part of the datagram that this packet carries; size 0: all */

	uint8_t flags;
	uint32_t sequence, acknowledgement;
	bool no_checksum;
	enum message message;
	uint32_t word; /* the rest of the ICMP header: an MTU, or an echo's id and number */

	const uint8_t *payload; /* NULL: a pattern */
	size_t payload_size;
};

static inline uint16_t get16(const uint8_t *at)
{
	return at[0] << 8 | at[1];
}

static inline uint32_t get32(const uint8_t *at)
{
	return (uint32_t)get16(at) << 16 | get16(at + 2);
}

static inline void put16(uint8_t *at, uint16_t value)
{
	at[0] = value >> 8;
	at[1] = value;
}

static inline void put32(uint8_t *at, uint32_t value)
{
	put16(at, value >> 16);
	put16(at + 2, value);
}

static inline size_t ip_header_size(const struct ip_address *address)
{
	return address_is_ipv4(address) ? IPV4_SIZE : IPV6_SIZE;
}

/* The Internet checksum: 0 over bytes that hold a right one. */
uint16_t checksum(const uint8_t *data, size_t size);
/* The same with the pseudo-header, which ICMP lacks over IPv4. */
uint16_t transport_checksum(const struct ip_address *from, const struct ip_address *to,
			    uint8_t protocol, const uint8_t *data, size_t size);

/* Appends the IP packet. */
void build_ip(const struct packet *packet, struct bytes *out);
void build_frame(const struct packet *packet, const uint8_t *from_mac, const uint8_t *to_mac,
		 struct bytes *out);
/* Sets the payload's size so that the IP packet has this many bytes. */
struct packet sized(struct packet packet, size_t size);

/* An IP packet as the decoder found it. The pointers lead into the decoded bytes. */
struct view {
	const uint8_t *ip;
	size_t size;
	struct endpoint from, to;
	uint8_t protocol;
	uint8_t ttl;
	uint8_t traffic_class;
	bool dont_fragment;
	bool is_fragment, more_fragments;
	size_t fragment_offset;
	uint32_t id;
	const uint8_t *transport; /* what follows the IP headers */
	size_t transport_size;
	bool checksums_right; /* as far as this packet alone can tell */
};

/* These return NULL, or what is wrong with the headers and their lengths. */
const char *decode_ip(const uint8_t *ip, size_t room, struct view *view);
const char *decode_frame(const struct bytes *frame, struct view *view);

#endif
