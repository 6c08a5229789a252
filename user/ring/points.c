// SPDX-License-Identifier: MIT
/*
 * A member has n = weight * vnodes points. Point k lies in a slot that is hashed from the member's
 * name and k, at (k + jitter) / n of the way through that slot. Three things follow:
 *
 *  - Only the earliest point of a slot can own anything, so nothing is sorted.
 *  - More weight adds points and draws the old ones forward within their slots, so it can only
 *    take slots from others.
 *  - A member's points come in order of offset. All members advance together, round by round, and
 *    once every slot has a point earlier than any still to come, the rest cannot matter. That
 *    takes about 13 points a slot, however many there are.
 */
#include "ring/points.h"

#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "base/memory.h"

enum { POINTS_PER_ROUND = 2 * RING_SLOTS }; /* affects the speed alone */

static void place_points(struct ring_slots *slots, struct cursor cursor, uint32_t end,
			 uint16_t member)
{
	for (uint64_t k = cursor.next; k < end; k++) {
		uint64_t hash = point_hash(cursor.seed, k);
		uint32_t slot = point_slot(hash);

		if (slots->open[slot / 64] >> slot % 64 & 1) {
			uint64_t point = point_offset(&cursor, k, (uint16_t)hash) | member;
			uint64_t earliest = slots->earliest[slot];

			slots->earliest[slot] = point < earliest ? point : earliest;
		}
	}
}

/* Closes the slots that have a point before `horizon`. Returns whether any is still open. */
static bool close_slots(struct ring_slots *slots, uint64_t horizon)
{
	uint64_t any_open = 0;

	for (size_t word = 0; word < ARRAY_SIZE(slots->open); word++) {
		uint64_t open = 0;

		for (uint64_t bits = slots->open[word]; bits; bits &= bits - 1) {
			int bit = __builtin_ctzll(bits);

			open |= (uint64_t)(slots->earliest[word * 64 + bit] >= horizon) << bit;
		}
		slots->open[word] = open;
		any_open |= open;
	}
	return any_open;
}

static void find_earliest(struct ring_slots *slots, struct cursor *cursors, size_t count)
{
	uint64_t rounds, total = 0;

	for (size_t member = 0; member < count; member++)
		total += cursors[member].count;
	rounds = total / POINTS_PER_ROUND + 1;

	for (uint64_t round = 1;; round++) {
		uint64_t horizon = NO_POINT; /* no point still to come is earlier */

		for (size_t member = 0; member < count; member++) {
			struct cursor *cursor = &cursors[member];
			uint32_t end = (round * cursor->count + rounds - 1) / rounds;

			place_points(slots, *cursor, end, member);
			cursor->next = end;
			if (end < cursor->count && point_offset(cursor, end, 0) < horizon)
				horizon = point_offset(cursor, end, 0);
		}
		if (horizon == NO_POINT || !close_slots(slots, horizon))
			return;
	}
}

/* Walks anticlockwise, so that a slot with no point takes the owner of the slot after it. */
static void fill_owners(const struct ring_slots *slots, uint16_t owners[static RING_SLOTS])
{
	uint64_t point = NO_POINT;

	for (uint32_t slot = 0; point == NO_POINT; slot++)
		point = slots->earliest[slot];
	for (uint32_t slot = RING_SLOTS; slot--;) {
		uint64_t own = slots->earliest[slot];

		point = own == NO_POINT ? point : own;
		owners[slot] = point & MEMBER_MASK;
	}
}

struct cursor points_cursor(const struct ring_spec *spec, const struct ring_member *member)
{
	const uint32_t count =
		(ring_ramped_weight(member) * spec->vnodes + RING_RAMP_STEPS - 1) / RING_RAMP_STEPS;

	return (struct cursor){
		.seed = XXH64(member->name, strlen(member->name), spec->key),
		.spacing = (UINT64_C(1) << OFFSET_BITS) / count,
		.count = count,
	};
}

void points_assign_slots(struct ring_slots *slots, const struct ring_spec *spec,
			 uint16_t owners[static RING_SLOTS])
{
	struct cursor *cursors = memory_zeroed(spec->member_count, sizeof(*cursors));

	for (size_t i = 0; i < spec->member_count; i++)
		cursors[i] = points_cursor(spec, &spec->members[i]);
	memset(slots, 0xff, sizeof(*slots)); /* every slot open, with NO_POINT */
	find_earliest(slots, cursors, spec->member_count);
	fill_owners(slots, owners);
	free(cursors);
}
