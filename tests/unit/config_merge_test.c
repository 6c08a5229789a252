// SPDX-License-Identifier: MIT
/* Changes made by command: merged with a new file, put into words, and stored. */
#include "config_helpers.h"

#define A(rest) "{name: a, address: 203.0.113.1, " rest "},"
#define B(rest) "{name: b, address: 203.0.113.2, " rest "},"
#define POOL(backends) "backends: [" backends "]"
#define WITH(backends) WEB(POOL(backends))
#define NONE "services:\n"
#define DRAIN "drain: true"
#define UNTIL DRAIN ", deadline: '2030-01-01T00:00:00Z'"

static const struct merge_case {
	const char *title, *old_file, *effective, *new_file, *expected;
	const char *dropped; /* part of the first line; NULL: no line */
} merge_cases[] = {
	{ "a drain survives an unrelated edit", WITH(A("")), WITH(A(UNTIL)),
	  WITH(A("weight: 3") B("")), WITH(A("weight: 3, " UNTIL) B("")), NULL },
	{ "an edit to the same setting wins", WITH(A("")), WITH(A("weight: 5, zone: z")),
	  WITH(A("weight: 3")), WITH(A("weight: 3, zone: z")),
	  "backend web/a: weight 5 (file: 3)" },
	{ "the file catches up with a command", WITH(A("")), WITH(A("weight: 5")),
	  WITH(A("weight: 5")), WITH(A("weight: 5")), NULL },
	{ "the file ends a drain, and its deadline with it", WITH(A(DRAIN)), WITH(A(UNTIL)),
	  WITH(A("")), WITH(A("")), NULL },
	{ "a resume survives", WITH(A(UNTIL)), WITH(A("")), WITH(A(UNTIL) B("")), WITH(A("") B("")),
	  NULL },
	{ "a drain survives being written into the file", WITH(""), WITH(A(UNTIL)), WITH(A("")),
	  WITH(A(UNTIL)), NULL },
	{ "also under another name", WITH(""), WITH("{address: 203.0.113.1, " DRAIN "}"),
	  WITH(A("")), WITH(A(DRAIN)), "name 203.0.113.1 (file: a)" },
	{ "also with its whole service", NONE, WITH(A(DRAIN) B("")), WITH(A("")),
	  WITH(A(DRAIN) B("")), NULL },
	{ "a drain survives a change of default name", WITH("203.0.113.1"),
	  WITH("{address: 203.0.113.1, " DRAIN "}"), WITH("203.0.113.1:81, 203.0.113.1"),
	  WITH("203.0.113.1:81, {address: 203.0.113.1, " DRAIN "}"), NULL },
	{ "a drain survives the renaming of its service", WITH(A("")), WITH(A(DRAIN)),
	  NONE SERVICE("www", "80", POOL(A(""))), NONE SERVICE("www", "80", POOL(A(DRAIN))), NULL },
	{ "a removed backend stays away", WITH(A("") B("")), WITH(B("")),
	  WITH(A("") B("weight: 2")), WITH(B("weight: 2")), NULL },
	{ "until its entry is edited", WITH(A("")), WITH(""), WITH(A("weight: 2")),
	  WITH(A("weight: 2")), "backend web/a: its removal" },
	{ "a removed service stays away", WITH(A("")), NONE, WITH(A("")) SERVICE("x", "1", ""),
	  NONE SERVICE("x", "1", ""), NULL },
	{ "until its entry is edited", WITH(A("")), NONE, WITH(B("")), WITH(B("")),
	  "service web: its removal" },
	{ "the file removes a changed backend", WITH(A("")), WITH(A(DRAIN)), WITH(""), WITH(""),
	  "the file no longer has it" },
	{ "the file removes a changed service", WITH(""), WITH(A("")), NONE, NONE,
	  "the file no longer has it" },
	{ "a new mode costs only the backend that cannot follow", WITH(""),
	  WITH(A("port: 81") B("")), WEB("mode: dsr"), WEB("mode: dsr, " POOL(B(""))),
	  "backend web/a: its addition (mode dsr cannot change port" },
	{ "or only its settings, and not its drain", WITH(A("")), WITH(A("port: 81, " DRAIN)),
	  WEB("mode: dsr, " POOL(A(""))), WEB("mode: dsr, " POOL(A(DRAIN))),
	  "backend web/a: its settings" },
	{ "a service's settings give way, and its backends stay", WEB("mode: dsr"),
	  WEB("mode: dsr, stateless: true, " POOL(A(""))), WITH(""), WITH(A("")),
	  "service web: its settings (service web: mode nat cannot be stateless" },
	{ "the file takes an added backend's name", WITH(A("")), WITH(A("") B("")),
	  WITH("{name: b, address: 203.0.113.1}"), WITH("{name: b, address: 203.0.113.1}"),
	  "backend web/b: its addition" },
	{ "a drain stays with the machine when names shift", WITH(A("") B("")),
	  WITH(A(DRAIN) B("")),
	  WITH("{name: b, address: 203.0.113.1}, {name: a, address: 203.0.113.2}"),
	  WITH("{name: b, address: 203.0.113.1, " DRAIN "}, {name: a, address: 203.0.113.2}"),
	  NULL },
	{ "and with the name when the machine moves", WITH(A("")), WITH(A(DRAIN)),
	  WITH(A("port: 81")), WITH(A("port: 81, " DRAIN)), NULL },
	{ "an added service overlaps a new one", NONE,
	  NONE SERVICE("x", "80-90", "check: none") SERVICE("y", "1", ""),
	  NONE SERVICE("z", "85-95", "check: none"),
	  NONE SERVICE("z", "85-95", "check: none") SERVICE("y", "1", ""),
	  "service x: its addition" },
	{ "a new service inherits no stranger's backends", NONE,
	  NONE SERVICE("x", "80", POOL(A(""))), WITH(B("")), WITH(B("")), "replaces service 'x'" },
	{ "services that swapped ports stay swapped",
	  NONE SERVICE("x", "1", "") SERVICE("y", "2", ""),
	  NONE SERVICE("x", "2", "") SERVICE("y", "1", ""),
	  NONE SERVICE("x", "1", "") SERVICE("y", "2", "mode: dsr"),
	  NONE SERVICE("x", "2", "") SERVICE("y", "1", "mode: dsr"), NULL },
	{ "a backend keeps a port that its service had for a while", WITH(A("port: 81")),
	  NONE SERVICE("web", "81", POOL(A(""))), NONE SERVICE("web", "82", POOL(A("port: 81"))),
	  NONE SERVICE("web", "82", POOL(A("port: 81"))), "port 81 (file: 82)" },
	{ "the gateway's settings are the file's", WITH(""), WITH(A("")), "flows: 2m\n" WITH(""),
	  "flows: 2m\n" WITH(A("")), NULL },
};

