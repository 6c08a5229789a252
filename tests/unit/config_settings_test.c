// SPDX-License-Identifier: MIT
/* Single values from text, the notations of the command line, and finding and editing. */
#include "config_helpers.h"

static const struct setting_table *const tables[] = { &gateway_settings, &timeout_settings,
						      &fleet_settings, &service_settings,
						      &backend_settings };

/* Room for the object of any table. */
union object {
	struct config config;
	struct service service;
	struct backend backend;
};

#define GATEWAY &gateway_settings
#define TIMEOUTS &timeout_settings
#define OF_SERVICE &service_settings
#define OF_BACKEND &backend_settings
#define NAME_63 "123456789012345678901234567890123456789012345678901234567890123"

struct value_case {
	const struct setting_table *table;
	const char *key, *text, *expected;
};

static void values_are_understood(void **state)
{
	static const struct value_case cases[] = {
		{ GATEWAY, "flows", "1000000", "1000000" },
		{ GATEWAY, "flows", "64k", "65536" },
		{ GATEWAY, "flows", "64M", "67108864" },
		{ GATEWAY, "interfaces", "eth0.100, eth1", "eth0.100" },
		{ TIMEOUTS, "tcp", "90", "1m30s" },
		{ TIMEOUTS, "tcp", "124m", "2h4m" },
		{ TIMEOUTS, "tcp", "1d23h59m60s", "2d" },
		{ TIMEOUTS, "tcp", "", "15m" },
		{ OF_SERVICE, "name", NAME_63, NAME_63 },
		{ OF_SERVICE, "address", "2001:DB8:0::1", "2001:db8::1" },
		{ OF_SERVICE, "address", "::ffff:192.0.2.1", "192.0.2.1" },
		{ OF_SERVICE, "port", "080", "80" },
		{ OF_SERVICE, "port", "8000-8099", "8000-8099" },
		{ OF_SERVICE, "port", "1-65535", "any" },
		{ OF_SERVICE, "port", "ANY", "any" },
		{ OF_SERVICE, "protocol", "UDP", "udp" },
		{ OF_SERVICE, "balance", "1", "1.0" },
		{ OF_SERVICE, "balance", "1.0010", "1.001" },
		{ OF_SERVICE, "balance", "100", "100.0" },
		{ OF_SERVICE, "balance", "false", "off" },
		{ OF_SERVICE, "stateless", "On", "true" },
		{ OF_SERVICE, "stateless", "no", "false" },
		{ OF_SERVICE, "snat", "ALL", "all" },
		{ OF_SERVICE, "snat", "none", "none" },
		{ OF_SERVICE, "snat", "", "hairpin" },
		{ OF_SERVICE, "snat-addresses", "2001:DB8:0::2, 2001:db8::3", "2001:db8::2" },
		{ OF_SERVICE, "proxy-protocol", "on", "true" },
		{ OF_SERVICE, "allow", "0.0.0.0/0", "0.0.0.0/0" },
		{ OF_SERVICE, "allow", "2001:db8::1", "2001:db8::1/128" },
		{ OF_BACKEND, "weight", "0", "0" },
		{ OF_BACKEND, "port", "65535", "65535" },
		{ OF_BACKEND, "deadline", "2030-01-31 14:00:00+02:00", "2030-01-31T12:00:00Z" },
		{ OF_BACKEND, "deadline", "2030-01-31T12:00:00.05Z", "2030-01-31T12:00:00.050Z" },
	};

	(void)state;
	for (const struct value_case *c = cases; c < cases + ARRAY_SIZE(cases); c++) {
		union object object;
		struct error error;

		settings_init(c->table, &object);
		if (settings_set(c->table, &object, c->key, c->text, &error))
			FAIL_TEST("%s\n", error.text);
		assert_string_equal(setting_text(settings_find(c->table, c->key), &object, 0).text,
				    c->expected);
		settings_free(c->table, &object);
	}
}

