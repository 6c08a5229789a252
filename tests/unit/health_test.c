// SPDX-License-Identifier: MIT
/* The settings of checks, the counting of outcomes, and the ramp of a slow start. */
#include "config_helpers.h"

#include "config/check.h"
#include "health/verdict.h"
#include "ring/ring.h"

static const struct check usual = { .interval = 1000, .rise = 2, .fall = 3 };

static void a_check_is_a_word_or_a_map(void **state)
{
	struct config *config = parsed(
		"services:\n" SERVICE("a", "1", "") SERVICE("b", "2", "protocol: udp")
			SERVICE("c", "3-4", "check: icmp") SERVICE(
				"d", "5-6",
				"check: {type: https, port: 443, path: '/x?a=b', interval: 250ms, "
				"timeout: 2, status: 204, body: 'a: \"b\"'}")
				SERVICE("e", "7",
					"check: {type: udp, send: '\\x00\\n', expect: 'no'}"));
	const struct check *web = &config->services[3].check;

	(void)state;
	assert_int_equal(check_type_of(&config->services[0]), CHECK_TCP);
	assert_int_equal(check_type_of(&config->services[1]), CHECK_UDP_PORT);
	assert_int_equal(check_type_of(&config->services[2]), CHECK_ICMP);
	assert_int_equal(web->interval, 250);
	assert_int_equal(web->timeout, 2000);
	assert_int_equal(web->status.last, 204);
	assert_int_equal(check_unescape(config->services[4].check.send).size, 2);
	expect_round_trip(config);
	config_free(config);
}

static void a_check_that_cannot_work_is_refused(void **state)
{
	static const char *const cases[][2] = {
		{ "services:\n" SERVICE("web", "any", ""), "must name one to probe" },
		{ WEB("check: {path: /x}"), "'path' needs type http or https" },
		{ WEB("check: {type: http, path: x}"), "path must start with '/'" },
		{ WEB("check: {type: http, host: 'a@b'}"), "host must be a bare name" },
		{ WEB("check: {type: http, status: 99}"), "not a status from 200 to 599" },
		{ WEB("check: {type: https, ca-file: ca.pem}"), "absolute path" },
		{ WEB("check: {type: udp, send: 'a\\x4'}"), "a backslash must begin" },
		{ WEB("check: {type: udp, send: 'a\\'}"), "a backslash must begin" },
		{ WEB("check: {interval: 1ms}"), "not a time from 50ms to 1h" },
		{ WEB("check: {intervall: 1s}"), "did you mean 'interval'" },
		{ WEB("check-port: 81"), "belongs under 'check', as 'port'" },
		{ WEB("protocol: udp, check: {send: a}"), "'send' needs type udp" },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		expect_refusal(cases[i][0], cases[i][1]);
}

/* How many outcomes of one kind it takes to turn the verdict. */
static uint32_t turn(struct verdict *verdict, bool passed)
{
	uint32_t count = 1;

	while (!verdict_count(verdict, &usual, passed))
		assert_true(count++ < 1000);
	assert_int_equal(verdict->health, passed ? HEALTH_up : HEALTH_down);
	return count;
}

static void a_newcomer_needs_one_pass_and_a_veteran_a_streak(void **state)
{
	struct verdict verdict = { .health = HEALTH_pending };

	(void)state;
	assert_int_equal(turn(&verdict, false), 1);
	assert_int_equal(turn(&verdict, true), 1);
	for (int i = 0; i < 30; i++)
		assert_false(verdict_count(&verdict, &usual, i % 3 == 2));
	assert_int_equal(turn(&verdict, false), 3);
	assert_int_equal(turn(&verdict, true), 2);
}

static void each_flap_doubles_the_hold_until_it_is_steady(void **state)
{
	static const uint32_t holds[] = { 2, 4, 8, 16, 32, 64, 128, 256, 300, 300 };
	struct verdict verdict = { .health = HEALTH_up };

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(holds); i++) {
		turn(&verdict, false);
		assert_int_equal(turn(&verdict, true), holds[i]);
	}
	for (int i = 0; i < STEADY_PROBES; i++)
		verdict_count(&verdict, &usual, true);
	turn(&verdict, false);
	assert_int_equal(turn(&verdict, true), 2);
}

static void each_step_of_a_ramp_moves_slots_only_to_the_joiner(void **state)
{
	static uint16_t owners[2][RING_SLOTS];
	struct ring_member members[] = { { "a", 1, 0 }, { "b", 1, 0 }, { "joiner", 1, 0 } };
	const struct ring_spec spec = {
		.members = members, .member_count = 3, .vnodes = 16384, .balance = 1050
	};

	(void)state;
	for (uint32_t step = 1; step <= RING_RAMP_STEPS; step++) {
		const uint32_t fair = RING_SLOTS * step / (2 * RING_RAMP_STEPS + step);
		uint32_t owned = 0;

		members[2].steps_left = RING_RAMP_STEPS - step;
		ring_build(&spec, owners[step % 2]);
		for (size_t slot = 0; slot < RING_SLOTS; slot++) {
			const uint16_t owner = owners[step % 2][slot];

			owned += owner == 2;
			assert_true(step == 1 || owner == 2 || owner == owners[!(step % 2)][slot]);
		}
		assert_true(owned > fair * 0.9 && owned < fair * 1.06);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_check_is_a_word_or_a_map),
		cmocka_unit_test(a_check_that_cannot_work_is_refused),
		cmocka_unit_test(a_newcomer_needs_one_pass_and_a_veteran_a_streak),
		cmocka_unit_test(each_flap_doubles_the_hold_until_it_is_steady),
		cmocka_unit_test(each_step_of_a_ramp_moves_slots_only_to_the_joiner),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
