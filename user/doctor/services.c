// SPDX-License-Identifier: MIT
/* Checks of how clients get to a service. Where they are can only be guessed from the subnets. */
#include <netinet/in.h>

#include "doctor/exam.h"

/* Whether it is this host's place on a subnet that ringlb listens to. */
static bool is_attached_subnet(const struct exam *exam, const struct host_address *own)
{
	const struct in6_addr *ipv6 = (const void *)&own->address;

	return own->prefix_length < address_size(&own->address) * 8 &&
	       !IN6_IS_ADDR_LINKLOCAL(ipv6) && exam_sees(exam, own->ifindex);
}

static const struct host_address *find_subnet(const struct exam *exam,
					      const struct ip_address *address)
{
	size_t count;
	const struct host_address *all = host_addresses(exam->net, &count);

	for (const struct host_address *own = all; own < all + count; own++)
		if (host_subnet_holds(own, address) && is_attached_subnet(exam, own))
			return own;
	return NULL;
}

static bool has_subnet_besides(const struct exam *exam, const struct host_address *subnet)
{
	size_t count;
	const struct host_address *all = host_addresses(exam->net, &count);

	for (const struct host_address *own = all; own < all + count; own++)
		if (address_family(&own->address) == address_family(&subnet->address) &&
		    !host_subnet_holds(subnet, &own->address) && is_attached_subnet(exam, own))
			return true;
	return false;
}

bool check_nat_clients(struct exam *exam)
{
	const struct service *reported = NULL;
	bool applies = false;

	for (struct path path = {}; exam_next_path(exam, &path);) {
		const struct host_address *subnet;
		bool shared;

		if (path.service->mode != MODE_NAT || path.service == reported)
			continue;
		applies = true;
		subnet = find_subnet(exam, &path.backend->address);
		shared = subnet && host_subnet_holds(subnet, &path.service->address);
		if (!subnet || (!shared && has_subnet_besides(exam, subnet)))
			continue;
		reported = path.service;
		finding_prescribe(
			exam_report(
				exam, FINDING_WARNING,
				"the backends of %s are on %s (%s/%u); a client there gets their "
				"replies directly, untranslated, and cannot connect. dsr serves "
				"it, once the backends have %s on loopback",
				reported->name,
				shared ? "the subnet of its address" : "the only attached subnet",
				address_text(&subnet->address).text, subnet->prefix_length,
				address_text(&reported->address).text),
			"ringlb service set %s --mode dsr", shell_word(reported->name).text);
	}
	return applies;
}

/* IPv4 answers for an address on any of its links; IPv6 only on the link that has it. */
static bool answers_for(const struct exam *exam, const struct ip_address *address, int ifindex)
{
	size_t count;
	const struct host_address *all = host_addresses(exam->net, &count);

	for (const struct host_address *own = all; own < all + count; own++)
		if (address_equal(&own->address, address) &&
		    (address_is_ipv4(address) || own->ifindex == ifindex))
			return true;
	return false;
}

/* A report lists the services in the config's order. */
static bool has_had_packets(const struct exam *exam, size_t index)
{
	const struct service_report *service;

	if (!exam->report || index >= exam->report->service_count)
		return false;
	service = &exam->report->services[index];
	for (size_t i = 0; i < service->backend_count; i++)
		if (service->backends[i].counters.packets)
			return true;
	return false;
}

static void check_service_address(struct exam *exam, const struct service *service)
{
	const struct host_address *subnet = find_subnet(exam, &service->address);
	const struct address_text address = address_text(&service->address);

	if (!subnet) {
		exam_report(
			exam, FINDING_WARNING,
			"%s of %s is on no attached subnet, so the clients' router needs a route "
			"for it to this host: there, `ip route add %s via THIS_HOST`",
			address.text, service->name, address.text);
		return;
	}
	if (service->announce == ANNOUNCE_ADDRESS ||
	    answers_for(exam, &service->address, subnet->ifindex))
		return;
	finding_prescribe(exam_report(exam, FINDING_WARNING,
				      "%s of %s is on the subnet of %s/%u, but this host does not "
				      "answer for it there, so only a host route can bring it here",
				      address.text, service->name,
				      address_text(&subnet->address).text, subnet->prefix_length),
			  "ringlb service set %s --announce address",
			  shell_word(service->name).text);
}

bool check_service_addresses(struct exam *exam)
{
	for (size_t i = 0; i < exam->config->service_count; i++)
		if (exam->config->services[i].announce != ANNOUNCE_ROUTE &&
		    !has_had_packets(exam, i))
			check_service_address(exam, &exam->config->services[i]);
	return exam->config->service_count;
}
