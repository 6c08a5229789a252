/* SPDX-License-Identifier: MIT */
/* A walk of the flow table in short steps, between which nothing is held but a position. */
#ifndef RINGLB_DATAPATH_WALK_H
#define RINGLB_DATAPATH_WALK_H

#include "abi/flow_record.h"
#include "datapath/datapath.h"

/* The names last until the next publish. */
struct known_backend {
	const char *service, *name;
	struct ip_address address;
	uint16_t port;
};

struct open_flow {
	struct flow flow;
	struct flow seen; /* by its nat backend */
	bool mapped;
	enum flow_state state;
	uint32_t idle_seconds;
	uint16_t backend, second_chance; /* ids; the second may be 0 */
};

/* False for an id that is not in use. A removed backend is known while it has flows. */
bool datapath_know_backend(const struct datapath *datapath, uint16_t id,
			   struct known_backend *backend);
/* Positions mean something else once this has changed. */
uint32_t datapath_flow_positions(const struct datapath *datapath);
/* Visits the open flows at `count` positions from `first`, which must all be in the table. */
int datapath_walk_flows(struct datapath *datapath, uint32_t first, uint32_t count,
			void (*visit)(void *context, const struct open_flow *flow), void *context,
			struct error *error);

#endif
