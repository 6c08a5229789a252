// SPDX-License-Identifier: MIT
#include "placement/decode.h"

#include <net/ethernet.h>
#include <netinet/ip.h>
#include <netinet/ip6.h>
#include <netinet/tcp.h>
#include <pcap/pcap.h>
#include <pcap/sll.h>
#include <pcap/vlan.h>
#include <string.h>

#include "base/address.h"

/* What is left of the packet. */
struct rest {
	const uint8_t *bytes;
	size_t size;
};

static bool peek(const struct rest *rest, size_t offset, void *to, size_t size)
{
	if (offset + size > rest->size)
		return false;
	memcpy(to, rest->bytes + offset, size);
	return true;
}

static bool skip(struct rest *rest, size_t size)
{
	if (size > rest->size)
		return false;
	*rest = (struct rest){ rest->bytes + size, rest->size - size };
	return true;
}

bool decode_link_header(int link_type, struct link_header *header)
{
	if (link_type == DLT_EN10MB)
		*header =
			(struct link_header){ offsetof(struct ether_header, ether_type), ETH_HLEN };
	else if (link_type == DLT_LINUX_SLL)
		*header = (struct link_header){ offsetof(struct sll_header, sll_protocol),
						SLL_HDR_LEN };
	else if (link_type == DLT_LINUX_SLL2)
		*header = (struct link_header){ offsetof(struct sll2_header, sll2_protocol),
						SLL2_HDR_LEN };
	else if (link_type == DLT_RAW || link_type == DLT_IPV4 || link_type == DLT_IPV6)
		*header = (struct link_header){ -1, 0 };
	else
		return false;
	return true;
}

static bool skip_to_ip(struct rest *rest, struct link_header header)
{
	__be16 type;

	if (header.type_offset < 0)
		return true;
	if (!peek(rest, header.type_offset, &type, sizeof(type)) || !skip(rest, header.size))
		return false;
	while (type == htons(ETH_P_8021Q) || type == htons(ETH_P_8021AD))
		if (!peek(rest, sizeof(type), &type, sizeof(type)) || !skip(rest, VLAN_TAG_LEN))
			return false;
	return type == htons(ETH_P_IP) || type == htons(ETH_P_IPV6);
}

static bool decode_ipv4(struct rest *rest, struct flow *flow)
{
	struct ip header;

	if (!peek(rest, 0, &header, sizeof(header)) || header.ip_v != IPVERSION ||
	    header.ip_hl * sizeof(__be32) < sizeof(header) || ntohs(header.ip_off) & IP_OFFMASK)
		return false;
	flow->client = address_from_ipv4(header.ip_src.s_addr);
	flow->server = address_from_ipv4(header.ip_dst.s_addr);
	flow->protocol = header.ip_p;
	return skip(rest, header.ip_hl * sizeof(__be32));
}

static bool decode_ipv6(struct rest *rest, struct flow *flow)
{
	struct ip6_hdr header;

	if (!peek(rest, 0, &header, sizeof(header)) || !skip(rest, sizeof(header)))
		return false;
	flow->client = address_from_bytes(AF_INET6, &header.ip6_src);
	flow->server = address_from_bytes(AF_INET6, &header.ip6_dst);
	flow->protocol = header.ip6_nxt;
	while (flow->protocol == IPPROTO_HOPOPTS || flow->protocol == IPPROTO_ROUTING ||
	       flow->protocol == IPPROTO_DSTOPTS || flow->protocol == IPPROTO_FRAGMENT) {
		/* The others have their length where this has a reserved zero. */
		struct ip6_frag extension;

		if (!peek(rest, 0, &extension, sizeof(extension)) ||
		    (flow->protocol == IPPROTO_FRAGMENT && extension.ip6f_offlg & IP6F_OFF_MASK) ||
		    !skip(rest, (extension.ip6f_reserved + 1) * sizeof(extension)))
			return false;
		flow->protocol = extension.ip6f_nxt;
	}
	return true;
}

bool decode_packet(struct link_header header, const uint8_t *bytes, size_t size,
		   struct sighting *sighting)
{
	struct rest rest = { bytes, size };
	struct flow *flow = &sighting->flow;
	uint8_t first, flags;

	if (!skip_to_ip(&rest, header) || !peek(&rest, 0, &first, sizeof(first)))
		return false;
	*flow = (struct flow){ .ipv6 = first >> 4 == 6 };
	if (!(flow->ipv6 ? decode_ipv6 : decode_ipv4)(&rest, flow) ||
	    (flow->protocol != IPPROTO_TCP && flow->protocol != IPPROTO_UDP))
		return false;
	sighting->is_syn_ack = flow->protocol == IPPROTO_TCP &&
			       peek(&rest, offsetof(struct tcphdr, th_flags), &flags, 1) &&
			       (flags & (TH_SYN | TH_ACK)) == (TH_SYN | TH_ACK);
	return peek(&rest, 0, &flow->client_port, sizeof(__be16)) &&
	       peek(&rest, sizeof(__be16), &flow->server_port, sizeof(__be16));
}
