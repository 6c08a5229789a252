/* SPDX-License-Identifier: MIT */
/*
 * The network around the gateway under test, in namespaces that end with the process.
 *
 * Each link is a veth with a /26 and a /64. On it, host 1 is the gateway, host 2 a router, hosts
 * 10 and up are backends, and host 60 never answers. Clients live behind the front link's router.
 */
#ifndef RINGLB_TESTS_NETWORK_H
#define RINGLB_TESTS_NETWORK_H

#include "packet.h"

enum segment {
	BACK,
	FRONT,
	WIDE,	/* MTU 9000 */
	NARROW, /* MTU 1280 */
	SIDE,	/* not attached */
	SEGMENT_COUNT,
};

enum { HOST_GATEWAY = 1, HOST_ROUTER, HOST_BACKEND = 10, BACKEND_COUNT = 8, HOST_SILENT = 60 };

#define PIN_DIRECTORY "/sys/fs/bpf/ringlb"
#define ATTACHED_LINKS "[back, front, wide, narrow]"

struct mac {
	uint8_t bytes[6];
};

void network_create(void);
/* Runs a shell command, which must succeed, in the namespaces. */
void network_command(const char *format, ...) __attribute__((format(printf, 1, 2)));

int segment_ifindex(enum segment segment);
size_t segment_mtu(enum segment segment);
struct ip_address host_address(enum segment segment, int host, bool ipv6);
struct mac host_mac(enum segment segment, int host);
/* Backends that are reached through the back link's router. */
struct ip_address remote_address(int host, bool ipv6);
struct ip_address service_address(int number, bool ipv6);
struct ip_address client_address(uint32_t number, bool ipv6);

/* Really sends a frame to the gateway, and then takes what comes out on a link, one at a time. */
void wire_send(enum segment segment, const struct bytes *frame);
void wire_receive(enum segment segment, struct bytes *frame);
void wire_clear(void);

#endif
