// SPDX-License-Identifier: MIT
#include "config/model.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "config/hosts.h"
#include "config/match.h"
#include "config/parse.h"
#include "config/settings.h"
#include "config/suggest.h"

struct config *config_new(void)
{
	struct config *config = memory_zeroed(1, sizeof(*config));

	settings_init(&gateway_settings, config);
	settings_init(&timeout_settings, &config->timeouts);
	settings_init(&fleet_settings, &config->fleet);
	return config;
}

struct config *config_copy_gateway(const struct config *config)
{
	struct config *copy = memory_zeroed(1, sizeof(*copy));

	settings_copy(&gateway_settings, copy, config);
	copy->timeouts = config->timeouts;
	settings_copy(&fleet_settings, &copy->fleet, &config->fleet);
	copy->hash_key = config->hash_key;
	return copy;
}

struct config *config_copy(const struct config *config)
{
	struct config *copy = config_copy_gateway(config);

	for (size_t i = 0; i < config->service_count; i++)
		config_add_service_copy(copy, &config->services[i]);
	return copy;
}

struct config *config_share(const struct config *config)
{
	struct config *shared = (struct config *)config;

	shared->sharers++;
	return shared;
}

void service_clear(struct service *service)
{
	settings_free(&service_settings, service);
	free(service->backends);
	free(service->pins);
	*service = (struct service){ 0 };
}

void config_free(struct config *config)
{
	if (!config || config->sharers--)
		return;
	for (size_t i = 0; i < config->service_count; i++)
		service_clear(&config->services[i]);
	settings_free(&gateway_settings, config);
	settings_free(&fleet_settings, &config->fleet);
	free(config->services);
	free(config);
}

struct service *config_add_service(struct config *config)
{
	struct service *service = ARRAY_APPEND(config->services, config->service_count);

	settings_init(&service_settings, service);
	return service;
}

int service_set_endpoint(const char *text, struct service *service, struct error *error)
{
	const char *slash = strchrnul(text, '/'), *ports = NULL;
	struct service result = *service;
	char endpoint[2 * NAME_SIZE];

	snprintf(endpoint, sizeof(endpoint), "%.*s", (int)(slash - text), text);
	if (parse_address_and_rest(endpoint, &result.address, &ports, error))
		return -1;
	if (!ports)
		return fail(error, "'%.80s' has no port; write %s", text,
			    address_is_ipv4(&result.address) ? "ADDRESS:PORT" : "[ADDRESS]:PORT");
	if (parse_ports(ports, &result.ports, error) ||
	    (*slash && settings_set(&service_settings, &result, "protocol", slash + 1, error)))
		return -1;
	*service = result;
	return 0;
}

struct service *config_add_service_copy(struct config *config, const struct service *service)
{
	struct service copy = { .backend_count = service->backend_count };

	settings_copy(&service_settings, &copy, service);
	copy.backends = memory_copy(service->backends, copy.backend_count, sizeof(*copy.backends));
	copy.pin_count = service->pin_count;
	copy.pins = memory_copy(service->pins, copy.pin_count, sizeof(*copy.pins));
	return memcpy(ARRAY_APPEND(config->services, config->service_count), &copy, sizeof(copy));
}

void config_remove_service(struct config *config, struct service *service)
{
	const struct service *last = &config->services[--config->service_count];

	service_clear(service);
	memmove(service, service + 1, (last - service) * sizeof(*service));
}

struct backend *service_add_backend(struct service *service)
{
	struct backend *backend = ARRAY_APPEND(service->backends, service->backend_count);

	settings_init(&backend_settings, backend);
	return backend;
}

void service_remove_backend(struct service *service, struct backend *backend)
{
	const struct backend *last = &service->backends[--service->backend_count];

	memmove(backend, backend + 1, (last - backend) * sizeof(*backend));
}

struct service *config_find_service(const struct config *config, const char *name,
				    struct error *error)
{
	struct suggestion suggestion = { .typed = name };

	for (size_t i = 0; i < config->service_count; i++)
		if (!strcmp(config->services[i].name, name))
			return &config->services[i];
	for (size_t i = 0; i < config->service_count; i++)
		suggestion_offer(&suggestion, config->services[i].name);
	suggestion_fail(&suggestion, "service", error);
	return NULL;
}

uint16_t backend_port(const struct service *service, const struct backend *backend)
{
	if (backend->port || service->ports.first != service->ports.last)
		return backend->port;
	return service->ports.first;
}

/* Finds up to two backends that `text` may mean, and returns how many. */
static size_t find_candidates(const struct service *service, const char *text,
			      struct backend *found[2])
{
	struct backend like = { 0 };
	struct error unused;
	size_t count = 0;

	for (size_t i = 0; i < service->backend_count; i++) {
		if (!strcmp(service->backends[i].name, text)) {
			found[0] = &service->backends[i];
			return 1;
		}
	}
	if (parse_backend_endpoint(text, &like, &unused))
		return 0;
	for (size_t i = 0; i < service->backend_count && count < 2; i++) {
		struct backend *backend = &service->backends[i];

		if (!order_backends_by_address(backend, &like) &&
		    (!like.port || like.port == backend_port(service, backend)))
			found[count++] = backend;
	}
	return count;
}

bool service_has_backend(const struct service *service, const char *text)
{
	struct backend *found[2];

	return find_candidates(service, text, found);
}

struct backend *service_find_backend(const struct service *service, const char *text,
				     struct error *error)
{
	struct suggestion suggestion = { .typed = text };
	struct backend *found[2];
	const size_t count = find_candidates(service, text, found);

	if (count == 1)
		return found[0];
	if (count) {
		fail(error, "'%s' is ambiguous; use a name, such as '%s' or '%s'", text,
		     found[0]->name, found[1]->name);
	} else {
		for (size_t i = 0; i < service->backend_count; i++)
			suggestion_offer(&suggestion, service->backends[i].name);
		suggestion_fail(&suggestion, "backend", error);
	}
	fail_within(error, "service %s", service->name);
	return NULL;
}

bool service_has_timeouts(const struct service *service)
{
	return memcmp(&service->timeouts, &(struct timeouts){ 0 }, sizeof(service->timeouts));
}

struct timeouts service_timeouts(const struct config *config, const struct service *service)
{
	struct timeouts timeouts = config->timeouts;

	SETTINGS_FOREACH(setting, &service_timeout_settings)
		if (service && setting_count(setting, &service->timeouts))
			setting_assign(setting, &timeouts, &service->timeouts);
	return timeouts;
}
