// SPDX-License-Identifier: MIT
/*
 * The table cannot name successors: it keeps one point a slot, and the next member's point often
 * hides behind that one. So the points are made again.
 *
 * The slots asked about cut the ring into arcs. Each arc keeps the earliest point of each of the
 * first few groups in it, a group being a member or a zone, and borrows from the next arc what it
 * lacks. Points come in order of offset up to a horizon that doubles, and a group stops once none
 * of its later points can matter, so heavy weights cost nothing.
 */
#include "ring/successors.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "ring/points.h"

/* The slots from the start of the arc, above the point within its slot. */
typedef __uint128_t position_t;
#define NOWHERE (~(position_t)0)

/* Members go by their rank here, which breaks ties as the table does. */
struct search {
	const struct ring_spec *spec;
	uint16_t *indexes; /* by rank */
	size_t member_count;
	uint32_t *starts; /* of the arcs, ascending */
	size_t arc_count;
	uint32_t *arc_of; /* by slot */
	uint32_t width;	  /* the owner may be among those found, so one more than the depth */
};

struct leaders {
	const struct search *search;
	uint16_t *group_of;    /* by rank */
	position_t *positions; /* `width` for each arc, ascending */
};

static uint16_t rank_at(position_t position)
{
	return position & MEMBER_MASK;
}

static position_t *leaders_of(const struct leaders *leaders, size_t arc)
{
	return &leaders->positions[arc * leaders->search->width];
}

/* The point takes the place of its group's, or else of the last, if it is earlier. */
static void offer(const struct leaders *leaders, size_t arc, position_t position)
{
	const uint16_t group = leaders->group_of[rank_at(position)];
	position_t *list = leaders_of(leaders, arc);
	uint32_t place = 0;

	while (place < leaders->search->width - 1 && list[place] != NOWHERE &&
	       leaders->group_of[rank_at(list[place])] != group)
		place++;
	if (position >= list[place])
		return;
	for (; place && list[place - 1] > position; place--)
		list[place] = list[place - 1];
	list[place] = position;
}

static position_t slots_between(uint32_t from, uint32_t to)
{
	return (position_t)((to - from) % RING_SLOTS) << 64;
}

static void offer_points(const struct leaders *leaders, struct cursor *cursor, uint16_t rank,
			 uint64_t horizon)
{
	const struct search *search = leaders->search;
	uint32_t k;

	for (k = cursor->next; k < cursor->count && point_offset(cursor, k, 0) < horizon; k++) {
		const uint64_t hash = point_hash(cursor->seed, k);
		const uint32_t slot = point_slot(hash), arc = search->arc_of[slot];
		const position_t position = slots_between(search->starts[arc], slot) |
					    point_offset(cursor, k, (uint16_t)hash) | rank;

		if (position < leaders_of(leaders, arc)[search->width - 1])
			offer(leaders, arc, position);
	}
	cursor->next = k;
}

/* Returns how many arcs may yet change, and counts in how many of them each group cannot. */
static size_t count_open(const struct leaders *leaders, uint64_t horizon, uint32_t *settled)
{
	const struct search *search = leaders->search;
	size_t open = 0;

	memset(settled, 0, search->member_count * sizeof(*settled));
	for (size_t arc = 0; arc < search->arc_count; arc++) {
		const position_t *list = leaders_of(leaders, arc);

		if (list[search->width - 1] < horizon)
			continue;
		open++;
		for (; *list < horizon; list++)
			settled[leaders->group_of[rank_at(*list)]]++;
	}
	return open;
}

static void place_members(const struct leaders *leaders)
{
	const struct search *search = leaders->search;
	struct cursor *cursors = memory_zeroed(search->member_count, sizeof(*cursors));
	uint32_t *settled = memory_zeroed(search->member_count, sizeof(*settled));
	size_t open = search->arc_count;
	uint64_t total = 0;

	for (size_t rank = 0; rank < search->member_count; rank++) {
		cursors[rank] =
			points_cursor(search->spec, &search->spec->members[search->indexes[rank]]);
		total += cursors[rank].count;
	}
	/* The first horizon takes in about one point a slot, and the last takes in all. */
	for (int shift = 63 - __builtin_clzll(total / RING_SLOTS + 1); open && shift >= 0;
	     shift--) {
		const uint64_t horizon = (NO_POINT >> shift) & ~MEMBER_MASK;

		for (size_t rank = 0; rank < search->member_count; rank++)
			if (settled[leaders->group_of[rank]] < open)
				offer_points(leaders, &cursors[rank], rank, horizon);
		open = count_open(leaders, horizon, settled);
	}
	free(settled);
	free(cursors);
}

