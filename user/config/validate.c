// SPDX-License-Identifier: MIT
#include "config/validate.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "config/check.h"
#include "config/client_pins.h"
#include "config/hosts.h"
#include "config/match.h"
#include "config/parse.h"
#include "config/settings.h"

/* Notes the setting at fault and fails. */
#define BLAME(fault, culprit, setting, error, ...)                                                 \
	(*(fault) = (struct fault){ culprit, setting }, fail(error, __VA_ARGS__))

static const char *family_name(const struct ip_address *address)
{
	return address_is_ipv4(address) ? "IPv4" : "IPv6";
}

static bool same_family(const struct ip_address *a, const struct ip_address *b)
{
	return address_is_ipv4(a) == address_is_ipv4(b);
}

/* What kind of address this is, if it is one that routers do not forward to; else NULL. */
static const char *unusable_kind(const struct ip_address *address)
{
	const bool is_ipv4 = address_is_ipv4(address);
	const uint32_t ipv4 = ntohl(address->words[3]);
	struct in6_addr ipv6;

	memcpy(&ipv6, address, sizeof(ipv6));
	if (is_ipv4 ? ipv4 >> 24 == 0 : IN6_IS_ADDR_UNSPECIFIED(&ipv6))
		return "an unspecified";
	if (is_ipv4 ? ipv4 >> 24 == IN_LOOPBACKNET : IN6_IS_ADDR_LOOPBACK(&ipv6))
		return "a loopback";
	if (is_ipv4 ? IN_MULTICAST(ipv4) : IN6_IS_ADDR_MULTICAST(&ipv6))
		return "a multicast";
	if (is_ipv4 ? ipv4 >> 16 == (169 << 8 | 254) : IN6_IS_ADDR_LINKLOCAL(&ipv6))
		return "a link-local";
	return is_ipv4 && ipv4 == INADDR_BROADCAST ? "the broadcast" : NULL;
}

int address_check(const struct ip_address *address, struct error *error)
{
	const char *kind = unusable_kind(address);

	return kind ? fail(error, "%s is %s address; use a routable unicast address",
			   address_text(address).text, kind)
		    : 0;
}

static int check_address(const struct ip_address *address, const struct backend *backend,
			 struct fault *fault, struct error *error)
{
	struct error cause;

	return address_check(address, &cause)
		       ? BLAME(fault, backend, "address", error, "%s", cause.text)
		       : 0;
}

static int check_backend_address(const struct service *service, const struct backend *backend,
				 struct fault *fault, struct error *error)
{
	if (check_address(&backend->address, backend, fault, error))
		return -1;
	if (address_equal(&backend->address, &service->address))
		return BLAME(fault, backend, "address", error,
			     "%s is the service address; use the backend's own address",
			     address_text(&backend->address).text);
	if (!mode_is_tunnel(service->mode) && !same_family(&backend->address, &service->address))
		return BLAME(fault, backend, "address", error,
			     "mode %s cannot send %s traffic to an %s backend; ipip and gue can",
			     mode_name(service->mode), family_name(&service->address),
			     family_name(&backend->address));
	return 0;
}

int backend_check(const struct service *service, const struct backend *backend, struct fault *fault,
		  struct error *error)
{
	const struct port_range ports = service->ports;

	if (!*backend->host && check_backend_address(service, backend, fault, error))
		return -1;
	if (host_is_srv(backend->host) && backend->port)
		return BLAME(fault, backend, "port", error,
			     "an SRV name brings its own ports; leave the port out");
	if (backend->discovered && (*backend->host || !backend->drain))
		return BLAME(fault, backend, "discovered", error,
			     "'discovered' needs a numeric address and 'drain: true'");
	if (service->mode != MODE_NAT && backend->port &&
	    (backend->port != ports.first || backend->port != ports.last))
		return BLAME(
			fault, backend, "port", error,
			"mode %s cannot change port %s to %u; leave the port out or use mode nat",
			mode_name(service->mode), ports_text(ports).text, backend->port);
	/* A reply would not say which of the service's ports to restore. */
	if (backend->port && ports.first != ports.last)
		return BLAME(fault, backend, "port", error,
			     "a service with several ports passes on the one that the client asked "
			     "for; leave the backend's port out");
	if (backend->deadline && !backend->drain)
		return BLAME(fault, backend, "deadline", error, "a deadline needs 'drain: true'");
	return 0;
}

