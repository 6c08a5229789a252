/* SPDX-License-Identifier: MIT */
/* Ring tables on their way into the `tables` map. */
#ifndef RINGLB_DATAPATH_SWAP_H
#define RINGLB_DATAPATH_SWAP_H

#include "datapath/internal.h"
#include "ring/scratch.h"

/* Each update of `tables` waits for packets under way, so they are made many at a time. */
enum { SWAP_TABLES = 128 };

struct swap {
	struct pool *pools[SWAP_TABLES];
	__u32 ids[SWAP_TABLES];
	int fds[SWAP_TABLES];
	__u32 count;
	size_t built; /* in this swap and those before */
	struct ring_table table;
	struct ring_plan plan;
	union ring_scratch scratch;
	uint16_t owners[RING_SLOTS];
};

/* Adds `swap->table`, as the pool's next. */
int swap_add(struct datapath *datapath, struct swap *swap, struct pool *pool, struct error *error);
int swap_in(struct datapath *datapath, struct swap *swap, struct error *error);

static inline bool hashes_by_client(const struct pool *pool)
{
	return pool->service ? pool->service->affinity == AFFINITY_CLIENT : pool->by_client;
}

#endif
