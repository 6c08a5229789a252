// SPDX-License-Identifier: MIT
/*
 * Both protocols go through packet sockets, so that a probe depends on no route and on no entry in
 * the kernel's neighbour table. The kernel sees the answers too, and updates the entries it has.
 */
#include "net/probe.h"

#include <linux/filter.h>
#include <netinet/icmp6.h>
#include <netinet/if_ether.h>
#include <netinet/ip6.h>
#include <netpacket/packet.h>
#include <string.h>
#include <unistd.h>

#include "base/checksum.h"

enum {
	BUFFER_BYTES = 16 << 20, /* room for the answers of the largest pool at once */
	DRAIN_LIMIT = 32768,
	ON_LINK_HOPS = 255, /* proves that no router forwarded the packet */
	OPTION_UNIT = 8,
};

struct mac_option {
	uint8_t type, units;
	uint8_t mac[ETH_ALEN];
};

/* A solicitation is laid out like an advertisement without flags. */
struct discovery {
	struct ip6_hdr ip;
	struct nd_neighbor_advert message;
	struct mac_option option;
};

union packet {
	struct ether_arp arp;
	struct discovery discovery;
	uint8_t bytes[256];
};

static const uint8_t broadcast[ETH_ALEN] = { 0xff, 0xff, 0xff, 0xff, 0xff, 0xff };

static int open_socket(int *fd, uint16_t protocol, struct sock_filter *code, uint16_t length)
{
	const struct sockaddr_ll any = { .sll_family = AF_PACKET, .sll_protocol = htons(protocol) };
	const struct sock_fprog filter = { length, code };
	const int bytes = BUFFER_BYTES;

	*fd = socket(AF_PACKET, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	if (*fd < 0 || setsockopt(*fd, SOL_SOCKET, SO_ATTACH_FILTER, &filter, sizeof(filter)) ||
	    setsockopt(*fd, SOL_SOCKET, SO_RCVBUFFORCE, &bytes, sizeof(bytes)) ||
	    setsockopt(*fd, SOL_SOCKET, SO_SNDBUFFORCE, &bytes, sizeof(bytes)))
		return -1;
	return bind(*fd, (const struct sockaddr *)&any, sizeof(any));
}

int prober_open(struct prober *prober, struct error *error)
{
	struct sock_filter replies_and_announcements[] = {
		BPF_STMT(BPF_LD | BPF_H | BPF_ABS, offsetof(struct ether_arp, arp_op)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, ARPOP_REPLY, 4, 0),
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct ether_arp, arp_spa)),
		BPF_STMT(BPF_MISC | BPF_TAX, 0),
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct ether_arp, arp_tpa)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_X, 0, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, sizeof(union packet)),
		BPF_STMT(BPF_RET | BPF_K, 0),
	};
	struct sock_filter advertisements[] = {
		BPF_STMT(BPF_LD | BPF_H | BPF_ABS, offsetof(struct ip6_hdr, ip6_nxt)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, IPPROTO_ICMPV6 << 8 | ON_LINK_HOPS, 0, 3),
		BPF_STMT(BPF_LD | BPF_H | BPF_ABS, offsetof(struct discovery, message)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, ND_NEIGHBOR_ADVERT << 8, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, sizeof(union packet)),
		BPF_STMT(BPF_RET | BPF_K, 0),
	};

	if (open_socket(&prober->arp, ETH_P_ARP, replies_and_announcements,
			ARRAY_SIZE(replies_and_announcements)) ||
	    open_socket(&prober->discovery, ETH_P_IPV6, advertisements, ARRAY_SIZE(advertisements)))
		return fail(error, "cannot open a socket for ARP and neighbour discovery: %m; "
				   "run as root");
	return 0;
}

void prober_close(struct prober *prober)
{
	if (prober->arp >= 0)
		close(prober->arp);
	if (prober->discovery >= 0)
		close(prober->discovery);
}

/* A probe that cannot be sent is one more that gets no answer. */
static void transmit(int fd, uint16_t protocol, const struct link *link, const uint8_t *mac,
		     const void *packet, size_t size)
{
	struct sockaddr_ll to = { .sll_family = AF_PACKET,
				  .sll_protocol = htons(protocol),
				  .sll_ifindex = link->ifindex,
				  .sll_halen = ETH_ALEN };

	memcpy(to.sll_addr, mac, ETH_ALEN);
	sendto(fd, packet, size, 0, (const struct sockaddr *)&to, sizeof(to));
}

static void send_arp(const struct prober *prober, const struct link *link,
		     const struct ip_address *source, const struct ip_address *target,
		     const uint8_t *mac)
{
	struct ether_arp arp = { .ea_hdr = { .ar_hrd = htons(ARPHRD_ETHER),
					     .ar_pro = htons(ETH_P_IP),
					     .ar_hln = ETH_ALEN,
					     .ar_pln = sizeof(arp.arp_spa),
					     .ar_op = htons(ARPOP_REQUEST) } };

	memcpy(arp.arp_sha, link->mac, ETH_ALEN);
	memcpy(arp.arp_spa, address_bytes(source), sizeof(arp.arp_spa));
	memcpy(arp.arp_tpa, address_bytes(target), sizeof(arp.arp_tpa));
	transmit(prober->arp, ETH_P_ARP, link, mac ? mac : broadcast, &arp, sizeof(arp));
}

