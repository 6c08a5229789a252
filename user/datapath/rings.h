/* SPDX-License-Identifier: MIT */
/* What each service's table was built from, and would be. The table itself is not kept. */
#ifndef RINGLB_DATAPATH_RINGS_H
#define RINGLB_DATAPATH_RINGS_H

#include <time.h>

#include "abi/flow_hash.h"
#include "datapath/datapath.h"
#include "ring/ring.h"

struct pool_ring {
	struct ring_spec spec;
	uint16_t *ids; /* of the members; 0 for one that has none yet */
	bool by_client;
	uint64_t digest; /* of all the above, in any order of members */
	time_t since;
};

/* The published one. It has no members if there is no table, and lasts until the next publish. */
const struct pool_ring *datapath_ring(const struct datapath *datapath,
				      const struct service *service);
/* The one before, or NULL if this daemon has seen no other. */
const struct pool_ring *datapath_last_ring(const struct datapath *datapath,
					   const struct service *service);
/* The ring that publishing `config` would give, if its new backends answer. Free it. */
struct pool_ring *datapath_foresee_ring(const struct datapath *datapath,
					const struct config *config, const struct service *service);

/* "" for a backend that has none. */
const char *datapath_zone(const struct datapath *datapath, uint16_t id);

#endif