/* Anticlockwise, and twice round, since the last arc borrows from the first. */
static void borrow_clockwise(const struct leaders *leaders)
{
	const struct search *search = leaders->search;

	for (size_t turn = 0, next = 0, arc; turn < 2 * search->arc_count; turn++, next = arc) {
		arc = (next ?: search->arc_count) - 1;

		const position_t gap = slots_between(search->starts[arc], search->starts[next]);
		const position_t *list = leaders_of(leaders, next);

		for (uint32_t place = 0; place < search->width && list[place] != NOWHERE; place++)
			offer(leaders, arc, list[place] + gap);
	}
}

static bool share_zone(const char *const *zones, uint16_t a, uint16_t b)
{
	return a == b || (zones && zones[a][0] && !strcmp(zones[a], zones[b]));
}

static int compare_zones(const void *a, const void *b, void *context)
{
	const char *const *zones = context;

	return strcmp(zones[*(const uint16_t *)a], zones[*(const uint16_t *)b]);
}

/* Numbers the groups, and gives the number for each rank. */
static uint16_t *group_members(const struct search *search, const char *const *zones)
{
	const size_t count = search->member_count;
	uint16_t *sorted = memory_copy(search->indexes, count, sizeof(*sorted));
	uint16_t *by_index = memory_zeroed(search->spec->member_count, sizeof(*by_index));

	if (zones)
		qsort_r(sorted, count, sizeof(*sorted), compare_zones, (void *)zones);
	for (size_t i = 1; i < count; i++)
		by_index[sorted[i]] =
			by_index[sorted[i - 1]] + !share_zone(zones, sorted[i - 1], sorted[i]);
	for (size_t rank = 0; rank < count; rank++)
		sorted[rank] = by_index[search->indexes[rank]];
	free(by_index);
	return sorted;
}

static void add_successor(struct succession *slot, uint32_t depth, uint16_t member)
{
	for (uint32_t place = 0; place < depth && slot->successors[place] != member; place++) {
		if (slot->successors[place] == RING_NOBODY) {
			slot->successors[place] = member;
			return;
		}
	}
}

/* Adds to each answer, while it has room, the first member of each group but the owner's. */
static void add_leaders(const struct search *search, const char *const *zones,
			struct succession *slots, size_t count)
{
	const size_t size = search->arc_count * search->width;
	const struct leaders leaders = { search, group_members(search, zones),
					 memory_zeroed(size, sizeof(position_t)) };

	memset(leaders.positions, 0xff, size * sizeof(position_t));
	place_members(&leaders);
	borrow_clockwise(&leaders);
	for (struct succession *slot = slots; slot < slots + count; slot++) {
		const position_t *list = leaders_of(&leaders, search->arc_of[slot->slot]);

		for (uint32_t place = 0; place < search->width && list[place] != NOWHERE; place++) {
			const uint16_t member = search->indexes[rank_at(list[place])];

			if (!share_zone(zones, member, slot->owner))
				add_successor(slot, search->width - 1, member);
		}
	}
	free(leaders.positions);
	free(leaders.group_of);
}

static void cut_arcs(struct search *search, const struct succession *slots, size_t count)
{
	search->starts = memory_zeroed(count, sizeof(*search->starts));
	search->arc_of = memory_zeroed(RING_SLOTS, sizeof(*search->arc_of));
	for (size_t i = 0; i < count; i++)
		search->arc_of[slots[i].slot] = true;
	for (uint32_t slot = 0; slot < RING_SLOTS; slot++) {
		if (search->arc_of[slot])
			search->starts[search->arc_count++] = slot;
		search->arc_of[slot] = search->arc_count - 1;
	}
	for (uint32_t slot = 0; slot < search->starts[0]; slot++)
		search->arc_of[slot] = search->arc_count - 1;
}

void ring_successors(const struct ring_spec *spec, const char *const *zones, uint32_t depth,
		     struct succession *slots, size_t count)
{
	struct search search = { .spec = spec, .width = depth + 1 };

	for (size_t i = 0; i < count; i++)
		memset(slots[i].successors, 0xff, sizeof(slots[i].successors));
	search.indexes = memory_zeroed(spec->member_count, sizeof(*search.indexes));
	search.member_count = ring_rank_members(spec, search.indexes);
	if (count && search.member_count) {
		cut_arcs(&search, slots, count);
		if (zones)
			add_leaders(&search, zones, slots, count);
		add_leaders(&search, NULL, slots, count);
	}
	free(search.arc_of);
	free(search.starts);
	free(search.indexes);
}

uint16_t ring_heir(const struct ring_spec *spec, uint32_t slot, uint16_t owner)
{
	struct ring_member *members =
		memory_copy(spec->members, spec->member_count, sizeof(*members));
	uint16_t *owners = memory_zeroed(RING_SLOTS, sizeof(*owners)), heir;
	struct ring_spec without = *spec;

	members[owner].weight = 0;
	without.members = members;
	ring_build(&without, owners);
	heir = owners[slot];
	free(owners);
	free(members);
	return heir;
}
