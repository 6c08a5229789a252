// SPDX-License-Identifier: MIT
/* The config file: how it may be spelt, how it is refused, and its limits. */
#include <sys/stat.h>
#include <unistd.h>

#include "config_helpers.h"

#define HEAD "services:\n  - name: web\n    address: 192.0.2.1\n    port: 80\n"
#define CLEAN                                                                                      \
	HEAD "    mode: dsr\n    stateless: true\n    backends:\n      - address: 203.0.113.1\n"
#define POOL "backends: [203.0.113.1]"

static void spellings_read_alike(void **state)
{
	static const char *const cases[][2] = {
		{ CLEAN, "\xef\xbb\xbf" CLEAN },
		{ CLEAN, "%YAML 1.1\n---\n" CLEAN "...\n---\n# nothing\n" },
		{ CLEAN,
		  WEB("protocol: TCP, mode: 'DSR',\r\n stateless: yes, # why\r\n" POOL) "\r\n" },
		{ CLEAN,
		  "{\"services\": [{\"name\": \"web\", \"address\": \"192.0.2.1\", \"port\": "
		  "\"80\","
		  "\"mode\": \"dsr\", \"stateless\": true, \"check\": {}, \"allow\": null,"
		  "\"backends\": [{\"address\": \"203.0.113.1\", \"port\": 80}]}]}" },
		{ CLEAN,
		  WEB("<<: [{mode: dsr, port: 1}, {mode: nat, <<: {stateless: on}}], " POOL) },
		{ "services:\n" SERVICE("a", "1", POOL) SERVICE("b", "2", POOL),
		  "services:\n- &a {name: a, address: 192.0.2.1, port: 1, " POOL "}\n"
		  "- {<<: *a, name: b, port: 2}" },
		{ WEB("backends: [203.0.113.1, 203.0.113.1:81]"),
		  WEB("backends: [{name: '203.0.113.1:81', address: 203.0.113.1, port: 81},"
		      "{name: '203.0.113.1:80', address: 203.0.113.1}]") },
		{ WEB("backends: [203.0.113.1, 203.0.113.1:81]"),
		  WEB("backends: [203.0.113.1:81, 203.0.113.1:80]") },
		{ "interfaces: [eth0]", "interfaces: eth0" },
		{ "services: []", "" },
		{ "services: []", "flows:\ngroup: ''\ntimeouts:\ninterfaces: ~\nservices:\n" },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct config *clean = parsed(cases[i][0]), *other = parsed(cases[i][1]);

		expect_equal(other, clean);
		config_free(clean);
		config_free(other);
	}
}

static void utf16_reads_alike(void **state)
{
	char wide[2 * sizeof(CLEAN)] = "\xff\xfe";
	struct config *clean = parsed(CLEAN), *other;
	struct error error;

	(void)state;
	for (size_t i = 0; i < strlen(CLEAN); i++)
		wide[2 + 2 * i] = CLEAN[i];
	other = config_parse(wide, sizeof(wide), "f", &error);
	assert_non_null(other);
	expect_equal(other, clean);
	config_free(clean);
	config_free(other);
}

