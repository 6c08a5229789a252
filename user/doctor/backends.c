// SPDX-License-Identifier: MIT
/* Checks of the way to each backend, and of the way back. */
#include <stdio.h>
#include <stdlib.h>

#include "base/memory.h"
#include "doctor/exam.h"
#include "net/routing.h"

enum { INTERNET_MTU = 1500 };

static struct finding *report_backend(struct exam *exam, enum finding_level level,
				      const struct path *path, const char *what, const char *detail)
{
	return exam_report(exam, level, "backend %s of %s %s%s", path->backend->name,
			   path->service->name, what, detail);
}

static void check_next_hop(struct exam *exam, const struct path *path)
{
	/* Nothing new is sent to one that is on its way out. */
	const enum finding_level level =
		path->backend->drain || !path->backend->weight ? FINDING_WARNING : FINDING_FAILURE;

	switch (path->hop.state) {
	case NEXT_HOP_READY:
	case NEXT_HOP_RESOLVING:
		break;
	case NEXT_HOP_SILENT:
		report_backend(exam, FINDING_WARNING, path, "gets no new flows: no answer from ",
			       address_text(&path->hop.via).text);
		break;
	case NEXT_HOP_LINK_DOWN:
		report_backend(exam, level, path, "is behind a link that is down: ",
			       path->link ? path->link->name : "?");
		break;
	case NEXT_HOP_NO_ROUTE:
		report_backend(exam, level, path,
			       "has no route: ", address_text(&path->backend->address).text);
		break;
	case NEXT_HOP_LOCAL:
		report_backend(exam, level, path, "has an address of this host: ",
			       address_text(&path->backend->address).text);
		break;
	}
}

bool check_next_hops(struct exam *exam)
{
	struct path path = {};

	while (exam_next_path(exam, &path))
		check_next_hop(exam, &path);
	return path.backend;
}

bool check_reply_routers(struct exam *exam)
{
	size_t count;
	struct next_hop *routers = net_routers(exam->net, &count);

	for (size_t i = 0; i < count; i++) {
		const struct next_hop *router = &routers[i];
		const struct link *link = net_link_by_index(exam->net, router->ifindex);
		const bool silent = router->state == NEXT_HOP_SILENT;

		if (link && (silent || router->state == NEXT_HOP_LINK_DOWN))
			exam_report(exam, FINDING_FAILURE,
				    "the router %s on %s, which replies go through, %s",
				    address_text(&router->via).text, link->name,
				    silent ? "does not answer"
					   : "is behind a link without a carrier");
	}
	free(routers);
	return count;
}

static int compare_addresses(const void *a, const void *b)
{
	return address_compare(a, b);
}

static size_t count_next_hops(struct exam *exam, int family)
{
	struct ip_address *all = NULL;
	size_t count = 0, distinct = 1;

	for (struct path path = {}; exam_next_path(exam, &path);)
		if (path.link && address_family(&path.hop.via) == family)
			*ARRAY_APPEND(all, count) = path.hop.via;
	if (!all)
		return 0;
	qsort(all, count, sizeof(*all), compare_addresses);
	for (size_t i = 1; i < count; i++)
		distinct += !address_equal(&all[i - 1], &all[i]);
	free(all);
	return distinct;
}

/* XDP needs no entry, but a packet that goes through the kernel does. */
static bool check_neighbour_limit(struct exam *exam, int family, const char *setting)
{
	size_t count;
	long limit;

	if (host_sysctl(&limit, 1, setting)) /* only the first namespace has it */
		return false;
	count = count_next_hops(exam, family);
	if (count > (size_t)limit)
		finding_prescribe(exam_report(exam, FINDING_WARNING,
					      "%zu next hops do not fit in the kernel's table of "
					      "%ld, so packets sent through the kernel may be lost",
					      count, limit),
				  "sysctl -w %s=%zu", setting, 2 * count);
	return count;
}

