// SPDX-License-Identifier: MIT
#include "daemon/ledger.h"

#include <stdlib.h>
#include <string.h>

#include <xxhash.h>

#include "base/clock.h"
#include "config/state.h"
#include "control/json.h"
#include "etcd/coding.h"

/* How long a balancer may be away and still learn of a cut. */
enum { CUT_MEMORY_MS = 24 * 3600 * 1000 };

static int parse(const json_t *document, struct ledger *ledger, struct error *error)
{
	const char *state = json_get_text(document, "state");
	const json_int_t format = json_get_number(document, "format");

	if (!format)
		return fail(error, "something else wrote them; delete the key, and a balancer "
				   "writes its own copy there");
	if (format != LEDGER_FORMAT)
		return fail(error, "they have format version %lld, and this ringlb reads only %d",
			    format, LEDGER_FORMAT);
	snprintf(ledger->author, sizeof(ledger->author), "%s", json_get_text(document, "author"));
	text_make_printable(ledger->author);
	json_object_update(ledger->cuts.keys, json_object_get(document, "cuts"));
	return state_parse(state, strlen(state), &ledger->changes, error);
}

const json_t *ledger_find(const json_t *entries, const char *key)
{
	json_t *wanted = etcd_key(key);
	const json_t *found = NULL;

	for (size_t i = 0; !found && i < json_array_size(entries); i++)
		if (json_equal(json_object_get(json_array_get(entries, i), "key"), wanted))
			found = json_array_get(entries, i);
	json_decref(wanted);
	return found;
}

static uint64_t digest_of(const json_t *entry)
{
	const char *value = json_get_text(entry, "value");

	return XXH64(value, strlen(value), (uint64_t)etcd_number(entry, "mod_revision"));
}

bool ledger_is(const struct ledger *ledger, const json_t *entry)
{
	return ledger->digest == digest_of(entry);
}

struct ledger ledger_read(const json_t *entry)
{
	struct ledger ledger = { .revision = etcd_number(entry, "mod_revision"),
				 .digest = digest_of(entry),
				 .changes = { config_new(), config_new() },
				 .cuts.keys = json_object() };
	json_t *document = entry ? etcd_value_of(entry) : NULL;
	struct error cause;

	if (entry && parse(document, &ledger, &cause))
		fail(&ledger.damage, "cannot read the fleet's changes in etcd: %s", cause.text);
	json_decref(document);
	return ledger;
}

void ledger_free(struct ledger *ledger)
{
	changes_free(&ledger->changes);
	selection_free(&ledger->cuts);
	*ledger = (struct ledger){ 0 };
}

/* A backend that is back in use must not be cut when it is next removed. */
static void forget_restored(struct selection *cuts, const struct config *config)
{
	for (size_t i = 0; i < config->service_count; i++) {
		const struct service *service = &config->services[i];

		for (size_t j = 0; j < service->backend_count; j++)
			selection_remove(cuts, service->name, service->backends[j].name,
					 &service->backends[j].address);
	}
}

static json_t *next_cuts(const struct ledger *ledger, const struct selection *added,
			 const struct config *config)
{
	struct selection cuts = { json_object() };
	const int64_t now = clock_unix_ms();
	const char *key;
	json_t *time;

	json_object_foreach(ledger->cuts.keys, key, time)
		if (json_integer_value(time) > now - CUT_MEMORY_MS)
			json_object_set(cuts.keys, key, time);
	forget_restored(&cuts, config);
	json_object_foreach(added ? added->keys : NULL, key, time)
		json_object_set_new(cuts.keys, key, json_integer(now));
	return cuts.keys;
}

json_t *ledger_next(const struct ledger *ledger, const struct changes *changes,
		    const struct config *config, const struct selection *cuts, const char *author,
		    struct error *error)
{
	char *state = state_format(changes->file, changes->effective);
	json_t *document = json_pack("{si so so ss}", "format", LEDGER_FORMAT, "author",
				     json_text("%s", author), "cuts",
				     next_cuts(ledger, cuts, config), "state", state);
	json_t *value = etcd_value(document);
	const bool fits = strlen(state) <= MAX_STATE_BYTES &&
			  json_string_length(value) <= ETCD_MAX_VALUE_LENGTH;

	json_decref(document);
	free(state);
	if (fits)
		return value;
	json_decref(value);
	fail(error,
	     "the fleet's changes would pass the limit of %d MiB, compressed; move them "
	     "into the file",
	     ETCD_MAX_VALUE_MIB);
	return NULL;
}

json_t *ledger_swap(const struct ledger *ledger, const char *key, json_t *value)
{
	return json_pack("{s[{so ss ss sI}] s[{s{so sO}}]}", "compare", "key", etcd_key(key),
			 "target", "MOD", "result", "EQUAL", "mod_revision",
			 (json_int_t)ledger->revision, "success", "request_put", "key",
			 etcd_key(key), "value", value);
}
