// SPDX-License-Identifier: MIT
/*
 * An address is ready while one of its services has a backend with a next hop that is active, or
 * still draining. Only the flow table knows who still drains, so it is read only for an address
 * that has no such active backend.
 */
#include "gateway/attract.h"

#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "base/memory.h"
#include "datapath/eligibility.h"

struct inquiry {
	struct gateway *gateway;
	const char *name; /* of the only service that counts, or NULL */
	struct report report;
	bool reported;
};

static bool counts(const struct inquiry *inquiry, const char *name)
{
	return !inquiry->name || !strcmp(inquiry->name, name);
}

/* A backend that awaits its first verdict keeps a route, but does not earn one. */
static bool passes_check(const struct gateway *gateway, const struct service *service,
			 const struct backend *backend)
{
	enum backend_health health;

	if (!backend || !service->withdraw_when_all_down)
		return true;
	health = datapath_eligibility(gateway->datapath, service, backend).health;
	return health == HEALTH_pending ? exports_have(&gateway->routes, &service->address)
					: health != HEALTH_down;
}

static bool has_active_backend(const struct gateway *gateway, const struct service *service)
{
	for (size_t i = 0; i < service->backend_count; i++)
		if (!service->backends[i].drain &&
		    datapath_reaches(gateway->datapath, service, &service->backends[i]) &&
		    passes_check(gateway, service, &service->backends[i]))
			return true;
	return false;
}

static bool still_drains(const struct backend_report *backend)
{
	return (!backend->backend || backend->backend->drain) && !*backend->problem &&
	       (backend->flows || backend->unrecorded_wait);
}

/* Returns 1 if it is, else 0, or -1. */
static int is_ready(struct inquiry *inquiry, const struct ip_address *address, struct error *error)
{
	const struct config *config = inquiry->gateway->served;

	for (size_t i = 0; i < config->service_count; i++) {
		const struct service *service = &config->services[i];

		if (address_equal(&service->address, address) && counts(inquiry, service->name) &&
		    has_active_backend(inquiry->gateway, service))
			return 1;
	}
	if (!inquiry->reported &&
	    datapath_report(inquiry->gateway->datapath, &inquiry->report, error))
		return -1;
	inquiry->reported = true;
	REPORT_FOREACH(service, backend, &inquiry->report)
		if (address_equal(&service->address, address) && counts(inquiry, service->name) &&
		    still_drains(backend) &&
		    passes_check(inquiry->gateway, service->service, backend->backend))
			return 1;
	return 0;
}

static bool is_configured(const struct config *config, const struct ip_address *address)
{
	for (size_t i = 0; i < config->service_count; i++)
		if (address_equal(&config->services[i].address, address))
			return true;
	return false;
}

static int consider(struct inquiry *inquiry, const struct ip_address *address,
		    struct exports *wanted, struct error *error)
{
	const struct gateway *gateway = inquiry->gateway;
	int ready;

	if (exports_have(wanted, address))
		return 0;
	/* A pool that is being replaced must not flap its route for the moment that ARP takes. */
	ready = datapath_is_resolving(gateway->datapath) && exports_have(&gateway->routes, address)
			? 1
			: is_ready(inquiry, address, error);
	if (ready > 0)
		*ARRAY_APPEND(wanted->addresses, wanted->count) = *address;
	return ready < 0 ? -1 : 0;
}

static int choose_routes(struct gateway *gateway, struct exports *wanted, struct error *error)
{
	const struct config *config = gateway->config;
	const struct exports *present = &gateway->routes;
	struct inquiry inquiry = { .gateway = gateway };
	int result = 0;

	for (size_t i = 0; !result && i < config->service_count; i++)
		if (config->services[i].announce == ANNOUNCE_ROUTE)
			result = consider(&inquiry, &config->services[i].address, wanted, error);
	/* A removed service keeps its route for as long as it has flows. */
	for (size_t i = 0; !result && i < present->count; i++)
		if (!is_configured(config, &present->addresses[i]))
			result = consider(&inquiry, &present->addresses[i], wanted, error);
	report_free(&inquiry.report);
	return result;
}

static void log_missing(const struct exports *these, const struct exports *those, const char *what)
{
	for (size_t i = 0; i < these->count; i++)
		if (!exports_have(those, &these->addresses[i]))
			log_line("route for %s %s", address_text(&these->addresses[i]).text, what);
}

int attract_follow(struct gateway *gateway, struct error *error)
{
	struct exports wanted = { .metric = gateway->routes.metric };

	if (exports_read(gateway->net, &gateway->routes, error) ||
	    (!store_is_withdrawn(gateway->store) && choose_routes(gateway, &wanted, error)) ||
	    exports_change(gateway->net, &gateway->routes, &wanted, error)) {
		free(wanted.addresses);
		return -1;
	}
	log_missing(&wanted, &gateway->routes, "announced");
	log_missing(&gateway->routes, &wanted, "withdrawn");
	free(gateway->routes.addresses);
	gateway->routes = wanted;
	return 0;
}

static json_t *refusal(json_t *reason)
{
	return json_pack("{sb so}", "ready", false, "reason", reason);
}

json_t *attract_verdict(struct gateway *gateway, const char *name, struct error *error)
{
	const struct config *config = gateway->config;
	struct inquiry inquiry = { .gateway = gateway, .name = name };
	const struct service *service = NULL;
	int ready = 1;

	if (name && !config_find_service(config, name, error))
		return NULL;
	if (store_is_withdrawn(gateway->store))
		return refusal(json_string("it is withdrawn; `ringlb announce` puts it back"));
	if (!config->service_count)
		return refusal(json_string("it has no services"));
	for (size_t i = 0; ready > 0 && i < config->service_count; i++) {
		service = &config->services[i];
		if (counts(&inquiry, service->name))
			ready = is_ready(&inquiry, &service->address, error);
	}
	report_free(&inquiry.report);
	if (!ready)
		return refusal(
			json_text("service %s has no backend that can serve", service->name));
	return ready < 0 ? NULL : json_pack("{sb}", "ready", true);
}

json_t *attract_command(struct gateway *gateway, const struct request *request, const char *author,
			struct error *error)
{
	const bool withdraw = request->kind == REQUEST_WITHDRAW;
	const bool changes = withdraw != store_is_withdrawn(gateway->store);
	const char *line = withdraw ? "balancer: withdrawn; it forwards what still reaches it"
				    : "balancer: announced";

	if (changes && !request->dry_run) {
		if (store_set_withdrawn(gateway->store, withdraw, error))
			return NULL;
		log_line("%s [%s]", line, author);
		if (attract_follow(gateway, error)) {
			fail_within(error, "the change is made, but the routes lag behind");
			return NULL;
		}
	}
	return json_pack("{sb s[s*]}", "dry_run", request->dry_run, "changes",
			 changes ? line : NULL);
}
