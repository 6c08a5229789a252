// SPDX-License-Identifier: MIT
/* The five placements against the figures that textbooks give for them. */
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>
#include <pcap/dlt.h>

#undef fail /* base/error.h has its own */

#include "base/memory.h"
#include "placement/decode.h"
#include "placement/trial.h"
#include "ring/moves.h"
#include "ring/points.h"
#include "ring_helpers.h"

#define assert_near(value, expected, tolerance)                                                    \
	assert_in_range(llround(1e6 * (value)), llround(1e6 * fmax(0, (expected) - (tolerance))),  \
			llround(1e6 * ((expected) + (tolerance))))

static struct keys everywhere;
static struct ring_member changed[MOST_MEMBERS];

/* Of equal members, one of which goes from one weight to another. */
static struct trial trial_of(uint32_t count, size_t member, uint32_t from, uint32_t to)
{
	struct trial trial = { .keys = &everywhere };

	if (!everywhere.count)
		keys_add_all(&everywhere);
	trial.before = random_pool((struct shape){ count, 1, 1, USUAL_VNODES }, USUAL_BALANCE);
	trial.after = trial.before;
	trial.after.members = memcpy(changed, members, sizeof(members));
	members[member].weight = from;
	changed[member].weight = to;
	return trial;
}

static void modulo_moves_nearly_all_and_the_rest_only_the_joiners_share(void **state)
{
	static const struct {
		uint32_t count;
		double modulo, least;
	} joins[] = { { 4, 0.75, 0.25 }, { 5, 0.80, 0.20 } };

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(joins); i++) {
		const struct trial trial = trial_of(joins[i].count, joins[i].count - 1, 0, 1);

		assert_near(trial_least_moved(&trial), joins[i].least, 1e-6);
		for (enum placement_id id = 0; id < PLACEMENT_COUNT; id++)
			assert_near(trial_run(&trial, &placements[id]).moved,
				    id == PLACEMENT_MODULO ? joins[i].modulo : joins[i].least,
				    0.005);
	}
}

static void one_vnode_leaves_all_to_one_neighbour_and_many_scatter(void **state)
{
	struct trial trial = trial_of(10, 3, 1, 0);

	(void)state;
	trial.before.balance = trial.after.balance = 0;
	assert_int_equal(trial_run(&trial, &placements[PLACEMENT_RING]).heirs, 9);
	trial.before.vnodes = trial.after.vnodes = 1;
	assert_int_equal(trial_run(&trial, &placements[PLACEMENT_RING]).heirs, 1);
}

static void every_placement_follows_the_weights(void **state)
{
	const struct trial trial = trial_of(4, 1, 1, 5);

	(void)state;
	assert_near(trial_least_moved(&trial), 5.0 / 8 - 1.0 / 4, 1e-6);
	for (enum placement_id id = 0; id < PLACEMENT_COUNT; id++) {
		const struct figures figures = trial_run(&trial, &placements[id]);

		assert_near(figures.busiest, 1.015, 0.015);
		assert_near(figures.idlest, 0.985, 0.015);
	}
}

static void maglev_balances_best_and_moves_more_than_it_must(void **state)
{
	const struct trial trial = trial_of(100, 99, 0, 1);
	const struct figures maglev = trial_run(&trial, &placements[PLACEMENT_MAGLEV]);

	(void)state;
	assert_near(maglev.busiest, 1, 0.001);
	assert_true(maglev.heirs > 50 && maglev.moved > 1.1 * trial_least_moved(&trial));
	assert_true(trial_run(&trial, &placements[PLACEMENT_RING]).busiest > 1.01);
	assert_int_equal(trial_run(&trial, &placements[PLACEMENT_RENDEZVOUS]).heirs, 1);
	assert_int_equal(trial_run(&trial, &placements[PLACEMENT_JUMP]).heirs, 1);
}

static void jump_can_only_drop_its_last_bucket(void **state)
{
	struct trial trial = trial_of(10, 9, 1, 0);

	(void)state;
	assert_near(trial_run(&trial, &placements[PLACEMENT_JUMP]).moved, 0.1, 0.005);
	trial = trial_of(10, 0, 1, 0);
	assert_true(trial_run(&trial, &placements[PLACEMENT_JUMP]).moved > 0.9);
}

static uint32_t slot_at(uint32_t hundredths)
{
	return hundredths * RING_SLOTS / 100;
}

/* A name alone places a point, so this tries names until the one point falls where it should. */
static void place_at(size_t member, uint32_t hundredths)
{
	const struct ring_spec spec = { .vnodes = 1 };

	members[member] = (struct ring_member){ .name = names[member], .weight = 1 };
	for (unsigned int attempt = 0;; attempt++) {
		snprintf(names[member], NAME_SIZE, "%c%u", (int)('A' + member), attempt);
		if (point_slot(point_hash(points_cursor(&spec, &members[member]).seed, 0)) ==
		    slot_at(hundredths))
			return;
	}
}

static void the_ring_of_0_to_99(void **state)
{
	static const uint32_t points[] = { 10, 40, 75, 55 }, keys[] = { 5, 22, 50, 90 };
	struct ring_spec spec = { .members = members, .member_count = 3, .vnodes = 1 };
	struct move *moves;
	size_t count;

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(points); i++)
		place_at(i, points[i]);
	ring_build(&spec, table);
	spec.member_count++;
	ring_build(&spec, other);
	for (size_t i = 0; i < ARRAY_SIZE(keys); i++) {
		assert_int_equal(*names[table[slot_at(keys[i])]], "ABCA"[i]);
		assert_int_equal(*names[other[slot_at(keys[i])]], "ABDA"[i]);
	}
	moves = ring_moves(table, other, &count);
	assert_int_equal(count, 1);
	assert_memory_equal(moves, (&(struct move){ 2, 3, slot_at(55) - slot_at(40) }),
			    sizeof(*moves));
	free(moves);
}

/* Each length is an allocation of its own, so that the sanitizer sees a read past its end. */
static void a_packet_cut_anywhere_shows_its_ports_or_nothing(void **state)
{
	static const uint8_t packet[] = {
		[12] = 0x81,
		[16] = 0x86,
		0xdd,
		0x60,
		[24] = IPPROTO_HOPOPTS,
		[58] = IPPROTO_FRAGMENT,
		1,
		[74] = IPPROTO_TCP,
		[82] = 0x9c,
		0x40,
		0,
		80,
		[101] = 0,
	};
	struct link_header ethernet;

	(void)state;
	assert_true(decode_link_header(DLT_EN10MB, &ethernet));
	for (size_t size = 1; size <= sizeof(packet); size++) {
		uint8_t *bytes = memory_copy(packet, size, 1);
		struct sighting sighting;

		assert_int_equal(decode_packet(ethernet, bytes, size, &sighting), size >= 86);
		assert_true(size < 86 || ntohs(sighting.flow.server_port) == 80);
		free(bytes);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup(modulo_moves_nearly_all_and_the_rest_only_the_joiners_share,
				       seed),
		cmocka_unit_test_setup(one_vnode_leaves_all_to_one_neighbour_and_many_scatter,
				       seed),
		cmocka_unit_test_setup(every_placement_follows_the_weights, seed),
		cmocka_unit_test_setup(maglev_balances_best_and_moves_more_than_it_must, seed),
		cmocka_unit_test_setup(jump_can_only_drop_its_last_bucket, seed),
		cmocka_unit_test(the_ring_of_0_to_99),
		cmocka_unit_test(a_packet_cut_anywhere_shows_its_ports_or_nothing),
	};

	return cmocka_run_group_tests_name("placement", tests, NULL, NULL);
}
