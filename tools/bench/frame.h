/* SPDX-License-Identifier: MIT */
/* The frames that the benchmark sends, and those that it expects back. */
#ifndef RINGLB_BENCH_FRAME_H
#define RINGLB_BENCH_FRAME_H

#include <stddef.h>

#include "feed.h"
#include "workload.h"

enum { VLAN_TAG_BYTES = 4, FIRST_TTL = 64 };
/* What an untagged frame has room for after IPv4 and TCP headers. */
enum { TCP_DATA_BYTES = FRAME_BYTES - ETH_HLEN - 20 - 20 };

struct endpoint {
	struct ip_address address;
	uint16_t port;
};

struct packet {
	struct endpoint client, server;
	uint16_t snat_port;
	bool mapped; /* SNAT_SOURCE and that port stand for the client */
	bool reply;  /* from the server */
	bool udp;
	uint8_t tcp_flags;
	uint8_t ttl;
	uint8_t padding; /* bytes of the frame that follow the IP packet */
	uint16_t vlan;
	uint32_t sent, received; /* sequence numbers that each side has used since its SYN */
};

struct frame {
	uint8_t bytes[256] __attribute__((aligned(8)));
	size_t size;
};

/* A packet of this client to the service. */
struct packet packet_to_service(const struct workload *workload, struct client client,
				uint8_t tcp_flags);
/* A backend, by the last byte of its address. */
struct endpoint backend_endpoint(const struct workload *workload, uint16_t backend);
/* The same packet, turned into a reply from that backend. */
struct packet packet_from_backend(const struct workload *workload, struct packet packet,
				  struct placement placement);

/* Writes FRAME_BYTES from the router to the balancer, and says where a flow's fields are. */
struct feed_fields frame_write(struct frame *frame, const struct packet *packet);

uint16_t get16(const uint8_t *at);
/* The Internet checksum of an even number of bytes, which is 0 if they include a right one. */
uint16_t checksum(const uint8_t *bytes, size_t size, uint32_t sum);
/* The same for a transport segment that follows an IP header's addresses directly. */
uint16_t transport_checksum(const uint8_t *segment, size_t size, size_t address_size,
			    uint8_t protocol);

#endif