/* Merges directly and by way of the stored state, which must agree. */
static struct config *merged(const struct config *old_file, const struct config *effective,
			     const struct config *new_file, struct remarks *dropped)
{
	struct config *result = config_merge(old_file, effective, new_file, dropped), *restored;
	char *text = state_format(old_file, effective);
	struct remarks again = { 0 };
	struct error error;

	restored = state_restore(text, strlen(text), new_file, &again, &error);
	assert_non_null(restored);
	expect_equal(restored, result);
	assert_int_equal(again.count, dropped->count);
	remarks_free(&again);
	config_free(restored);
	free(text);
	return result;
}

static void merge_examples(void **state)
{
	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(merge_cases); i++) {
		const struct merge_case *c = &merge_cases[i];
		struct config *configs[5] = { parsed(c->old_file), parsed(c->effective),
					      parsed(c->new_file), parsed(c->expected) };
		struct remarks dropped = { 0 };

		configs[4] = merged(configs[0], configs[1], configs[2], &dropped);
		if (!config_equal(configs[4], configs[3]) || !c->dropped != !dropped.count)
			FAIL_TEST("%s:\n%sdropped: %s\n", c->title, config_format(configs[4]),
				  dropped.count ? dropped.lines[0] : "nothing");
		if (c->dropped)
			expect_text(dropped.lines[0], c->dropped);
		remarks_free(&dropped);
		for (size_t j = 0; j < ARRAY_SIZE(configs); j++)
			config_free(configs[j]);
	}
}

static void add_services(struct config *config, uint16_t first, uint16_t last)
{
	struct error error;

	for (uint16_t port = first; port <= last; port++) {
		struct service *service = config_add_service(config);

		snprintf(service->name, sizeof(service->name), "s%u", port);
		address_parse("192.0.2.1", &service->address);
		service->ports = (struct port_range){ port, port };
	}
	assert_int_equal(config_settle(config, &error), 0);
}

