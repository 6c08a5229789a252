// SPDX-License-Identifier: MIT
#include "base/checksum.h"

#include <arpa/inet.h>

uint32_t checksum_sum(const void *data, size_t size)
{
	const uint8_t *bytes = data;
	uint32_t sum = 0;

	for (size_t at = 0; at < size; at += 2)
		sum += bytes[at] << 8 | bytes[at + 1];
	return sum;
}

__be16 checksum_finish(uint32_t sum)
{
	sum = (sum & 0xffff) + (sum >> 16);
	return htons(~(sum + (sum >> 16)));
}
