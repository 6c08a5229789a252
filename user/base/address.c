// SPDX-License-Identifier: MIT
#include "base/address.h"

#include <arpa/inet.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

bool address_parse(const char *text, struct ip_address *address)
{
	const int family = strchr(text, ':') ? AF_INET6 : AF_INET;
	struct in6_addr bytes;

	if (inet_pton(family, text, &bytes) != 1)
		return false;
	*address = address_from_bytes(family, &bytes);
	return true;
}

struct address_text address_text(const struct ip_address *address)
{
	struct address_text result = { "" };

	inet_ntop(address_family(address), address_bytes(address), result.text,
		  sizeof(result.text));
	return result;
}

struct address_text endpoint_text(const struct ip_address *address, struct port_range ports)
{
	const struct address_text host = address_text(address);
	struct address_text result = { "" };
	char port[sizeof("65535-65535")] = "any";

	if (!ports.last)
		return host;
	if (ports.first == ports.last)
		snprintf(port, sizeof(port), "%u", ports.first);
	else if (ports.first > 1 || ports.last < UINT16_MAX)
		snprintf(port, sizeof(port), "%u-%u", ports.first, ports.last);
	snprintf(result.text, sizeof(result.text),
		 address_is_ipv4(address) ? "%.45s:%s" : "[%.45s]:%s", host.text, port);
	return result;
}

int address_compare(const struct ip_address *a, const struct ip_address *b)
{
	return memcmp(a, b, sizeof(*a));
}

int address_family(const struct ip_address *address)
{
	return address_is_ipv4(address) ? AF_INET : AF_INET6;
}

const void *address_bytes(const struct ip_address *address)
{
	return address_is_ipv4(address) ? &address->words[3] : address->words;
}

size_t address_size(const struct ip_address *address)
{
	return address_is_ipv4(address) ? sizeof(struct in_addr) : sizeof(struct in6_addr);
}

struct ip_address address_from_bytes(int family, const void *bytes)
{
	struct ip_address address = address_from_ipv4(0);

	if (family == AF_INET)
		memcpy(&address.words[3], bytes, sizeof(struct in_addr));
	else
		memcpy(address.words, bytes, sizeof(struct in6_addr));
	return address;
}

union socket_address socket_address_of(const struct ip_address *address, uint16_t port)
{
	union socket_address result = { .ipv6 = { .sin6_family = address_family(address),
						  .sin6_port = htons(port) } };

	memcpy(address_is_ipv4(address) ? (void *)&result.ipv4.sin_addr : &result.ipv6.sin6_addr,
	       address_bytes(address), address_size(address));
	return result;
}
