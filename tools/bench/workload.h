/* SPDX-License-Identifier: MIT */
/* One case of the benchmark: the traffic to send, and the network that it is sent in. */
#ifndef RINGLB_BENCH_WORKLOAD_H
#define RINGLB_BENCH_WORKLOAD_H

#include <arpa/inet.h>
#include <linux/if_ether.h>
#include <stdint.h>

#include "abi/types.h"

enum {
	POOL_GROWTH = 25,
	NAT_BACKEND_PORT = 8080,
	GUE_PORT = 6080,
};

struct workload {
	struct ip_address address; /* of the first service; the others follow it */
	/* The others follow it, pool by pool, so the last 16 bits of its address tell a backend. */
	struct ip_address first_backend;
	uint16_t services; /* a power of two; a client's address picks one */
	uint16_t pool_size;
	uint16_t port;
	uint16_t vlan; /* 0: no tag */
	enum mode mode;
	bool udp;
	bool snat; /* the backends see SNAT_SOURCE, and a port of the balancer's choice */
	bool client_affinity;
	bool no_service;  /* the packets must pass untouched */
	bool flood;	  /* time SYNs of new flows */
	bool replies;	  /* time the backends' side of the flows */
	uint32_t flows;	  /* opened before the timing; a power of two */
	uint32_t life;	  /* time whole connections of this many packets; a power of two, or 0 */
	uint32_t earlier; /* such connections that fill the table before the timing */
	uint32_t ifindex;
};

static inline uint16_t address_number(const struct ip_address *address)
{
	return ntohl(address->words[3]);
}

struct mac {
	uint8_t bytes[ETH_ALEN];
};

#define SNAT_SOURCE address_from_ipv4(htonl(0xc63364fd)) /* 198.51.100.253 */
#define BALANCER_MAC ((struct mac){ { 2, 0, 0, 0, 0, 1 } })
#define ROUTER_MAC ((struct mac){ { 2, 0, 0, 0, 0, 0xfe } })
#define DSR_BACKEND_MAC(last_byte) ((struct mac){ { 2, 0, 0, 0, 1, last_byte } })

#endif
