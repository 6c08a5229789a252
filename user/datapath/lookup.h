/* SPDX-License-Identifier: MIT */
/* What the programs would do with a flow's packets now. They answer, and nothing changes. */
#ifndef RINGLB_DATAPATH_LOOKUP_H
#define RINGLB_DATAPATH_LOOKUP_H

#include "abi/flow_record.h"
#include "abi/reasons.h"
#include "datapath/datapath.h"

struct outlook {
	const char *backend;	  /* NULL: dropped */
	enum reason reason;	  /* of the backend */
	enum drop_reason dropped; /* of the drop */
};

/* A backend's name is NULL where there is none, and lasts until the next publish. */
struct lookup {
	uint64_t hash;
	uint32_t slot;
	uint16_t owner_id;
	const char *owner, *previous_owner;
	const char *bound; /* by `affinity: client` */
	struct {
		const char *backend;
		enum flow_state state;
		uint32_t idle_seconds;
		bool open, mapped;
		struct flow seen; /* by its nat backend */
	} record;
	/* For a new connection's SYN, and for a later packet. UDP has no such difference. */
	struct outlook opening, ongoing;
};

/* The flow must be one that this service of the published config takes. */
int datapath_lookup(struct datapath *datapath, const struct service *service,
		    const struct flow *flow, struct lookup *lookup, struct error *error);

#endif
