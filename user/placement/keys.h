/* SPDX-License-Identifier: MIT */
/* The keys of a simulation. Flows get their slots from the data path's own hash. */
#ifndef RINGLB_PLACEMENT_KEYS_H
#define RINGLB_PLACEMENT_KEYS_H

#include "abi/flow_hash.h"
#include "config/model.h"

struct keys {
	const struct service *service; /* gives the affinity; it may lack an address */
	struct hash_key hash_key;
	uint64_t count;
	uint32_t in_slot[RING_SLOTS];
};

/* None yet. The caller frees them. */
struct keys *keys_new(const struct config *config, const struct service *service);
void keys_add_flow(struct keys *keys, const struct flow *flow);
/* One in each slot: the whole key space, with no luck of the draw. */
void keys_add_all(struct keys *keys);
/* From random clients, the same ones every time. */
void keys_add_random(struct keys *keys, uint32_t count);
/*
 * The distinct TCP and UDP flows of a pcap or pcapng file: those to the service if it has an
 * address, else all. Fails if there is none.
 */
int keys_add_capture(struct keys *keys, const char *path, struct error *error);

#endif
