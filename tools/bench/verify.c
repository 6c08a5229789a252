// SPDX-License-Identifier: MIT
/*
 * An output frame is read only far enough to learn its backend. The packet that should be in it is
 * then built afresh and compared byte for byte. A tunnel's own header is checked field by field,
 * since balancers may differ in its source address, TTL and the like.
 */
#include "verify.h"

#include <linux/bpf.h>
#include <netinet/ip.h>
#include <netinet/ip6.h>
#include <netinet/udp.h>
#include <string.h>

#include "base/address.h"

enum { GUE_HEADER_BYTES = 4 };

struct ip_view {
	struct ip_address destination;
	uint8_t protocol, ttl;
	size_t header_size;
};

static int read_ip(const uint8_t *at, size_t size, struct ip_view *view, struct error *error)
{
	struct ip6_hdr ipv6;
	struct iphdr ipv4;
	size_t stated;

	memcpy(&ipv4, at, sizeof(ipv4));
	memcpy(&ipv6, at, sizeof(ipv6));
	if (ipv4.version == 6) {
		*view = (struct ip_view){ address_from_bytes(AF_INET6, &ipv6.ip6_dst), ipv6.ip6_nxt,
					  ipv6.ip6_hlim, sizeof(ipv6) };
		stated = sizeof(ipv6) + ntohs(ipv6.ip6_plen);
	} else {
		*view = (struct ip_view){ address_from_ipv4(ipv4.daddr), ipv4.protocol, ipv4.ttl,
					  sizeof(ipv4) };
		stated = ntohs(ipv4.tot_len);
		if (ipv4.version != 4 || ipv4.ihl * 4 != sizeof(ipv4) ||
		    ipv4.frag_off & ~htons(IP_DF))
			return fail(error, "malformed IP header");
		if (checksum(at, sizeof(ipv4), 0))
			return fail(error, "wrong IP checksum");
	}
	if (stated != size || size < view->header_size)
		return fail(error, "an IP length of %zu in a packet of %zu bytes", stated, size);
	return view->ttl ? 0 : fail(error, "a TTL of 0");
}

static int verify_tunnel(const struct workload *workload, const struct ip_view *outer,
			 const uint8_t *payload, size_t size, struct error *error)
{
	uint8_t inner = address_is_ipv4(&workload->address) ? IPPROTO_IPIP : IPPROTO_IPV6;
	const uint8_t gue[GUE_HEADER_BYTES] = { 0, inner };
	struct udphdr udp;

	if (outer->protocol != (workload->mode == MODE_GUE ? IPPROTO_UDP : inner))
		return fail(error, "a tunnel of protocol %u", outer->protocol);
	if (workload->mode != MODE_GUE)
		return 0;
	memcpy(&udp, payload, sizeof(udp));
	if (ntohs(udp.uh_dport) != GUE_PORT || ntohs(udp.uh_ulen) != size ||
	    memcmp(payload + sizeof(udp), gue, sizeof(gue)))
		return fail(error, "wrong UDP or GUE header");
	if (udp.uh_sum &&
	    transport_checksum(payload, size, address_size(&outer->destination), IPPROTO_UDP))
		return fail(error, "wrong UDP checksum");
	return 0;
}

/* Compares from the IP header on. `nat` must lower the TTL; the other modes may. */
static int verify_packet(const struct workload *workload, const struct packet *sent,
			 uint16_t backend, const uint8_t *at, size_t size, struct error *error)
{
	size_t link_size = ETH_HLEN + (sent->vlan ? VLAN_TAG_BYTES : 0);
	struct packet expected = *sent;
	struct ip_view ip;
	struct frame frame;

	if (size != FRAME_BYTES - link_size - sent->padding)
		return fail(error, "the packet's size changed");
	if (read_ip(at, size, &ip, error))
		return -1;
	if (workload->mode == MODE_NAT || ip.ttl != sent->ttl)
		expected.ttl--;
	if (sent->reply)
		expected.server = (struct endpoint){ workload->address, workload->port };
	else if (workload->mode == MODE_NAT)
		expected.server = backend_endpoint(workload, backend);
	expected.mapped = workload->snat && !sent->reply;
	expected.snat_port = get16(at + ip.header_size);
	frame_write(&frame, &expected);
	for (size_t i = 0; i < size; i++)
		if (at[i] != frame.bytes[link_size + i])
			return fail(error, "byte %zu of the packet is 0x%02x, not 0x%02x", i, at[i],
				    frame.bytes[link_size + i]);
	return 0;
}

static int verify_ethernet(const uint8_t *bytes, struct mac next_hop, bool ipv4,
			   struct error *error)
{
	if (memcmp(bytes, next_hop.bytes, ETH_ALEN) ||
	    memcmp(bytes + ETH_ALEN, BALANCER_MAC.bytes, ETH_ALEN) ||
	    get16(bytes + 2 * ETH_ALEN) != (ipv4 ? ETH_P_IP : ETH_P_IPV6))
		return fail(error, "wrong Ethernet header");
	return 0;
}

static int find_backend(const struct workload *workload, const struct ip_address *address,
			struct error *error)
{
	uint16_t backend = address_number(address);
	struct endpoint endpoint = backend_endpoint(workload, backend);

	if (!address_equal(address, &endpoint.address))
		return fail(error, "sent to %s, which is no backend", address_text(address).text);
	return backend;
}

static int verify_forwarded(const struct workload *workload, const struct packet *sent,
			    const struct frame *frame, struct error *error)
{
	const uint8_t *at = frame->bytes + ETH_HLEN;
	size_t size = frame->size - ETH_HLEN - sent->padding, overhead;
	bool dsr = workload->mode == MODE_DSR, ipv4;
	struct ip_view ip;
	int backend;

	if (read_ip(at, size, &ip, error))
		return -1;
	ipv4 = address_is_ipv4(&ip.destination);
	overhead = mode_overhead(workload->mode, !ipv4);
	if (dsr)
		backend = (address_number(&workload->first_backend) & 0xff00) |
			  frame->bytes[ETH_ALEN - 1];
	else
		backend = find_backend(
			workload, sent->reply ? &sent->server.address : &ip.destination, error);
	if (backend < 0 ||
	    verify_ethernet(frame->bytes, dsr ? DSR_BACKEND_MAC(backend & 0xff) : ROUTER_MAC, ipv4,
			    error))
		return -1;
	if (workload->services > 1 &&
	    (backend - address_number(&workload->first_backend)) / workload->pool_size !=
		    address_number(&sent->server.address) - address_number(&workload->address))
		return fail(error, "sent to a backend of another service");
	if (overhead &&
	    verify_tunnel(workload, &ip, at + ip.header_size, size - ip.header_size, error))
		return -1;
	if (verify_packet(workload, sent, backend, at + overhead, size - overhead, error))
		return -1;
	return backend;
}

int verify_outcome(const struct workload *workload, const struct packet *sent,
		   const struct outcome *outcome, struct error *error)
{
	struct frame original;

	if (outcome->verdict != (workload->no_service ? XDP_PASS : XDP_TX))
		return fail(error, "wrong XDP verdict %u", outcome->verdict);
	if (!workload->no_service)
		return verify_forwarded(workload, sent, &outcome->frame, error);
	frame_write(&original, sent);
	if (outcome->frame.size != original.size ||
	    memcmp(outcome->frame.bytes, original.bytes, original.size))
		return fail(error, "a packet for no service was changed");
	return 0;
}