static void a_merge_stays_within_the_limits(void **state)
{
	struct config *old_file = config_new(), *effective = config_new(), *new_file = config_new();
	struct remarks dropped = { 0 };
	struct config *result;

	(void)state;
	add_services(effective, 2000, 2002);
	add_services(new_file, 1, MAX_SERVICES - 1);
	result = merged(old_file, effective, new_file, &dropped);
	add_services(new_file, 2000, 2000);
	expect_equal(result, new_file);
	assert_int_equal(dropped.count, 2);
	expect_text(dropped.lines[0], "limit of 1024 services");
	remarks_free(&dropped);
	config_free(result);
	config_free(old_file);
	config_free(effective);
	config_free(new_file);
}

static void differences_in_words(void **state)
{
	static const char *const expected[] = {
		"service web: deny 198.51.100.1/32 and 1 more (file: none)",
		"backend web/a: weight 5 (file: 1)",
		"backend web/203.0.113.3: added by command",
		"backend web/b: removed by command",
		"service y: added by command",
		"service x: removed by command",
	};
	struct config *file = parsed(WITH(A("") B("")) SERVICE("x", "1", ""));
	struct config *effective = parsed(WEB("deny: [198.51.100.1, 198.51.100.2], " POOL(
		A("weight: 5") "203.0.113.3")) SERVICE("y", "2", ""));
	struct remarks changes = { 0 };

	(void)state;
	config_diff(file, effective, &changes);
	assert_int_equal(changes.count, ARRAY_SIZE(expected));
	for (size_t i = 0; i < ARRAY_SIZE(expected); i++)
		assert_string_equal(changes.lines[i], expected[i]);
	remarks_free(&changes);
	config_free(file);
	config_free(effective);
}

static void a_step_in_words(void **state)
{
	struct config *before = parsed(WITH(A("")));
	struct config *after = parsed("flows: 2k\ntimeouts: {udp: 5}\n" WITH(""));
	struct remarks lines = { 0 };

	(void)state;
	after->hash_key = 1;
	config_changes(before, after, &lines);
	assert_int_equal(lines.count, 4);
	assert_string_equal(lines.lines[0], "gateway: flows 2048 (was 1048576)");
	assert_string_equal(lines.lines[1], "gateway: a new hash key");
	assert_string_equal(lines.lines[2], "timeouts: udp 5s (was 2m)");
	assert_string_equal(lines.lines[3], "backend web/a: removed");
	remarks_free(&lines);
	config_free(before);
	config_free(after);
}

static void damage_to_the_state_is_noticed(void **state)
{
	struct config *file = parsed(WITH(A("")) SERVICE("untouched", "1", ""));
	struct config *effective = parsed(WITH(A(DRAIN)) SERVICE("untouched", "1", ""));
	char *text = state_format(file, effective);
	const size_t size = strlen(text), version = strlen("format: ");
	struct remarks dropped = { 0 };
	struct error error;

	(void)state;
	assert_null(strstr(text, "untouched"));
	for (size_t i = 0; i < size; i++) {
		assert_null(state_restore(text, i, file, &dropped, &error));
		expect_text(error.text, "damaged");
		text[i] ^= 2;
		assert_null(state_restore(text, size, file, &dropped, &error));
		expect_text(error.text, i == version ? "has format version 3" : "damaged");
		text[i] ^= 2;
	}
	free(text);
	config_free(file);
	config_free(effective);
}

/* Few names, addresses and ports, so that edits collide often. */
static const char *const service_edits[][2] = {
	{ "name", "x" },
	{ "name", "y" },
	{ "name", "z" },
	{ "port", "80" },
	{ "port", "81" },
	{ "port", "80-82" },
	{ "port", "81-83" },
	{ "check", "none" },
	{ "check-port", "80" },
	{ "mode", "nat" },
	{ "mode", "dsr" },
	{ "mode", "gue" },
	{ "stateless", "true" },
	{ "stateless", "false" },
	{ "snat", "all" },
	{ "snat", "none" },
	{ "snat-addresses", "203.0.113.8,203.0.113.9" },
	{ "snat-addresses", "" },
	{ "proxy-protocol", "true" },
	{ "proxy-protocol", "false" },
	{ "protocol", "udp" },
	{ "balance", "off" },
	{ "allow", "198.51.100.0/24" },
	{ "allow", "" },
	{ "address", "192.0.2.1" },
	{ "address", "2001:db8::1" },
};
static const char *const backend_edits[][2] = {
	{ "address", "203.0.113.1" },
	{ "address", "203.0.113.2" },
	{ "address", "203.0.113.3" },
	{ "address", "2001:db8::2" },
	{ "name", "a" },
	{ "name", "b" },
	{ "port", "80" },
	{ "port", "81" },
	{ "port", "" },
	{ "weight", "0" },
	{ "weight", "7" },
	{ "drain", "true" },
	{ "drain", "false" },
	{ "deadline", "2030-01-01T00:00:00Z" },
};

