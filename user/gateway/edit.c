// SPDX-License-Identifier: MIT
#include "gateway/edit.h"

#include <string.h>

#include "config/client_pins.h"
#include "config/hosts.h"
#include "config/match.h"
#include "config/parse.h"
#include "config/settings.h"
#include "config/suggest.h"
#include "config/validate.h"

static int add_service(struct config *config, const struct request *request, struct error *error)
{
	struct service *service;

	if (config_find_service(config, request->service, error))
		return fail(error, "service %s exists already; change it with `ringlb service set`",
			    request->service);
	service = config_add_service(config);
	if (settings_set(&service_settings, service, "name", request->service, error) ||
	    service_set_endpoint(request->endpoint, service, error))
		return -1;
	return json_apply_settings(&service_settings, service, request->settings, error);
}

static int set_service(struct config *config, const struct request *request, struct error *error)
{
	struct service *service = config_find_service(config, request->service, error);

	return service ? json_apply_settings(&service_settings, service, request->settings, error)
		       : -1;
}

static int remove_service(struct config *config, const struct edit *edit, struct error *error)
{
	const char *name = edit->request->service;
	struct service *service = config_find_service(config, name, error);
	bool known = service;

	REPORT_FOREACH(reported, backend, edit->report) {
		if (strcmp(reported->name, name) != 0)
			break;
		selection_add(edit->named, name, backend->name, &backend->address);
		known = true;
	}
	if (service)
		config_remove_service(config, service);
	return known ? 0 : -1;
}

static int add_backend(struct config *config, const struct request *request, struct error *error)
{
	struct service *service = config_find_service(config, request->service, error);
	struct backend *backend = service ? service_add_backend(service) : NULL;

	if (!backend || parse_backend_endpoint(request->endpoint, backend, error))
		return -1;
	return json_apply_settings(&backend_settings, backend, request->settings, error);
}

/* A DNS name stands for its members. */
static void select_backend(const struct edit *edit, const struct service *served,
			   const struct backend *backend)
{
	selection_add(edit->named, served->name, backend->name, &backend->address);
	for (size_t i = 0; *backend->host && i < served->backend_count; i++)
		if (!strcmp(served->backends[i].origin, backend->name))
			select_backend(edit, served, &served->backends[i]);
}

static int edit_backend(struct service *service, const struct service *served,
			struct backend *backend, const struct edit *edit, struct error *error)
{
	const struct request *request = edit->request;

	switch (request->kind) {
	case REQUEST_BACKEND_SET:
		return json_apply_settings(&backend_settings, backend, request->settings, error);
	case REQUEST_BACKEND_RESUME:
		backend->drain = false;
		backend->deadline = 0;
		if (backend->discovered)
			service_remove_backend(service, backend);
		return 0;
	case REQUEST_BACKEND_DRAIN:
		select_backend(edit, served, backend);
		backend->drain = true;
		if (request->deadline != NO_DEADLINE)
			backend->deadline = edit->now + request->deadline * 1000;
		return 0;
	default:
		select_backend(edit, served, backend);
		service_remove_backend(service, backend);
		return 0;
	}
}

/* A member of a DNS name is not in the config, so its drain is an entry of its own. */
static int edit_member(struct service *service, const struct service *served,
		       const struct backend *member, const struct edit *edit, struct error *error)
{
	const enum request_kind kind = edit->request->kind;
	const struct backend *origin = service_find_backend(service, member->origin, error);
	struct backend *mark = NULL;

	if (kind != REQUEST_BACKEND_DRAIN &&
	    (kind != REQUEST_BACKEND_RESUME || (origin && origin->drain)))
		return fail(error, "backend %s/%s comes from DNS; name %s instead%s", service->name,
			    member->name, member->origin,
			    kind == REQUEST_BACKEND_RESUME ? ", which is drained as a whole"
							   : ", or drain this one");
	for (size_t i = 0; i < service->backend_count; i++)
		if (!backends_of(service).by_endpoint(&service->backends[i], member))
			mark = &service->backends[i];
	if (!mark) {
		mark = service_add_backend(service);
		memcpy(mark->name, member->name, sizeof(mark->name));
		mark->address = member->address;
		mark->port = member->port;
		mark->discovered = true;
	}
	return edit_backend(service, served, mark, edit, error);
}

/* Returns 1 if the service has a backend or a member that goes by this word, and 0 if not. */
static int edit_in_service(struct service *service, const struct service *served,
			   const struct edit *edit, const char *word, struct error *error)
{
	struct backend *backend;

	if (service_has_backend(served, word)) {
		backend = service_find_backend(served, word, error);
		if (!backend)
			return -1;
		if (*backend->origin)
			return edit_member(service, served, backend, edit, error) ?: 1;
	}
	if (!service_has_backend(service, word))
		return 0;
	backend = service_find_backend(service, word, error);
	return backend ? edit_backend(service, served, backend, edit, error) ?: 1 : -1;
}

