// SPDX-License-Identifier: MIT
/* `check`: the file's own rules, and the one thing that only the ring knows. */
#include <stdio.h>
#include <stdlib.h>

#include "base/memory.h"
#include "cli/cli.h"
#include "cli/print.h"
#include "config/file.h"
#include "discovery/expand.h"
#include "ring/ring.h"

/*
 * A backend whose fair part is this many slots, and which has this many points, goes without a
 * slot less than once in 10^12, so a ring of such backends is not worth the time to build.
 */
enum { AMPLE = 32 };

/* The backups never share a ring with the others. */
static uint32_t ring_weight(const struct backend *backend, bool backups)
{
	return backend->drain || backend->backup != backups ? 0 : backend->weight;
}

static bool may_starve(const struct service *service, bool backups)
{
	uint64_t total = 0, least = MAX_WEIGHT;

	for (size_t i = 0; i < service->backend_count; i++) {
		const uint32_t weight = ring_weight(&service->backends[i], backups);

		total += weight;
		if (weight && weight < least)
			least = weight;
	}
	return least * RING_SLOTS < AMPLE * total || (total && least * service->vnodes < AMPLE);
}

static void find_starved(const struct config *config, const struct service *service, bool backups,
			 json_t *warnings)
{
	const size_t count = service->backend_count;
	struct ring_member *members = memory_zeroed(count, sizeof(*members));
	uint16_t *owners = memory_zeroed(RING_SLOTS, sizeof(*owners));
	bool *owns = memory_zeroed(count, sizeof(*owns));
	const struct ring_spec spec = { members, count, service->vnodes, service->balance,
					config->hash_key };

	for (size_t i = 0; i < count; i++)
		members[i] = (struct ring_member){ .name = service->backends[i].name,
						   .weight = ring_weight(&service->backends[i],
									 backups) };
	ring_build(&spec, owners);
	for (size_t slot = 0; slot < RING_SLOTS; slot++)
		if (owners[slot] != RING_NOBODY)
			owns[owners[slot]] = true;
	for (size_t i = 0; i < count; i++)
		if (members[i].weight && !owns[i])
			json_array_append_new(warnings,
					      json_text("backend %s/%s is too light to own a slot, "
							"and would get no flows; raise its weight",
							service->name, members[i].name));
	free(members);
	free(owners);
	free(owns);
}

int command_check(const struct invocation *invocation, struct error *error)
{
	struct config *config = config_load(invocation->operands[0], error);
	json_t *warnings, *reply;
	size_t backends = 0;

	if (!config)
		return -1;
	warnings = json_array();
	for (size_t i = 0; i < config->service_count; i++)
		backends += config->services[i].backend_count;
	config_drop_names(config);
	for (size_t i = 0; i < config->service_count; i++)
		for (int backups = 0; backups <= 1; backups++)
			if (may_starve(&config->services[i], backups))
				find_starved(config, &config->services[i], backups, warnings);
	reply = json_pack("{sb sI sI so}", "ok", true, "services",
			  (json_int_t)config->service_count, "backends", (json_int_t)backends,
			  "warnings", warnings);
	if (invocation->options[OPTION_JSON]) {
		print_json(reply);
	} else {
		print_lines("warning: ", warnings);
		printf("ok: %zu service%s, %zu backend%s\n", config->service_count,
		       config->service_count == 1 ? "" : "s", backends, backends == 1 ? "" : "s");
	}
	json_decref(reply);
	config_free(config);
	return 0;
}
