// SPDX-License-Identifier: MIT
/*
 * Consistent hashing with bounded loads, applied to slots. The slots claim their owners in a fixed
 * scattered order. Those that find their owner full then pass, in the same order, to the owner of
 * the next slot clockwise that has room. They wait until all have claimed, so that they never push
 * out a member's own slots.
 *
 * A member whose every point hides behind another's is not met on that walk. Such members take, in
 * order, whatever the others have no room for.
 */
#include "ring/bound.h"

#include <stdlib.h>

#include "base/memory.h"

/* The ring divided by the golden ratio; odd, so that its multiples visit every slot. */
enum { CLAIM_STRIDE = 162013 };

static uint32_t *capacities(const struct ring_spec *spec)
{
	uint32_t *room = memory_zeroed(spec->member_count, sizeof(*room));
	uint64_t whole = 0;

	for (size_t i = 0; i < spec->member_count; i++)
		whole += 1000 * ring_ramped_weight(&spec->members[i]);
	for (size_t i = 0; i < spec->member_count; i++) {
		uint64_t part = spec->balance * ring_ramped_weight(&spec->members[i]);

		room[i] = part < whole ? (part * RING_SLOTS + whole - 1) / whole : RING_SLOTS;
	}
	return room;
}

/* Returns the first owner with room from `slot` on, or RING_NOBODY. */
static uint16_t next_with_room(struct ring_walk *walk, const uint16_t *owners, const uint32_t *room,
			       uint32_t slot)
{
	while (walk->struck_out < RING_SLOTS) {
		if (walk->jump[slot] != slot) {
			walk->jump[slot] = walk->jump[walk->jump[slot]];
			slot = walk->jump[slot];
		} else if (room[owners[slot]]) {
			return owners[slot];
		} else {
			walk->jump[slot] = (slot + 1) % RING_SLOTS;
			walk->struck_out++;
		}
	}
	return RING_NOBODY;
}

static void pass_clockwise(struct ring_walk *walk, uint16_t *owners, uint32_t *room, size_t count)
{
	const uint32_t *refused = walk->refused;
	uint16_t hidden = 0;

	walk->struck_out = 0;
	for (uint32_t slot = 0; slot < RING_SLOTS; slot++)
		walk->jump[slot] = slot;
	for (size_t i = 0; i < count; i++) {
		/* This strikes out the refused slot itself, so no walk sees its new owner. */
		uint16_t heir = next_with_room(walk, owners, room, refused[i]);

		if (heir == RING_NOBODY) {
			while (!room[hidden])
				hidden++;
			heir = hidden;
		}
		room[heir]--;
		owners[refused[i]] = heir;
	}
}

void bound_apply(struct ring_walk *walk, const struct ring_spec *spec,
		 uint16_t owners[static RING_SLOTS])
{
	uint32_t *room = capacities(spec);
	size_t refused_count = 0;

	for (uint32_t turn = 0; turn < RING_SLOTS; turn++) {
		uint32_t slot = turn * CLAIM_STRIDE % RING_SLOTS;

		if (room[owners[slot]])
			room[owners[slot]]--;
		else
			walk->refused[refused_count++] = slot;
	}
	if (refused_count)
		pass_clockwise(walk, owners, room, refused_count);
	free(room);
}
