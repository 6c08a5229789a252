// SPDX-License-Identifier: MIT
#include "gateway/traps.h"

#include <string.h>

#include "config/settings.h"
#include "net/announce.h"
#include "net/ports.h"

#define FORCE_REMEDY "use another address or port, or --force (`force: true` in the file)"

struct survey {
	const struct config *config, *running;
	const struct datapath *datapath;
	struct net *net;
	bool interfaces_changed;
};

/* Whether the address is this host's own once the config is published. */
static bool becomes_local(const struct survey *survey, const struct ip_address *address)
{
	for (size_t i = 0; i < survey->config->service_count; i++) {
		const struct service *service = &survey->config->services[i];

		if (service->announce == ANNOUNCE_ADDRESS &&
		    address_equal(&service->address, address))
			return true;
	}
	return net_is_local(survey->net, address) && !announce_owns(survey->net, address);
}

static int check_ports(const struct survey *survey, const struct service *service,
		       struct error *error)
{
	const struct address_text address = address_text(&service->address);
	struct port_range ephemeral;
	int port;

	if (service->force || !becomes_local(survey, &service->address))
		return 0;
	port = ports_find_listener(&service->address, (int)service->protocol, service->ports,
				   error);
	if (port < 0 || ports_ephemeral(&ephemeral, error))
		return -1;
	if (port)
		return fail(error,
			    "it would swallow %s port %d, on which this host listens at its own "
			    "address %s; " FORCE_REMEDY,
			    protocol_name(service->protocol), port, address.text);
	if (service->ports.first <= ephemeral.last && service->ports.last >= ephemeral.first)
		return fail(error,
			    "it would swallow replies to this host's own connections from %s, "
			    "which use the ephemeral ports %u-%u; " FORCE_REMEDY,
			    address.text, ephemeral.first, ephemeral.last);
	return 0;
}

/* Naming a link also takes the frames of the VLANs and macvlans that stand on it. */
static bool is_attached(const struct survey *survey, const struct link *link)
{
	const struct interface_list *interfaces = &survey->config->interfaces;

	for (; link; link = net_link_by_index(survey->net, link->lower))
		for (size_t i = 0; i < interfaces->count; i++)
			if (!strcmp(interfaces->items[i].text, link->name))
				return true;
	return false;
}

/* At start-up, a program on a link is the only trace of the interfaces that were named before. */
static bool may_be_detached(const struct survey *survey, const struct link *link)
{
	return !survey->running &&
	       net_link_now(survey->net, net_link_carrier(survey->net, link)).xdp != LINK_XDP_NONE;
}

static int check_backend(const struct survey *survey, const struct service *service,
			 const struct backend *backend, struct error *error)
{
	const bool is_new =
		survey->interfaces_changed || !datapath_serves(survey->datapath, service, backend);
	const struct link *link;
	struct next_hop hop;

	if (!is_new && survey->running)
		return 0;
	hop = net_next_hop(survey->net, &backend->address);
	if (is_new && (hop.state == NEXT_HOP_LOCAL || becomes_local(survey, &backend->address)))
		return fail(error,
			    "%s is this host's own address, and XDP can only send packets out of "
			    "the host; run that server in a network namespace behind a veth",
			    address_text(&backend->address).text);
	if (service->mode != MODE_NAT || hop.state == NEXT_HOP_NO_ROUTE ||
	    hop.state == NEXT_HOP_LOCAL)
		return 0;
	link = net_link_by_index(survey->net, hop.ifindex);
	if (!link || is_attached(survey, link) || !(is_new || may_be_detached(survey, link)))
		return 0;
	return fail(error,
		    "%s is routed through %s, where ringlb would not see its nat replies; add "
		    "--interface %s to `ringlb run`, or %s to `interfaces` in the file",
		    address_text(&backend->address).text, link->name, link->name, link->name);
}

/* Whether the service takes ports that it did not take before, or no longer has leave to. */
static bool takes_new_ports(const struct survey *survey, const struct service *service)
{
	const struct config *running = survey->running;

	if (survey->interfaces_changed || !datapath_serves(survey->datapath, service, NULL))
		return true;
	for (size_t i = 0; running && i < running->service_count; i++)
		if (running->services[i].force && !strcmp(running->services[i].name, service->name))
			return true;
	return !net_is_local(survey->net, &service->address);
}

int traps_check(const struct config *config, const struct config *running,
		const struct datapath *datapath, struct net *net, struct error *error)
{
	const struct setting *interfaces = settings_find(&gateway_settings, "interfaces");
	const struct survey survey = { config, running, datapath, net,
				       running && !setting_equal(interfaces, running, config) };

	for (size_t i = 0; i < config->service_count; i++) {
		const struct service *service = &config->services[i];

		if (takes_new_ports(&survey, service) && check_ports(&survey, service, error))
			return fail_within(error, "service %s", service->name);
		for (size_t j = 0; j < service->backend_count; j++)
			if (check_backend(&survey, service, &service->backends[j], error))
				return fail_within(error, "backend %s/%s", service->name,
						   service->backends[j].name);
	}
	return 0;
}