bool check_neighbour_table(struct exam *exam)
{
	const bool ipv4 = check_neighbour_limit(exam, AF_INET, "net/ipv4/neigh/default/gc_thresh3");

	return check_neighbour_limit(exam, AF_INET6, "net/ipv6/neigh/default/gc_thresh3") || ipv4;
}

/* Without forwarding, replies go by ringlb's copy of the routes. */
static void check_link_forwards(struct exam *exam, const struct link *link, int version)
{
	const struct routing *routing;
	struct finding *finding;
	char setting[64];
	long on;

	snprintf(setting, sizeof(setting), "net/ipv%d/conf/%s/forwarding", version, link->name);
	if (host_sysctl(&on, 1, setting) || on)
		return;
	routing = net_routing(exam->net);
	if (routing->too_large[version == 6])
		finding = exam_report(
			exam, FINDING_FAILURE,
			"IPv%d forwarding is off on %s, and ringlb routes without it only "
			"up to %d routes and %d rules, %d for one source; so nat replies "
			"are dropped",
			version, link->name, MAX_HOST_ROUTES, MAX_HOST_RULES, MAX_SOURCE_RULES);
	else if (routing->inexact[version == 6])
		finding = exam_report(
			exam, FINDING_WARNING,
			"IPv%d forwarding is off on %s, so nat replies ignore this host's "
			"rules and routes that go by more than `from`, `to` and `iif`",
			version, link->name);
	else
		return;
	finding_prescribe(finding, "sysctl -w %s=1",
			  version == 4 ? shell_word(setting).text : "net.ipv6.conf.all.forwarding");
}

bool check_forwarding(struct exam *exam)
{
	const struct link *checked[2] = {}; /* last, by family: most backends share a link */

	for (struct path path = {}; exam_next_path(exam, &path);) {
		const bool ipv4 = address_is_ipv4(&path.backend->address);

		if (path.service->mode != MODE_NAT || !path.link || path.link == checked[ipv4])
			continue;
		checked[ipv4] = path.link;
		check_link_forwards(exam, path.link, ipv4 ? 4 : 6);
	}
	return checked[0] || checked[1];
}

/* The largest packet to expect from clients, if they are not behind the way out. */
static uint32_t client_mtu(const struct exam *exam, const struct link *way_out)
{
	uint32_t largest = 0;

	for (size_t i = 0; i < exam->attachment_count; i++)
		if (exam->attachments[i].named != way_out &&
		    exam->attachments[i].named->mtu > largest)
			largest = exam->attachments[i].named->mtu;
	return largest && largest < INTERNET_MTU ? largest : INTERNET_MTU;
}

/* A VLAN's MTU cannot pass its lower link's, and a bridge leaves its ports' as they are. */
static void prescribe_mtu(const struct exam *exam, struct finding *finding, const struct link *link,
			  uint32_t mtu)
{
	size_t count;
	const struct link *links = net_links(exam->net, &count);

	if (link->mtu >= mtu)
		return;
	for (const struct link *below = links; below < links + count; below++)
		if (below->ifindex == link->lower ||
		    (link->kind == LINK_BRIDGE && below->master == link->ifindex))
			prescribe_mtu(exam, finding, below, mtu);
	finding_prescribe(finding, "ip link set dev %s mtu %u", shell_word(link->name).text, mtu);
}

static void check_headroom(struct exam *exam, const struct path *path)
{
	const uint32_t overhead =
		mode_overhead(path->service->mode, !address_is_ipv4(&path->backend->address));
	const uint32_t needed = client_mtu(exam, path->link) + overhead;
	const bool by_route = path->hop.mtu < path->link->mtu;
	const bool one_armed =
		exam->attachment_count == 1 && exam->attachments[0].named == path->link;
	struct finding *finding;

	/* What came in by a link fits on it again, unless it has grown. */
	if (path->hop.mtu >= needed || (one_armed && !overhead && !by_route))
		return;
	finding = exam_report(exam, FINDING_WARNING,
			      "%s%s has MTU %u and %s needs %u all the way to its backends; until "
			      "then, clients that ignore ICMP too-big will stall",
			      by_route ? "a route over " : "", path->link->name, path->hop.mtu,
			      path->service->name, needed);
	if (!by_route)
		prescribe_mtu(exam, finding, path->link, needed);
}

