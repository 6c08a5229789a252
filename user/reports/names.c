// SPDX-License-Identifier: MIT
#include "reports/names.h"

#include <string.h>

#include "control/json.h"

static size_t count_members(const struct service *served, const struct backend *entry)
{
	size_t count = 0;

	for (size_t i = 0; i < served->backend_count; i++)
		count += !strcmp(served->backends[i].origin, entry->name);
	return count;
}

/* The names of the config's service at this position. */
static json_t *names_json(const struct gateway *gateway, size_t position)
{
	const struct service *service = &gateway->config->services[position];
	json_t *names = json_array();

	for (size_t i = 0; i < service->backend_count; i++) {
		const struct backend *entry = &service->backends[i];
		const struct pool *pool = pools_find(gateway->pools, service->name, entry->host);

		if (!pool)
			continue;
		json_array_append_new(
			names, json_pack("{ss ss sI sb ss*}", "name", entry->name, "dns",
					 entry->host, "backends",
					 (json_int_t)count_members(
						 &gateway->served->services[position], entry),
					 "drain", entry->drain, "problem",
					 *pool->trouble.text ? pool->trouble.text : NULL));
	}
	return names;
}

static json_t *trouble_text(const char *service, const json_t *name)
{
	return json_text("backend %s/%s %s: %s", service, json_get_text(name, "name"),
			 json_get_number(name, "backends") ? "keeps its last good pool"
							   : "has no addresses yet",
			 json_string_value(json_object_get(name, "problem"))
				 ?: "the resolver has not answered");
}

void names_add_status(const struct gateway *gateway, json_t *status)
{
	json_t *object, *name;
	size_t i, j;

	json_array_foreach(json_object_get(status, "services"), i, object) {
		const struct service *service;
		struct error unused;
		json_t *names;

		service = config_find_service(gateway->config, json_get_text(object, "name"),
					      &unused);
		if (!service || json_get_flag(object, "removed"))
			continue;
		names = names_json(gateway, service - gateway->config->services);
		json_array_foreach(names, j, name)
			if (json_object_get(name, "problem"))
				json_array_append_new(
					json_object_get(status, "problems"),
					json_pack("{ss ss so ss}", "check", "dns", "level",
						  finding_level_name(FINDING_FAILURE), "what",
						  trouble_text(service->name, name), "remedy", ""));
		json_object_set_new(object, "names", names);
	}
}

void names_add_notes(const struct gateway *gateway, json_t *notes)
{
	for (size_t i = 0; i < gateway->config->service_count; i++) {
		json_t *names = names_json(gateway, i), *name;
		size_t j;

		json_array_foreach(names, j, name)
			if (!json_get_number(name, "backends"))
				json_array_append_new(
					notes,
					trouble_text(gateway->config->services[i].name, name));
		json_decref(names);
	}
}

void names_note_unasked(const struct gateway *gateway, const struct config *config, json_t *notes)
{
	for (size_t i = 0; i < config->service_count; i++) {
		const struct service *service = &config->services[i];

		for (size_t j = 0; j < service->backend_count; j++) {
			const struct backend *entry = &service->backends[j];

			if (*entry->host && !pools_find(gateway->pools, service->name, entry->host))
				json_array_append_new(
					notes, json_text("a dry run does not resolve %s, so the "
							 "shares of %s leave out its addresses",
							 entry->host, service->name));
		}
	}
}
