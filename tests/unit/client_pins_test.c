// SPDX-License-Identifier: MIT
/* Pins in the config: their notation, their rules, the merge and the stored state. */
#include "config/client_pins.h"
#include "config_helpers.h"

#define A "{name: a, address: 203.0.113.1}"
#define B "{name: b, address: 203.0.113.2}"
#define B_AS_Z "{name: z, address: 203.0.113.2}"
#define DNS "{name: pool, address: pool.example.com}"
#define POOL(backends, pins) WEB("backends: [" backends "], pins: [" pins "]")
#define PINS(pins) POOL(A "," B, pins)
#define PIN(clients, backend) "{clients: 198.51.100." clients ", backend: " backend "},"

static struct client_range range_of(const char *text)
{
	struct client_range range;
	struct error error;

	if (client_range_parse(text, &range, &error))
		FAIL_TEST("%s\n", error.text);
	return range;
}

static void ranges_are_written_in_their_shortest_form(void **state)
{
	static const struct {
		const char *given, *written;
		size_t prefixes;
	} cases[] = {
		{ "192.0.2.7/32", "192.0.2.7", 1 },
		{ "192.0.2.8-192.0.2.15", "192.0.2.8/29", 1 },
		{ "192.0.2.1-192.0.2.254", "192.0.2.1-192.0.2.254", 14 },
		{ "0.0.0.0-255.255.255.255", "0.0.0.0/0", 1 },
		{ "::/0", "::/0", 1 },
		{ "2001:db8::ffff:ffff-2001:db8::1:0:0", "2001:db8::ffff:ffff-2001:db8::1:0:0", 2 },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		const struct client_range range = range_of(cases[i].given);
		const struct prefix_list prefixes = client_range_prefixes(&range);
		struct ip_address next = range.first;

		assert_string_equal(client_range_text(&range).text, cases[i].written);
		assert_int_equal(prefixes.count, cases[i].prefixes);
		for (size_t j = 0; j < prefixes.count; j++) {
			assert_true(address_equal(&prefixes.items[j].address, &next));
			next = range_of(prefix_text(&prefixes.items[j]).text).last;
			assert_int_equal(client_range_next(&range, &next), j + 1 < prefixes.count);
		}
		free(prefixes.items);
	}
}

