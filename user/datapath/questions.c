// SPDX-License-Identifier: MIT
/*
 * Asks an end of a TCP connection about it, in the other end's name, as a keepalive would.
 *
 * The question is a bare ACK outside the window. An end that has the connection answers with an ACK
 * that bears its true numbers, and any other with a reset (RFC 9293, 3.10.7). A SYN would draw the
 * same ACK, but opens a connection at a listener that has forgotten the old one. The answer comes
 * through the data path like any packet of the flow, so the record tells what it was.
 *
 * Linux's connection tracking passes a segment only if neither number is ahead of the true one. Of
 * the backend's numbers nothing is known, but one of two that lie half the space apart is behind.
 * Before Linux 6.1 it also refuses one that is far behind. A second opinion is therefore asked
 * with a SYN-ACK, which it passes whatever the numbers, and which opens nothing.
 */
#include <errno.h>
#include <netinet/tcp.h>
#include <string.h>
#include <unistd.h>

#include "base/packet.h"
#include "datapath/eligibility.h"
#include "datapath/internal.h"

/* A question to a client that is gone waits here for its neighbour, and must hold up no other. */
enum { SEND_BUFFER_BYTES = 16 << 20, QUESTION_TTL = 64 };

static int open_socket(int family)
{
	const int fd = socket(family, SOCK_RAW | SOCK_NONBLOCK | SOCK_CLOEXEC, IPPROTO_RAW);
	const int bytes = SEND_BUFFER_BYTES, on = 1;

	if (fd >= 0) {
		setsockopt(fd, SOL_SOCKET, SO_SNDBUFFORCE, &bytes, sizeof(bytes));
		if (family == AF_INET6)
			setsockopt(fd, IPPROTO_IPV6, IPV6_FREEBIND, &on, sizeof(on));
	}
	return fd;
}

int questions_open(struct datapath *datapath, struct error *error)
{
	int *sockets = datapath->asking.sockets;

	datapath->asking.started = true;
	sockets[1] = -1;
	if ((sockets[0] = open_socket(AF_INET)) < 0 ||
	    ((sockets[1] = open_socket(AF_INET6)) < 0 && errno != EAFNOSUPPORT))
		return fail(error, "cannot open the sockets that reach clients: %m; run as root");
	return 0;
}

void questions_close(const struct datapath *datapath)
{
	for (int i = 0; i < 2 && datapath->asking.started; i++)
		if (datapath->asking.sockets[i] >= 0)
			close(datapath->asking.sockets[i]);
}

static struct packet segment_of(const struct flow *flow, bool to_client, uint8_t flags,
				uint32_t sequence, uint32_t acknowledgement)
{
	struct tcphdr tcp = { .th_sport = to_client ? flow->server_port : flow->client_port,
			      .th_dport = to_client ? flow->client_port : flow->server_port,
			      .th_seq = htonl(sequence),
			      .th_ack = htonl(acknowledgement),
			      .th_off = sizeof(tcp) / 4,
			      .th_flags = flags,
			      .th_win = htons(UINT16_MAX) };

	return packet_wrap(to_client ? &flow->server : &flow->client,
			   to_client ? &flow->client : &flow->server, QUESTION_TTL, IPPROTO_TCP,
			   &tcp, sizeof(tcp), &tcp.th_sum, 0);
}

/*
 * By the kernel's route from the service address, since in direct return the data path's own needs
 * IP forwarding. A failure is a lost packet.
 */