static int check_prefixes(const struct service *service, const struct prefix_list *list,
			  const char *key, struct fault *fault, struct error *error)
{
	for (size_t i = 0; i < list->count; i++)
		if (!same_family(&list->items[i].address, &service->address))
			return BLAME(fault, NULL, key, error,
				     "%s: %s can match no client of an %s service", key,
				     prefix_text(&list->items[i]).text,
				     family_name(&service->address));
	return 0;
}

/* The later of two backends that sort equal, or NULL. */
static const struct backend *find_repeat(const struct service *service, entry_order *order,
					 const struct backend **earlier)
{
	const struct index index = index_build(backends_of(service), order);
	const struct backend *later = NULL;

	for (size_t i = 1; i < index.count && !later; i++) {
		*earlier = index.sorted[i - 1];
		if (!order(*earlier, index.sorted[i]))
			later = index.sorted[i];
	}
	free(index.sorted);
	return later;
}

static int check_backends(const struct service *service, struct fault *fault, struct error *error)
{
	const struct backend *earlier = NULL, *later;

	if (service->backend_count > MAX_SERVICE_BACKENDS)
		return BLAME(fault, NULL, "backends", error,
			     "more than the limit of %d backends in a service",
			     MAX_SERVICE_BACKENDS);
	for (size_t i = 0; i < service->backend_count; i++)
		if (backend_check(service, &service->backends[i], fault, error))
			return -1;
	if ((later = find_repeat(service, backends_of(service).by_endpoint, &earlier)))
		return BLAME(fault, later, "address", error,
			     "backend '%s' already has this address and port", earlier->name);
	if ((later = find_repeat(service, order_by_name, &earlier)))
		return BLAME(fault, later, "name", error, "a backend of this name already exists");
	return 0;
}

static int check_snat_addresses(const struct service *service, struct error *error)
{
	const struct address_list *list = &service->snat_addresses;

	if (list->count && (service->mode != MODE_NAT || service->snat == SNAT_NONE))
		return fail(error, "they need mode nat, with snat hairpin or all");
	for (const struct ip_address *at = list->items; at && at < list->items + list->count;
	     at++) {
		if (address_check(at, error))
			return -1;
		if (!same_family(at, &service->address))
			return fail(error, "%s cannot be the source for an %s service",
				    address_text(at).text, family_name(&service->address));
		for (const struct ip_address *earlier = list->items; earlier < at; earlier++)
			if (address_equal(earlier, at))
				return fail(error, "%s is listed twice", address_text(at).text);
	}
	return 0;
}

static int check_translation(const struct service *service, struct fault *fault,
			     struct error *error)
{
	if (service->snat == SNAT_ALL && service->mode != MODE_NAT)
		return BLAME(fault, NULL, "snat", error,
			     "snat is for mode nat; in mode %s replies go straight to the client",
			     mode_name(service->mode));
	if (service->proxy_protocol &&
	    (service->mode != MODE_NAT || service->protocol != PROTOCOL_TCP))
		return BLAME(fault, NULL, "proxy-protocol", error,
			     "proxy-protocol is for TCP in mode nat");
	*fault = (struct fault){ NULL, "snat-addresses" };
	return check_snat_addresses(service, error) ? fail_within(error, "snat-addresses") : 0;
}

static int check_service(const struct service *service, struct fault *fault, struct error *error)
{
	if (check_address(&service->address, NULL, fault, error) ||
	    check_prefixes(service, &service->allow, "allow", fault, error) ||
	    check_prefixes(service, &service->deny, "deny", fault, error) ||
	    check_translation(service, fault, error))
		return -1;
	if (service->stateless && service->mode == MODE_NAT)
		return BLAME(fault, NULL, "stateless", error,
			     "mode nat cannot be stateless, as it needs a record to translate "
			     "replies; use dsr, ipip or gue");
	if (service->second_chance &&
	    (service->mode != MODE_GUE || service->protocol != PROTOCOL_TCP))
		return BLAME(fault, NULL, "second-chance", error,
			     "second-chance is for TCP in mode gue, whose header can name the "
			     "second backend");
	*fault = (struct fault){ NULL, "check" };
	if (check_validate(service, error))
		return fail_within(error, "check");
	fault->key = "pins";
	if (client_pins_check(service, error))
		return -1;
	return check_backends(service, fault, error);
}

