// SPDX-License-Identifier: MIT
/* `ringlb import`, from rules to the text of a config. tests/vm/import.bats has ipvsadm write them.
 */
#include "config_helpers.h"
#include "import/ipvs.h"

#define ADD_WEB "-A -t 192.0.2.10:80 -s mh -b mh-port\n"
#define TO_WEB "-a -t 192.0.2.10:80 -r "
#define WEB_YAML "services:\n  - name: tcp-192.0.2.10-80\n    address: 192.0.2.10\n    port: 80\n"

/* Returns the config, which must read back equal, and then the remarks; or the error. */
static const char *imported(const char *rules)
{
	static char result[8192];
	struct remarks remarks = { 0 };
	struct error error;
	struct config *config = ipvs_import(rules, strlen(rules), "f", &remarks, &error);
	char *text = config ? config_format_briefly(config) : NULL;
	int length = snprintf(result, sizeof(result), "%s", text ?: error.text);

	if (text) {
		struct config *again = config_parse(text, strlen(text), "text", &error);

		assert_true(again && config_equal(config, again));
		config_free(again);
	}
	for (size_t i = 0; config && i < remarks.count; i++)
		length += snprintf(result + length, sizeof(result) - length, "%s\n",
				   remarks.lines[i]);
	remarks_free(&remarks);
	config_free(config);
	free(text);
	return result;
}

static void masquerading_keeps_ports_and_weights(void **state)
{
	(void)state;
	assert_string_equal(imported(ADD_WEB TO_WEB "203.0.113.1:8080 -m -w 3\n" TO_WEB
						    "203.0.113.2:80 -m -w 0\n"),
			    WEB_YAML "    backends:\n"
				     "      - {address: 203.0.113.1, port: 8080, weight: 3}\n"
				     "      - {address: 203.0.113.2, weight: 0}\n");
}

static void a_script_reads_like_a_saved_table(void **state)
{
	(void)state;
	assert_string_equal(
		imported("\xef\xbb\xbf# web\r\n\r\n"
			 "ipvsadm --add-service --tcp-service 192.0.2.10:80 -p -s sh\r\n"
			 "\tipvsadm -a  -t 192.0.2.10:80 -r 203.0.113.1:81 # the default is -g"),
		WEB_YAML "    mode: dsr\n    affinity: client\n    affinity-timeout: 6m\n"
			 "    backends:\n      - {address: 203.0.113.1}\n");
}

static void lines_end_in_any_way(void **state)
{
	(void)state;
	assert_string_equal(imported("# web\r-A -t 192.0.2.10:80 -s mh -b mh-port\r" TO_WEB
				     "203.0.113.1:80 -m\r"),
			    WEB_YAML "    backends:\n      - {address: 203.0.113.1}\n");
	assert_string_equal(imported("\r\n\r\r\n\n-A"),
			    "f:5: a rule needs one service, such as -t ADDRESS:PORT");
}

struct expectation {
	const char *rules, *part;
};

static void expect_each(const struct expectation *cases, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (!strstr(imported(cases[i].rules), cases[i].part))
			FAIL_TEST("%s\ngave\n%s\nwithout\n%s\n", cases[i].rules,
				  imported(cases[i].rules), cases[i].part);
}

static void settings_are_carried_over(void **state)
{
	static const struct expectation cases[] = {
		{ "-A -u [2001:db8::1]:53", "\"2001:db8::1\"\n    port: 53\n    protocol: udp\n" },
		{ "-A -t 192.0.2.10:0 -p 60\n-a -t 192.0.2.10:0 -r 203.0.113.1:0 -m",
		  "port: any\n    affinity: client\n    affinity-timeout: 1m\n"
		  "    check: {type: none}\n    backends:\n      - {address: 203.0.113.1}\n" },
		{ "-A -t 192.0.2.10:80 -s sh", "affinity: client\n" },
		{ ADD_WEB TO_WEB "[2001:db8::2]:80 -i", "mode: ipip\n" },
		{ ADD_WEB TO_WEB "203.0.113.1:80 -i --tun-type gue --tun-port 555 --tun-nocsum",
		  "mode: gue\n    gue-port: 555\n" },
		{ ADD_WEB TO_WEB "203.0.113.1 -w 65535\n" TO_WEB "203.0.113.2 -w 16384\n" TO_WEB
				 "203.0.113.3 -w 2\n" TO_WEB "203.0.113.4 -w 0",
		  "1, weight: 1000}\n      - {address: 203.0.113.2, weight: 250}\n"
		  "      - {address: 203.0.113.3}\n      - {address: 203.0.113.4, weight: 0}\n"
		  "f:1: its weights are scaled down" },
	};

	(void)state;
	expect_each(cases, ARRAY_SIZE(cases));
}