/* Selects the removed backends that go by this name or address. Returns how many there are. */
static size_t select_removed(const struct edit *edit, const char *word)
{
	const char *wanted = edit->request->service;
	struct ip_address address;
	struct error ignored;
	size_t count = 0;
	uint16_t port;
	const bool is_address = !parse_endpoint(word, &address, &port, &ignored);

	REPORT_FOREACH(service, backend, edit->report) {
		if (wanted && strcmp(service->name, wanted) != 0)
			break;
		if (backend->backend)
			continue;
		if (!strcmp(backend->name, word) ||
		    (is_address && address_equal(&address, &backend->address) &&
		     (!port || port == (backend->port ?: service->ports.first)))) {
			selection_add(edit->named, service->name, backend->name, &backend->address);
			count++;
		}
	}
	return count;
}

static int fail_unknown(const struct config *config, const char *service_name, const char *word,
			struct error *error)
{
	const struct service *service;

	if (!service_name)
		return fail(error, "no service has a backend '%.64s'", word);
	service = config_find_service(config, service_name, error);
	if (service)
		service_find_backend(service, word, error);
	return -1;
}

/* Edits the backend that goes by this word, in the request's service or in all that have one. */
static int edit_by_word(struct config *config, const struct edit *edit, const char *word,
			struct error *error)
{
	const char *wanted = edit->request->service;
	bool found = edit->request->kind == REQUEST_BACKEND_REMOVE && select_removed(edit, word);

	for (size_t i = 0; i < config->service_count; i++) {
		struct service *service = &config->services[i];
		int result;

		if (wanted && strcmp(service->name, wanted) != 0)
			continue;
		result = edit_in_service(service, &edit->served->services[i], edit, word, error);
		if (result < 0)
			return -1;
		found |= result;
	}
	return found ? 0 : fail_unknown(config, wanted, word, error);
}

/* Edits the backends of this zone, in the request's service or in all. */
static int edit_by_zone(struct config *config, const struct edit *edit, const char *zone,
			struct error *error)
{
	const char *wanted = edit->request->service;
	struct suggestion suggestion = { .typed = zone };
	bool found = false;

	if (wanted && !config_find_service(config, wanted, error))
		return -1;
	for (size_t i = 0; i < config->service_count; i++) {
		struct service *service = &config->services[i];

		for (size_t j = 0; j < service->backend_count; j++) {
			struct backend *backend = &service->backends[j];

			if ((wanted && strcmp(service->name, wanted) != 0) || !*backend->zone)
				continue;
			suggestion_offer(&suggestion, backend->zone);
			if (!strcmp(backend->zone, zone))
				found = !edit_backend(service, &edit->served->services[i], backend,
						      edit, error);
		}
	}
	return found ? 0 : suggestion_fail(&suggestion, "zone", error);
}

static int edit_backends(struct config *config, const struct edit *edit, struct error *error)
{
	const char *zone = request_zone(edit->request);
	const json_t *word;
	size_t i;

	if (zone && edit_by_zone(config, edit, zone, error))
		return -1;
	json_array_foreach(edit->request->backends, i, word)
		if (edit_by_word(config, edit, json_string_value(word), error))
			return -1;
	return 0;
}

static int apply(struct config *config, const struct edit *edit, struct error *error)
{
	switch (edit->request->kind) {
	case REQUEST_SERVICE_ADD:
		return add_service(config, edit->request, error);
	case REQUEST_SERVICE_SET:
		return set_service(config, edit->request, error);
	case REQUEST_SERVICE_REMOVE:
		return remove_service(config, edit, error);
	case REQUEST_BACKEND_ADD:
		return add_backend(config, edit->request, error);
	case REQUEST_BACKEND_SET:
	case REQUEST_BACKEND_DRAIN:
	case REQUEST_BACKEND_RESUME:
	case REQUEST_BACKEND_REMOVE:
		return edit_backends(config, edit, error);
	case REQUEST_PIN_ADD:
	case REQUEST_PIN_REMOVE:
	case REQUEST_REBALANCE:
		return edit_pins(config, edit, error);
	default:
		return fail(error, "this command edits nothing");
	}
}

/* Only removing a service moves others in the array, and that touches no backend of theirs. */
static void keep_pins_with_backends(struct config *config, const struct config *before)
{
	if (config->service_count != before->service_count)
		return;
	for (size_t i = 0; i < config->service_count; i++) {
		if (!config->services[i].pin_count)
			continue;
		service_name_backends(&config->services[i]);
		client_pins_follow(&config->services[i], &before->services[i]);
	}
}

struct config *edit_config(const struct config *config, const struct edit *edit,
			   struct error *error)
{
	struct config *copy = config_copy(config);
	const int result = apply(copy, edit, error);

	if (!result)
		keep_pins_with_backends(copy, config);
	if (result || config_settle(copy, error)) {
		config_free(copy);
		return NULL;
	}
	return copy;
}
