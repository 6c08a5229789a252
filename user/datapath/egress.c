// SPDX-License-Identifier: MIT
/* Turns the kernel's links and next hops into the egress that the programs send by. */
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/log.h"
#include "base/memory.h"
#include "datapath/internal.h"

/* A lone interface in XDP sends only its own frames back, which is no redirect unless in a bond. */
static void follow_redirects(struct datapath *datapath)
{
	uint32_t first_tc_cpu = EVERY_CPU;
	size_t in_xdp = 0;

	for (size_t i = 0; i < datapath->attachment_count; i++)
		in_xdp +=
			datapath->attachments[i].wanted &&
			(datapath->attachments[i].native || !datapath->attachments[i].choice.cause);
	for (size_t i = 0; i < datapath->attachment_count; i++) {
		struct attachment *attachment = &datapath->attachments[i];
		const struct link *link = net_link_by_index(datapath->net, attachment->ifindex);
		uint32_t cpus =
			link && attachment->native && !attachment->choice.cause ? EVERY_CPU : 0;

		*attachment->limit.text = '\0';
		if (cpus && (in_xdp > 1 || link->kind == LINK_BOND))
			cpus = hook_redirect_cpus(datapath->net, link, &attachment->limit);
		attachment->xdp_sends = cpus;
		if (cpus)
			first_tc_cpu = MIN(first_tc_cpu, cpus);
	}
	datapath->programs->bss->settings.first_tc_cpu =
		first_tc_cpu == EVERY_CPU ? 0 : first_tc_cpu;
}

/* False unless the link is an attached one or a VLAN on it. */
static bool egress_link_of(const struct datapath *datapath, const struct link *link,
			   struct egress_link *egress)
{
	const struct attachment *attachment = link ? attach_find(datapath, link) : NULL;

	if (!attachment)
		return false;
	*egress = (struct egress_link){ .vlan = link->ifindex == attachment->ifindex
							? 0
							: htons(link->vlan) };
	egress->tc_alone = attachment->choice.cause && attachment->link_fd < 0;
	if (attachment->xdp_sends)
		egress->ifindex = attachment->ifindex;
	memcpy(egress->mac, link->mac, sizeof(egress->mac));
	return true;
}

static int publish_egress_links(const struct datapath *datapath, struct error *error)
{
	const int egress_links = bpf_map__fd(datapath->programs->maps.egress_links);
	size_t count;
	const struct link *links = net_links(datapath->net, &count);
	struct egress_link egress;
	__u32 ifindex;

	for (bool more = !bpf_map_get_next_key(egress_links, NULL, &ifindex); more;) {
		const __u32 present = ifindex;

		more = !bpf_map_get_next_key(egress_links, &present, &ifindex);
		if (!egress_link_of(datapath, net_link_by_index(datapath->net, (int)present),
				    &egress))
			bpf_map_delete_elem(egress_links, &present);
	}
	for (size_t i = 0; i < count; i++)
		if (egress_link_of(datapath, &links[i], &egress) &&
		    bpf_map_update_elem(egress_links, &links[i].ifindex, &egress, BPF_ANY))
			return fail(error, "cannot publish the link %s: %m", links[i].name);
	return 0;
}

/* Whether ringlb sees what arrives for this link, on it or on one below it. */
static bool is_watched(const struct datapath *datapath, const struct link *link)
{
	const struct link *lower = net_link_by_index(datapath->net, link->lower);

	for (size_t i = 0; i < datapath->attachment_count; i++) {
		const struct link *port =
			net_link_by_index(datapath->net, datapath->attachments[i].ifindex);

		if (port && port->master == link->ifindex)
			return true;
	}
	return attach_find(datapath, link) ||
	       (lower && link->kind != LINK_VLAN_8021AD && attach_find(datapath, lower));
}

