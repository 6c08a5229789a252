/* SPDX-License-Identifier: MIT */
/*
 * The words that scenarios are written in.
 *
 * A scenario runs once for each setup that it names, a setup being a mode and a family. It starts
 * with a TCP and a UDP service on one address and port. Their pool is a string with a letter for
 * each backend, a capital for one that drains: start("a"), then change("Ab").
 */
#ifndef RINGLB_TESTS_SCENARIO_H
#define RINGLB_TESTS_SCENARIO_H

#include <stdio.h>

#include "gateway.h"

/* By the family of the service. */
#define IPV4(setups) (0x555 & (setups))
#define IPV6(setups) (0xaaa & (setups))

enum setups {
	NAT = 0x003,
	DSR = 0x00c,
	IPIP = 0x0f0, /* each family inside each */
	GUE = 0xf00,
	GUE_OVER_IPV6 = 0x600,
	TUNNELS = IPIP | GUE,
	DIRECT = DSR | TUNNELS,
	ALL = NAT | DIRECT,
	/* Enough where only the choice of backend matters, and not the headers. */
	ANY_DIRECT = IPV4(DSR) | 0x020, /* and IPv6 in IPv6 */
	TRACKING = NAT | ANY_DIRECT,
	ONCE = IPV4(DSR),
};

extern struct setup {
	enum mode mode;
	bool ipv6, backend_ipv6;
} setup;

void setup_choose(int index);
enum { SETUP_COUNT = 12 };

void scenario_add(const char *name, void (*run)(void), unsigned int setups);

#define SCENARIO(name, setups)                                                                     \
	static void name(void);                                                                    \
	__attribute__((constructor)) static void add_##name(void)                                  \
	{                                                                                          \
		scenario_add(#name, name, setups);                                                 \
	}                                                                                          \
	static void name(void)

/* The defaults that the manual states, in seconds. */
enum {
	TCP_TIMEOUT = 15 * 60,
	UDP_TIMEOUT = 2 * 60,
	HANDSHAKE_TIMEOUT = 30,
	CLOSING_TIMEOUT = 10,
	CLOSED_MEMORY = 2 * 60,
	IDLE_MEMORY = 2 * 3600 + 4 * 60,
	AFFINITY_TIMEOUT = 15 * 60,
	SLACK = 5, /* for the coarse clock, and the real time that a step takes */
};

enum { SERVICE_PORT = 80, SMALL_TABLE = 4096 };

extern struct plan {
	const char *pool;     /* NULL: no services */
	const char *settings; /* more of each service, in YAML's flow style */
	const char *more;     /* further services, as list items */
	const char *timeouts;
	enum segment segment; /* of the backends */
	bool remote;	      /* they are behind its router */
	uint16_t backend_port;
	uint32_t flows; /* 0: SMALL_TABLE */
} plan;

/* Publishes a plan, and lets everything from before be forgotten. */
#define start(...) HERE(plan_start((struct plan){ .pool = __VA_ARGS__ }))
/* Publishes `plan` again, with this pool. */
#define change(pool) HERE(plan_change(pool))
void plan_start(struct plan next);
void plan_change(const char *pool);
const char *plan_text(void);
/* A list item for `more`, in the present setup, at the service address of this number. */
void write_service(FILE *out, const char *name, const char *protocol, int number, const char *pool,
		   const char *settings);

struct ip_address backend_address(char backend);
/* NULL when the report does not have it. */
const struct backend_report *find_backend(const char *service, char backend);
/* Over both services. */
uint32_t open_flows(char backend);
void cut(char backend);

/* Packets from a numbered client to the service. */
struct packet tcp(uint32_t client, uint8_t flags);
struct packet udp(uint32_t client);
struct packet ping(uint32_t client);
/* A packet as it reaches a backend, without any tunnel header. */
struct packet at_backend(struct packet packet, char backend);
/* A packet in the other direction, with these TCP flags. */
struct packet reversed(struct packet packet, uint8_t flags);
/* An ICMP error to a packet's sender, quoting its start. It lasts until the next call. */
struct packet error_about(struct packet packet, enum message message, struct ip_address from,
			  size_t quote_size);

/* The frame in which a packet arrives from that link's router. */
struct bytes frame_on(enum segment segment, struct packet packet);
const struct outcome *receive(enum segment segment, struct packet packet);

/*
 * Each of these sends a packet and checks its fate, its counters and every byte that comes out.
 * deliver() returns the backend that got the packet. expect_reply() takes what the client must see.
 */
#define deliver(packet) HERE(check_delivery(FRONT, packet, 0))
#define expect_at(backend, packet) HERE(check_delivery(FRONT, packet, backend))
#define expect_reply(backend, packet) HERE(check_reply(backend, packet))
#define expect_pass(segment, packet) HERE(check_fate(receive(segment, packet), PASSED, DROP_none))
#define expect_drop(segment, packet, reason)                                                       \
	HERE(check_fate(receive(segment, packet), DROPPED, DROP_##reason))
#define expect_rejection(packet, reason) HERE(check_rejection(packet, DROP_##reason))
#define expect_error(segment, packet, reason, message, word)                                       \
	HERE(check_error(segment, packet, DROP_##reason, message, word))
/* The whole handshake and some data, as far as the gateway sees them. Returns the backend. */
#define establish(client) HERE(check_handshake(client))

/* Confirms a client's TCP and UDP flows, so that their packets take the fast path. */
#define make_steady(client) HERE(check_steady(client))

/* Of the latest packet. */
extern const struct outcome *last;

void check_fate(const struct outcome *outcome, enum fate fate, enum drop_reason reason);
void check_bytes(const uint8_t *got, size_t size, struct packet expected);
struct view check_frame(const struct bytes *frame);
/* Checks the tunnel's headers, and returns the packet inside. */
struct view check_tunnel(const struct view *outer, char backend);
void check_forwarded(enum segment arrival, struct packet expected, char backend);
void check_returned(struct packet expected, char backend);
char check_delivery(enum segment arrival, struct packet packet, char backend);
struct packet from_backend(struct packet seen_by_client, char backend);
void check_reply(char backend, struct packet seen_by_client);
struct view check_answer(enum segment arrival, struct packet packet, enum drop_reason reason);
void check_error(enum segment arrival, struct packet packet, enum drop_reason reason,
		 enum message message, uint32_t word);
void check_rejection(struct packet packet, enum drop_reason reason);
char check_handshake(uint32_t client);
void check_steady(uint32_t client);

/* For packets by the thousand: the backend that XDP sent one to, by its MAC, or 0. */
char steer(struct packet packet);
/* As establish(), by steer(). */
char steer_handshake(uint32_t client);

#endif
