// SPDX-License-Identifier: MIT
/* Builds packets byte by byte, with every checksum computed in full. */
#include <net/ethernet.h>
#include <string.h>

#include "packet.h"

enum { FRAGMENT_HEADER_SIZE = 8 };

/* Type and code, in ICMP and in ICMPv6. */
static const uint16_t message_numbers[MESSAGE_COUNT][2] = {
	[ECHO_REQUEST] = { 0x0800, 0x8000 },	 [ECHO_REPLY] = { 0x0000, 0x8100 },
	[PORT_UNREACHABLE] = { 0x0303, 0x0104 }, [HOST_UNREACHABLE] = { 0x0301, 0x0103 },
	[TOO_BIG] = { 0x0304, 0x0200 },		 [TIME_EXCEEDED] = { 0x0b00, 0x0300 },
	[BAD_PARAMETER] = { 0x0c00, 0x0400 },
};

static uint32_t add_bytes(uint32_t sum, const uint8_t *data, size_t size)
{
	for (size_t i = 0; i < size; i++)
		sum += i % 2 ? data[i] : data[i] << 8;
	return sum;
}

static uint16_t complement(uint32_t sum)
{
	while (sum >> 16)
		sum = (sum >> 16) + (sum & 0xffff);
	return ~sum;
}

uint16_t checksum(const uint8_t *data, size_t size)
{
	return complement(add_bytes(0, data, size));
}

uint16_t transport_checksum(const struct ip_address *from, const struct ip_address *to,
			    uint8_t protocol, const uint8_t *data, size_t size)
{
	uint32_t sum = protocol + size;

	if (protocol == IPPROTO_ICMP)
		return checksum(data, size);
	sum = add_bytes(sum, address_bytes(from), address_size(from));
	sum = add_bytes(sum, address_bytes(to), address_size(to));
	return complement(add_bytes(sum, data, size));
}

static uint8_t *append(struct bytes *out, size_t size)
{
	uint8_t *at = out->data + out->size;

	out->size += size;
	return memset(at, 0, size);
}

static bool is_ipv6(const struct packet *packet)
{
	return !address_is_ipv4(&packet->to.address);
}

static uint8_t wire_protocol(const struct packet *packet)
{
	return packet->protocol == IPPROTO_ICMP && is_ipv6(packet) ? IPPROTO_ICMPV6
								   : packet->protocol;
}

/* Returns the place of the checksum, if the protocol has one. */
static uint8_t *build_transport_header(const struct packet *packet, struct bytes *out)
{
	uint8_t *header;

	if (packet->protocol == IPPROTO_ICMP) {
		header = append(out, ICMP_SIZE);
		put16(header, message_numbers[packet->message][is_ipv6(packet)]);
		put32(header + 4, packet->word);
		return header + 2;
	}
	if (packet->protocol == IPPROTO_IPIP || packet->protocol == IPPROTO_IPV6)
		return NULL;

	header = append(out, packet->protocol == IPPROTO_TCP ? TCP_SIZE : UDP_SIZE);
	put16(header, packet->from.port);
	put16(header + 2, packet->to.port);
	if (packet->protocol != IPPROTO_TCP) {
		put16(header + 4, UDP_SIZE + packet->payload_size);
		return header + 6;
	}
	put32(header + 4, packet->sequence);
	put32(header + 8, packet->acknowledgement);
	header[12] = TCP_SIZE / 4 << 4;
	header[13] = packet->flags;
	put16(header + 14, 64240);
	return header + 16;
}

static void build_datagram(const struct packet *packet, struct bytes *out)
{
	uint8_t *checksum_field = build_transport_header(packet, out);
	uint8_t *payload = append(out, packet->payload_size);
	uint16_t sum;

	for (size_t i = 0; i < packet->payload_size; i++)
		payload[i] = packet->payload ? packet->payload[i] : i % 251 + 1;
	if (!checksum_field || packet->no_checksum)
		return;
	sum = transport_checksum(&packet->from.address, &packet->to.address, wire_protocol(packet),
				 out->data, out->size);
	put16(checksum_field, !sum && packet->protocol == IPPROTO_UDP ? 0xffff : sum);
}

