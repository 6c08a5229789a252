// SPDX-License-Identifier: MIT
/* Successors, judged by the table alone: take a slot's owners away one by one, and see who is next.
 */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "ring/successors.h"
#include "ring_helpers.h"

static struct succession slots[RING_SLOTS];

/* Asks about `count` slots at random, or about all. Leaves the ring in `table`. */
static void ask(const struct ring_spec *spec, const char *const *zones, uint32_t depth,
		size_t count)
{
	ring_build(spec, table);
	for (size_t i = 0; i < count; i++) {
		slots[i].slot = count == RING_SLOTS ? i : random_between(0, RING_SLOTS - 1);
		slots[i].owner = table[slots[i].slot];
	}
	ring_successors(spec, zones, depth, slots, count);
}

static void without_the_bound_a_leavers_slots_go_to_their_first_successors(void **state)
{
	(void)state;
	for (int round = 0; round < 8; round++) {
		struct ring_spec spec = random_pool(random_shape(), 0);
		size_t count = round % 2 ? RING_SLOTS : 5000;
		uint16_t leaver;

		ask(&spec, NULL, 1, count);
		leaver = slots[0].owner;
		members[leaver].weight = 0;
		ring_build(&spec, other);
		for (size_t i = 0; i < count; i++)
			if (slots[i].owner == leaver)
				assert_int_equal(other[slots[i].slot], slots[i].successors[0]);
	}
}

static void successors_inherit_in_turn_until_nobody_is_left(void **state)
{
	static const struct shape shapes[] = {
		{ 1, 1, 1, 1 },	  { 4, 1, 1, 1 },    { 5, 0, 3, USUAL_VNODES },
		{ 6, 1, 900, 9 }, { 300, 1, 1, 64 }, { 50, 1, 1000, USUAL_VNODES },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(shapes); i++) {
		struct ring_spec spec = random_pool(shapes[i], 0);
		uint16_t owner;

		ask(&spec, NULL, 4, i % 2 ? 1 : 40);
		owner = slots[0].owner;
		for (int place = 0; place < 4 && owner != RING_NOBODY; place++) {
			members[owner].weight = 0;
			ring_build(&spec, other);
			owner = other[slots[0].slot];
			assert_int_equal(slots[0].successors[place], owner);
		}
		assert_int_equal(slots[0].successors[4], RING_NOBODY);
	}
}

static void under_the_bound_the_heir_is_not_always_the_first_successor(void **state)
{
	struct ring_spec spec = random_pool((struct shape){ 6, 1, 1, 8 }, USUAL_BALANCE);
	unsigned int agreed = 0, tried = 24;

	(void)state;
	ask(&spec, NULL, 1, tried);
	for (size_t i = 0; i < tried; i++) {
		uint16_t heir = ring_heir(&spec, slots[i].slot, slots[i].owner);

		members[slots[i].owner].weight = 0;
		ring_build(&spec, other);
		members[slots[i].owner].weight = 1;
		assert_int_equal(heir, other[slots[i].slot]);
		assert_int_not_equal(slots[i].successors[0], slots[i].owner);
		agreed += heir == slots[i].successors[0];
	}
	assert_in_range(agreed, 1, tried - 1);
}

/* With every member listed clockwise, the preference can be stated plainly. */
static void prefer_zones(struct succession *slot, const char *const *zones, size_t count)
{
	uint16_t met[SUCCESSORS_MAX + 1] = { slot->owner }, rest[SUCCESSORS_MAX];
	size_t met_count = 1, rest_count = 0;

	for (size_t i = 0; i < count; i++) {
		uint16_t member = slot->successors[i];
		bool fresh = true;

		for (size_t j = 0; j < met_count && zones[member][0]; j++)
			fresh &= strcmp(zones[met[j]], zones[member]) != 0;
		*(fresh ? &met[met_count++] : &rest[rest_count++]) = member;
	}
	memcpy(slot->successors, met + 1, (met_count - 1) * sizeof(*met));
	memcpy(slot->successors + met_count - 1, rest, rest_count * sizeof(*rest));
}

static void other_zones_come_first(void **state)
{
	static const char *const racks[] = { "", "rack1", "rack2", "rack3", "rack4" };
	static struct succession plain[50];
	const char *zones[12];

	(void)state;
	for (uint32_t round = 0; round < 8; round++) {
		struct shape shape = { ARRAY_SIZE(zones), 1, 9, 1 << 2 * round };
		struct ring_spec spec = random_pool(shape, USUAL_BALANCE);
		uint32_t depth = random_between(1, shape.count - 1);

		for (size_t i = 0; i < shape.count; i++)
			zones[i] = racks[random_between(round % 2, 1 + round / 2)];
		ask(&spec, zones, depth, ARRAY_SIZE(plain));
		memcpy(plain, slots, sizeof(plain));
		ring_successors(&spec, NULL, SUCCESSORS_MAX, plain, ARRAY_SIZE(plain));
		for (size_t i = 0; i < ARRAY_SIZE(plain); i++) {
			prefer_zones(&plain[i], zones, shape.count - 1);
			assert_memory_equal(slots[i].successors, plain[i].successors,
					    depth * sizeof(uint16_t));
		}
	}
}

/* The heavy zone has 268 billion points, so this ends only if they are not all made. */
static void a_light_zone_is_found_behind_the_heaviest(void **state)
{
	struct ring_spec spec = random_pool((struct shape){ MOST_MEMBERS, 1000, 1000, 65536 }, 0);
	static const char *zones[MOST_MEMBERS];

	(void)state;
	for (size_t i = 0; i < MOST_MEMBERS; i++)
		zones[i] = i ? "heavy" : "light";
	members[0].weight = 1;
	ask(&spec, zones, 2, 100);
	for (size_t i = 0; i < 100; i++)
		assert_int_equal(slots[i].successors[0], 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup(
			without_the_bound_a_leavers_slots_go_to_their_first_successors, seed),
		cmocka_unit_test_setup(successors_inherit_in_turn_until_nobody_is_left, seed),
		cmocka_unit_test_setup(under_the_bound_the_heir_is_not_always_the_first_successor,
				       seed),
		cmocka_unit_test_setup(other_zones_come_first, seed),
		cmocka_unit_test_setup(a_light_zone_is_found_behind_the_heaviest, seed),
	};

	return cmocka_run_group_tests_name("successors", tests, NULL, NULL);
}
