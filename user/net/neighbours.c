// SPDX-License-Identifier: MIT
/*
 * The MACs of the next hops in use, and whether they still answer.
 *
 * We ask them ourselves. The kernel sees none of the traffic that XDP forwards, so it would never
 * check its entries; when told to, it takes half a minute; and by default its table holds 1,024.
 * That table is only read: for a first guess, and for the entries that an operator has fixed.
 *
 * Time is counted in ticks, not read from a clock, so that a neighbour is silent only after it has
 * had all its probes, however long this process was kept from running.
 */
#include <linux/rtnetlink.h>
#include <string.h>

#include "net/internal.h"

/* Ticks since a neighbour's last answer. */
enum {
	UNICAST_AT = 1500 / NET_TICK_MS,
	BROADCAST_AT = 2500 / NET_TICK_MS, /* it may have another MAC by now */
	SILENT_AT = 5000 / NET_TICK_MS,
	RETRY_EVERY = 500 / NET_TICK_MS,
	SILENT_RETRY_EVERY = 1000 / NET_TICK_MS,
};

enum { PROBES_PER_TICK = 4096 };

struct neighbour {
	struct entry entry;
	enum next_hop_state state;
	uint8_t mac[ETH_ALEN];
	bool fixed; /* by a permanent or noarp entry */
	unsigned int quiet_ticks;
	struct ip_address route_source; /* to ask from, on a link that has no address */
};

static void set_state(struct net *net, struct neighbour *neighbour, enum next_hop_state state,
		      const uint8_t *mac)
{
	if (neighbour->state != state || memcmp(neighbour->mac, mac, ETH_ALEN) != 0)
		net->hops_stale = true;
	neighbour->state = state;
	memmove(neighbour->mac, mac, ETH_ALEN);
}

static void probe(struct net *net, const struct neighbour *neighbour)
{
	const struct entry *entry = &neighbour->entry;
	const struct link *link = net_link_by_index(net, entry->ifindex);
	const struct ip_address *source = addresses_facing(net, entry->ifindex, &entry->address);
	const bool unicast =
		neighbour->state == NEXT_HOP_READY && neighbour->quiet_ticks < BROADCAST_AT;

	if (!source)
		source = &neighbour->route_source;
	if (link && link->arp && address_family(source) == address_family(&entry->address))
		prober_ask(&net->prober, link, source, &entry->address,
			   unicast ? neighbour->mac : NULL);
}

void neighbours_hear_claim(const struct claim *claim, void *context)
{
	struct net *net = context;
	struct neighbour *neighbour = table_find(&net->neighbours, &claim->address, claim->ifindex);
	const bool group_mac = claim->mac[0] & 1;

	if (!neighbour || neighbour->fixed || group_mac ||
	    (!claim->has_mac && neighbour->state != NEXT_HOP_READY))
		return;
	neighbour->quiet_ticks = 0;
	if (claim->has_mac)
		set_state(net, neighbour, NEXT_HOP_READY, claim->mac);
}

void neighbours_hear_event(const struct nlmsghdr *message, void *context)
{
	const struct ndmsg *header = mnl_nlmsg_get_payload(message);
	const struct attributes found = attributes_of(message, sizeof(*header));
	const struct nlattr *mac = found.of[NDA_LLADDR]; /* only a valid entry has one */
	struct net *net = context;
	struct neighbour *neighbour;
	struct ip_address address;
	bool valid;

	if (header->ndm_family != AF_INET && header->ndm_family != AF_INET6)
		return;
	address = attribute_address(found.of[NDA_DST], header->ndm_family);
	neighbour = table_find(&net->neighbours, &address, header->ndm_ifindex);
	if (!neighbour)
		return;
	valid = message->nlmsg_type == RTM_NEWNEIGH && mac &&
		mnl_attr_get_payload_len(mac) == ETH_ALEN;
	neighbour->fixed = valid && (header->ndm_state & (NUD_PERMANENT | NUD_NOARP));
	if (neighbour->fixed)
		neighbour->quiet_ticks = 0;
	if (neighbour->fixed || (valid && neighbour->state == NEXT_HOP_RESOLVING))
		set_state(net, neighbour, NEXT_HOP_READY, mnl_attr_get_payload(mac));
}

static void read_kernel_entry(struct net *net, struct neighbour *neighbour)
{
	struct request request;
	struct ndmsg *header = request_start(&request, RTM_GETNEIGH, 0, sizeof(*header));

	header->ndm_family = address_family(&neighbour->entry.address);
	header->ndm_ifindex = neighbour->entry.ifindex;
	request_put_address(&request, NDA_DST, &neighbour->entry.address);
	neighbour->fixed = false;
	netlink_ask(&net->requests, &request, neighbours_hear_event, net);
}

void neighbours_read(struct net *net)
{
	struct entry *entry;

	LIST_FOREACH(entry, &net->neighbours.entries, in_table)
		read_kernel_entry(net, (struct neighbour *)entry);
}

void neighbours_resolve(struct net *net, struct next_hop *hop)
{
	struct neighbour *neighbour = table_find(&net->neighbours, &hop->via, hop->ifindex);
	const bool is_new = !neighbour;

	if (is_new)
		neighbour =
			table_add(&net->neighbours, &hop->via, hop->ifindex, sizeof(*neighbour));
	neighbour->entry.wanted = true;
	neighbour->route_source = hop->source;
	if (is_new) {
		neighbour->state = NEXT_HOP_RESOLVING;
		neighbour->quiet_ticks = BROADCAST_AT - 1; /* so the next tick asks again */
		read_kernel_entry(net, neighbour);
		if (!neighbour->fixed)
			probe(net, neighbour);
	}
	hop->state = neighbour->state;
	memcpy(hop->mac, neighbour->mac, ETH_ALEN);
}

static bool is_due(unsigned int quiet_ticks)
{
	return quiet_ticks >= UNICAST_AT &&
	       quiet_ticks % (quiet_ticks < SILENT_AT ? RETRY_EVERY : SILENT_RETRY_EVERY) == 0;
}

void neighbours_tick(struct net *net)
{
	int probes_left = PROBES_PER_TICK;
	struct entry *entry;

	LIST_FOREACH(entry, &net->neighbours.entries, in_table) {
		struct neighbour *neighbour = (struct neighbour *)entry;
		const bool due = is_due(neighbour->quiet_ticks + 1);

		/* One that must wait for its probe does not age, which spreads a large pool out. */
		if (neighbour->fixed || (due && !probes_left))
			continue;
		if (++neighbour->quiet_ticks == SILENT_AT)
			set_state(net, neighbour, NEXT_HOP_SILENT, neighbour->mac);
		if (due) {
			probe(net, neighbour);
			probes_left--;
		}
	}
}