static void build_ipv4_header(const struct packet *packet, size_t size, bool more,
			      struct bytes *out)
{
	size_t header_size = IPV4_SIZE + packet->options;
	uint8_t *header = append(out, header_size);
	bool dont_fragment = !packet->may_fragment && !packet->fragment.size;

	header[0] = 0x40 | header_size / 4;
	header[1] = packet->traffic_class;
	put16(header + 2, header_size + size);
	put16(header + 4, packet->id);
	put16(header + 6, dont_fragment << 14 | more << 13 | packet->fragment.offset / 8);
	header[8] = packet->ttl ?: DEFAULT_TTL;
	header[9] = packet->protocol;
	memcpy(header + 12, address_bytes(&packet->from.address), 4);
	memcpy(header + 16, address_bytes(&packet->to.address), 4);
	memset(header + IPV4_SIZE, 1, packet->options); /* "no operation" */
	put16(header + 10, checksum(header, header_size));
}

/* Chains an extension header to the field at `*next`. */
static uint8_t *chain(uint8_t **next, uint8_t type, size_t size, struct bytes *out)
{
	**next = type;
	*next = append(out, size);
	(*next)[1] = size / 8 - 1;
	return *next;
}

/* The options are 8 bytes hop-by-hop, then 8 of a spent routing header, then destination ones. */
static void build_ipv6_header(const struct packet *packet, size_t size, bool more,
			      struct bytes *out)
{
	uint8_t *header = append(out, IPV6_SIZE);
	uint8_t *next = header + 6;

	put32(header, 6 << 28 | packet->traffic_class << 20 | 0xabcde);
	header[7] = packet->ttl ?: DEFAULT_TTL;
	memcpy(header + 8, &packet->from.address, 16);
	memcpy(header + 24, &packet->to.address, 16);
	if (packet->options >= 8)
		chain(&next, IPPROTO_HOPOPTS, 8, out);
	if (packet->options >= 16)
		chain(&next, IPPROTO_ROUTING, 8, out)[2] = 253;
	if (packet->options > 16)
		chain(&next, IPPROTO_DSTOPTS, packet->options - 16, out);
	if (packet->fragment.size) {
		chain(&next, IPPROTO_FRAGMENT, FRAGMENT_HEADER_SIZE, out);
		put16(next + 2, packet->fragment.offset | more);
		put32(next + 4, packet->id);
	}
	*next = wire_protocol(packet);
	put16(header + 4, out->data + out->size - header - IPV6_SIZE + size);
}

void build_ip(const struct packet *packet, struct bytes *out)
{
	struct bytes datagram;
	size_t size;
	bool more;

	datagram.size = 0;
	build_datagram(packet, &datagram);
	size = datagram.size - packet->fragment.offset;
	more = packet->fragment.size && packet->fragment.size < size;
	if (more)
		size = packet->fragment.size;
	if (is_ipv6(packet))
		build_ipv6_header(packet, size, more, out);
	else
		build_ipv4_header(packet, size, more, out);
	memcpy(append(out, size), datagram.data + packet->fragment.offset, size);
}

void build_frame(const struct packet *packet, const uint8_t *from_mac, const uint8_t *to_mac,
		 struct bytes *out)
{
	out->size = 0;
	memcpy(append(out, ETH_ALEN), to_mac, ETH_ALEN);
	memcpy(append(out, ETH_ALEN), from_mac, ETH_ALEN);
	if (packet->tag)
		put32(append(out, TAG_SIZE), (uint32_t)ETHERTYPE_VLAN << 16 | packet->tag);
	put16(append(out, 2), is_ipv6(packet) ? ETHERTYPE_IPV6 : ETHERTYPE_IP);
	build_ip(packet, out);
	/* Not zeros, which would hide padding that was summed by mistake. */
	memset(append(out, packet->padding), 0xa5, packet->padding);
}

struct packet sized(struct packet packet, size_t size)
{
	packet.payload_size = size - ip_header_size(&packet.to.address) - packet.options -
			      (packet.protocol == IPPROTO_TCP ? TCP_SIZE : UDP_SIZE);
	return packet;
}
