// SPDX-License-Identifier: MIT
/*
 * The ring's promises, on seeded random pools. The reference below states the placement in the
 * plainest way: make every point, sort them, and walk.
 */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>
#include <xxhash.h>

#include "base/memory.h"
#include "ring/ring.h"
#include "ring_helpers.h"

struct point {
	uint64_t offset;
	uint32_t slot;
	uint16_t member;
};

static uint64_t total_weight(const struct ring_spec *spec)
{
	uint64_t total = 0;

	for (size_t i = 0; i < spec->member_count; i++)
		total += spec->members[i].weight;
	return total;
}

static void count_slots(const uint16_t *owners, uint32_t loads[static MOST_MEMBERS])
{
	memset(loads, 0, MOST_MEMBERS * sizeof(*loads));
	for (uint32_t slot = 0; slot < RING_SLOTS; slot++)
		loads[owners[slot]]++;
}

/* The least number of slots that is not below the bound. */
static uint32_t allowance(const struct ring_spec *spec, uint64_t total, size_t member)
{
	uint64_t scaled = (uint64_t)RING_SLOTS * spec->members[member].weight * spec->balance;

	return scaled / (total * 1000) + (scaled % (total * 1000) != 0);
}

static struct point reference_point(const struct ring_spec *spec, uint16_t member, uint64_t k)
{
	const char *name = spec->members[member].name;
	uint64_t count = (uint64_t)spec->members[member].weight * spec->vnodes;
	uint64_t state = XXH64(name, strlen(name), spec->key) + k * 0xa0761d6478bd642f;
	__uint128_t product = (__uint128_t)state * (state ^ 0xe7037ed1a0b428db);
	uint64_t hash = product ^ product >> 64;

	return (struct point){
		.slot = hash >> 46,
		.offset = (k * 65536 + hash % 65536) * ((1ULL << 48) / count) / 65536,
		.member = member,
	};
}

static int compare_points(const void *left, const void *right)
{
	const struct point *a = left, *b = right;

	if (a->slot != b->slot)
		return a->slot < b->slot ? -1 : 1;
	if (a->offset != b->offset)
		return a->offset < b->offset ? -1 : 1;
	return a->member - b->member;
}

static void reference_ring(const struct ring_spec *spec, uint16_t *owners)
{
	struct point *points = memory_zeroed(total_weight(spec) * spec->vnodes, sizeof(*points));
	size_t count = 0, next = 0;

	for (size_t i = 0; i < spec->member_count; i++)
		for (uint32_t k = 0; k < spec->members[i].weight * spec->vnodes; k++)
			points[count++] = reference_point(spec, i, k);
	qsort(points, count, sizeof(*points), compare_points);
	for (uint32_t slot = 0; slot < RING_SLOTS; slot++) {
		while (next < count && points[next].slot < slot)
			next++;
		owners[slot] = points[next < count ? next : 0].member;
	}
	free(points);
}

/* Walks one run of a member's slots at a time, which is quick enough for a test. */
static void reference_bound(const struct ring_spec *spec, uint16_t *owners)
{
	static uint16_t runs[RING_SLOTS];
	static uint32_t run_of[RING_SLOTS], room[MOST_MEMBERS];
	uint32_t run_count = 0;

	for (size_t i = 0; i < spec->member_count; i++)
		room[i] = allowance(spec, total_weight(spec), i);
	for (uint32_t slot = 0; slot < RING_SLOTS; slot++) {
		if (!slot || owners[slot] != owners[slot - 1])
			runs[run_count++] = owners[slot];
		run_of[slot] = run_count - 1;
	}
	memset(owners, 0xff, RING_SLOTS * sizeof(*owners));
	for (uint64_t turn = 0; turn < 2ULL * RING_SLOTS; turn++) {
		uint32_t slot = turn * 162013 % RING_SLOTS;
		uint32_t reach = turn < RING_SLOTS ? 1 : run_count + spec->member_count;

		for (uint32_t step = 0; step < reach && owners[slot] == RING_NOBODY; step++) {
			uint16_t member = step < run_count ? runs[(run_of[slot] + step) % run_count]
							   : step - run_count;

			if (room[member]) {
				room[member]--;
				owners[slot] = member;
			}
		}
	}
}

static void equals_the_sorted_ring(void **state)
{
	static const struct shape shapes[] = {
		{ 1, 1, 1, 1 },	    { 2, 1, 1, 1 },	 { 7, 0, 3, 5 },      { 100, 0, 9, 128 },
		{ 4096, 1, 1, 1 },  { 4096, 1, 1, 100 }, { 3, 1, 2, 65536 },  { 50, 0, 1000, 25 },
		{ 5, 1, 1000, 90 }, { 16, 1, 1, 16384 }, { 900, 0, 1000, 1 },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(shapes); i++) {
		struct ring_spec spec = random_pool(shapes[i], 0);

		spec.key = i % 2 ? lrand48() : 0;
		ring_build(&spec, table);
		reference_ring(&spec, other);
		assert_memory_equal(table, other, sizeof(table));
	}
}