/* The pseudo-header's addresses lie right before the message, so one run covers both. */
static uint16_t discovery_checksum(const struct discovery *packet)
{
	const size_t start = offsetof(struct ip6_hdr, ip6_src);

	return checksum_finish(
		checksum_sum((const uint8_t *)packet + start, sizeof(*packet) - start) +
		IPPROTO_ICMPV6 + ntohs(packet->ip.ip6_plen));
}

/* Completes a packet whose types, flags and destination are set. No MAC means multicast. */
static void send_discovery(const struct prober *prober, const struct link *link,
			   const struct ip_address *source, const struct ip_address *target,
			   const uint8_t *mac, struct discovery *packet)
{
	uint8_t group[ETH_ALEN] = { 0x33, 0x33 };

	packet->ip.ip6_flow = htonl(6 << 28);
	packet->ip.ip6_plen = htons(sizeof(*packet) - sizeof(packet->ip));
	packet->ip.ip6_nxt = IPPROTO_ICMPV6;
	packet->ip.ip6_hlim = ON_LINK_HOPS;
	memcpy(&packet->ip.ip6_src, source, sizeof(*source));
	memcpy(&packet->message.nd_na_target, target, sizeof(*target));
	packet->option.units = 1;
	memcpy(packet->option.mac, link->mac, ETH_ALEN);
	packet->message.nd_na_cksum = discovery_checksum(packet);
	memcpy(&group[2], &packet->ip.ip6_dst.s6_addr32[3], sizeof(uint32_t));
	transmit(prober->discovery, ETH_P_IPV6, link, mac ? mac : group, packet, sizeof(*packet));
}

void prober_ask(const struct prober *prober, const struct link *link,
		const struct ip_address *source, const struct ip_address *target,
		const uint8_t *mac)
{
	static const uint8_t solicited_nodes[] = { 0xff, 0x02, [11] = 0x01, 0xff };
	struct discovery packet = { .message.nd_na_type = ND_NEIGHBOR_SOLICIT,
				    .option.type = ND_OPT_SOURCE_LINKADDR };

	if (address_is_ipv4(target)) {
		send_arp(prober, link, source, target, mac);
		return;
	}
	memcpy(&packet.ip.ip6_dst, target, sizeof(*target));
	if (!mac)
		memcpy(&packet.ip.ip6_dst, solicited_nodes, sizeof(solicited_nodes));
	send_discovery(prober, link, source, target, mac, &packet);
}

void prober_claim(const struct prober *prober, const struct link *link,
		  const struct ip_address *address)
{
	struct discovery to_all_nodes = { .ip.ip6_dst.s6_addr = { 0xff, 0x02, [15] = 0x01 },
					  .message.nd_na_type = ND_NEIGHBOR_ADVERT,
					  .option.type = ND_OPT_TARGET_LINKADDR };

	to_all_nodes.message.nd_na_flags_reserved = ND_NA_FLAG_OVERRIDE;
	if (address_is_ipv4(address))
		send_arp(prober, link, address, address, NULL);
	else
		send_discovery(prober, link, address, address, NULL, &to_all_nodes);
}

static bool parse_arp(const union packet *packet, size_t size, struct claim *claim)
{
	const struct ether_arp *arp = &packet->arp;

	if (size < sizeof(*arp) || arp->arp_pro != htons(ETH_P_IP) || arp->arp_hln != ETH_ALEN ||
	    arp->arp_pln != sizeof(arp->arp_spa))
		return false;
	claim->address = address_from_bytes(AF_INET, arp->arp_spa);
	claim->has_mac = true;
	memcpy(claim->mac, arp->arp_sha, ETH_ALEN);
	return true;
}

static bool parse_advertisement(const union packet *packet, size_t size, struct claim *claim)
{
	const struct nd_neighbor_advert *message = &packet->discovery.message;
	size_t at = offsetof(struct discovery, option);

	if (size < at ||
	    !(message->nd_na_flags_reserved & (ND_NA_FLAG_SOLICITED | ND_NA_FLAG_OVERRIDE)))
		return false;
	while (at + OPTION_UNIT <= size) {
		const struct mac_option *option = (const void *)&packet->bytes[at];

		if (!option->units)
			return false;
		if (option->type == ND_OPT_TARGET_LINKADDR) {
			claim->has_mac = true;
			memcpy(claim->mac, option->mac, ETH_ALEN);
		}
		at += (size_t)option->units * OPTION_UNIT;
	}
	claim->address = address_from_bytes(AF_INET6, &message->nd_na_target);
	return !address_is_ipv4(&claim->address);
}

static void drain(int fd, bool (*parse)(const union packet *, size_t, struct claim *),
		  claim_reader *read, void *context)
{
	for (int count = 0; count < DRAIN_LIMIT; count++) {
		union packet packet;
		struct sockaddr_ll from = {};
		socklen_t from_size = sizeof(from);
		const ssize_t size = recvfrom(fd, &packet, sizeof(packet), 0,
					      (struct sockaddr *)&from, &from_size);
		struct claim claim = { .ifindex = from.sll_ifindex };

		if (size < 0)
			return;
		if (from.sll_pkttype != PACKET_OTHERHOST && parse(&packet, size, &claim))
			read(&claim, context);
	}
}

void prober_drain(const struct prober *prober, claim_reader *read, void *context)
{
	drain(prober->arp, parse_arp, read, context);
	drain(prober->discovery, parse_advertisement, read, context);
}
