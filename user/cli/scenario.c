// SPDX-License-Identifier: MIT
/* The pool is a service of the model, so names, weights and settings follow the file's rules. */
#include "cli/scenario.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "config/file.h"
#include "config/parse.h"

enum { DEFAULT_BACKENDS = 10, MAX_KEYS = 256 << 20 };

static const struct setting flags[] = {
	COMMAND_FLAG("backends", "N|NAME[=W],...", "the pool, in place of FILE (default 10)"),
	COMMAND_FLAG("join", "NAME[=W],...", "backends that join, with their weights"),
	COMMAND_FLAG("leave", "NAME,...", "backends that leave"),
	COMMAND_FLAG("reweight", "NAME=W,...", "backends whose weights change"),
	COMMAND_FLAG("vnodes", "N,...", "the ring's points per unit of weight; a row for each"),
	COMMAND_FLAG("balance", "FACTOR|off", "the ring's balance bound"),
	COMMAND_FLAG("affinity", "flow|client", "what a flow's slot is hashed from"),
	COMMAND_FLAG("keys", "N", "so many random flows, in place of one key in each slot"),
	COMMAND_FLAG("pcap", "FILE", "the flows of a pcap or pcapng file, likewise"),
};

const struct setting_table simulate_flags = { flags, ARRAY_SIZE(flags) };

typedef int item_reader(struct scenario *scenario, char *item, struct error *error);

static int read_list(struct scenario *scenario, const json_t *given, const char *flag,
		     item_reader *read_item, struct error *error)
{
	const char *text = json_get_text(given, flag);
	char *copy = memory_copy(text, strlen(text) + 1, 1);
	char *rest = json_object_get(given, flag) ? copy : NULL;
	int result = 0;

	while (rest && !result)
		result = read_item(scenario, strsep(&rest, ","), error);
	free(copy);
	return result ? fail_within(error, "--%s", flag) : 0;
}

/* NAME[=WEIGHT]. */
static int read_joiner(struct scenario *scenario, char *item, struct error *error)
{
	struct service *service = scenario->service;
	const char *name = strsep(&item, "=");
	struct backend *backend;

	if (!*name)
		return fail(error, "a backend needs a name");
	for (size_t i = 0; i < service->backend_count; i++)
		if (!strcmp(service->backends[i].name, name))
			return fail(error, "the pool has a backend %s already", name);
	if (service->backend_count == MAX_SERVICE_BACKENDS)
		return fail(error, "a pool has at most %d backends", MAX_SERVICE_BACKENDS);
	backend = service_add_backend(service);
	if (settings_set(&backend_settings, backend, "name", name, error))
		return -1;
	return item ? parse_number(item, 0, MAX_WEIGHT, &backend->weight, error) : 0;
}

static int read_leaver(struct scenario *scenario, char *item, struct error *error)
{
	struct backend *backend = service_find_backend(scenario->service, item, error);

	if (backend)
		backend->weight = 0;
	return backend ? 0 : -1;
}

static int read_reweight(struct scenario *scenario, char *item, struct error *error)
{
	struct backend *backend =
		service_find_backend(scenario->service, strsep(&item, "="), error);

	if (!backend)
		return -1;
	if (!item)
		return fail(error, "give the new weight, as in %s=2", backend->name);
	return parse_number(item, 0, MAX_WEIGHT, &backend->weight, error);
}

static int read_vnodes(struct scenario *scenario, char *item, struct error *error)
{
	if (scenario->vnodes_count == MAX_SWEEP)
		return fail(error, "give at most %d counts", MAX_SWEEP);
	return parse_quantity(item, 1, MAX_VNODES, &scenario->vnodes[scenario->vnodes_count++],
			      error);
}

static int make_pool(struct scenario *scenario, const json_t *given, struct error *error)
{
	const char *pool = json_get_text(given, "backends");
	uint32_t count = DEFAULT_BACKENDS;

	scenario->config = config_new();
	scenario->service = config_add_service(scenario->config);
	snprintf(scenario->service->name, NAME_SIZE, "simulated");
	if (pool[strspn(pool, "0123456789")])
		return read_list(scenario, given, "backends", read_joiner, error);
	if (*pool && parse_number(pool, 1, MAX_SERVICE_BACKENDS, &count, error))
		return fail_within(error, "--backends");
	for (uint32_t i = 1; i <= count; i++)
		snprintf(service_add_backend(scenario->service)->name, NAME_SIZE, "backend%u", i);
	return 0;
}