static void bad_pins_are_refused(void **state)
{
	static const char *const cases[][2] = {
		{ PINS(PIN("1", "c")), "f:2: service web: unknown backend 'c'" },
		{ PINS("{clients: 198.51.100.1}"), "either a backend or a spread" },
		{ PINS("{clients: 198.51.100.1, backend: a, spread: 2}"), "either a backend" },
		{ PINS("{clients: 198.51.100.1, spread: 17}"), "16" },
		{ PINS("{backend: a}"), "needs a value for 'clients'" },
		{ PINS("{clients: 198.51.100.0/24, backend: a, rebalanced: 5}"), "one address" },
		{ PINS("{clients: '2001:db8::1', backend: a}"), "no client of an IPv4 service" },
		{ PINS("{clients: '198.51.100.1-2001:db8::1', backend: a}"),
		  "mixes IPv4 and IPv6" },
		{ PINS(PIN("9-198.51.100.1", "a")), "ends before it starts" },
		{ POOL(DNS, PIN("1", "pool")), "is a DNS name" },
		{ PINS(PIN("1", "203.0.113.9")), "unknown backend" },
		{ PINS(PIN("1/24", "a")), "host bits" },
		{ PINS(PIN("1", "a") PIN("1/32", "b")), "pinned twice" },
		{ PINS(PIN("0/28", "a") PIN("15-198.51.100.16", "b")), "overlaps the pin of" },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		expect_refusal(cases[i][0], cases[i][1]);
}

static void the_limit_is_named(void **state)
{
	struct config *config = parsed(PINS(""));
	struct client_pin pin = { .spread = 2 };
	struct error error;

	(void)state;
	for (uint32_t i = 0; i <= MAX_SERVICE_PINS; i++) {
		pin.clients.first = pin.clients.last = address_from_ipv4(htonl(0xc6120000 + i));
		assert_int_equal(client_pin_add(config->services, pin, &error),
				 i < MAX_SERVICE_PINS ? 0 : -1);
	}
	expect_text(error.text, "limit of 1024 pins");
	expect_round_trip(config);
	config_free(config);
}

static const struct {
	const char *old_file, *effective, *new_file, *result;
	const char *dropped; /* or NULL */
} merges[] = {
	/* Each side keeps what only it has changed. */
	{ PINS(""), PINS(PIN("1", "a")), PINS(PIN("2", "b")), PINS(PIN("1", "a") PIN("2", "b")),
	  NULL },
	{ PINS(PIN("1", "a")), PINS(""), PINS(PIN("1", "a")), PINS(""), NULL },
	{ PINS(PIN("1", "a")), PINS(PIN("1", "a") PIN("2", "a")), PINS(""), PINS(PIN("2", "a")),
	  NULL },
	{ PINS(""), PINS(PIN("1", "a")), PINS(PIN("1", "a")), PINS(PIN("1", "a")), NULL },
	/* The file wins. */
	{ PINS(""), PINS(PIN("1", "a")), PINS(PIN("1", "b")), PINS(PIN("1", "b")),
	  "pin web/198.51.100.1: to a (the file's entry changed)" },
	{ PINS(PIN("1", "a")), PINS(""), PINS(PIN("1", "b")), PINS(PIN("1", "b")), "its removal" },
	{ PINS(""), PINS(PIN("3-198.51.100.4", "a")), PINS(PIN("0/30", "b")),
	  PINS(PIN("0/30", "b")), "overlaps" },
	/* A pin follows its backend. */
	{ PINS(""), PINS(PIN("1", "b")), POOL(A "," B_AS_Z, ""), POOL(A "," B_AS_Z, PIN("1", "z")),
	  NULL },
	{ PINS(""), POOL(A "," B_AS_Z, ""), PINS(PIN("1", "b")), POOL(A "," B_AS_Z, PIN("1", "z")),
	  NULL },
	{ PINS(""), PINS(PIN("1", "b")), POOL(A, ""), POOL(A, ""), "the backend is gone" },
	{ PINS(""), POOL(A, ""), PINS(PIN("1", "b")), POOL(A, ""), "the backend is gone" },
	{ POOL(DNS, ""), POOL(DNS, PIN("1", "203.0.113.9")), POOL(A "," DNS, ""),
	  POOL(A "," DNS, PIN("1", "'203.0.113.9:80'")), NULL },
	{ POOL(DNS, ""), POOL(DNS, PIN("1", "203.0.113.9")), POOL(A, ""), POOL(A, ""),
	  "the backend is gone" },
	{ PINS(PIN("1", "b")), POOL(A, ""), PINS(PIN("1", "b")), POOL(A, ""), NULL },
};

static void pins_merge_one_by_one_across_a_restart(void **state)
{
	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(merges); i++) {
		struct config *old_file = parsed(merges[i].old_file);
		struct config *effective = parsed(merges[i].effective);
		struct config *new_file = parsed(merges[i].new_file);
		struct config *expected = parsed(merges[i].result), *result;
		char *stored = state_format(old_file, effective);
		struct remarks dropped = { 0 };
		struct error error;

		result = state_restore(stored, strlen(stored), new_file, &dropped, &error);
		assert_non_null(result);
		expect_equal(result, expected);
		assert_int_equal(dropped.count, merges[i].dropped != NULL);
		if (merges[i].dropped)
			expect_text(dropped.lines[0], merges[i].dropped);
		remarks_free(&dropped);
		free(stored);
		config_free(result);
		config_free(expected);
		config_free(new_file);
		config_free(effective);
		config_free(old_file);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(ranges_are_written_in_their_shortest_form),
		cmocka_unit_test(bad_pins_are_refused),
		cmocka_unit_test(the_limit_is_named),
		cmocka_unit_test(pins_merge_one_by_one_across_a_restart),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
