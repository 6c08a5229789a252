/* SPDX-License-Identifier: MIT */
/* Addresses of either family, to and from text and the kernel's own forms. */
#ifndef RINGLB_BASE_ADDRESS_H
#define RINGLB_BASE_ADDRESS_H

#include <netinet/in.h>
#include <stddef.h>

#include "abi/types.h"

/* Returned by value, so that `address_text(&address).text` can stand in an argument list. */
struct address_text {
	char text[NAME_SIZE];
};

bool address_parse(const char *text, struct ip_address *address);
struct address_text address_text(const struct ip_address *address);
/* "192.0.2.1:80", "[2001:db8::1]:8000-8099", "192.0.2.1:any"; the bare address for port 0. */
struct address_text endpoint_text(const struct ip_address *address, struct port_range ports);
int address_compare(const struct ip_address *a, const struct ip_address *b);

/* The 4 or 16 bytes that sockets and netlink use. */
int address_family(const struct ip_address *address);
const void *address_bytes(const struct ip_address *address);
size_t address_size(const struct ip_address *address);
struct ip_address address_from_bytes(int family, const void *bytes);

union socket_address {
	struct sockaddr any;
	struct sockaddr_in ipv4;
	struct sockaddr_in6 ipv6;
};

union socket_address socket_address_of(const struct ip_address *address, uint16_t port);

#endif
