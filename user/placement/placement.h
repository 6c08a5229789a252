/* SPDX-License-Identifier: MIT */
/* The ring and its four rivals, each a builder of the same table. The daemon uses none of it. */
#ifndef RINGLB_PLACEMENT_PLACEMENT_H
#define RINGLB_PLACEMENT_PLACEMENT_H

#include "ring/ring.h"

struct placement {
	const char *name;
	/* As ring_build(), but some member must have weight. */
	void (*build)(const struct ring_spec *spec, uint16_t owners[static RING_SLOTS]);
	const char *caveat; /* or NULL */
};

enum placement_id {
	PLACEMENT_RING,
	PLACEMENT_RENDEZVOUS,
	PLACEMENT_MAGLEV,
	PLACEMENT_JUMP,
	PLACEMENT_MODULO,
	PLACEMENT_COUNT,
};

extern const struct placement placements[PLACEMENT_COUNT];

#endif
