// SPDX-License-Identifier: MIT
/* The few packets that probes make by hand, and their answers. Pure. */
#include <netinet/icmp6.h>
#include <netinet/ip.h>
#include <netinet/ip6.h>
#include <netinet/ip_icmp.h>
#include <netinet/tcp.h>
#include <netinet/udp.h>
#include <string.h>

#include "health/internal.h"

/*
 * It leaves with 1: enough to be delivered, and not to be forwarded. A backend that lacks the
 * service address and routes the probe back to a balancer would otherwise have another backend
 * answer for it.
 */
enum { PROBE_TTL = 2 };

struct echo {
	uint8_t type, code;
	uint16_t checksum, id, sequence;
	uint32_t token;
};
_Static_assert(sizeof(struct echo) == ECHO_BYTES, "as it goes on the wire");

static struct packet wrap(const struct ip_address *source, const struct ip_address *destination,
			  uint8_t protocol, const void *payload, size_t size, uint16_t *checksum,
			  uint16_t id)
{
	return packet_wrap(source, destination, PROBE_TTL, protocol, payload, size, checksum, id);
}

struct packet packet_of_segment(const struct ip_address *source,
				const struct ip_address *destination, struct segment segment)
{
	struct tcphdr tcp = { .th_sport = htons(segment.source_port),
			      .th_dport = htons(segment.destination_port),
			      .th_seq = htonl(segment.sequence),
			      .th_off = sizeof(tcp) / 4,
			      .th_flags = segment.flags,
			      .th_win = htons(UINT16_MAX) };

	return wrap(source, destination, IPPROTO_TCP, &tcp, sizeof(tcp), &tcp.th_sum, 0);
}

struct packet packet_of_echo(const struct ip_address *source, const struct ip_address *destination,
			     uint32_t token)
{
	const bool ipv4 = address_is_ipv4(destination);
	struct echo echo = { .type = ipv4 ? ICMP_ECHO : ICMP6_ECHO_REQUEST,
			     .id = htons(ECHO_ID),
			     .token = token };

	return wrap(source, destination, ipv4 ? IPPROTO_ICMP : IPPROTO_ICMPV6, &echo, sizeof(echo),
		    &echo.checksum, 0);
}

/* Empty, so the token goes in the IP id or the flow label, which an error quotes too. */
struct packet packet_of_datagram(const struct ip_address *source,
				 const struct ip_address *destination, uint16_t source_port,
				 uint16_t destination_port, uint16_t token)
{
	struct udphdr udp = { .uh_sport = htons(source_port),
			      .uh_dport = htons(destination_port),
			      .uh_ulen = htons(sizeof(udp)) };

	return wrap(source, destination, IPPROTO_UDP, &udp, sizeof(udp), &udp.uh_sum, token);
}

static bool read_quote(const uint8_t *quote, size_t size, bool ipv4, struct answer *answer)
{
	struct ip6_hdr ipv6;
	struct iphdr ip;
	struct udphdr udp;
	const size_t offset = ipv4 ? sizeof(ip) : sizeof(ipv6);

	if (size < offset + sizeof(udp))
		return false;
	memcpy(&udp, quote + offset, sizeof(udp));
	answer->port = ntohs(udp.uh_dport);
	if (ipv4) {
		memcpy(&ip, quote, sizeof(ip));
		answer->source = address_from_ipv4(ip.daddr);
		answer->sender = address_from_ipv4(ip.saddr);
		answer->token = ntohs(ip.id);
	} else {
		memcpy(&ipv6, quote, sizeof(ipv6));
		answer->source = address_from_bytes(AF_INET6, &ipv6.ip6_dst);
		answer->sender = address_from_bytes(AF_INET6, &ipv6.ip6_src);
		answer->token = (uint16_t)ntohl(ipv6.ip6_flow);
	}
	answer->refused = true;
	return true;
}

/* For what the filter of wire.c lets through: TCP or ICMP, behind a plain header. */
bool packet_read_answer(const uint8_t *bytes, size_t size, struct answer *answer)
{
	const bool ipv4 = size && bytes[0] >> 4 == 4;
	const size_t offset = ipv4 ? sizeof(struct iphdr) : sizeof(struct ip6_hdr);
	struct tcphdr tcp;
	struct echo echo;

	if (size < offset + sizeof(echo))
		return false;
	*answer = (struct answer){
		.source = ipv4 ? address_from_bytes(AF_INET, bytes + offsetof(struct iphdr, saddr))
			       : address_from_bytes(AF_INET6,
						    bytes + offsetof(struct ip6_hdr, ip6_src)),
	};
	if (bytes[ipv4 ? offsetof(struct iphdr, protocol) : offsetof(struct ip6_hdr, ip6_nxt)] !=
	    IPPROTO_TCP) {
		memcpy(&echo, bytes + offset, sizeof(echo));
		if (echo.type == (ipv4 ? ICMP_DEST_UNREACH : ICMP6_DST_UNREACH))
			return read_quote(bytes + offset + sizeof(struct icmphdr),
					  size - offset - sizeof(struct icmphdr), ipv4, answer);
		answer->token = echo.token;
		return true;
	}
	if (size < offset + sizeof(tcp))
		return false;
	memcpy(&tcp, bytes + offset, sizeof(tcp));
	answer->token = ntohl(tcp.th_ack) - 1;
	answer->refused = tcp.th_flags & TH_RST;
	return tcp.th_flags & TH_ACK && tcp.th_flags & (TH_SYN | TH_RST);
}
