// SPDX-License-Identifier: MIT
/*
 * Matches answers to the packets that probes make by hand. They are read from packet sockets, on
 * any interface and ahead of routing and the firewall: an answer from a service address is one
 * that the kernel drops as forged if this host holds the address too, or under rp_filter.
 */
#include <errno.h>
#include <linux/filter.h>
#include <linux/if_packet.h>
#include <net/ethernet.h>
#include <netinet/icmp6.h>
#include <netinet/ip.h>
#include <netinet/ip6.h>
#include <netinet/ip_icmp.h>
#include <search.h>
#include <sys/random.h>
#include <unistd.h>

#include "health/internal.h"

enum { BUFFER_BYTES = 16 << 20, DRAIN_LIMIT = 32768 };

static int attach_filter(int fd, struct sock_filter *code, uint16_t length)
{
	const struct sock_fprog filter = { length, code };

	return setsockopt(fd, SOL_SOCKET, SO_ATTACH_FILTER, &filter, sizeof(filter));
}

static int deafen(int fd)
{
	return attach_filter(fd, &(struct sock_filter)BPF_STMT(BPF_RET | BPF_K, 0), 1);
}

/* Lets through TCP for our port, replies to our echoes, and refusals of UDP from our port. */
static int filter_answers(const struct wire *wire, bool ipv6)
{
	const uint16_t closed = ipv6 ? ICMP6_DST_UNREACH << 8 | ICMP6_DST_UNREACH_NOPORT
				     : ICMP_DEST_UNREACH << 8 | ICMP_PORT_UNREACH;
	const uint32_t payload = ipv6 ? sizeof(struct ip6_hdr) : sizeof(struct iphdr);
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_B | BPF_ABS, ipv6 ? offsetof(struct ip6_hdr, ip6_nxt)
							: offsetof(struct iphdr, protocol)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, IPPROTO_TCP, 0, 2),
		BPF_STMT(BPF_LD | BPF_H | BPF_ABS, payload + sizeof(uint16_t)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, wire->ports[0], 8, 9),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, ipv6 ? IPPROTO_ICMPV6 : IPPROTO_ICMP, 0, 8),
		BPF_STMT(BPF_LD | BPF_H | BPF_ABS, payload),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, closed, 0, 2),
		BPF_STMT(BPF_LD | BPF_H | BPF_ABS, payload + sizeof(struct icmphdr) + payload),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, wire->ports[1], 3, 4),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, (ipv6 ? ICMP6_ECHO_REPLY : ICMP_ECHOREPLY) << 8,
			 0, 3),
		BPF_STMT(BPF_LD | BPF_H | BPF_ABS, payload + offsetof(struct icmphdr, un.echo.id)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, ECHO_ID, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, sizeof(((struct packet *)NULL)->bytes)),
		BPF_STMT(BPF_RET | BPF_K, 0),
	};

	return attach_filter(event_get_fd(wire->answers), code, ARRAY_SIZE(code));
}

static int compare_tokens(const void *a, const void *b)
{
	const uint32_t left = *(const uint32_t *)a, right = *(const uint32_t *)b;

	return (left > right) - (left < right);
}

static void on_answers(int fd, short what, void *context)
{
	struct health *health = context;
	struct packet packet;
	struct answer answer;
	ssize_t size;

	(void)what;
	for (int i = 0;
	     i < DRAIN_LIMIT && (size = recv(fd, packet.bytes, sizeof(packet.bytes), 0)) >= 0;
	     i++) {
		struct question **found =
			packet_read_answer(packet.bytes, size, &answer)
				? tfind(&answer.token, &health->questions, compare_tokens)
				: NULL;

		if (found && address_equal(&(*found)->peer, &answer.source) &&
		    address_equal(&(*found)->sender, &answer.sender) &&
		    (*found)->port == answer.port)
			(*found)->answered(*found, answer.refused);
	}
}

static int open_family(struct health *health, bool ipv6)
{
	const struct sockaddr_ll any = { .sll_family = AF_PACKET,
					 .sll_protocol = htons(ipv6 ? ETH_P_IPV6 : ETH_P_IP) };
	const int flags = SOCK_NONBLOCK | SOCK_CLOEXEC, bytes = BUFFER_BYTES;
	const int fd = socket(AF_PACKET, SOCK_DGRAM | flags, 0);
	struct wire *wire = &health->wires[ipv6];

	if (fd < 0)
		return -1;
	wire->answers = event_new(health->base, fd, EV_READ | EV_PERSIST, on_answers, health);
	if (filter_answers(wire, ipv6) ||
	    setsockopt(fd, SOL_SOCKET, SO_RCVBUFFORCE, &bytes, sizeof(bytes)) ||
	    bind(fd, (const struct sockaddr *)&any, sizeof(any)) || event_add(wire->answers, NULL))
		return -1;
	wire->echoes = socket(ipv6 ? AF_INET6 : AF_INET, SOCK_RAW | flags,
			      ipv6 ? IPPROTO_ICMPV6 : IPPROTO_ICMP);
	if (wire->echoes < 0)
		return errno == EAFNOSUPPORT ? 0 : -1;
	return deafen(wire->echoes) ||
	       setsockopt(wire->echoes, SOL_SOCKET, SO_SNDBUFFORCE, &bytes, sizeof(bytes));
}

