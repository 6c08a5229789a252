/* SPDX-License-Identifier: MIT */
/* Where the members' points lie, and which of them owns each slot of the pure ring. */
#ifndef RINGLB_RING_POINTS_H
#define RINGLB_RING_POINTS_H

#include "ring/ring.h"

/* Gives each slot to the first point clockwise of its start. Every member must have weight. */
void points_assign_slots(const struct ring_spec *spec, uint16_t owners[static RING_SLOTS]);

#endif
