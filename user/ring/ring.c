// SPDX-License-Identifier: MIT
/*
 * A table is built in two steps: points.c gives each slot to the first point clockwise, and
 * bound.c takes from each member what it has beyond the balance bound. Both break ties by position
 * in the list of members, so they are given the members in the order of their names.
 */
#include "ring/ring.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "ring/bound.h"
#include "ring/points.h"

static int compare_names(const void *a, const void *b, void *context)
{
	const struct ring_member *members = context;

	return strcmp(members[*(const uint16_t *)a].name, members[*(const uint16_t *)b].name);
}

size_t ring_rank_members(const struct ring_spec *spec, uint16_t *indexes)
{
	size_t count = 0;

	for (size_t i = 0; i < spec->member_count; i++)
		if (spec->members[i].weight)
			indexes[count++] = i;
	qsort_r(indexes, count, sizeof(*indexes), compare_names, (void *)spec->members);
	return count;
}

void ring_build_in(union ring_scratch *scratch, const struct ring_spec *spec,
		   uint16_t owners[static RING_SLOTS])
{
	uint16_t *indexes = memory_zeroed(spec->member_count, sizeof(*indexes));
	struct ring_member *members = memory_zeroed(spec->member_count, sizeof(*members));
	struct ring_spec ranked = *spec;

	ranked.members = members;
	ranked.member_count = ring_rank_members(spec, indexes);
	for (size_t rank = 0; rank < ranked.member_count; rank++)
		members[rank] = spec->members[indexes[rank]];

	if (ranked.member_count) {
		points_assign_slots(&scratch->slots, &ranked, owners);
		if (spec->balance)
			bound_apply(&scratch->walk, &ranked, owners);
	}
	for (uint32_t slot = 0; slot < RING_SLOTS; slot++)
		owners[slot] = ranked.member_count ? indexes[owners[slot]] : RING_NOBODY;
	free(members);
	free(indexes);
}

void ring_build(const struct ring_spec *spec, uint16_t owners[static RING_SLOTS])
{
	union ring_scratch *scratch = memory_raw(sizeof(*scratch));

	ring_build_in(scratch, spec, owners);
	free(scratch);
}