static void errors_name_the_line_and_the_cause(void **state)
{
	static const char *const cases[][2] = {
		{ "\nservics: []", "f:2: unknown key 'servics'; did you mean 'services'?" },
		{ HEAD "    backend: []", "f:5: unknown key 'backend'; did you mean 'backends'?" },
		{ HEAD "    <<: {Mode: dsr}", "f:5: unknown key 'Mode'; did you mean 'mode'?" },
		{ HEAD "    port: 81", "f:5: repeated key 'port', first on line 4" },
		{ HEAD "    mode: nta", "f:5: mode: unknown value 'nta'; did you mean 'nat'?" },
		{ HEAD "    mode: [dsr]", "f:5: mode: takes one value" },
		{ HEAD "    check: {type: htp}", "f:5: type: unknown value 'htp'; did you mean" },
		{ HEAD "    allow:\n    - 192.0.2.9\n    -", "f:7: allow: expected a value" },
		{ HEAD "    backends: {address: 203.0.113.1}", "f:5: 'backends' must be a list" },
		{ HEAD "    backends:\n    - weight: 1",
		  "f:6: a backend needs a value for 'address'" },
		{ HEAD "    backends:\n    - host", "f:6: backend: 'host' is not an IPv4" },
		{ HEAD "    stateless: true", "f:5: service web: mode nat cannot be stateless" },
		{ CLEAN "        port: 81",
		  "f:9: backend web/203.0.113.1: mode dsr cannot change" },
		{ CLEAN "  - name: web\n    address: 192.0.2.2\n    port: 1",
		  "f:9: service web: a serv" },
		{ "services:\n- name: web", "f:2: a service needs a value for 'address'" },
		{ "timeouts:\n  udp: soon", "f:2: udp: 'soon' is not a duration" },
		{ "services:\n- timeouts-udp: 5",
		  "f:2: 'timeouts-udp' belongs under 'timeouts', as 'udp'" },
		{ "timeouts: 5", "f:1: 'timeouts' must be 'key: value' pairs" },
		{ "\ninterfaces: [a, b, a]", "f:2: interfaces: 'a' is named twice" },
		{ "metrics: 192.0.2.1", "f:1: metrics: '192.0.2.1' is not ADDRESS:PORT" },
		{ "metrics: 9464", "f:1: metrics: '9464' is not ADDRESS:PORT" },
		{ "fleet: {name: a}", "f:1: 'fleet' needs a value for 'etcd'" },
		{ "fleet: {etcd: 'ftp://a'}", "f:1: etcd: 'ftp://a' is not like http://" },
		{ "fleet: {etcd: 'http://a:b@c'}", "f:1: etcd: a URL may not hold a user" },
		{ "fleet: {etcd: a, ca-file: ca}", "f:1: ca-file: 'ca' is not an absolute path" },
		{ "- a", "f:1: the config must be 'key: value' pairs" },
		{ "[a]: b", "f:1: a key must be a word" },
		{ "flows: 1m\n---\nflows: 2m", "f:2: a second YAML document" },
		{ "services:\n\t- a", "f:2: YAML allows no tab here" },
		{ "group: 'a\n", "f:2: bad YAML" },
		{ "\n\n# caf\xe9 au lait\n", "f:3: invalid trailing UTF-8" },
		{ "group: \"a\\0b\"", "f:1: a value holds a NUL" },
		{ "group: *a", "f:1: no anchor '&a'" },
		{ "services: &a [*a]", "f:1: the alias '*a' lies inside its own anchor" },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		expect_refusal(cases[i][0], cases[i][1]);
}

#define PAIR(first, second, rest)                                                                  \
	"services:\n" SERVICE("a", first, "check: none") SERVICE("b", second, "check: none, " rest)

static void rules_across_settings(void **state)
{
	/* NULL: allowed. */
	static const char *const cases[][2] = {
		{ PAIR("80", "80", ""), "service b: service 'a' already has 192.0.2.1:80/tcp" },
		{ PAIR("80-90", "90-99", ""), "overlap those of service 'a'" },
		{ PAIR("any", "1-65535", ""), "already has" },
		{ PAIR("80", "80", "protocol: udp"), NULL },
		{ PAIR("80-89", "90-99", ""), NULL },
		{ PAIR("any", "80", ""), NULL },
		{ PAIR("80-85", "80-90", "backends: [203.0.113.1]"), NULL },
		{ PAIR("1", "80-90", "backends: [203.0.113.1:8080]"), "with several ports" },
		{ PAIR("1", "80-90", "mode: gue, backends: [203.0.113.1:80]"),
		  "cannot change port" },
		{ WEB("backends: [203.0.113.1, 203.0.113.1:80]"),
		  "already has this address and port" },
		{ WEB("backends: [{name: a, address: 203.0.113.1}, {name: a, address: "
		      "203.0.113.2}]"),
		  "a backend of this name already exists" },
		{ WEB("backends: ['2001:db8::1']"),
		  "mode nat cannot send IPv4 traffic to an IPv6" },
		{ WEB("mode: dsr, backends: ['2001:db8::1']"), "mode dsr cannot send" },
		{ WEB("mode: ipip, backends: ['2001:db8::1', 203.0.113.1:80]"), NULL },
		{ WEB("backends: [192.0.2.1:8080]"), "is the service address" },
		{ WEB("deny: ['2001:db8::/32']"), "can match no client of an IPv4 service" },
		{ WEB("backends: [{address: 203.0.113.1, deadline: '2030-01-01T00:00:00Z'}]"),
		  "a deadline needs 'drain: true'" },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		if (cases[i][1])
			expect_refusal(cases[i][0], cases[i][1]);
		else
			config_free(parsed(cases[i][0]));
	}
}

static void unusable_addresses_are_refused(void **state)
{
	static const char *const cases[][2] = {
		{ "0.0.0.0", "unspecified" },	    { "::", "unspecified" },
		{ "127.1.2.3", "loopback" },	    { "::1", "loopback" },
		{ "239.0.0.1", "multicast" },	    { "ff02::1", "multicast" },
		{ "169.254.0.1", "link-local" },    { "fe80::1", "link-local" },
		{ "255.255.255.255", "broadcast" },
	};
	char text[256];

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		snprintf(text, sizeof(text), "services: [{name: a, port: 1, address: '%s'}]",
			 cases[i][0]);
		expect_refusal(text, cases[i][1]);
		snprintf(text, sizeof(text), WEB("mode: gue, backends: ['%s']"), cases[i][0]);
		expect_refusal(text, cases[i][1]);
	}
}

