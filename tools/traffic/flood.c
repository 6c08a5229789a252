// SPDX-License-Identifier: MIT
/*
 * Forged packets, as fast as one CPU sends them. They can only go from the lab's client to the
 * lab's gateway, which are known by the MAC addresses that tools/topology.bash gives them. The lab
 * routes the forged sources back to its client, where the replies die.
 */
#include <err.h>
#include <errno.h>
#include <linux/if_ether.h>
#include <linux/if_packet.h>
#include <net/if.h>
#include <netinet/ip.h>
#include <netinet/ip6.h>
#include <netinet/tcp.h>
#include <netinet/udp.h>
#include <string.h>

#include "base/checksum.h"
#include "traffic.h"

enum { BATCH = 64 };

static const uint8_t client_mac[ETH_ALEN] = { 2, 0, 0, 0, 1, 0x10 };
static const uint8_t gateway_mac[ETH_ALEN] = { 2, 0, 0, 0, 1, 1 };

static const struct kind {
	const char *name;
	uint8_t protocol, flags;
} kinds[] = {
	{ "syn", IPPROTO_TCP, TH_SYN }, { "ack", IPPROTO_TCP, TH_ACK },
	{ "rst", IPPROTO_TCP, TH_RST }, { "fin", IPPROTO_TCP, TH_FIN | TH_ACK },
	{ "udp", IPPROTO_UDP, 0 },	{ "null", IPPROTO_TCP, 0 },
};

union transport {
	struct tcphdr tcp;
	struct udphdr udp; /* the rest is its payload */
};

union packet {
	struct {
		struct iphdr header;
		union transport transport;
	} ipv4;
	struct {
		struct ip6_hdr header;
		union transport transport;
	} ipv6;
};

/* A host of 198.18.0.0/16 or 2001:db8:f::/112. */
static struct ip_address forged_source(bool ipv4, uint16_t host)
{
	if (ipv4)
		return address_from_ipv4(htonl(0xc6120000 | host));
	return (struct ip_address){ { htonl(0x20010db8), htonl(0x000f0000), 0, htonl(host) } };
}

/* Returns the packet's size. */
static size_t forge(union packet *packet, const struct options *options, const struct kind *kind,
		    uint32_t flow)
{
	const struct ip_address *target = &options->address;
	bool ipv4 = address_is_ipv4(target);
	struct ip_address source =
		options->has_source ? options->source : forged_source(ipv4, flow);
	uint16_t port = options->source_port ? options->source_port + flow
					     : 1024 + options->seed * 1024 + (flow >> 16);
	union transport transport = { .tcp = { .source = htons(port),
					       .dest = htons(options->port) } };
	uint32_t sum = checksum_sum(address_bytes(&source), address_size(&source)) +
		       checksum_sum(address_bytes(target), address_size(target)) + kind->protocol +
		       sizeof(transport);

	if (kind->protocol == IPPROTO_TCP) {
		transport.tcp.seq = transport.tcp.ack_seq = htonl(0x12345678 + flow);
		transport.tcp.doff = sizeof(transport) / 4;
		transport.tcp.th_flags = kind->flags;
		transport.tcp.window = htons(1024);
		transport.tcp.check =
			checksum_finish(sum + checksum_sum(&transport, sizeof(transport)));
	} else {
		transport.udp.len = htons(sizeof(transport));
		transport.udp.check =
			checksum_finish(sum + checksum_sum(&transport, sizeof(transport)))
				?: 0xffff;
	}

	if (ipv4) {
		packet->ipv4.header = (struct iphdr){ .version = 4,
						      .ihl = 5,
						      .tot_len = htons(sizeof(packet->ipv4)),
						      .ttl = IPDEFTTL,
						      .protocol = kind->protocol,
						      .saddr = source.words[3],
						      .daddr = target->words[3] };
		packet->ipv4.header.check =
			checksum_finish(checksum_sum(packet, sizeof(struct iphdr)));
		packet->ipv4.transport = transport;
		return sizeof(packet->ipv4);
	}
	packet->ipv6.header = (struct ip6_hdr){ .ip6_flow = htonl(6 << 28),
						.ip6_plen = htons(sizeof(transport)),
						.ip6_nxt = kind->protocol,
						.ip6_hlim = IPDEFTTL };
	memcpy(&packet->ipv6.header.ip6_src, &source, sizeof(source));
	memcpy(&packet->ipv6.header.ip6_dst, target, sizeof(*target));
	packet->ipv6.transport = transport;
	return sizeof(packet->ipv6);
}

static int open_lab_link(struct sockaddr_ll *gateway, bool ipv4)
{
	struct sockaddr_ll own = { .sll_family = AF_PACKET, .sll_ifindex = if_nametoindex("eth0") };
	int fd = socket(AF_PACKET, SOCK_DGRAM, 0);

	if (fd < 0 || bind(fd, (void *)&own, sizeof(own)) ||
	    getsockname(fd, (void *)&own, &(socklen_t){ sizeof(own) }))
		err(1, "packet socket");
	if (memcmp(own.sll_addr, client_mac, ETH_ALEN))
		errx(1,
		     "flood runs only in a lab's client: tools/lab exec client traffic flood ...");
	*gateway = own;
	gateway->sll_protocol = htons(ipv4 ? ETH_P_IP : ETH_P_IPV6);
	memcpy(gateway->sll_addr, gateway_mac, ETH_ALEN);
	return fd;
}

static const struct kind *find_kind(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
		if (!strcmp(kinds[i].name, name))
			return &kinds[i];
	errx(2, "kind: '%s' is not syn, ack, rst, fin, null or udp", name);
}

int flood(const struct options *options)
{
	const struct kind *kind = find_kind(options->kind);
	struct sockaddr_ll gateway;
	int fd = open_lab_link(&gateway, address_is_ipv4(&options->address));
	int64_t started = now_milliseconds();
	union packet packets[BATCH];
	struct iovec data[BATCH];
	struct mmsghdr headers[BATCH];
	json_int_t sent = 0;

	while (sent < options->count && !stop_requested) {
		int count = MIN(BATCH, options->count - sent);

		for (int i = 0; i < count; i++) {
			data[i].iov_base = &packets[i];
			data[i].iov_len =
				forge(&packets[i], options, kind, (sent + i) % options->flows);
			headers[i].msg_hdr = (struct msghdr){ .msg_name = &gateway,
							      .msg_namelen = sizeof(gateway),
							      .msg_iov = &data[i],
							      .msg_iovlen = 1 };
		}
		/* What a full queue refused is sent again, so that `sent` is what arrived. */
		count = sendmmsg(fd, headers, count, 0);
		if (count < 0 && errno != ENOBUFS)
			err(1, "send");
		sent += MAX(count, 0);
	}
	print_json(json_pack("{sI sI}", "sent", sent, "per_second",
			     sent * 1000 / (now_milliseconds() - started + 1)));
	return 0;
}
