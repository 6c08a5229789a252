// SPDX-License-Identifier: MIT
/* `snat`, `snat-addresses` and `proxy-protocol`: what they go with, and what they do to a check. */
#include "config/check.h"
#include "config_helpers.h"

static void settings_that_go_together_are_kept(void **state)
{
	static const char *const cases[] = {
		WEB("snat: all, snat-addresses: [203.0.113.8, 203.0.113.9], proxy-protocol: true"),
		WEB("snat: all, protocol: udp, snat-addresses: 192.0.2.1"),
		WEB("snat-addresses: 203.0.113.8"),
		WEB("snat: none, proxy-protocol: true"),
		WEB("snat: none, snat-addresses: []"),
		WEB("mode: dsr, snat: none"),
		WEB("mode: gue, snat: hairpin"),
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct config *config = parsed(cases[i]), *copy = config_copy(config);

		config_free(config);
		expect_round_trip(copy);
		config_free(copy);
	}
}

/* The setting at fault is on line 3. */
#define AT_FAULT(others, setting) WEB(others ",\n  " setting)

static void refusals_name_the_line_and_the_cause(void **state)
{
	static const char *const cases[][2] = {
		{ AT_FAULT("mode: dsr", "snat: all"), "snat is for mode nat" },
		{ AT_FAULT("mode: ipip", "proxy-protocol: true"), "is for TCP in mode nat" },
		{ AT_FAULT("protocol: udp", "proxy-protocol: true"), "is for TCP in mode nat" },
		{ AT_FAULT("mode: gue", "snat-addresses: 203.0.113.8"), "need mode nat" },
		{ AT_FAULT("snat: none", "snat-addresses: 203.0.113.8"), "snat hairpin or all" },
		{ AT_FAULT("snat: all", "snat-addresses: '2001:db8::8'"), "for an IPv4 service" },
		{ AT_FAULT("snat: all", "snat-addresses: [203.0.113.8, 203.0.113.9, 203.0.113.8]"),
		  "203.0.113.8 is listed twice" },
		{ AT_FAULT("snat: all", "snat-addresses: 0.0.0.0"), "unspecified" },
		{ AT_FAULT("snat: all", "snat-addresses: 127.0.0.1"), "loopback" },
		{ AT_FAULT("snat: all", "snat-addresses: 224.0.0.1"), "multicast" },
		{ AT_FAULT("snat: all", "snat-address: 203.0.113.8"), "mean 'snat-addresses'?" },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		expect_refusal(cases[i][0], cases[i][1]);
		expect_refusal(cases[i][0], "f:3: ");
	}
}

static char *with_addresses(int count)
{
	struct text_buffer buffer;
	FILE *out = text_buffer_open(&buffer);

	fputs("services:\n- name: web\n  address: 192.0.2.1\n  port: 80\n  snat-addresses:\n", out);
	for (int i = 1; i <= count; i++)
		fprintf(out, "  - 203.0.113.%d\n", i);
	return text_buffer_close(&buffer);
}

static void source_addresses_have_a_limit(void **state)
{
	char *most = with_addresses(32), *too_many = with_addresses(33);

	(void)state;
	config_free(parsed(most));
	expect_refusal(too_many, "limit of 32");
	free(most);
	free(too_many);
}

#define PROXIED(ports, check, backend)                                                             \
	"services:\n" SERVICE("web", ports,                                                        \
			      "proxy-protocol: true, check: " check ", backends: [" backend "]")

static void a_probe_has_a_header_where_clients_have_one(void **state)
{
	static const struct {
		const char *text;
		bool expected;
	} cases[] = {
		{ WEB("backends: [203.0.113.1]"), false },
		{ PROXIED("80", "tcp", "203.0.113.1"), true },
		{ PROXIED("80", "https", "203.0.113.1:8443"), true },
		{ PROXIED("80", "{type: http, port: 80}", "203.0.113.1"), true },
		{ PROXIED("80", "{type: http, port: 81}", "203.0.113.1"), false },
		{ PROXIED("80", "{port: 8080}", "203.0.113.1:8080"), true },
		{ PROXIED("80", "{port: 80}", "203.0.113.1:8080"), false },
		{ PROXIED("80-89", "{port: 89}", "203.0.113.1"), true },
		{ PROXIED("80-89", "{port: 90}", "203.0.113.1"), false },
		{ PROXIED("80", "icmp", "203.0.113.1"), false },
		{ PROXIED("80", "udp", "203.0.113.1"), false },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct config *config = parsed(cases[i].text);

		if (check_sends_proxy_header(config->services, config->services->backends) !=
		    cases[i].expected)
			FAIL_TEST("wrong for %s", cases[i].text);
		config_free(config);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(settings_that_go_together_are_kept),
		cmocka_unit_test(refusals_name_the_line_and_the_cause),
		cmocka_unit_test(source_addresses_have_a_limit),
		cmocka_unit_test(a_probe_has_a_header_where_clients_have_one),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
