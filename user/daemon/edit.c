// SPDX-License-Identifier: MIT
#include "daemon/edit.h"

#include <string.h>

#include "config/parse.h"
#include "config/settings.h"
#include "config/suggest.h"
#include "config/validate.h"

static int apply_settings(const struct setting_table *table, void *object,
			  const struct request *request, struct error *error)
{
	const json_t *value;
	const char *key;

	json_object_foreach(request->settings, key, value)
		if (settings_set(table, object, key, json_string_value(value), error))
			return -1;
	return 0;
}

static int add_service(struct config *config, const struct request *request, struct error *error)
{
	struct service *service;

	if (config_find_service(config, request->service, error))
		return fail(error, "service %s exists already; change it with `ringlb service set`",
			    request->service);
	service = config_add_service(config);
	if (settings_set(&service_settings, service, "name", request->service, error) ||
	    parse_service_endpoint(request->endpoint, service, error))
		return -1;
	return apply_settings(&service_settings, service, request, error);
}

static int set_service(struct config *config, const struct request *request, struct error *error)
{
	struct service *service = config_find_service(config, request->service, error);

	return service ? apply_settings(&service_settings, service, request, error) : -1;
}

static int remove_service(struct config *config, const struct edit *edit, struct error *error)
{
	const char *name = edit->request->service;
	struct service *service = config_find_service(config, name, error);
	bool known = service;

	REPORT_FOREACH(reported, backend, edit->report)
	{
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

	if (!backend || parse_endpoint(request->endpoint, &backend->address, &backend->port, error))
		return -1;
	return apply_settings(&backend_settings, backend, request, error);
}

static int edit_backend(struct service *service, struct backend *backend, const struct edit *edit,
			struct error *error)
{
	const struct request *request = edit->request;

	switch (request->kind) {
	case REQUEST_BACKEND_SET:
		return apply_settings(&backend_settings, backend, request, error);
	case REQUEST_BACKEND_RESUME:
		backend->drain = false;
		backend->deadline = 0;
		return 0;
	case REQUEST_BACKEND_DRAIN:
		selection_add(edit->named, service->name, backend->name, &backend->address);
		backend->drain = true;
		if (request->deadline != NO_DEADLINE)
			backend->deadline = edit->now + request->deadline * 1000;
		return 0;
	default:
		selection_add(edit->named, service->name, backend->name, &backend->address);
		service_remove_backend(service, backend);
		return 0;
	}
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

	REPORT_FOREACH(service, backend, edit->report)
	{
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
		struct backend *backend;

		if ((wanted && strcmp(service->name, wanted) != 0) ||
		    !service_has_backend(service, word))
			continue;
		backend = service_find_backend(service, word, error);
		if (!backend || edit_backend(service, backend, edit, error))
			return -1;
		found = true;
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
				found = !edit_backend(service, backend, edit, error);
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
	default:
		return fail(error, "this command edits nothing");
	}
}

struct config *edit_config(const struct config *config, const struct edit *edit,
			   struct error *error)
{
	struct config *copy = config_copy(config);

	if (apply(copy, edit, error) || config_settle(copy, error)) {
		config_free(copy);
		return NULL;
	}
	return copy;
}