/* Why the hop is of no use to this entry. Returns 0 if it is fine. */
static int find_problem(const struct datapath *datapath, const struct backend_entry *entry,
			const struct next_hop *hop, struct error *problem)
{
	const struct link *link = net_link_by_index(datapath->net, hop->ifindex);

	if (hop->state == NEXT_HOP_LOCAL)
		return fail(problem, "it is an address of this host");
	if (hop->state == NEXT_HOP_NO_ROUTE || !link)
		return fail(problem, "there is no route to it");
	if (hop->state == NEXT_HOP_LINK_DOWN)
		return fail(problem, "%s is down", link->name);
	if (entry->mode == MODE_DSR && !address_equal(&hop->via, &entry->address))
		return fail(problem, "it is behind the router %s, and dsr needs it on the segment",
			    address_text(&hop->via).text);
	if (entry->mode == MODE_NAT && !is_watched(datapath, link))
		return fail(problem,
			    "it is routed through %s, which is not attached; add --interface %s",
			    link->name, link->name);
	if (hop->state != NEXT_HOP_READY)
		return fail(problem, "%s %s %s on %s", address_text(&hop->via).text,
			    hop->state == NEXT_HOP_SILENT ? "does not answer" : "has yet to answer",
			    address_is_ipv4(&hop->via) ? "ARP" : "neighbour discovery", link->name);
	return 0;
}

/* A packet that reads half of a change is lost, as many are when a route changes. */
static void write_egress(const struct datapath *datapath, struct backend_entry *entry,
			 const struct next_hop *next)
{
	const struct route route = { next->via, next->ifindex, MIN(next->mtu, UINT16_MAX) };
	struct hop hop = { 0 };
	struct egress_link egress;

	if (egress_link_of(datapath, net_link_by_index(datapath->net, next->ifindex), &egress) &&
	    egress.ifindex) {
		hop = (struct hop){ .vlan = egress.vlan,
				    .room = route.mtu -
					    MIN(route.mtu, mode_overhead(entry->mode, entry->ipv6)),
				    .ifindex = egress.ifindex };
		memcpy((uint8_t *)hop.macs + ETH_ALEN, egress.mac, ETH_ALEN);
	}
	memcpy(hop.macs, next->mac, ETH_ALEN);
	programs_share(&entry->source, &next->source, sizeof(entry->source));
	programs_share(&entry->route, &route, sizeof(route));
	programs_share(&entry->hop, &hop, sizeof(hop));
}

static void follow_backend(struct datapath *datapath, struct pool *pool, uint16_t id)
{
	struct pool_backend *backend = &datapath->backends[id];
	struct backend_entry *entry = &datapath->entries[id];
	const struct backend *config = backend->config;
	const struct next_hop hop = net_next_hop(datapath->net, &entry->address);
	const bool resolving = hop.state == NEXT_HOP_RESOLVING;
	struct error problem = { "" };

	if (!find_problem(datapath, entry, &hop, &problem))
		write_egress(datapath, entry, &hop);
	else if (entry->hop.room)
		entry->hop.room = 0;

	if (config && !resolving && backend->lost_hop != (*problem.text != 0)) {
		backend->lost_hop = *problem.text;
		log_change((struct log_subject){ pool->name, config->name,
						 backend->lost_hop ? "no_next_hop" : "next_hop" },
			   "%s: backend %s %s%s", pool->name, config->name,
			   backend->lost_hop ? "has no next hop: " : "has a next hop again",
			   problem.text);
	}
	free(backend->problem);
	backend->problem = *problem.text ? memory_string(problem.text) : NULL;
	backend->resolving = config && resolving;
	pool->resolving |= backend->resolving;
}

int egress_follow(struct datapath *datapath, struct error *error)
{
	/* A restart must not take backends out of the ring for the moment that ARP takes. */
	if (!datapath->config) {
		for (size_t id = 0; id < BACKEND_IDS; id++)
			if (datapath->backends[id].used)
				net_next_hop(datapath->net, &datapath->entries[id].address);
		net_await_answers(datapath->net);
	}
	follow_redirects(datapath);
	datapath->resolving = false;
	for (size_t i = 0; i < datapath->pool_count; i++) {
		struct pool *pool = &datapath->pools[i];

		pool->resolving = false;
		for (size_t j = 0; j < pool->backend_count; j++)
			follow_backend(datapath, pool, pool->ids[j]);
		datapath->resolving |= pool->resolving;
	}
	net_forget_unasked(datapath->net);
	return publish_egress_links(datapath, error);
}

bool datapath_reaches(const struct datapath *datapath, const struct service *service,
		      const struct backend *backend)
{
	const uint16_t id = datapath_backend_id(datapath, service, backend);

	return id && !datapath->backends[id].problem;
}