static void whatever_is_not_carried_over_is_named(void **state)
{
	static const struct expectation cases[] = {
		{ "-A -t 192.0.2.10:80 -s lblc", "\nf:1: scheduler lblc is replaced" },
		{ "-A -t 192.0.2.10:80 -s rr\n" TO_WEB "203.0.113.1\n" TO_WEB "203.0.113.2 -w 2",
		  "\nf:1: its scheduler ignores the unequal weights" },
		{ "-A -t 192.0.2.10:80 -p 9 -M 255.255.0.0", "\nf:1: -M 255.255.0.0 is left out" },
		{ "-A -t 192.0.2.10:80 -p 999999",
		  "\nf:1: -p 999999 is shortened to the limit of 2d" },
		{ "-A -u 192.0.2.10:80 -p 9 --pe sip", "\nf:1: --pe sip is left out" },
		{ "-A -u 192.0.2.10:80 -o", "\nf:1: --ops is left out" },
		{ "-A -f 7 -6\n-a -f 7 -6 -r [2001:db8::1]:0", "\nf:2: left out: XDP runs before" },
		{ "-A --sctp-service 192.0.2.10:80",
		  "services: []\nf:1: left out: ringlb balances" },
		{ "-A -t 127.0.0.1:80",
		  "\nf:1: left out: service tcp-127.0.0.1-80: 127.0.0.1 is a" },
		{ ADD_WEB ADD_WEB,
		  "\nf:2: left out: service tcp-192.0.2.10-80: a service of this name" },
		{ TO_WEB "203.0.113.1", "\nf:1: left out: no earlier line" },
		{ ADD_WEB TO_WEB "127.0.0.1",
		  "backends: []\nf:2: left out: 127.0.0.1 is a loopback" },
		{ ADD_WEB TO_WEB "203.0.113.1\n" TO_WEB "203.0.113.1",
		  "\nf:3: left out: its service has" },
		{ ADD_WEB TO_WEB "203.0.113.1 -m\n" TO_WEB "203.0.113.2 -g",
		  "203.0.113.1}\nf:3: left out: it needs mode dsr" },
		{ ADD_WEB TO_WEB "203.0.113.1 -i --tun-type gre",
		  "\nf:2: left out: ringlb has ipip and" },
		{ ADD_WEB TO_WEB "203.0.113.1 -i --tun-type gue --tun-port 1\n" TO_WEB
				 "203.0.113.2 -i --tun-type gue --tun-port 2",
		  "\nf:3: left out: earlier servers gave its service the gue-port 1" },
		{ ADD_WEB TO_WEB "203.0.113.1 -i --tun-csum", "\nf:2: --tun-csum is left out" },
		{ ADD_WEB TO_WEB "203.0.113.1 -x 100", "\nf:2: -x and -y are left out" },
	};

	(void)state;
	expect_each(cases, ARRAY_SIZE(cases));
}

static void other_text_is_refused(void **state)
{
	static const struct expectation cases[] = {
		{ "# nothing\n", "f has no rules" },
		{ "IP Virtual Server version 1.2.1",
		  "f:1: 'IP' is nothing that `ipvsadm-save -n`" },
		{ ADD_WEB "-D -t 192.0.2.10:80", "f:2: '-D' is nothing" },
		{ "-A -t 192.0.2.10:http", "save the rules with `ipvsadm-save -n`" },
		{ ADD_WEB TO_WEB "host.example:80", "f:2: 'host.example' is not an IPv4" },
		{ ADD_WEB TO_WEB "203.0.113.1 -w -1", "f:2: -w: '-1' is not a whole number" },
		{ ADD_WEB TO_WEB "203.0.113.1 -w", "f:2: -w needs a value" },
		{ ADD_WEB TO_WEB "203.0.113.1 -g -m", "f:2: a real server takes one of" },
		{ ADD_WEB TO_WEB "203.0.113.1 -p 5", "f:2: --persistent does not go with -a" },
		{ ADD_WEB "-a -t 192.0.2.10:80", "f:2: -a needs a real server" },
		{ "-A -s rr", "f:1: a rule needs one service" },
		{ "-A -t 192.0.2.10:80 -t 192.0.2.10:81", "f:1: -t is given twice" },
	};

	(void)state;
	expect_each(cases, ARRAY_SIZE(cases));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(masquerading_keeps_ports_and_weights),
		cmocka_unit_test(a_script_reads_like_a_saved_table),
		cmocka_unit_test(lines_end_in_any_way),
		cmocka_unit_test(settings_are_carried_over),
		cmocka_unit_test(whatever_is_not_carried_over_is_named),
		cmocka_unit_test(other_text_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
