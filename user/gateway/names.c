// SPDX-License-Identifier: MIT
#include "gateway/names.h"

#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "control/json.h"

#define ANSWERS_FILE "dns.json"

static int judge(void *gateway, const struct config *config, struct error *error)
{
	return gateway_validate(gateway, config, error);
}

void names_recall(struct gateway *gateway, const struct config *config)
{
	struct error error;
	char *text;

	pools_follow(gateway->pools, config, false);
	if (store_read(gateway->store, ANSWERS_FILE, &text, &error) ||
	    (text && pools_recall(gateway->pools, text, &error)))
		log_line("the stored DNS answers are lost: " ANSWERS_FILE ": %s", error.text);
	free(text);
	pools_take_offers(gateway->pools, config, judge, gateway);
}

static void store_answers(struct gateway *gateway)
{
	char *text = pools_format(gateway->pools), *stored;
	struct error error;
	int result = store_read(gateway->store, ANSWERS_FILE, &stored, &error);

	if (result || strcmp(text, stored ?: "[]") != 0)
		result = store_write(gateway->store, ANSWERS_FILE, text, &error);
	if (result)
		fail_within(&error, "a restart would lose the DNS answers");
	gateway_note_chore(gateway, CHORE_STORE_ANSWERS, result, &error);
	free(stored);
	free(text);
}

void names_follow(struct gateway *gateway, bool reloaded)
{
	pools_follow(gateway->pools, gateway->config, reloaded);
	store_answers(gateway);
}

void names_take_answers(struct gateway *gateway)
{
	struct remarks lines = { 0 };
	struct config *before;
	struct error error;
	int result;

	if (*gateway->faults[CHORE_STORE_ANSWERS].text)
		store_answers(gateway);
	if (!pools_take_offers(gateway->pools, gateway->config, judge, gateway) &&
	    !*gateway->faults[CHORE_SERVE_ANSWERS].text)
		return;
	before = config_copy(gateway->served);
	result = gateway_commit(gateway, gateway->file, config_copy(gateway->config), &error);
	gateway_note_chore(gateway, CHORE_SERVE_ANSWERS, result, &error);
	config_changes(before, gateway->served, &lines);
	for (size_t i = 0; i < lines.count; i++)
		log_line("%s [dns]", lines.lines[i]);
	remarks_free(&lines);
	config_free(before);
}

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