static void awkward_text_stays_text(void **state)
{
	static const char *const names[] = { "null", "NULL", "123",	 "::1", "no",
					     "1e3",  "a:",   "[::1]:80", "@x",	"..." };
	struct config *config = parsed(WEB(POOL));
	struct error error;

	(void)state;
	strcpy(config->hash_key_file, "/a \"b\" \\ #c: \xc3\xa9\xe2\x80\xa8 ");
	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		char quoted[NAME_SIZE], *text;

		assert_int_equal(
			settings_set(&service_settings, config->services, "name", names[i], &error),
			0);
		memcpy(config->services->backends->zone, config->services->name, NAME_SIZE);
		expect_round_trip(config);
		text = config_format(config);
		snprintf(quoted, sizeof(quoted), "name: \"%s\"\n", names[i]);
		expect_text(text, quoted);
		free(text);
	}
	config_free(config);
}

/* The last service has `extra` more backends than the others. */
static char *sized_config(int services, int backends, int extra, int prefixes)
{
	struct text_buffer buffer;
	FILE *out = text_buffer_open(&buffer);

	fputs("services:\n", out);
	for (int i = 1; i <= services; i++) {
		fprintf(out, "- {name: s%d, address: 192.0.2.1, port: %d, backends: [", i, i);
		for (int j = 0; j < backends + (i == services ? extra : 0); j++)
			fprintf(out, "198.18.%d.%d,\n", j / 256, j % 256);
		fputs("], deny: [", out);
		for (int j = 0; j < prefixes; j++)
			fprintf(out, "198.19.%d.%d,\n", j / 256 % 256, j % 256);
		fputs("]}\n", out);
	}
	return text_buffer_close(&buffer);
}

static void limits_are_reached_and_not_passed(void **state)
{
	static const struct {
		int services, backends, extra, prefixes;
		const char *refusal;
	} cases[] = {
		{ 1024, 16, 0, 64, NULL },
		{ 4, 4096, 0, 0, NULL },
		{ 1025, 0, 0, 0, "limit of 1024 services" },
		{ 1, 4096, 1, 0, "limit of 4096 backends in a service" },
		{ 1024, 16, 1, 0, "limit of 16384 backends in all" },
		{ 1, 0, 0, 65537, "deny: more than the limit of 65536" },
		{ 2, 0, 0, 32769, "limit of 65536 allow and deny prefixes" },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		char *text = sized_config(cases[i].services, cases[i].backends, cases[i].extra,
					  cases[i].prefixes);

		if (cases[i].refusal) {
			expect_refusal(text, cases[i].refusal);
		} else {
			struct config *config = parsed(text);

			expect_round_trip(config);
			config_free(config);
		}
		free(text);
	}
}

