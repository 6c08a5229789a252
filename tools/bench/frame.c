// SPDX-License-Identifier: MIT
/* Builds each frame from nothing, with whole checksums, and shares no code with the data path. */
#include "frame.h"

#include <netinet/ip.h>
#include <netinet/ip6.h>
#include <netinet/tcp.h>
#include <netinet/udp.h>
#include <string.h>

#include "base/address.h"

uint16_t get16(const uint8_t *at)
{
	return at[0] << 8 | at[1];
}

static void put16(uint8_t *at, uint16_t value)
{
	at[0] = value >> 8;
	at[1] = value;
}

uint16_t checksum(const uint8_t *bytes, size_t size, uint32_t sum)
{
	for (size_t i = 0; i < size; i += 2)
		sum += get16(bytes + i);
	while (sum >> 16)
		sum = (sum & 0xffff) + (sum >> 16);
	return ~sum;
}

uint16_t transport_checksum(const uint8_t *segment, size_t size, size_t address_size,
			    uint8_t protocol)
{
	return checksum(segment - 2 * address_size, 2 * address_size + size, protocol + size);
}

static struct ip_address renumber(struct ip_address address, uint16_t number)
{
	address.words[3] = (address.words[3] & htonl(~0xffffU)) | htonl(number);
	return address;
}

/* Clients are in 198.18.0.0/16 and 2001:2::/112, which are set aside for benchmarks. */
struct packet packet_to_service(const struct workload *workload, struct client client,
				uint8_t tcp_flags)
{
	struct ip_address ipv4 = address_from_ipv4(htonl(0xc6120000 | client.host));
	struct ip_address ipv6 = { { htonl(0x20010002), 0, 0, htonl(client.host) } };
	uint16_t service = address_number(&workload->address) + client.host % workload->services;

	return (struct packet){
		.client = { address_is_ipv4(&workload->address) ? ipv4 : ipv6, client.port },
		.server = { renumber(workload->address, service), workload->port },
		.udp = workload->udp,
		.tcp_flags = tcp_flags,
		.ttl = FIRST_TTL,
		.vlan = workload->vlan,
	};
}

struct endpoint backend_endpoint(const struct workload *workload, uint16_t backend)
{
	return (struct endpoint){ renumber(workload->first_backend, backend), NAT_BACKEND_PORT };
}

struct packet packet_from_backend(const struct workload *workload, struct packet packet,
				  struct placement placement)
{
	packet.server = backend_endpoint(workload, placement.backend);
	packet.mapped = workload->snat;
	packet.snat_port = placement.port;
	packet.reply = true;
	return packet;
}

/* Each of these returns the size of the header that it wrote. */
static size_t write_ethernet(uint8_t *at, uint16_t vlan, bool ipv4)
{
	size_t size = ETH_HLEN + (vlan ? VLAN_TAG_BYTES : 0);

	memcpy(at, BALANCER_MAC.bytes, ETH_ALEN);
	memcpy(at + ETH_ALEN, ROUTER_MAC.bytes, ETH_ALEN);
	if (vlan) {
		put16(at + 2 * ETH_ALEN, ETH_P_8021Q);
		put16(at + ETH_HLEN, vlan);
	}
	put16(at + size - 2, ipv4 ? ETH_P_IP : ETH_P_IPV6);
	return size;
}

static size_t write_ipv4(uint8_t *at, size_t size, uint8_t protocol, uint8_t ttl)
{
	struct iphdr header = {
		.version = 4,
		.ihl = sizeof(header) / 4,
		.tot_len = htons(size),
		.frag_off = htons(IP_DF),
		.ttl = ttl,
		.protocol = protocol,
	};

	memcpy(at, &header, sizeof(header));
	return sizeof(header);
}

static size_t write_ipv6(uint8_t *at, size_t size, uint8_t protocol, uint8_t ttl)
{
	struct ip6_hdr header = { 0 };

	header.ip6_vfc = 6 << 4;
	header.ip6_plen = htons(size - sizeof(header));
	header.ip6_nxt = protocol;
	header.ip6_hlim = ttl;
	memcpy(at, &header, sizeof(header));
	return sizeof(header);
}

/* Leaves the ports to the caller, and returns the offset of the checksum. */
static size_t write_transport(uint8_t *at, size_t size, const struct packet *packet)
{
	struct udphdr udp = { .uh_ulen = htons(size) };
	struct tcphdr tcp = {
		.th_seq = htonl(packet->tcp_flags & TH_SYN ? 1 : 2 + packet->sent),
		.th_ack = htonl(packet->tcp_flags & TH_ACK ? 2 + packet->received : 0),
		.th_off = sizeof(tcp) / 4,
		.th_flags = packet->tcp_flags,
		.th_win = UINT16_MAX,
	};

	for (size_t i = 0; i < size; i++)
		at[i] = 'a' + i;
	if (packet->udp) {
		memcpy(at, &udp, sizeof(udp));
		return offsetof(struct udphdr, uh_sum);
	}
	memcpy(at, &tcp, sizeof(tcp));
	return offsetof(struct tcphdr, th_sum);
}

/* In both families the addresses come just before the ports. Returns where the address ends. */
static size_t write_endpoint(uint8_t *bytes, size_t transport, const struct endpoint *endpoint,
			     bool source)
{
	size_t size = address_size(&endpoint->address), end = transport - (source ? size : 0);

	memcpy(bytes + end - size, address_bytes(&endpoint->address), size);
	put16(bytes + transport + (source ? 0 : 2), endpoint->port);
	return end;
}

struct feed_fields frame_write(struct frame *frame, const struct packet *packet)
{
	bool ipv4 = address_is_ipv4(&packet->server.address);
	uint8_t *bytes = frame->bytes, protocol = packet->udp ? IPPROTO_UDP : IPPROTO_TCP;
	size_t ip = write_ethernet(bytes, packet->vlan, ipv4), end = FRAME_BYTES - packet->padding;
	size_t transport =
		ip + (ipv4 ? write_ipv4 : write_ipv6)(bytes + ip, end - ip, protocol, packet->ttl);
	size_t segment_size = end - transport, server_end;
	struct feed_fields at = { .client_port = transport + (packet->reply ? 2 : 0) };
	const struct endpoint source = { SNAT_SOURCE, packet->snat_port };
	uint16_t sum;

	at.transport_checksum =
		transport + write_transport(bytes + transport, segment_size, packet);
	at.client_host =
		write_endpoint(bytes, transport, packet->mapped ? &source : &packet->client,
			       !packet->reply) -
		2;
	server_end = write_endpoint(bytes, transport, &packet->server, packet->reply);
	at.server_host = server_end - 2;
	if (ipv4) {
		at.ip_checksum = ip + offsetof(struct iphdr, check);
		put16(bytes + at.ip_checksum, checksum(bytes + ip, transport - ip, 0));
	}
	sum = transport_checksum(bytes + transport, segment_size,
				 address_size(&packet->server.address), protocol);
	put16(bytes + at.transport_checksum, packet->udp && !sum ? UINT16_MAX : sum);
	memset(bytes + end, 0, packet->padding);
	frame->size = FRAME_BYTES;
	return at;
}
