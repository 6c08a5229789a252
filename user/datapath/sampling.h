/* SPDX-License-Identifier: MIT */
/* Samples of who sends the packets that go to backends. Nothing is sampled unless asked for. */
#ifndef RINGLB_DATAPATH_SAMPLING_H
#define RINGLB_DATAPATH_SAMPLING_H

#include "datapath/datapath.h"

enum { SAMPLING_ROUND_MS = 50 };

/* Packets from one client to one backend, as estimated from a number of samples. */
struct client_load {
	struct ip_address client;
	uint16_t backend; /* its id */
	uint32_t samples;
	double packets, bytes;
};

struct sampling_round {
	bool (*wants)(void *context, const char *service);
	void (*take)(void *context, const char *service, const struct client_load *load);
	void *context;
};

/*
 * Hands over the samples since the last call, and from now on samples the wanted services. Call it
 * every SAMPLING_ROUND_MS until it has seen that none is wanted. A service's first round only finds
 * the rate to sample at, and is too coarse to use.
 */
int datapath_sample(struct datapath *datapath, const struct sampling_round *round,
		    struct error *error);
/* Whether it gets new flows. */
bool datapath_is_active(const struct datapath *datapath, uint16_t id);

#endif