/* These pools have too many points to sort, but in them no slot lacks a point of its own. */
static void stopping_early_changes_nothing(void **state)
{
	static const struct shape shapes[] = {
		{ 4096, 1, 1, 2048 },
		{ 4096, 0, 1000, 4 },
		{ 20, 1, 60, USUAL_VNODES },
	};
	static struct point first[RING_SLOTS];

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(shapes); i++) {
		struct ring_spec spec = random_pool(shapes[i], 0);

		memset(first, 0xff, sizeof(first));
		for (size_t member = 0; member < spec.member_count; member++) {
			for (uint32_t k = 0; k < members[member].weight * spec.vnodes; k++) {
				struct point point = reference_point(&spec, member, k);

				if (compare_points(&point, &first[point.slot]) < 0)
					first[point.slot] = point;
			}
		}
		ring_build(&spec, table);
		for (uint32_t slot = 0; slot < RING_SLOTS; slot++)
			assert_int_equal(table[slot], first[slot].member);
	}
}

static void equals_the_plainly_bounded_ring(void **state)
{
	static const struct shape shapes[] = {
		{ 2, 1, 1, 1 },	   { 30, 0, 5, 3 },	{ 300, 1, 1, 128 },
		{ 1200, 1, 1, 1 }, { 9, 1, 1000, 200 }, { 1000, 0, 1000, USUAL_VNODES },
	};

	(void)state;
	for (size_t i = 0; i < 2 * ARRAY_SIZE(shapes); i++) {
		struct ring_spec spec = random_pool(shapes[i / 2], 0);

		ring_build(&spec, other);
		spec.balance = i % 2 ? USUAL_BALANCE : 1000;
		reference_bound(&spec, other);
		ring_build(&spec, table);
		assert_memory_equal(table, other, sizeof(table));
	}
}

/* Weight 0 stands for absence, so this covers a join, a leave and a reweight, both ways. */
static void a_change_moves_only_that_members_slots(void **state)
{
	(void)state;
	for (int round = 0; round < 40; round++) {
		struct ring_spec spec = random_pool(random_shape(), 0);
		uint16_t changed = random_between(1, spec.member_count - 1);

		members[0].weight = random_between(1, 3);
		members[changed].weight = round % 2 ? 0 : random_between(1, 20);
		ring_build(&spec, table);
		members[changed].weight += random_between(1, round % 4 < 2 ? 2 : 980);
		ring_build(&spec, other);
		for (uint32_t slot = 0; slot < RING_SLOTS; slot++)
			assert_true(other[slot] == table[slot] || other[slot] == changed);
	}
}

static void a_leaver_scatters_its_slots_and_little_else_moves(void **state)
{
	static const uint32_t counts[] = { 10, 100, 1000 };

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(counts); i++) {
		struct shape shape = { counts[i], 1, 1, USUAL_VNODES };
		struct ring_spec spec = random_pool(shape, USUAL_BALANCE);
		uint32_t inherited[MOST_MEMBERS] = { 0 }, given_up = 0, needless = 0;

		ring_build(&spec, table);
		spec.member_count--;
		ring_build(&spec, other);
		for (uint32_t slot = 0; slot < RING_SLOTS; slot++) {
			if (table[slot] == spec.member_count) {
				inherited[other[slot]]++;
				given_up++;
			} else {
				needless += table[slot] != other[slot];
			}
		}
		assert_in_range(needless, 0, RING_SLOTS / 2000);
		for (size_t heir = 0; heir < spec.member_count; heir++)
			assert_in_range(inherited[heir], 0, 2 * given_up / spec.member_count + 5);
	}
}

static void assert_bounded(struct ring_spec spec)
{
	static uint32_t loads[MOST_MEMBERS], pure_loads[MOST_MEMBERS];
	uint64_t total = total_weight(&spec), excess = 0, moved = 0;

	ring_build(&spec, table);
	ring_build(&(struct ring_spec){ members, spec.member_count, spec.vnodes, 0, 0 }, other);
	count_slots(table, loads);
	count_slots(other, pure_loads);
	for (size_t i = 0; i < spec.member_count; i++) {
		uint32_t most = allowance(&spec, total, i);

		assert_in_range(loads[i], 0, most);
		excess += pure_loads[i] > most ? pure_loads[i] - most : 0;
	}
	for (uint32_t slot = 0; slot < RING_SLOTS; slot++)
		moved += table[slot] != other[slot];
	assert_int_equal(moved, excess);
}

static void the_bound_holds_and_moves_only_the_excess(void **state)
{
	static const uint32_t balances[] = { 1000, 1001, USUAL_BALANCE, 2000 };
	static const struct shape corners[] = {
		{ 1, 1, 1, 1 },
		{ MOST_MEMBERS, 1, 1, 1 },
		{ MOST_MEMBERS, 0, 1000, 1 },
		{ MOST_MEMBERS, 1000, 1000, 65536 },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(corners); i++)
		assert_bounded(random_pool(corners[i], 1000));
	for (size_t round = 0; round < 32; round++)
		assert_bounded(random_pool(random_shape(), balances[round % ARRAY_SIZE(balances)]));
}

