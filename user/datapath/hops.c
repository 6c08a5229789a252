// SPDX-License-Identifier: MIT
/* Turns the kernel's links and next hops into the ways out that the programs send by. */
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/log.h"
#include "base/memory.h"
#include "datapath/internal.h"

/* False unless the link is an attached one or a VLAN on it. */
static bool exit_of(const struct datapath *datapath, const struct link *link, struct exit *exit)
{
	const struct attachment *attachment = link ? attach_find(datapath, link) : NULL;

	if (!attachment)
		return false;
	*exit = (struct exit){ .vlan = link->ifindex == attachment->ifindex ? 0
									    : htons(link->vlan) };
	if (attachment->xdp == LINK_XDP_NATIVE)
		exit->ifindex = attachment->ifindex;
	memcpy(exit->mac, link->mac, sizeof(exit->mac));
	return true;
}

static int publish_exits(const struct datapath *datapath, struct error *error)
{
	const int exits = bpf_map__fd(datapath->programs->maps.exits);
	size_t count;
	const struct link *links = net_links(datapath->net, &count);
	struct exit exit;
	__u32 ifindex;

	for (bool more = !bpf_map_get_next_key(exits, NULL, &ifindex); more;) {
		const __u32 present = ifindex;

		more = !bpf_map_get_next_key(exits, &present, &ifindex);
		if (!exit_of(datapath, net_link_by_index(datapath->net, (int)present), &exit))
			bpf_map_delete_elem(exits, &present);
	}
	for (size_t i = 0; i < count; i++)
		if (exit_of(datapath, &links[i], &exit) &&
		    bpf_map_update_elem(exits, &links[i].ifindex, &exit, BPF_ANY))
			return fail(error, "cannot publish the link %s: %m", links[i].name);
	return 0;
}

/* Whether the XDP program sees what arrives for this link, on it or on one below it. */
static bool is_watched(const struct datapath *datapath, const struct link *link)
{
	const struct link *lower = net_link_by_index(datapath->net, link->lower);

	for (size_t i = 0; i < datapath->attachment_count; i++) {
		const struct link *port =
			net_link_by_index(datapath->net, datapath->attachments[i].ifindex);

		if (port && port->master == link->ifindex)
			return true;
	}
	return attach_find(datapath, link) || (lower && attach_find(datapath, lower));
}

/* Why the hop is of no use to this target. Returns 0 if it is fine. */
static int find_problem(const struct datapath *datapath, const struct target *target,
			const struct next_hop *hop, struct error *problem)
{
	const struct link *link = net_link_by_index(datapath->net, hop->ifindex);

	if (hop->state == NEXT_HOP_LOCAL)
		return fail(problem, "it is an address of this host");
	if (hop->state == NEXT_HOP_NO_ROUTE || !link)
		return fail(problem, "there is no route to it");
	if (hop->state == NEXT_HOP_LINK_DOWN)
		return fail(problem, "%s is down", link->name);
	if (target->mode == MODE_DSR && !address_equal(&hop->via, &target->address))
		return fail(problem, "it is behind the router %s, and dsr needs it on the segment",
			    address_text(&hop->via).text);
	if (target->mode == MODE_NAT && !is_watched(datapath, link))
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
static void write_way_out(const struct datapath *datapath, struct target *target,
			  const struct next_hop *next)
{
	const struct route route = { next->via, next->ifindex, MIN(next->mtu, UINT16_MAX) };
	const __u32 origin = route.ifindex * SERVICE_IDS + target->service;
	struct hop hop = { 0 };
	struct exit exit;

	if (exit_of(datapath, net_link_by_index(datapath->net, next->ifindex), &exit) &&
	    exit.ifindex) {
		hop = (struct hop){ .vlan = exit.vlan,
				    .room = route.mtu - MIN(route.mtu, mode_overhead(target->mode,
										     target->ipv6)),
				    .ifindex = exit.ifindex };
		memcpy((uint8_t *)hop.macs + ETH_ALEN, exit.mac, ETH_ALEN);
	}
	memcpy(hop.macs, next->mac, ETH_ALEN);
	programs_share(&target->source, &next->source, sizeof(target->source));
	programs_share(&target->route, &route, sizeof(route));
	programs_share(&target->reply_origin, &origin, sizeof(origin));
	programs_share(&target->hop, &hop, sizeof(hop));
}

static void follow_member(struct datapath *datapath, struct pool *pool, uint16_t id)
{
	struct member *member = &datapath->members[id];
	struct target *target = &datapath->targets[id];
	const struct backend *backend = member->backend;
	const struct next_hop hop = net_next_hop(datapath->net, &target->address);
	const bool resolving = hop.state == NEXT_HOP_RESOLVING;
	struct error problem = { "" };

	if (!find_problem(datapath, target, &hop, &problem))
		write_way_out(datapath, target, &hop);
	else if (target->hop.room)
		target->hop.room = 0;

	if (backend && !resolving && member->lost_hop != (*problem.text != 0)) {
		member->lost_hop = *problem.text;
		log_change((struct log_subject){ pool->name, backend->name,
						 member->lost_hop ? "no_next_hop" : "next_hop" },
			   "%s: backend %s %s%s", pool->name, backend->name,
			   member->lost_hop ? "has no next hop: " : "has a next hop again",
			   problem.text);
	}
	free(member->problem);
	member->problem = *problem.text ? memory_string(problem.text) : NULL;
	member->resolving = backend && resolving;
	pool->resolving |= member->resolving;
}

int hops_follow(struct datapath *datapath, struct error *error)
{
	/* A restart must not take backends out of the ring for the moment that ARP takes. */
	if (!datapath->config) {
		for (size_t id = 0; id < BACKEND_IDS; id++)
			if (datapath->members[id].used)
				net_next_hop(datapath->net, &datapath->targets[id].address);
		net_await_answers(datapath->net);
	}
	datapath->resolving = false;
	for (size_t i = 0; i < datapath->pool_count; i++) {
		struct pool *pool = &datapath->pools[i];

		pool->resolving = false;
		for (size_t j = 0; j < pool->member_count; j++)
			follow_member(datapath, pool, pool->members[j]);
		datapath->resolving |= pool->resolving;
	}
	net_forget_unasked(datapath->net);
	return publish_exits(datapath, error);
}

bool datapath_reaches(const struct datapath *datapath, const struct service *service,
		      const struct backend *backend)
{
	const uint16_t id = datapath_backend_id(datapath, service, backend);

	return id && !datapath->members[id].problem;
}