/* A # in `piece` stands for the number of the repetition, and a ^ for the one before. */
static void expect_refusal_of_repeats(const char *head, const char *piece, int count,
				      const char *tail, const char *message)
{
	struct text_buffer buffer;
	FILE *out = text_buffer_open(&buffer);

	fputs(head, out);
	for (int i = 1; i <= count; i++) {
		for (const char *at = piece; *at; at++) {
			if (*at == '#' || *at == '^')
				fprintf(out, "%d", i - (*at == '^'));
			else
				fputc(*at, out);
		}
	}
	fputs(tail, out);
	expect_refusal(text_buffer_close(&buffer), message);
	free(buffer.text);
}

static void runaway_documents_are_refused(void **state)
{
	(void)state;
	expect_refusal_of_repeats("", "[", 100000, "", "limit of 32 levels");
	expect_refusal_of_repeats("- &a0 x\n", "- &a# [*a^]\n", 40, "", "limit of 32 levels");
	expect_refusal_of_repeats("- &a0 x\n", "- &a# [*a^, *a^, *a^, *a^]\n", 20, "",
				  "limit of 1000000 keys and values");
	expect_refusal_of_repeats("", "%TAG !t#! x\n", 100000, "---", "limit of 16 %TAG");
	expect_refusal_of_repeats("group: ", "x", 5000, "", "limit of 4095 bytes");
	expect_refusal_of_repeats("interfaces: [", "eth#,", 65, "]", "limit of 64 items");
}

static void write_file(const char *path, const char *text)
{
	FILE *file = fopen(path, "we");

	assert_non_null(file);
	fputs(text, file);
	fclose(file);
}

static uint64_t key_of(const char *secret)
{
	struct config *config;
	struct error error;
	uint64_t key;

	write_file("etc/key", secret);
	config = config_load("etc/ringlb.yaml", &error);
	assert_non_null(config);
	assert_int_equal(config->hash_key_file[0], '/');
	key = config->hash_key;
	config_free(config);
	return key;
}

static void expect_load_failure(const char *path, const char *message)
{
	struct error error;

	assert_null(config_load(path, &error));
	expect_text(error.text, message);
}

static void files_on_disk(void **state)
{
	char directory[] = "/tmp/ringlb-config-XXXXXX";
	const char *const path = "etc/ringlb.yaml";

	(void)state;
	assert_non_null(mkdtemp(directory));
	assert_int_equal(chdir(directory) || mkdir("etc", 0700), 0);
	expect_load_failure(path, "cannot read etc/ringlb.yaml: No such file");
	expect_load_failure("etc", "cannot read etc: Is a directory");

	write_file(path, "");
	expect_load_failure(path, "etc/ringlb.yaml is empty");
	write_file(path, " \r\n");
	expect_load_failure(path, "etc/ringlb.yaml is empty");

	write_file(path, "\nhash-key-file: key\n");
	expect_load_failure(path, "etc/ringlb.yaml:2: hash-key-file: cannot read");
	/* XXH64 of "abc". Balancers of different releases must agree on it. */
	assert_int_equal(key_of("abc"), 0x44bc2cf5ad770999);
	assert_int_equal(key_of("abc\n"), key_of("abc"));
	assert_int_equal(key_of("abc\r\n"), key_of("abc"));
	assert_int_not_equal(key_of("abd"), key_of("abc"));
	write_file("etc/key", "\n");
	expect_load_failure(path, "is empty");

	assert_int_equal(truncate(path, MAX_CONFIG_BYTES + 1), 0);
	expect_load_failure(path, "larger than the limit of 16 MiB");
	assert_int_equal(unlink(path) || unlink("etc/key") || rmdir("etc") || rmdir(directory), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(spellings_read_alike),
		cmocka_unit_test(utf16_reads_alike),
		cmocka_unit_test(errors_name_the_line_and_the_cause),
		cmocka_unit_test(rules_across_settings),
		cmocka_unit_test(unusable_addresses_are_refused),
		cmocka_unit_test(awkward_text_stays_text),
		cmocka_unit_test(limits_are_reached_and_not_passed),
		cmocka_unit_test(runaway_documents_are_refused),
		cmocka_unit_test(files_on_disk),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
