// SPDX-License-Identifier: MIT
/* What a fleet stores in etcd: changes that suit differing files, and the value that holds them. */
#include "config/fingerprint.h"
#include "config/shared.h"
#include "daemon/ledger.h"
#include "etcd/coding.h"

#include "config_helpers.h"

#define POOL(backends) WEB("backends: [" backends "]")
#define A "203.0.113.1, "
#define B "203.0.113.2, "
#define C "203.0.113.3, "
#define DRAINED_A "{address: 203.0.113.1, drain: true}, "
#define DRAINED_B "{address: 203.0.113.2, drain: true}, "
#define DRAINED_C "{address: 203.0.113.3, drain: true}, "

/* A command on a balancer with a new file, and what it gives on one that has the old. */
static const struct step {
	const char *old_file, *old_config, *new_file, *wanted, *result;
} steps[] = {
	/* The new file has dropped a drained backend, which must not come back. */
	{ POOL(A B), POOL(DRAINED_A B), POOL(B), POOL(DRAINED_B), POOL(DRAINED_A DRAINED_B) },
	/* Nor one that a command removed. */
	{ POOL(A B), POOL(B), POOL(B), POOL(DRAINED_B), POOL(DRAINED_B) },
	/* It has taken in a backend that a command added, which must not go. */
	{ POOL(A), POOL(A B), POOL(A B), POOL(DRAINED_A B), POOL(DRAINED_A B) },
	/* No command has touched the service yet. */
	{ POOL(A B), POOL(A B), POOL(A C), POOL(DRAINED_A DRAINED_C), POOL(DRAINED_A B) },
	/* The drain of a backend that only the new file has cannot be told against the old. */
	{ POOL(A B), POOL(DRAINED_A B), POOL(B C), POOL(B DRAINED_C), NULL },
};

static void expect_overlay(const struct changes *shared, const char *file_text, const char *text)
{
	struct config *file = parsed(file_text), *expected = parsed(text);
	struct config *config = shared_overlay(shared, file);

	expect_equal(config, expected);
	config_free(config);
	config_free(expected);
	config_free(file);
}

static void a_command_changes_nothing_else_for_another_file(void **state)
{
	(void)state;
	for (const struct step *step = steps; step < steps + ARRAY_SIZE(steps); step++) {
		struct changes old = { parsed(step->old_file), parsed(step->old_config) };
		struct changes new = { parsed(step->new_file), parsed(step->wanted) };
		struct changes shared = changes_between(old.file, old.effective), next;

		assert_true(shared_rests_on(&shared, old.file));
		assert_int_equal(shared_advance(&shared, new.file, new.effective, &next),
				 step->result != NULL);
		if (step->result) {
			expect_overlay(&next, step->new_file, step->wanted);
			expect_overlay(&next, step->old_file, step->result);
			changes_free(&next);
		}
		changes_free(&shared);
		changes_free(&new);
		changes_free(&old);
	}
}

#define PINNED(backends, pins) WEB("backends: [" backends "], pins: [" pins "]")
#define PIN(host) "{clients: 198.51.100." host ", backend: 203.0.113.1}, "

static uint32_t fingerprint_of(const char *text)
{
	struct config *config = parsed(text);
	const uint32_t fingerprint = service_fingerprint(config->services);

	config_free(config);
	return fingerprint;
}

static void a_fingerprint_ignores_order_alone(void **state)
{
	const uint32_t fingerprint = fingerprint_of(PINNED(A B, PIN("1") PIN("2")));

	(void)state;
	assert_int_equal(fingerprint_of(PINNED(B A, PIN("2") PIN("1"))), fingerprint);
	assert_int_not_equal(fingerprint_of(PINNED(A B, PIN("1") PIN("3"))), fingerprint);
	assert_int_not_equal(fingerprint_of(PINNED(A DRAINED_B, PIN("1") PIN("2"))), fingerprint);
}

/* Takes the value. */
static struct ledger ledger_of(json_t *value)
{
	json_t *entry = json_pack("{so ss}", "value", value, "mod_revision", "7");
	const struct ledger ledger = ledger_read(entry);

	json_decref(entry);
	return ledger;
}

static void the_most_backends_fit_in_etcd(void **state)
{
	struct changes changes = { config_new(), config_new() };
	struct ledger none = ledger_read(NULL), ledger;
	struct error error;

	(void)state;
	for (uint32_t i = 0; i < MAX_BACKENDS; i++) {
		const uint32_t address = htonl(0xc6120000 + i * 7 + 1);
		struct config *config = changes.effective;

		if (i % MAX_SERVICE_BACKENDS == 0) {
			struct service *service = config_add_service(config);

			snprintf(service->name, sizeof(service->name), "s%u", i);
			service->address = address_from_bytes(
				AF_INET,
				&(uint32_t){ htonl(0xc0000201 + i / MAX_SERVICE_BACKENDS) });
			service->ports = (struct port_range){ 80, 80 };
		}
		service_add_backend(&config->services[config->service_count - 1])->address =
			address_from_bytes(AF_INET, &address);
	}
	assert_int_equal(config_settle(changes.effective, &error), 0);
	ledger = ledger_of(ledger_next(&none, &changes, changes.effective, NULL, "a", &error));
	assert_string_equal(ledger.damage.text, "");
	assert_int_equal(ledger.revision, 7);
	expect_equal(ledger.changes.effective, changes.effective);
	ledger_free(&ledger);
	ledger_free(&none);
	changes_free(&changes);
}

static void a_later_format_is_named(void **state)
{
	json_t *document = json_pack("{si}", "format", LEDGER_FORMAT + 1);
	struct ledger ledger = ledger_of(etcd_value(document));

	(void)state;
	expect_text(ledger.damage.text, "format version 2, and this ringlb reads only 1");
	ledger_free(&ledger);
	json_decref(document);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_command_changes_nothing_else_for_another_file),
		cmocka_unit_test(a_fingerprint_ignores_order_alone),
		cmocka_unit_test(the_most_backends_fit_in_etcd),
		cmocka_unit_test(a_later_format_is_named),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
