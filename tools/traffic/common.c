// SPDX-License-Identifier: MIT
/* Sockets, test data, time and output for every command. */
#include <err.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "traffic.h"

/* From 0 to count - 1. Steps of the golden ratio keep even a short run true to the law. */
static uint32_t zipf_rank(long count)
{
	static uint32_t position;
	double sum = 0;
	uint32_t rank = 0;

	for (long i = 1; i <= count; i++)
		sum += 1.0 / (double)i;
	position += 0x9e3779b9;
	for (sum *= position / 0x1p32; rank + 1 < count && sum > 1.0 / (rank + 1); rank++)
		sum -= 1.0 / (rank + 1);
	return rank;
}

static struct ip_address choose_source(const struct options *options)
{
	struct ip_address source = options->source;

	source.words[3] = htonl(ntohl(source.words[3]) + zipf_rank(options->zipf));
	return source;
}

int client_connect(const struct options *options, int flags, long index)
{
	int family = address_family(&options->address);
	const struct ip_address chosen = choose_source(options);
	const struct ip_address any =
		family == AF_INET ? address_from_ipv4(0) : (struct ip_address){ 0 };
	union socket_address target = socket_address_of(&options->address, options->port);
	union socket_address source =
		socket_address_of(options->has_source ? &chosen : &any,
				  options->source_port ? options->source_port + index : 0);
	struct timeval timeout = timeval_of(options->timeout * 1000);
	int fd = socket(family, (options->udp ? SOCK_DGRAM : SOCK_STREAM) | flags, 0);
	int on = 1;

	if (fd < 0)
		err(2, "socket %ld", index + 1);
	setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout));
	setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof(timeout));
	/* With a port of the kernel's choice, this would let two UDP flows share one. */
	if (options->source_port)
		setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on));
	setsockopt(fd, IPPROTO_IP, IP_BIND_ADDRESS_NO_PORT, &on, sizeof(on));
	if ((options->has_source || options->source_port) && bind(fd, &source.any, sizeof(source)))
		err(2, "bind");

	if (!connect(fd, &target.any, sizeof(target)) || (flags && errno == EINPROGRESS))
		return fd;
	close(fd);
	return -1;
}

void pattern_fill(void *buffer, size_t size, uint64_t offset)
{
	for (size_t i = 0; i < size; i += sizeof(uint64_t)) {
		uint64_t word = (offset + i + 1) * 0x9e3779b97f4a7c15;

		word ^= word >> 32;
		memcpy((char *)buffer + i, &word, MIN(sizeof(word), size - i));
	}
}

int64_t now_milliseconds(void)
{
	return (int64_t)(clock_microseconds() / 1000);
}

void print_json(json_t *object)
{
	json_dumpf(object, stdout, JSON_COMPACT | JSON_SORT_KEYS);
	putchar('\n');
	json_decref(object);
}
