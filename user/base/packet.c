// SPDX-License-Identifier: MIT
#include "base/packet.h"

#include <netinet/ip.h>
#include <netinet/ip6.h>
#include <string.h>

#include "base/checksum.h"

struct packet packet_wrap(const struct ip_address *source, const struct ip_address *destination,
			  uint8_t ttl, uint8_t protocol, const void *payload, size_t size,
			  uint16_t *checksum, uint16_t id)
{
	const uint32_t pseudo_header =
		checksum_sum(address_bytes(source), address_size(source)) +
		checksum_sum(address_bytes(destination), address_size(destination)) + protocol +
		size;
	struct packet packet = { 0 };

	*checksum = checksum_finish(checksum_sum(payload, size) +
				    (protocol == IPPROTO_ICMP ? 0 : pseudo_header));
	if (protocol == IPPROTO_UDP && !*checksum)
		*checksum = UINT16_MAX;
	if (address_is_ipv4(destination)) {
		struct iphdr ip = { .version = 4,
				    .ihl = sizeof(ip) / 4,
				    .tot_len = htons(sizeof(ip) + size),
				    .id = htons(id),
				    .frag_off = htons(IP_DF),
				    .ttl = ttl,
				    .protocol = protocol,
				    .saddr = source->words[3],
				    .daddr = destination->words[3] };

		ip.check = checksum_finish(checksum_sum(&ip, sizeof(ip)));
		memcpy(packet.bytes, &ip, packet.size = sizeof(ip));
	} else {
		struct ip6_hdr ip = { .ip6_flow = htonl(6 << 28 | id),
				      .ip6_plen = htons(size),
				      .ip6_nxt = protocol,
				      .ip6_hlim = ttl };

		memcpy(&ip.ip6_src, source, sizeof(*source));
		memcpy(&ip.ip6_dst, destination, sizeof(*destination));
		memcpy(packet.bytes, &ip, packet.size = sizeof(ip));
	}
	memcpy(packet.bytes + packet.size, payload, size);
	packet.size += size;
	return packet;
}