static void send_to_client(struct datapath *datapath, const struct flow *flow, struct packet packet)
{
	union socket_address to = socket_address_of(&flow->client, 0);
	const struct in_pktinfo from4 = { .ipi_spec_dst.s_addr = flow->server.words[3] };
	struct in6_pktinfo from6 = { 0 };
	const size_t size = flow->ipv6 ? sizeof(from6) : sizeof(from4);
	union {
		struct cmsghdr header;
		char room[CMSG_SPACE(sizeof(from6))];
	} control = { .header = { .cmsg_len = CMSG_LEN(size),
				  .cmsg_level = flow->ipv6 ? IPPROTO_IPV6 : IPPROTO_IP,
				  .cmsg_type = flow->ipv6 ? IPV6_PKTINFO : IP_PKTINFO } };
	const struct msghdr message = { .msg_name = &to,
					.msg_namelen = sizeof(to),
					.msg_iov = &(struct iovec){ packet.bytes, packet.size },
					.msg_iovlen = 1,
					.msg_control = &control,
					.msg_controllen = CMSG_SPACE(size) };

	memcpy(&from6.ipi6_addr, &flow->server, sizeof(from6.ipi6_addr));
	memcpy(control.room + CMSG_LEN(0), flow->ipv6 ? (const void *)&from6 : &from4, size);
	sendmsg(datapath->asking.sockets[flow->ipv6], &message, 0);
	datapath->asking.sent++;
}

static void send_to_backend(struct datapath *datapath, uint16_t id, struct packet packet)
{
	struct error lost;

	if (datapath->entries[id].flags & BACKEND_IS_UNREACHABLE)
		return;
	datapath_send_probe(datapath, id, packet.bytes, packet.size, &lost);
	datapath->asking.sent++;
}

static uint32_t guess_backend_sequence(const struct connection *connection, uint32_t token)
{
	return connection->details.syn_sequence + (token & TOKEN_OTHER_HALF ? 1U << 31 : 0);
}

void question_client(struct datapath *datapath, const struct connection *connection, uint32_t token)
{
	send_to_client(datapath, &connection->flow,
		       segment_of(&connection->flow, true,
				  token & TOKEN_SECOND_OPINION ? TH_SYN | TH_ACK : TH_ACK,
				  guess_backend_sequence(connection, token),
				  token_sequence(&connection->details, token)));
}

/* Whether a nat flow still has the record by which its backend's packets are known. */
static bool has_copy(const struct datapath *datapath, const struct connection *connection)
{
	const struct settings *settings = &datapath->programs->bss->settings;
	const uint32_t buckets = datapath->programs->rodata->constants.buckets;
	const struct flow seen = connection->seen;
	const uint64_t hash = flow_hash(&settings->secret, &seen);
	union flow_block bucket;

	for (int second = 0; second < 2; second++) {
		const uint32_t index = TABLE_REPLIES * buckets + bucket_of(hash, second, buckets);

		if (bpf_map_lookup_elem(bpf_map__fd(datapath->programs->maps.flows), &index,
					&bucket))
			return false;
		for (const struct flow_record *copy = bucket.records;
		     copy < bucket.records + BUCKET_RECORDS; copy++)
			if (copy->check == flow_check(&seen) && record_has_tag(copy->word, hash))
				return record_backend(copy->word) == connection->backend &&
				       (state_lingers(record_state(copy->word)) ||
					record_is_remembered(copy->word, datapath->asking.now,
							     &settings->lifetimes));
	}
	return false;
}

void question_backend(struct datapath *datapath, const struct connection *connection,
		      uint32_t token)
{
	/* Its answer would reach the client untranslated. */
	if (datapath->entries[connection->backend].mode == MODE_NAT &&
	    !has_copy(datapath, connection))
		return;
	send_to_backend(datapath, connection->backend,
			segment_of(&connection->flow, false, TH_ACK,
				   token_sequence(&connection->details, token),
				   guess_backend_sequence(connection, token)));
}

/* The end that the number is not meant for ignores it. */
void question_reset(struct datapath *datapath, const struct connection *connection,
		    uint32_t sequence)
{
	if (datapath->entries[connection->backend].mode == MODE_NAT)
		send_to_client(datapath, &connection->flow,
			       segment_of(&connection->flow, true, TH_RST, sequence, 0));
	send_to_backend(datapath, connection->backend,
			segment_of(&connection->flow, false, TH_RST, sequence, 0));
}
