// SPDX-License-Identifier: MIT
#include "control/protocol.h"

#include <string.h>

#include "config/model.h"

enum { NEEDS_SERVICE = 1, NEEDS_ENDPOINT = 2, NEEDS_BACKENDS = 4 };

static const struct {
	const char *name;
	unsigned int needs;
} kinds[REQUEST_KIND_COUNT] = {
	[REQUEST_STATUS] = { "status", 0 },
	[REQUEST_PROGRESS] = { "progress", 0 },
	[REQUEST_DOCTOR] = { "doctor", 0 },
	[REQUEST_CONFIG] = { "config", 0 },
	[REQUEST_FLEET] = { "fleet", 0 },
	[REQUEST_READY] = { "ready", 0 },
	[REQUEST_WITHDRAW] = { "withdraw", 0 },
	[REQUEST_ANNOUNCE] = { "announce", 0 },
	[REQUEST_FLOWS] = { "flows", 0 },
	[REQUEST_LOOKUP] = { "lookup", NEEDS_SERVICE | NEEDS_ENDPOINT },
	[REQUEST_RING] = { "ring", NEEDS_SERVICE },
	[REQUEST_EVENTS] = { "events", 0 },
	[REQUEST_CLIENTS] = { "clients", 0 },
	[REQUEST_PINS] = { "pin list", 0 },
	[REQUEST_RELOAD] = { "reload", 0 },
	[REQUEST_SERVICE_ADD] = { "service add", NEEDS_SERVICE | NEEDS_ENDPOINT },
	[REQUEST_SERVICE_SET] = { "service set", NEEDS_SERVICE },
	[REQUEST_SERVICE_REMOVE] = { "service remove", NEEDS_SERVICE },
	[REQUEST_BACKEND_ADD] = { "backend add", NEEDS_SERVICE | NEEDS_ENDPOINT },
	[REQUEST_BACKEND_SET] = { "backend set", NEEDS_BACKENDS },
	[REQUEST_BACKEND_DRAIN] = { "backend drain", NEEDS_BACKENDS },
	[REQUEST_BACKEND_RESUME] = { "backend resume", NEEDS_BACKENDS },
	[REQUEST_BACKEND_REMOVE] = { "backend remove", NEEDS_BACKENDS },
	[REQUEST_PIN_ADD] = { "pin add", NEEDS_SERVICE | NEEDS_ENDPOINT },
	[REQUEST_PIN_REMOVE] = { "pin remove", NEEDS_SERVICE | NEEDS_ENDPOINT },
	[REQUEST_REBALANCE] = { "rebalance", NEEDS_SERVICE },
};

bool request_changes_config(const struct request *request)
{
	return request->kind >= REQUEST_RELOAD;
}

const char *request_zone(const struct request *request)
{
	if (request->kind != REQUEST_BACKEND_DRAIN && request->kind != REQUEST_BACKEND_RESUME)
		return NULL;
	return json_string_value(json_object_get(request->settings, "zone"));
}

bool request_needs_endpoint(const struct request *request)
{
	return kinds[request->kind].needs & NEEDS_ENDPOINT;
}

bool request_removes(const struct request *request)
{
	return request->kind == REQUEST_SERVICE_REMOVE || request->kind == REQUEST_BACKEND_REMOVE;
}

json_t *request_to_json(const struct request *request)
{
	return json_pack("{ss ss* ss* sO* sO* sI sb sb sb}", "command", kinds[request->kind].name,
			 "service", request->service, "endpoint", request->endpoint, "backends",
			 request->backends, "settings", request->settings, "deadline",
			 request->deadline, "force", request->force, "reset", request->reset,
			 "dry_run", request->dry_run);
}

static bool is_array_of_texts(const json_t *array)
{
	const json_t *value;
	size_t i;

	json_array_foreach(array, i, value)
		if (!json_is_string(value))
			return false;
	return json_is_array(array);
}

static bool is_object_of_texts(json_t *object)
{
	const json_t *value;
	const char *key;

	json_object_foreach(object, key, value)
		if (!json_is_string(value))
			return false;
	return json_is_object(object);
}

static int check_operands(const struct request *request, struct error *error)
{
	const unsigned int needs = kinds[request->kind].needs;

	if (request->backends && !is_array_of_texts(request->backends))
		return fail(error, "bad request: backends must be an array of strings");
	if (request->settings && !is_object_of_texts(request->settings))
		return fail(error, "bad request: settings must be an object of strings");
	if ((needs & NEEDS_SERVICE) && !request->service)
		return fail(error, "bad request: it names no service");
	if (request_needs_endpoint(request) && !request->endpoint)
		return fail(error, "bad request: it has no endpoint");
	if ((needs & NEEDS_BACKENDS) && !json_array_size(request->backends) &&
	    !request_zone(request))
		return fail(error, "bad request: it names no backend");
	if ((needs & NEEDS_BACKENDS) && json_array_size(request->backends) > MAX_SERVICE_BACKENDS)
		return fail(error, "a command takes at most %d backends", MAX_SERVICE_BACKENDS);
	if (request->deadline < NO_DEADLINE || request->deadline > MAX_TIMEOUT_SECONDS)
		return fail(error, "a deadline is at most %dh away", MAX_TIMEOUT_SECONDS / 3600);
	return 0;
}

static int unpack(json_t *document, struct request *request, struct error *error)
{
	int force = 0, reset = 0, dry_run = 0;
	const char *command;
	json_error_t cause;

	*request = (struct request){ .deadline = NO_DEADLINE };
	if (json_unpack_ex(document, &cause, JSON_STRICT, "{ss s?s s?s s?o s?o s?I s?b s?b s?b}",
			   "command", &command, "service", &request->service, "endpoint",
			   &request->endpoint, "backends", &request->backends, "settings",
			   &request->settings, "deadline", &request->deadline, "force", &force,
			   "reset", &reset, "dry_run", &dry_run))
		return fail(error, "bad request: %s", cause.text);
	request->force = force;
	request->reset = reset;
	request->dry_run = dry_run;
	for (; request->kind < REQUEST_KIND_COUNT; request->kind++)
		if (!strcmp(command, kinds[request->kind].name))
			return check_operands(request, error);
	return fail(error, "the daemon has no command '%.64s'; restart it if ringlb was upgraded",
		    command);
}

json_t *request_parse(const char *line, size_t length, struct request *request, struct error *error)
{
	json_error_t cause;
	json_t *document = json_loadb(line, length, JSON_REJECT_DUPLICATES, &cause);

	if (!document) {
		fail(error, "bad request: %s", cause.text);
		return NULL;
	}
	if (unpack(document, request, error)) {
		json_decref(document);
		return NULL;
	}
	return document;
}

json_t *request_copy(const struct request *request, struct request *copy)
{
	json_t *document = request_to_json(request);
	struct error unused;

	unpack(document, copy, &unused);
	return document;
}
