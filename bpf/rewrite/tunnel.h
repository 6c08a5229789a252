/* SPDX-License-Identifier: MIT */
/* Writes the outer headers of `ipip` and `gue`. The outer family is the backend's. */
#ifndef RINGLB_REWRITE_TUNNEL_H
#define RINGLB_REWRITE_TUNNEL_H

#include "lib/maps.h"
#include "parse/parse.h"

enum { GUE_FIRST_SOURCE_PORT = 49152 };

struct tunnel_extras {
	__u16 entropy;	 /* the same for all of a flow, so that routers keep it on one path */
	__u16 serial;	 /* differs from packet to packet */
	__u16 inner_sum; /* for tunnel_needs_inner_sum() */
};

/* Only has to spread flows, so it is far cheaper than their hash. */
INLINE __u16 tunnel_entropy(const struct packet *packet)
{
	const struct ip_address *client = &packet->ip.source;
	const __u64 ports = packet->source_port | (__u32)packet->destination_port << 16;

	return (ports * 0x9e3779b97f4a7c15ULL +
		(client->words[1] ^ client->words[3]) * 0xbf58476d1ce4e5b9ULL) >>
	       48;
}

INLINE __u32 tunnel_option_bytes(const struct packet *packet, bool ipv6)
{
	return packet->has_second_chance ? address_bytes_of(ipv6) : 0;
}

/* UDP over IPv6 must have a checksum. */
INLINE bool tunnel_needs_inner_sum(const struct backend_entry *backend)
{
	return backend->mode == MODE_GUE && backend->ipv6;
}

/*
 * The sum of a packet with checksum_covers_all, without reading its data: a right TCP or UDP
 * checksum makes the segment cancel its pseudo-header, and an IPv4 header sums to zero.
 */
INLINE __u16 tunnel_implied_sum(struct frame frame, const struct datagram *ip)
{
	const __u64 pseudo_header = sum_of_pseudo_header(&ip->source, &ip->destination, ip->ipv6,
							 ip->protocol, payload_length(ip));
	const __be32 *words = ip->ipv6 ? frame_at(frame, ip->offset, 2 * sizeof(*words)) : NULL;
	const __u64 header = words ? sum_of_address(&ip->source, true) +
					     sum_of_address(&ip->destination, true) + words[0] +
					     words[1]
				   : 0;

	return sum_fold(sum_of_change(pseudo_header, header));
}

/* A client cannot be told to send less than IPv6's minimum, so then the outer packet gives way. */
INLINE bool tunnel_may_fragment(const struct datagram *inner)
{
	return inner->ipv6 ? inner->length <= IPV6_MINIMUM_MTU : !inner->dont_fragment;
}

/* Calls `function(..., ipv6, mode)` with constants, so that each header's sizes are built in. */
#define TUNNEL_SPECIALISED(backend, function, ...)                                                 \
	((backend)->mode == MODE_IPIP                                                              \
		 ? ((backend)->ipv6 ? function(__VA_ARGS__, true, MODE_IPIP)                       \
				    : function(__VA_ARGS__, false, MODE_IPIP))                     \
		 : ((backend)->ipv6 ? function(__VA_ARGS__, true, MODE_GUE)                        \
				    : function(__VA_ARGS__, false, MODE_GUE)))

/* With the longest option. What is not header is the inner packet, which is longer than that. */
INLINE __u32 tunnel_reach(bool ipv6, enum mode mode)
{
	return mode_overhead(mode, ipv6) + (mode == MODE_GUE ? address_bytes_of(ipv6) : 0);
}

/* Into room with tunnel_reach() bytes in bounds. `ipv6` and `mode` are the backend's. */
INLINE void tunnel_write(void *header, const struct packet *packet,
			 const struct backend_entry *backend, struct tunnel_extras extras,
			 bool ipv6, enum mode mode)
{
	const struct datagram *inner = &packet->ip;
	const __u32 option = tunnel_option_bytes(packet, ipv6);
	const __u8 inner_protocol = inner->ipv6 ? IPPROTO_IPV6 : IPPROTO_IPIP;
	const __u16 length =
		inner->length + mode_overhead(mode, ipv6) + option - ip_header_bytes(ipv6);

	write_ip_header(header, ipv6,
			(struct ip_fields){
				.source = &backend->source,
				.destination = &backend->address,
				.payload_length = length,
				.id = ipv6 ? extras.entropy : extras.entropy + extras.serial,
				.protocol = mode == MODE_GUE ? IPPROTO_UDP : inner_protocol,
				.traffic_class = inner->traffic_class,
				.dont_fragment = !tunnel_may_fragment(inner),
			});
	if (mode != MODE_GUE)
		return;

	struct gue_header *gue = header + ip_header_bytes(ipv6);

	*gue = (struct gue_header){
		.udp = { bpf_htons(GUE_FIRST_SOURCE_PORT | extras.entropy), backend->port,
			 bpf_htons(length), 0 },
		.version_and_words = option / sizeof(__be32),
		.protocol = inner_protocol,
	};
	if (option && ipv6)
		*(struct ip_address *)(gue + 1) = packet->second_chance;
	else if (option)
		*(__be32 *)(gue + 1) = packet->second_chance.words[3];
	if (ipv6) {
		const __u32 *words = (const __u32 *)gue;

		gue->udp.checksum = checksum_nonzero(
			checksum_of(sum_of_pseudo_header(&backend->source, &backend->address, true,
							 IPPROTO_UDP, length) +
				    words[0] + words[1] + words[2] + extras.inner_sum +
				    (option ? sum_of_address(&packet->second_chance, true) : 0)));
	}
}

#endif
