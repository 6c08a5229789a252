/* SPDX-License-Identifier: MIT */
/* Small IP packets that are made by hand. */
#ifndef RINGLB_BASE_PACKET_H
#define RINGLB_BASE_PACKET_H

#include "base/address.h"

struct packet {
	uint8_t bytes[96]; /* an ICMPv6 error with its quote */
	size_t size;
};

/* Fills in the checksum, which lies in the payload, and puts an IP header in front. In IPv6 `id` is
 * the flow label. */
struct packet packet_wrap(const struct ip_address *source, const struct ip_address *destination,
			  uint8_t ttl, uint8_t protocol, const void *payload, size_t size,
			  uint16_t *checksum, uint16_t id);

#endif
