/* SPDX-License-Identifier: MIT */
/* Measures how a placement takes a change of the pool. */
#ifndef RINGLB_PLACEMENT_TRIAL_H
#define RINGLB_PLACEMENT_TRIAL_H

#include "placement/keys.h"
#include "placement/placement.h"

/* Both pools list the same members, an absent one with weight 0, and each has some weight. */
struct trial {
	struct ring_spec before, after;
	const struct keys *keys; /* at least one */
};

struct figures {
	double busiest, idlest; /* after the change, as multiples of the weighted share */
	double moved;		/* of the keys */
	uint32_t heirs;		/* members that got some of those */
	double build_seconds;	/* of CPU time, for the table after the change */
};

struct figures trial_run(const struct trial *trial, const struct placement *placement);
/* The part of the keys that must move, if every member is to have just its share. */
double trial_least_moved(const struct trial *trial);

#endif
