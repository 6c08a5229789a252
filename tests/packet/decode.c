// SPDX-License-Identifier: MIT
/* Reads packets as a strict receiver would: every length must agree, and every sum is redone. */
#include <net/ethernet.h>

#include "packet.h"

static const char *decode_ipv4(size_t room, struct view *view)
{
	const uint8_t *ip = view->ip;
	size_t header_size = (size_t)(ip[0] & 0xf) * 4;

	view->size = get16(ip + 2);
	if (header_size < IPV4_SIZE || header_size > view->size || view->size > room)
		return "the IPv4 lengths do not fit";
	view->traffic_class = ip[1];
	view->id = get16(ip + 4);
	view->dont_fragment = ip[6] & 0x40;
	view->more_fragments = ip[6] & 0x20;
	view->fragment_offset = (size_t)(get16(ip + 6) & 0x1fff) * 8;
	view->ttl = ip[8];
	view->protocol = ip[9];
	view->from.address = address_from_bytes(AF_INET, ip + 12);
	view->to.address = address_from_bytes(AF_INET, ip + 16);
	view->transport = ip + header_size;
	view->checksums_right = !checksum(ip, header_size);
	return NULL;
}

static bool is_extension(uint8_t protocol)
{
	return protocol == IPPROTO_HOPOPTS || protocol == IPPROTO_ROUTING ||
	       protocol == IPPROTO_DSTOPTS || protocol == IPPROTO_FRAGMENT;
}

static const char *decode_ipv6(size_t room, struct view *view)
{
	const uint8_t *ip = view->ip;
	size_t at = IPV6_SIZE;

	view->size = IPV6_SIZE + get16(ip + 4);
	if (view->size > room)
		return "the IPv6 length does not fit";
	view->traffic_class = get16(ip) >> 4;
	view->protocol = ip[6];
	view->ttl = ip[7];
	view->from.address = address_from_bytes(AF_INET6, ip + 8);
	view->to.address = address_from_bytes(AF_INET6, ip + 24);
	if (address_is_ipv4(&view->from.address) || address_is_ipv4(&view->to.address))
		return "an IPv4-mapped address is on the wire";
	while (is_extension(view->protocol) && !view->fragment_offset) {
		const uint8_t *header = ip + at;

		if (at + 8 > view->size)
			return "an extension header is cut short";
		if (view->protocol == IPPROTO_ROUTING && header[3])
			break; /* the packet is only passing its address */
		if (view->protocol == IPPROTO_FRAGMENT) {
			view->fragment_offset = get16(header + 2) & ~7;
			view->more_fragments = header[3] & 1;
			view->id = get32(header + 4);
		} else {
			at += (size_t)header[1] * 8;
		}
		at += 8;
		view->protocol = header[0];
	}
	if (at > view->size)
		return "an extension header is longer than the packet";
	view->transport = ip + at;
	view->checksums_right = true;
	return NULL;
}

static const char *decode_transport(struct view *view)
{
	const uint8_t *header = view->transport;
	size_t size = view->transport_size;
	bool summed = !view->is_fragment;

	switch (view->protocol) {
	case IPPROTO_TCP:
		if (size < TCP_SIZE || header[12] >> 4 < 5 || (size_t)(header[12] >> 4) * 4 > size)
			return "the TCP header does not fit";
		break;
	case IPPROTO_UDP:
		if (size < UDP_SIZE ||
		    (view->is_fragment ? get16(header + 4) <= size : get16(header + 4) != size))
			return "the UDP length does not fit";
		if (!get16(header + 6)) {
			view->checksums_right &= address_is_ipv4(&view->to.address);
			summed = false;
		}
		break;
	case IPPROTO_ICMP:
	case IPPROTO_ICMPV6:
		if (size < ICMP_SIZE)
			return "the ICMP header does not fit";
		break;
	default:
		return NULL;
	}
	if (view->protocol == IPPROTO_TCP || view->protocol == IPPROTO_UDP) {
		view->from.port = get16(header);
		view->to.port = get16(header + 2);
	}
	if (summed && transport_checksum(&view->from.address, &view->to.address, view->protocol,
					 header, size))
		view->checksums_right = false;
	return NULL;
}

const char *decode_ip(const uint8_t *ip, size_t room, struct view *view)
{
	const char *problem = "there is no IP header";

	*view = (struct view){ .ip = ip };
	if (room >= IPV4_SIZE && ip[0] >> 4 == 4)
		problem = decode_ipv4(room, view);
	else if (room >= IPV6_SIZE && ip[0] >> 4 == 6)
		problem = decode_ipv6(room, view);
	if (problem)
		return problem;
	view->transport_size = ip + view->size - view->transport;
	view->is_fragment = view->more_fragments || view->fragment_offset;
	return view->fragment_offset ? NULL : decode_transport(view);
}

const char *decode_frame(const struct bytes *frame, struct view *view)
{
	size_t at = ETHERNET_SIZE;
	const char *problem;

	if (frame->size < ETHERNET_SIZE + TAG_SIZE)
		return "the frame is a runt";
	if (get16(frame->data + at - 2) == ETHERTYPE_VLAN)
		at += TAG_SIZE;
	problem = decode_ip(frame->data + at, frame->size - at, view);
	if (problem)
		return problem;
	if (get16(frame->data + at - 2) != (view->ip[0] >> 4 == 4 ? ETHERTYPE_IP : ETHERTYPE_IPV6))
		return "the EtherType is not that of the IP version";
	return NULL;
}