static void bad_values_change_nothing(void **state)
{
	static const struct value_case cases[] = {
		{ GATEWAY, "flows", "65m", "from 1024 to 67108864" },
		{ GATEWAY, "flows", "1023", "from 1024 to 67108864" },
		{ GATEWAY, "flows", "17592186044417m", "from 1024" },
		{ GATEWAY, "interfaces", "eth0,sixteen-bytes-xx", "limit of 15 bytes" },
		{ GATEWAY, "hash-key-file", "a\xff", "UTF-8" },
		{ TIMEOUTS, "tcp", "0", "from 1s to 2d" },
		{ TIMEOUTS, "tcp", "48h1s", "from 1s to 2d" },
		{ TIMEOUTS, "tcp", "500ms", "not a duration" },
		{ TIMEOUTS, "tcp", "1h30", "not a duration" },
		{ TIMEOUTS, "tcp", "4294967297", "not a duration" },
		{ OF_SERVICE, "name", NAME_63 "4", "limit of 63 bytes" },
		{ OF_SERVICE, "name", "-x", "starts with '-'" },
		{ OF_SERVICE, "name", "a\033[2J\n", "'a?[2J?' may hold only" },
		{ OF_SERVICE, "name", "", "may not be empty" },
		{ OF_SERVICE, "address", "example.com", "not an IPv4 or IPv6 address" },
		{ OF_SERVICE, "address", "192.0.2.1:80", "includes a port" },
		{ OF_SERVICE, "port", "0", "not a port" },
		{ OF_SERVICE, "port", "65536", "not a port" },
		{ OF_SERVICE, "port", "90-80", "not a port" },
		{ OF_SERVICE, "port", "80-", "not a port" },
		{ OF_SERVICE, "mode", "drs", "did you mean 'dsr'?" },
		{ OF_SERVICE, "snat", "hairpn", "did you mean 'hairpin'?" },
		{ OF_SERVICE, "snat", "true", "unknown value 'true'" },
		{ OF_SERVICE, "snat-addresses", "203.0.113.2,x", "not an IPv4 or IPv6 address" },
		{ OF_SERVICE, "snat-addresses", "203.0.113.0/30", "not an IPv4 or IPv6 address" },
		{ OF_SERVICE, "snat-addresses", "203.0.113.2:80", "includes a port" },
		{ OF_SERVICE, "proxy-protocol", "v2", "'v2'" },
		{ OF_SERVICE, "vnodes", "65537", "from 1 to 65536" },
		{ OF_SERVICE, "balance", "0.99", "neither from 1 to 100 nor off" },
		{ OF_SERVICE, "balance", "1.0001", "at most 3 decimals" },
		{ OF_SERVICE, "balance", "on", "such as 1.05" },
		{ OF_SERVICE, "check", "htp", "did you mean 'http'?" },
		{ OF_SERVICE, "allow", "192.0.2.0/24,192.0.2.129/25", "mean '192.0.2.128/25'?" },
		{ OF_SERVICE, "deny", "2001:db8::1/64", "mean '2001:db8::/64'?" },
		{ OF_SERVICE, "deny", "192.0.2.0/33", "from 0 to 32" },
		{ OF_SERVICE, "deny", ",", "empty" },
		{ OF_BACKEND, "weight", "1001", "from 0 to 1000" },
		{ OF_BACKEND, "weight", "-1", "from 0 to 1000" },
		{ OF_BACKEND, "weight", "1.5", "whole number" },
		{ OF_BACKEND, "wieght", "1", "did you mean 'weight'?" },
		{ OF_BACKEND, "deadline", "2030-02-30T12:00:00Z", "not a time" },
		{ OF_BACKEND, "deadline", "2030-01-31T12:00:00", "not a time" },
	};

	(void)state;
	for (const struct value_case *c = cases; c < cases + ARRAY_SIZE(cases); c++) {
		union object object, untouched;
		struct error error;

		settings_init(c->table, &object);
		settings_init(c->table, &untouched);
		assert_int_equal(settings_set(c->table, &object, c->key, c->text, &error), -1);
		expect_text(error.text, c->expected);
		assert_true(settings_equal(c->table, &object, &untouched));
	}
}

static void a_deadline_is_in_milliseconds(void **state)
{
	struct error error;
	int64_t time;

	(void)state;
	assert_int_equal(parse_time("1970-01-02T00:00:01.5Z", &time, &error), 0);
	assert_int_equal(time, 86401500);
}

static void a_list_is_replaced_whole(void **state)
{
	struct config *config = parsed(WEB("allow: [198.51.100.1, 198.51.100.2]"));
	struct service *web = config->services;
	struct error error;

	(void)state;
	assert_int_equal(settings_set(OF_SERVICE, web, "allow", "198.51.100.3,x", &error), -1);
	assert_int_equal(web->allow.count, 2);
	assert_int_equal(settings_set(OF_SERVICE, web, "allow", "198.51.100.3", &error), 0);
	assert_int_equal(web->allow.count, 1);
	assert_int_equal(settings_set(OF_SERVICE, web, "allow", "", &error), 0);
	assert_int_equal(web->allow.count, 0);
	config_free(config);
}

static void defaults_are_the_promised_ones(void **state)
{
	const struct timeouts timeouts = { 900, 120, 30, 10, 120, 7440 };
	struct config *config = parsed(WEB("backends: [203.0.113.1]"));
	const struct service *web = config->services;

	(void)state;
	assert_int_equal(config->flows, DEFAULT_FLOWS);
	assert_memory_equal(&config->timeouts, &timeouts, sizeof(timeouts));
	assert_int_equal(web->protocol, PROTOCOL_TCP);
	assert_int_equal(web->mode, MODE_NAT);
	assert_int_equal(web->snat, SNAT_HAIRPIN);
	assert_int_equal(web->snat_addresses.count, 0);
	assert_false(web->proxy_protocol);
	assert_int_equal(web->affinity_timeout, 900);
	assert_int_equal(web->vnodes, 16384);
	assert_int_equal(web->balance, 1050);
	assert_int_equal(web->gue_port, 6080);
	assert_int_equal(web->backends[0].weight, 1);
	assert_string_equal(web->backends[0].name, "203.0.113.1");
	config_free(config);
}