static void shares_follow_the_weights_at_any_scale(void **state)
{
	static uint32_t loads[MOST_MEMBERS];

	(void)state;
	for (int round = 0; round < 100; round++) {
		struct shape shape = { 2, 1, 1, USUAL_VNODES };
		struct ring_spec spec = random_pool(shape, USUAL_BALANCE);

		members[0].weight = round % 4 ? 1 : 100;
		members[1].weight = 10 * members[0].weight;
		ring_build(&spec, table);
		count_slots(table, loads);
		assert_in_range(loads[0], RING_SLOTS * 88 / 1000, RING_SLOTS * 94 / 1000);
	}
}

static void the_order_of_members_does_not_matter(void **state)
{
	static struct ring_member shuffled[MOST_MEMBERS];

	(void)state;
	for (int round = 0; round < 16; round++) {
		/* Equal members tie in a few slots, and with one point each some are hidden. */
		struct shape equals = { MOST_MEMBERS, 1, 1, round ? 64 : 1 };
		struct ring_spec spec = random_pool(round < 4 ? equals : random_shape(), 1000);

		ring_build(&spec, table);
		for (size_t i = 0; i < spec.member_count; i++) {
			size_t place = random_between(0, i);

			shuffled[i] = shuffled[place];
			shuffled[place] = members[i];
		}
		spec.members = shuffled;
		ring_build(&spec, other);
		for (uint32_t slot = 0; slot < RING_SLOTS; slot++)
			assert_ptr_equal(members[table[slot]].name, shuffled[other[slot]].name);
	}
}

static void nobody_owns_a_ring_without_weight(void **state)
{
	struct ring_spec spec = random_pool((struct shape){ 1, 0, 0, 1 }, USUAL_BALANCE);

	(void)state;
	for (spec.member_count = 0; spec.member_count < 2; spec.member_count++) {
		memset(table, 0, sizeof(table));
		ring_build(&spec, table);
		for (uint32_t slot = 0; slot < RING_SLOTS; slot++)
			assert_int_equal(table[slot], RING_NOBODY);
	}
}

/* Released tables. If one changes, balancers of two releases disagree: mend the code, not this. */
static void tables_match_the_pinned_vectors(void **state)
{
	static const struct {
		uint32_t count, weight_step, vnodes, balance;
		uint64_t key, digest;
	} vectors[] = {
		{ 3, 0, USUAL_VNODES, USUAL_BALANCE, 0, 0x3d6c471b4b2af6c8 },
		{ 3, 0, USUAL_VNODES, USUAL_BALANCE, 0x0123456789abcdef, 0xd6ea5f0c6885b0fa },
		{ 100, 0, 128, 0, 0, 0xed5ffb84c427c6af },
		{ 1000, 0, USUAL_VNODES, USUAL_BALANCE, 0, 0x907478b0e02adc14 },
		{ 1000, 37, USUAL_VNODES, USUAL_BALANCE, 0, 0xb54335c3e69e1e40 },
		{ 4096, 0, 1, 1000, 0, 0xc3e6de13abfa83a2 },
		{ 4096, 999, 65536, 1010, 0, 0x68bea71cc50c88c0 },
	};

	(void)state;
	for (size_t v = 0; v < ARRAY_SIZE(vectors); v++) {
		struct ring_spec spec = { members, vectors[v].count, vectors[v].vnodes,
					  vectors[v].balance, vectors[v].key };

		for (uint32_t i = 0; i < spec.member_count; i++) {
			snprintf(names[i], NAME_SIZE, "backend-%u", i);
			members[i].name = names[i];
			members[i].weight = 1 + i * vectors[v].weight_step % 1000;
		}
		ring_build(&spec, table);
		for (uint32_t slot = 0; slot < RING_SLOTS; slot++)
			table[slot] = __cpu_to_le16(table[slot]);
		assert_int_equal(XXH64(table, sizeof(table), 0), vectors[v].digest);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup(equals_the_sorted_ring, seed),
		cmocka_unit_test_setup(stopping_early_changes_nothing, seed),
		cmocka_unit_test_setup(equals_the_plainly_bounded_ring, seed),
		cmocka_unit_test_setup(a_change_moves_only_that_members_slots, seed),
		cmocka_unit_test_setup(a_leaver_scatters_its_slots_and_little_else_moves, seed),
		cmocka_unit_test_setup(the_bound_holds_and_moves_only_the_excess, seed),
		cmocka_unit_test_setup(shares_follow_the_weights_at_any_scale, seed),
		cmocka_unit_test_setup(the_order_of_members_does_not_matter, seed),
		cmocka_unit_test_setup(nobody_owns_a_ring_without_weight, seed),
		cmocka_unit_test_setup(tables_match_the_pinned_vectors, seed),
	};

	return cmocka_run_group_tests_name("ring", tests, NULL, NULL);
}