static int load_pool(struct scenario *scenario, const struct invocation *invocation,
		     struct error *error)
{
	const char *path = invocation->operands[0];
	struct config *config;

	if (json_object_get(invocation->settings, "backends"))
		return fail(error, "give the pool by FILE or by --backends, not both");
	config = scenario->config = config_load(path, error);
	if (!config)
		return -1;
	if (invocation->operand_count == 1 && config->service_count != 1)
		return fail(error, "%s has %zu services; name one after the file", path,
			    config->service_count);
	scenario->service = invocation->operand_count == 1
				    ? config->services
				    : config_find_service(config, invocation->operands[1], error);
	for (size_t i = 0; scenario->service && i < scenario->service->backend_count; i++)
		if (*scenario->service->backends[i].host)
			return fail(error, "%s is a DNS name, and `simulate` asks no resolver",
				    scenario->service->backends[i].host);
	return scenario->service ? 0 : -1;
}

/* Backups serve only when nobody else does. */
static int note_weights(const struct service *service, uint32_t *weights, const char *when,
			struct error *error)
{
	uint32_t total = 0;

	for (int backups = 0; backups <= 1 && !total; backups++) {
		for (size_t i = 0; i < service->backend_count; i++) {
			const struct backend *backend = &service->backends[i];

			weights[i] =
				!backend->drain && backend->backup == backups ? backend->weight : 0;
			total += weights[i];
		}
	}
	return total ? 0 : fail(error, "the pool has no backend with weight%s", when);
}

static int read_change(struct scenario *scenario, const json_t *given, struct error *error)
{
	if (note_weights(scenario->service, scenario->weights_before, "", error) ||
	    read_list(scenario, given, "leave", read_leaver, error) ||
	    read_list(scenario, given, "reweight", read_reweight, error) ||
	    read_list(scenario, given, "join", read_joiner, error))
		return -1;
	return note_weights(scenario->service, scenario->weights_after, " after the change", error);
}

static int read_settings(struct scenario *scenario, const json_t *given, struct error *error)
{
	static const char *const keys[] = { "balance", "affinity" };

	for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
		if (json_object_get(given, keys[i]) &&
		    settings_set(&service_settings, scenario->service, keys[i],
				 json_get_text(given, keys[i]), error))
			return -1;
	if (!json_object_get(given, "vnodes"))
		scenario->vnodes[scenario->vnodes_count++] = scenario->service->vnodes;
	return read_list(scenario, given, "vnodes", read_vnodes, error);
}

static int read_keys(struct scenario *scenario, const json_t *given, struct error *error)
{
	const char *path = json_string_value(json_object_get(given, "pcap"));
	const char *number = json_string_value(json_object_get(given, "keys"));
	uint32_t count;

	scenario->keys = keys_new(scenario->config, scenario->service);
	if (path && number)
		return fail(error, "give --keys or --pcap, not both");
	if (path)
		return keys_add_capture(scenario->keys, path, error);
	if (!number)
		keys_add_all(scenario->keys);
	else if (parse_quantity(number, 1, MAX_KEYS, &count, error))
		return fail_within(error, "--keys");
	else
		keys_add_random(scenario->keys, count);
	return 0;
}

struct scenario *scenario_read(const struct invocation *invocation, struct error *error)
{
	struct scenario *scenario = memory_zeroed(1, sizeof(*scenario));
	const json_t *given = invocation->settings;

	if ((invocation->operand_count ? load_pool(scenario, invocation, error)
				       : make_pool(scenario, given, error)) ||
	    read_change(scenario, given, error) || read_settings(scenario, given, error) ||
	    read_keys(scenario, given, error)) {
		scenario_free(scenario);
		return NULL;
	}
	return scenario;
}

void scenario_free(struct scenario *scenario)
{
	config_free(scenario->config);
	free(scenario->keys);
	free(scenario);
}