int wire_open(struct health *health, struct error *error)
{
	health->wires[0] = health->wires[1] =
		(struct wire){ .echoes = -1, .port_holders = { -1, -1 } };
	if (open_family(health, false) || open_family(health, true))
		return fail(error, "cannot open the sockets for health checks: %m; run as root");
	return 0;
}

void wire_close(struct health *health)
{
	for (const struct wire *wire = health->wires; wire < health->wires + 2; wire++) {
		const int fds[] = { wire->answers ? event_get_fd(wire->answers) : -1, wire->echoes,
				    wire->port_holders[0], wire->port_holders[1] };

		if (wire->answers)
			event_free(wire->answers);
		for (size_t i = 0; i < ARRAY_SIZE(fds); i++)
			if (fds[i] >= 0)
				close(fds[i]);
	}
}

/* Changes whenever this host loses a question or an answer, so that a silence proves nothing. */
uint32_t wire_losses(struct health *health)
{
	for (const struct wire *wire = health->wires; wire < health->wires + 2; wire++) {
		struct tpacket_stats news = { 0 };

		getsockopt(event_get_fd(wire->answers), SOL_PACKET, PACKET_STATISTICS, &news,
			   &(socklen_t){ sizeof(news) });
		health->answers_dropped += news.tp_drops;
	}
	return health->answers_dropped + health->owner.path_losses(health->owner.context);
}

/* Call before each sending. The token is random, so that only who saw the question can answer. */
void wire_enrol(struct health *health, struct question *question)
{
	while (!question->token) {
		uint32_t token = 0;

		if (getrandom(&token, sizeof(token), 0) != sizeof(token))
			continue;
		if (question->short_token)
			token &= UINT16_MAX;
		if (token && !tfind(&token, &health->questions, compare_tokens)) {
			question->token = token;
			tsearch(question, &health->questions, compare_tokens);
		}
	}
	question->losses = wire_losses(health);
}

void wire_forget(struct health *health, struct question *question)
{
	if (question->token)
		tdelete(question, &health->questions, compare_tokens);
	question->token = 0;
}

/*
 * Returns the port to ask from. A socket that drops every packet holds it, since the kernel would
 * refuse the answers to a closed port, and route that refusal to the service like any client's.
 */
int wire_hold_port(struct health *health, const struct ip_address *peer, enum protocol protocol,
		   struct error *error)
{
	const bool ipv6 = !address_is_ipv4(peer), udp = protocol == PROTOCOL_UDP;
	struct wire *wire = &health->wires[ipv6];
	union socket_address own = { .any.sa_family = address_family(peer) };
	int fd;

	if (wire->ports[udp])
		return wire->ports[udp];
	fd = socket(address_family(peer), (udp ? SOCK_DGRAM : SOCK_STREAM) | SOCK_CLOEXEC, 0);
	if (fd >= 0 && !deafen(fd) && !(udp ? bind(fd, &own.any, sizeof(own)) : listen(fd, 0)) &&
	    !getsockname(fd, &own.any, &(socklen_t){ sizeof(own) }))
		wire->ports[udp] = ntohs(own.ipv4.sin_port);
	if (!wire->ports[udp] || filter_answers(wire, ipv6)) {
		fail(error, "cannot reserve a port: %m");
		wire->ports[udp] = 0;
		if (fd >= 0)
			close(fd);
		return -1;
	}
	wire->port_holders[udp] = fd;
	return wire->ports[udp];
}

/* By the kernel's routes, so it writes the IP header, and for IPv6 the checksum. Sets errno. */
int wire_send_echo(struct health *health, const struct question *question)
{
	const struct ip_address *peer = &question->peer;
	const union socket_address to = socket_address_of(peer, 0);
	const struct packet packet = packet_of_echo(peer, peer, question->token);

	return sendto(health->wires[!address_is_ipv4(peer)].echoes,
		      packet.bytes + packet.size - ECHO_BYTES, ECHO_BYTES, 0, &to.any,
		      sizeof(to)) < 0
		       ? -1
		       : 0;
}