/* Run from the top of the tree. */
static void expect_rows(const char *page, const struct setting_table *table)
{
	char manual[1 << 16] = "";
	FILE *file = fopen(page, "re");

	assert_non_null(file);
	assert_in_range(fread(manual, 1, sizeof(manual), file), 1, sizeof(manual) - 1);
	fclose(file);
	SETTINGS_FOREACH(setting, table) {
		char row[128];

		if (setting->fallback)
			snprintf(row, sizeof(row), "| `%s` | `%s` |", setting->key,
				 setting->fallback);
		else
			snprintf(row, sizeof(row), "| `%s` | %s", setting->key,
				 setting->required ? "required" : "");
		if (!setting_is_nested(setting) && !strstr(manual, row))
			FAIL_TEST("%s lacks the row %s\n", page, row);
	}
}

static void the_manual_has_every_setting_and_its_default(void **state)
{
	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(tables); i++)
		expect_rows("docs/configuration.md", tables[i]);
	expect_rows("docs/health.md", &check_settings);
}

static void service_endpoints(void **state)
{
	static const char *const cases[][2] = {
		{ "192.0.2.1:80", "192.0.2.1:80/tcp" },
		{ "192.0.2.1:any/UDP", "192.0.2.1:any/udp" },
		{ "[2001:db8::1]:8000-8099/udp", "[2001:db8::1]:8000-8099/udp" },
		{ "192.0.2.1", "has no port; write ADDRESS:PORT" },
		{ "2001:db8::1:80", "has no port; write [ADDRESS]:PORT" },
		{ "[2001:db8::1:80", "not of the form" },
		{ "192.0.2.1:80/sctp", "did you mean 'tcp'?" },
		{ "192.0.2.1:", "not a port" },
		{ ":80", "not an IPv4 or IPv6 address" },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct service service = { .protocol = PROTOCOL_TCP };
		struct error outcome;

		if (!service_set_endpoint(cases[i][0], &service, &outcome))
			snprintf(outcome.text, sizeof(outcome.text), "%s/%s",
				 endpoint_text(&service.address, service.ports).text,
				 protocol_name(service.protocol));
		expect_text(outcome.text, cases[i][1]);
	}
}

static void backends_are_found_by_name_or_address(void **state)
{
	static const char *const cases[][2] = {
		{ "b", "found b" },
		{ "203.0.113.1:80", "found a" },
		{ "203.0.113.1:81", "found b" },
		{ "2001:db8::1", "unknown backend" },
		{ "203.0.113.2", "found cache" },
		{ "203.0.113.2:81", "unknown backend" },
		{ "203.0.113.1", "ambiguous; use a name, such as 'a' or 'b'" },
		{ "cahce", "service web: unknown backend 'cahce'; did you mean 'cache'?" },
	};
	struct config *config = parsed(WEB("backends: [{name: a, address: 203.0.113.1},"
					   "{name: b, address: 203.0.113.1, port: 81},"
					   "{name: cache, address: 203.0.113.2}]"));
	struct error outcome;

	(void)state;
	assert_null(config_find_service(config, "wbe", &outcome));
	expect_text(outcome.text, "did you mean 'web'?");
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		const struct service *web = config_find_service(config, "web", &outcome);
		const struct backend *found = service_find_backend(web, cases[i][0], &outcome);

		if (found)
			snprintf(outcome.text, sizeof(outcome.text), "found %s", found->name);
		expect_text(outcome.text, cases[i][1]);
		assert_int_equal(service_has_backend(web, cases[i][0]),
				 !strstr(cases[i][1], "unknown"));
	}
	config_free(config);
}

static void only_a_newcomer_takes_its_port_into_its_name(void **state)
{
	struct config *config = parsed(WEB("backends: [203.0.113.1]"));
	struct backend *added = service_add_backend(config->services);
	struct error error;

	(void)state;
	assert_int_equal(parse_endpoint("203.0.113.1:81", &added->address, &added->port, &error),
			 0);
	assert_int_equal(config_settle(config, &error), 0);
	assert_string_equal(config->services->backends[0].name, "203.0.113.1");
	assert_string_equal(added->name, "203.0.113.1:81");
	config_free(config);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(values_are_understood),
		cmocka_unit_test(bad_values_change_nothing),
		cmocka_unit_test(a_deadline_is_in_milliseconds),
		cmocka_unit_test(a_list_is_replaced_whole),
		cmocka_unit_test(defaults_are_the_promised_ones),
		cmocka_unit_test(the_manual_has_every_setting_and_its_default),
		cmocka_unit_test(service_endpoints),
		cmocka_unit_test(backends_are_found_by_name_or_address),
		cmocka_unit_test(only_a_newcomer_takes_its_port_into_its_name),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
