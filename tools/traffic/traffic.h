/* SPDX-License-Identifier: MIT */
/* What the parts of the traffic tool share: its options, and its one message. */
#ifndef RINGLB_TRAFFIC_H
#define RINGLB_TRAFFIC_H

#include <jansson.h>
#include <signal.h>
#include <stdint.h>
#include <sys/param.h>
#include <sys/socket.h>

#include "base/address.h"

enum { MAX_DATAGRAM = 65507, CHUNK_SIZE = 64 << 10 };

struct options {
	const char *name;
	const char *kind;
	struct ip_address address, source;
	bool has_source, udp, quiet, list, closed;
	long port, source_port;
	long count, flows, bytes, size, seed, zipf;
	long interval, timeout, seconds;
};

enum request { REQUEST_IDENTITY, REQUEST_LAST_IDENTITY, REQUEST_UPLOAD, REQUEST_DOWNLOAD };

/*
 * The server answers a message with the same message, filled in. An upload's data follows the
 * request and ends with a half-close; a download's precedes the answer. What follows the message
 * in a datagram is echoed. Both ends run on one machine, so numbers are in its byte order.
 */
struct message {
	uint32_t request;
	uint32_t sequence;
	uint64_t bytes, hash; /* without a transfer, the hash tells one flow from all others */
	char backend[16];
	struct address_text server, client; /* as the backend sees them */
};

extern volatile sig_atomic_t stop_requested, report_requested;

int serve(const struct options *options);
int ask(const struct options *options);
int hold(const struct options *options);
int churn(const struct options *options);
int upload(const struct options *options);
int download(const struct options *options);
int flood(const struct options *options);

/* A socket on its way to the target, or -1 with errno. Fixed source ports count up by `index`. */
int client_connect(const struct options *options, int flags, long index);
/* Fills a buffer with the part of a fixed pseudo-random stream that starts at `offset`. */
void pattern_fill(void *buffer, size_t size, uint64_t offset);
int64_t now_milliseconds(void);
/* Prints one line, and takes the reference. */
void print_json(json_t *object);

#endif