static bool is_same_way(const struct path *a, const struct path *b)
{
	return a->service == b->service && a->link == b->link && a->hop.mtu == b->hop.mtu &&
	       address_is_ipv4(&a->backend->address) == address_is_ipv4(&b->backend->address);
}

bool check_mtu(struct exam *exam)
{
	struct path checked = {};

	for (struct path path = {}; exam_next_path(exam, &path);) {
		if (!path.link || is_same_way(&checked, &path))
			continue;
		checked = path;
		check_headroom(exam, &path);
	}
	return checked.link;
}

/* Whether `--mode nat` would be accepted. */
static bool could_be_nat(struct exam *exam, const struct service *service)
{
	for (size_t i = 0; i < service->backend_count; i++) {
		const struct ip_address *address = &service->backends[i].address;
		const struct next_hop hop = net_next_hop(exam->net, address);

		if (address_family(address) != address_family(&service->address) ||
		    (hop.ifindex && !exam_sees(exam, hop.ifindex)))
			return false;
	}
	return !service->stateless;
}

/* A tunnel is no remedy that this host can apply by itself. */
static void report_off_segment(struct exam *exam, const struct path *path)
{
	struct finding *finding = exam_report(
		exam, FINDING_FAILURE,
		"backend %s of %s is behind the router %s, and dsr needs it on the segment. ipip "
		"and "
		"gue reach it once every backend has run `ringlb receive --from`; nat with `snat: "
		"all` "
		"needs nothing of them, but hides the clients' addresses",
		path->backend->name, path->service->name, address_text(&path->hop.via).text);

	if (finding != &exam->spare && could_be_nat(exam, path->service))
		exam_prescribe_ringlb(exam, finding, "service set %s --mode nat --snat all",
				      shell_word(path->service->name).text);
}

bool check_dsr_segment(struct exam *exam)
{
	bool applies = false;

	for (struct path path = {}; exam_next_path(exam, &path);) {
		if (path.service->mode != MODE_DSR || !path.link)
			continue;
		applies = true;
		if (!address_equal(&path.hop.via, &path.backend->address))
			report_off_segment(exam, &path);
	}
	return applies;
}

/* A member of a DNS name cannot be removed, only drained. */
static void report_loop(struct exam *exam, const struct service_report *service,
			const struct backend_report *backend)
{
	finding_prescribe(
		exam_report(exam, FINDING_FAILURE,
			    "backend %s of %s sends packets for %s back here, in a loop: it is a "
			    "balancer that lists this one, or a router that lacks the address",
			    backend->name, service->name, address_text(&service->address).text),
		"ringlb backend %s %s %s", *backend->backend->origin ? "drain" : "remove",
		shell_word(service->name).text, shell_word(backend->name).text);
}

bool check_loops(struct exam *exam)
{
	bool applies = false;

	for (size_t i = 0; exam->report && i < exam->report->service_count; i++) {
		const struct service_report *service = &exam->report->services[i];

		applies |= service->mode != MODE_NAT;
		for (size_t j = 0; j < service->backend_count; j++)
			if (service->backends[j].backend && service->backends[j].loops)
				report_loop(exam, service, &service->backends[j]);
	}
	return applies;
}

bool check_nat_replies(struct exam *exam)
{
	bool applies = false;

	for (struct path path = {}; exam_next_path(exam, &path);) {
		if (path.service->mode != MODE_NAT || !path.link)
			continue;
		applies = true;
		if (!exam_sees(exam, path.link->ifindex))
			exam_report(
				exam, FINDING_FAILURE,
				"replies for %s arrive on %s, which is not attached, and so are "
				"not translated; add it to `interfaces` or pass --interface %s",
				path.service->name, path.link->name, path.link->name);
	}
	return applies;
}