static void edit_among(const struct setting_table *table, void *object,
		       const char *const (*edits)[2], size_t count)
{
	const char *const *edit = edits[lrand48() % count];
	struct error error;

	assert_int_equal(settings_set(table, object, edit[0], edit[1], &error), 0);
}

static void edit_at_random(struct config *config)
{
	const long action = lrand48() % 16;
	struct service *service;
	struct backend *backend;

	if (!config->service_count || action < 2) {
		service = config_add_service(config);
		address_parse("192.0.2.1", &service->address);
		edit_among(&service_settings, service, service_edits, 3);
		edit_among(&service_settings, service, service_edits + 3, 4);
		return;
	}
	service = &config->services[lrand48() % config->service_count];
	backend = service->backend_count ? &service->backends[lrand48() % service->backend_count]
					 : NULL;
	if (action < 3)
		config_remove_service(config, service);
	else if (action < 7)
		edit_among(&service_settings, service, service_edits, ARRAY_SIZE(service_edits));
	else if (action < 10 || !backend)
		edit_among(&backend_settings, service_add_backend(service), backend_edits, 4);
	else if (action < 11)
		service_remove_backend(service, backend);
	else
		edit_among(&backend_settings, backend, backend_edits, ARRAY_SIZE(backend_edits));
}

/* As the daemon edits: a change that is refused leaves no trace. */
static struct config *edited(const struct config *original, int edits)
{
	struct config *config = config_copy(original);

	while (edits--) {
		struct config *trial = config_copy(config);
		struct error error;
		bool refused;

		edit_at_random(trial);
		refused = config_settle(trial, &error);
		config_free(refused ? trial : config);
		config = refused ? config : trial;
	}
	return config;
}

static void expect_merge(const struct config *old_file, const struct config *effective,
			 const struct config *new_file, const struct config *expected)
{
	struct remarks dropped = { 0 };
	struct config *result = merged(old_file, effective, new_file, &dropped);

	expect_equal(result, expected);
	if (dropped.count)
		FAIL_TEST("dropped: %s\n", dropped.lines[0]);
	config_free(result);
}

static void merge_properties(void **state)
{
	struct config *empty = config_new();
	int conflicts = 0;

	(void)state;
	for (long seed = 0; seed < 1000; seed++) {
		struct config *old_file, *effective, *new_file, *result;
		struct remarks remarks = { 0 };

		srand48(seed);
		old_file = edited(empty, 25);
		effective = edited(old_file, 1 + seed % 12);
		new_file = edited(old_file, 1 + seed % 11);

		expect_merge(old_file, effective, old_file, effective);
		expect_merge(old_file, old_file, new_file, new_file);
		expect_merge(old_file, effective, effective, effective);
		config_diff(old_file, effective, &remarks);
		assert_int_equal(!remarks.count, config_equal(old_file, effective));
		remarks_free(&remarks);

		result = merged(old_file, effective, new_file, &remarks);
		conflicts += remarks.count > 0;
		expect_round_trip(result);
		expect_merge(new_file, result, new_file, result);

		remarks_free(&remarks);
		config_free(result);
		config_free(old_file);
		config_free(effective);
		config_free(new_file);
	}
	assert_in_range(conflicts, 100, 900);
	config_free(empty);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(merge_examples),
		cmocka_unit_test(a_merge_stays_within_the_limits),
		cmocka_unit_test(differences_in_words),
		cmocka_unit_test(a_step_in_words),
		cmocka_unit_test(damage_to_the_state_is_noticed),
		cmocka_unit_test(merge_properties),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