/* A default name depends on which backends there are, but not on their order. */
void service_name_backends(struct service *service)
{
	const struct index index = index_build(backends_of(service), order_backends_by_address);

	for (size_t i = 0; i < index.count; i++) {
		struct backend *backend = (struct backend *)index.sorted[i];
		const bool shared =
			(i && !index.order(backend, index.sorted[i - 1])) ||
			(i + 1 < index.count && !index.order(backend, index.sorted[i + 1]));
		const uint16_t port = shared ? backend_port(service, backend) : 0;

		if (backend->name[0])
			continue;
		if (*backend->host)
			snprintf(backend->name, sizeof(backend->name),
				 port ? "%.57s:%u" : "%.63s%.0u", backend->host, port);
		else
			snprintf(backend->name, sizeof(backend->name), "%s",
				 endpoint_text(&backend->address, (struct port_range){ port, port })
					 .text);
	}
	free(index.sorted);
}

int service_settle(struct service *service, struct fault *fault, struct error *error)
{
	if (!service->name[0] || !service->ports.first)
		return BLAME(fault, NULL, "name", error, "a service needs a name and a port");
	for (size_t i = 0; i < service->backend_count; i++)
		if (service->backends[i].port == service->ports.first &&
		    service->backends[i].port == service->ports.last)
			service->backends[i].port = 0;
	service_name_backends(service);

	if (!check_service(service, fault, error))
		return 0;
	if (fault->backend)
		return fail_within(error, "backend %s/%s", service->name, fault->backend->name);
	return fail_within(error, "service %s", service->name);
}

static bool ports_within(struct port_range inner, struct port_range outer)
{
	return inner.first >= outer.first && inner.last <= outer.last;
}

static int check_pair(const struct service *service, const struct service *other,
		      struct fault *fault, struct error *error)
{
	const struct port_range ours = service->ports, theirs = other->ports;
	bool inside;

	if (!strcmp(service->name, other->name))
		return BLAME(fault, NULL, "name", error, "a service of this name already exists");
	if (!address_equal(&service->address, &other->address) ||
	    service->protocol != other->protocol || ours.last < theirs.first ||
	    theirs.last < ours.first)
		return 0;
	/* The narrower of two nested ranges wins. Otherwise neither has the better claim. */
	inside = ports_within(ours, theirs);
	if (inside != ports_within(theirs, ours))
		return 0;
	return BLAME(fault, NULL, "port", error,
		     inside ? "service '%s' already has %s/%s"
			    : "its ports overlap those of service '%s', %s/%s; keep the ranges "
			      "apart, or one wholly inside the other",
		     other->name, endpoint_text(&other->address, theirs).text,
		     protocol_name(other->protocol));
}

static int check_limits(const struct config *config, struct fault *fault, struct error *error)
{
	size_t backends = 0, prefixes = 0, pins = 0;

	if (config->service_count > MAX_SERVICES)
		return BLAME(fault, NULL, "name", error, "more than the limit of %d services",
			     MAX_SERVICES);
	for (size_t i = 0; i < config->service_count; i++) {
		backends += config->services[i].backend_count;
		pins += config->services[i].pin_count;
		prefixes += config->services[i].allow.count + config->services[i].deny.count;
	}
	if (backends > MAX_BACKENDS)
		return BLAME(fault, NULL, "backends", error,
			     "more than the limit of %d backends in all", MAX_BACKENDS);
	if (pins > MAX_PINS)
		return BLAME(fault, NULL, "pins", error, "more than the limit of %d pins in all",
			     MAX_PINS);
	if (prefixes > MAX_PREFIXES)
		return BLAME(fault, NULL, "name", error,
			     "more than the limit of %d allow and deny prefixes in all",
			     MAX_PREFIXES);
	return 0;
}

int config_check_service(const struct config *config, const struct service *service,
			 struct fault *fault, struct error *error)
{
	if (check_limits(config, fault, error))
		return -1;
	for (size_t i = 0; i < config->service_count; i++)
		if (service != &config->services[i] &&
		    check_pair(service, &config->services[i], fault, error))
			return fail_within(error, "service %s", service->name);
	return 0;
}

int config_check_interfaces(const struct config *config, struct error *error)
{
	const struct interface_list *list = &config->interfaces;

	for (size_t i = 0; i < list->count; i++)
		for (size_t j = 0; j < i; j++)
			if (!strcmp(list->items[i].text, list->items[j].text))
				return fail(error, "interfaces: '%s' is named twice",
					    list->items[i].text);
	return 0;
}

int config_settle(struct config *config, struct error *error)
{
	struct fault fault;

	/* Last first, so that a newcomer is blamed for a collision. */
	for (size_t i = config->service_count; i--;)
		if (service_settle(&config->services[i], &fault, error) ||
		    config_check_service(config, &config->services[i], &fault, error))
			return -1;
	return config_check_interfaces(config, error);
}
