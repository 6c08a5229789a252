/* SPDX-License-Identifier: MIT */
/* Words for scenarios in which many clients do the same. */
#ifndef RINGLB_TESTS_CROWD_H
#define RINGLB_TESTS_CROWD_H

#include "scenario.h"

enum { CLIENTS = 200 };

static inline struct packet syn(uint32_t client)
{
	return tcp(client, SYN);
}

static inline struct packet ack(uint32_t client)
{
	return tcp(client, ACK);
}

/* How many of some clients send this packet to this backend. */
static inline uint32_t count_at(char backend, struct packet (*packet)(uint32_t), uint32_t first)
{
	uint32_t count = 0;

	for (uint32_t i = 0; i < CLIENTS; i++)
		count += steer(packet(first + i)) == backend;
	return count;
}

static inline void open_at(char backend, uint32_t first)
{
	for (uint32_t i = 0; i < CLIENTS; i++)
		check(steer_handshake(first + i) == backend, "connection %u failed", i);
}

#endif
