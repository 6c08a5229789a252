// SPDX-License-Identifier: MIT
/* Checks of how clients get to a service. Where they are can only be guessed from the subnets. */
#include "doctor/exam.h"
#include "net/ports.h"

static bool has_had_packets(const struct exam *exam, const struct service *service)
{
	const struct service_report *report = exam_service_report(exam, service);

	for (size_t i = 0; report && i < report->backend_count; i++)
		if (report->backends[i].counters.packets)
			return true;
	return false;
}

/* Whether it would be refused on an address of this host, for taking a port that the host uses. */
static bool needs_force(const struct service *service)
{
	struct port_range ephemeral;
	struct error ignored;

	return !service->force &&
	       (ports_find_listener(&service->address, (int)service->protocol, service->ports,
				    &ignored) > 0 ||
		(!ports_ephemeral(&ephemeral, &ignored) && service->ports.first <= ephemeral.last &&
		 service->ports.last >= ephemeral.first));
}

/* To force is safe here: the host has never used this address, and is kept from choosing it. */
static void prescribe_announcing(struct exam *exam, struct finding *finding,
				 const struct service *service)
{
	const struct config *config = exam->config;

	for (const struct service *other = config->services;
	     other < config->services + config->service_count; other++)
		if (other != service && address_equal(&other->address, &service->address) &&
		    needs_force(other))
			exam_prescribe_ringlb(exam, finding, "service set %s --force",
					      shell_word(other->name).text);
	exam_prescribe_ringlb(exam, finding, "service set %s --announce address%s",
			      shell_word(service->name).text,
			      needs_force(service) ? " --force" : "");
}

static void check_service_address(struct exam *exam, const struct service *service)
{
	const struct host_address *subnet = exam_find_subnet(exam, &service->address);
	const struct address_text address = address_text(&service->address);
	struct finding *finding;

	if (!subnet) {
		exam_report(
			exam, FINDING_WARNING,
			"%s of %s is on no attached subnet, so the clients' router needs a route "
			"for it to this host: there, `ip route add %s via THIS_HOST`",
			address.text, service->name, address.text);
		return;
	}
	if (exam_answers_for(exam, &service->address, subnet->ifindex))
		return;
	finding =
		exam_report(exam, FINDING_WARNING,
			    "%s of %s is on the subnet of %s/%u, but this host does not answer for "
			    "it there, so no client finds it without `announce: address` or a host "
			    "route",
			    address.text, service->name, address_text(&subnet->address).text,
			    subnet->prefix_length);
	finding_concerns(finding, service);
	prescribe_announcing(exam, finding, service);
}

bool check_service_addresses(struct exam *exam)
{
	for (size_t i = 0; i < exam->config->service_count; i++) {
		const struct service *service = &exam->config->services[i];

		if (service->announce != ANNOUNCE_ROUTE && !has_had_packets(exam, service))
			check_service_address(exam, service);
	}
	return exam->config->service_count;
}
