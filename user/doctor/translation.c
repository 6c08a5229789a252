// SPDX-License-Identifier: MIT
/*
 * Checks that nat replies come back through this host. A backend's routes cannot be seen from here,
 * so they are guessed from the subnets, until the counters tell.
 */
#include <linux/rtnetlink.h>
#include <netinet/in.h>

#include "doctor/exam.h"
#include "net/routing.h"

/* Whether it is alive, has had SYNs again and again, and has never been heard to answer. */
static bool is_unanswered(const struct backend_report *backend)
{
	return backend->backend && backend->health == HEALTH_up &&
	       !backend->counters.reply_packets &&
	       backend->counters.packets > backend->counters.new_flows;
}

static bool has_subnet_besides(const struct exam *exam, const struct host_address *subnet)
{
	size_t count;
	const struct host_address *all = host_addresses(exam->net, &count);

	for (const struct host_address *own = all; own < all + count; own++)
		if (address_family(&own->address) == address_family(&subnet->address) &&
		    !host_subnet_holds(subnet, &own->address) && exam_is_attached_subnet(exam, own))
			return true;
	return false;
}

static bool has_default_router(const struct exam *exam, const struct host_address *subnet)
{
	const struct routing *routing = net_routing(exam->net);

	for (size_t i = 0; i < routing->route_count; i++) {
		const struct route_item *item = &routing->routes[i];
		const struct host_route *route = &item->value;

		if (item->key.scope == RT_TABLE_MAIN && !route->length &&
		    item->key.ipv6 != address_is_ipv4(&subnet->address) &&
		    route->kind == ROUTE_BY_ROUTER && (int)route->ifindex == subnet->ifindex &&
		    (host_subnet_holds(subnet, &route->router) ||
		     IN6_IS_ADDR_LINKLOCAL((const struct in6_addr *)&route->router)))
			return true;
	}
	return false;
}

/* Why a subnet on the way to backends looks like the clients' way here too; else NULL. */
static const char *why_shared(const struct exam *exam, const struct service *service,
			      const struct host_address *subnet)
{
	if (host_subnet_holds(subnet, &service->address))
		return "the subnet of its address";
	if (!has_subnet_besides(exam, subnet))
		return "the only attached subnet";
	return has_default_router(exam, subnet) ? "the subnet of this host's own router" : NULL;
}

static void prescribe_snat(struct exam *exam, struct finding *finding,
			   const struct service *service)
{
	finding_concerns(finding, service);
	exam_prescribe_ringlb(exam, finding, "service set %s --snat all",
			      shell_word(service->name).text);
}

static bool report_unanswered(struct exam *exam, const struct service *service)
{
	const struct service_report *report = exam_service_report(exam, service);

	if (!report || service->protocol != PROTOCOL_TCP)
		return false;
	for (size_t i = 0; i < report->backend_count; i++) {
		if (!is_unanswered(&report->backends[i]))
			continue;
		prescribe_snat(
			exam,
			exam_report(exam, FINDING_FAILURE,
				    "backend %s of %s is up and gets clients' SYNs, but no reply "
				    "has come back through this host; route its replies through "
				    "this host, or set `snat: all`, and the backends then see this "
				    "host's address",
				    report->backends[i].name, service->name),
			service);
		return true;
	}
	return false;
}

static const char *who_can_connect(enum snat snat, bool on_link)
{
	if (snat == SNAT_HAIRPIN)
		return on_link ? "only this host and clients on that subnet can connect"
			       : "no client on another host can connect";
	return on_link ? "no client can connect, and one on that subnet never can"
		       : "no client can connect";
}

static void report_shared_subnet(struct exam *exam, const struct service *service)
{
	const struct host_address *checked = NULL; /* last: most backends share a subnet */

	for (size_t i = 0; i < service->backend_count; i++) {
		const struct ip_address *address = &service->backends[i].address;
		const struct next_hop hop = net_next_hop(exam->net, address);
		const bool on_link = address_equal(&hop.via, address);
		/* A link-local router is on no subnet. */
		const struct host_address *subnet =
			exam_find_subnet(exam, &hop.via) ?: exam_find_subnet(exam, &hop.source);
		const char *why =
			subnet && subnet != checked ? why_shared(exam, service, subnet) : NULL;

		checked = subnet;
		if (!why)
			continue;
		prescribe_snat(
			exam,
			exam_report(
				exam, FINDING_WARNING,
				"the backends of %s are %s %s (%s/%u); unless they route their "
				"replies through this host, %s. `snat: all` serves every client, "
				"and the backends then see this host's address",
				service->name, on_link ? "on" : "behind a router on", why,
				address_text(&subnet->address).text, subnet->prefix_length,
				who_can_connect(service->snat, on_link)),
			service);
		return;
	}
}

bool check_nat_clients(struct exam *exam)
{
	bool applies = false;

	for (size_t i = 0; i < exam->config->service_count; i++) {
		const struct service *service = &exam->config->services[i];

		if (service->mode != MODE_NAT || !service->backend_count)
			continue;
		applies = true;
		if (service->snat != SNAT_ALL && !report_unanswered(exam, service))
			report_shared_subnet(exam, service);
	}
	return applies;
}

static void check_snat_address(struct exam *exam, const struct service *service,
			       const struct ip_address *source)
{
	const struct host_address *subnet = exam_find_subnet(exam, source);
	const struct service_report *report = exam_service_report(exam, service);
	const struct address_text address = address_text(source);
	const struct link *link = subnet ? net_link_by_index(exam->net, subnet->ifindex) : NULL;
	struct finding *finding;

	if (link ? exam_answers_for(exam, source, link->ifindex)
		 : net_is_local(exam->net, source) || (report && report->counters.reply_packets))
		return;
	if (!link) {
		finding = exam_report(
			exam, FINDING_WARNING,
			"%s in snat-addresses of %s is on no attached subnet, so the "
			"backends' router needs a route for it to this host: there, `ip "
			"route add %s via THIS_HOST`",
			address.text, service->name, address.text);
	} else {
		finding = exam_report(
			exam, FINDING_FAILURE,
			"%s in snat-addresses of %s is on the subnet of %s/%u, but this "
			"host does not answer for it there, so replies to it are lost; "
			"add it, if no other host has it",
			address.text, service->name, address_text(&subnet->address).text,
			subnet->prefix_length);
		/* Neither form becomes the source of this host's own connections. */
		finding_prescribe(finding, "ip address add %s dev %s %s", address.text,
				  shell_word(link->name).text,
				  address_is_ipv4(source) ? "scope host" : "preferred_lft 0");
	}
	finding_concerns(finding, service);
}

bool check_snat_addresses(struct exam *exam)
{
	bool applies = false;

	for (size_t i = 0; i < exam->config->service_count; i++) {
		const struct service *service = &exam->config->services[i];

		applies |= service->snat_addresses.count > 0;
		for (size_t j = 0; j < service->snat_addresses.count; j++)
			check_snat_address(exam, service, &service->snat_addresses.items[j]);
	}
	return applies;
}
