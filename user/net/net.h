/* SPDX-License-Identifier: MIT */
/* This host's links, addresses, routes and neighbours, followed through netlink. */
#ifndef RINGLB_NET_NET_H
#define RINGLB_NET_NET_H

#include <net/ethernet.h>
#include <net/if.h>
#include <stdint.h>

#include "base/address.h"
#include "base/error.h"

struct net;

/* Needs CAP_NET_RAW and CAP_NET_ADMIN; every later call, CAP_NET_ADMIN at most. */
struct net *net_open(struct error *error);
void net_close(struct net *net);
/* Readable when there is news for net_receive(). */
int net_fd(const struct net *net);
/* Takes in all the news without blocking. True if a link, an address or a next hop changed. */
bool net_receive(struct net *net);
/* Call every NET_TICK_MS: checks that the next hops in use still answer. True as above. */
bool net_tick(struct net *net);
enum { NET_TICK_MS = 250 };

enum link_kind {
	LINK_OTHER,
	LINK_VETH,
	LINK_VLAN,
	LINK_BOND,
	LINK_BRIDGE,
	LINK_MACVLAN,
	LINK_VLAN_8021AD
};
enum link_xdp { LINK_XDP_NONE, LINK_XDP_NATIVE, LINK_XDP_GENERIC, LINK_XDP_OFFLOADED };

struct link {
	int ifindex;
	char name[IF_NAMESIZE];
	enum link_kind kind;
	bool ethernet;
	bool arp; /* finds its neighbours by ARP and neighbour discovery */
	bool up;
	bool running; /* up, with a carrier */
	uint8_t mac[ETH_ALEN];
	uint32_t mtu, max_mtu;
	int lower;     /* the link in this namespace that a VLAN or macvlan stands on; else 0 */
	int master;    /* the bond or bridge that it is a member of; else 0 */
	uint16_t vlan; /* the 802.1Q id of a LINK_VLAN */
	int peer;      /* the other end of a LINK_VETH, by its index in its own namespace */
	bool peer_elsewhere;
	int peer_namespace; /* if elsewhere: this namespace's id for that one */
	enum link_xdp xdp;
	uint32_t xdp_program_id;
};

/* Pointers to links last until the next net_receive(). */
const struct link *net_links(const struct net *net, size_t *count);
const struct link *net_link_by_index(const struct net *net, int ifindex);
const struct link *net_link_by_name(const struct net *net, const char *name);
/* The link whose driver sees this one's frames: a VLAN's lower link, else the link itself. */
const struct link *net_link_carrier(const struct net *net, const struct link *link);
/* The link read afresh: the kernel sends no event when a bpf_link changes its XDP program. */
struct link net_link_now(struct net *net, const struct link *link);
bool net_link_has_vlans(const struct net *net, const struct link *link);
/* The driver's own words on why it refuses a native XDP program. Leaves nothing attached. */
void net_explain_xdp_refusal(struct net *net, const struct link *link, int program_fd,
			     struct error *reason);

bool net_is_local(const struct net *net, const struct ip_address *address);

enum next_hop_state {
	NEXT_HOP_READY,
	NEXT_HOP_RESOLVING, /* asked for the first time, and no answer yet */
	NEXT_HOP_SILENT,    /* does not answer ARP or neighbour discovery */
	NEXT_HOP_LINK_DOWN,
	NEXT_HOP_NO_ROUTE,
	NEXT_HOP_LOCAL, /* the address is this host's own */
};

struct next_hop {
	enum next_hop_state state;
	int ifindex;		  /* the route's own link, be it a VLAN, a bridge or a tunnel */
	struct ip_address via;	  /* the router, or the destination itself when it is on the link */
	struct ip_address source; /* what this host would send from */
	uint8_t mac[ETH_ALEN];	  /* of `via`; zero on a link without Ethernet headers */
	uint32_t mtu;
};

/*
 * The way to an address. The first call asks the kernel; from then on the answer is kept fresh.
 * A hop stays ready, with its last MAC, while a flushed or doubted neighbour is asked again.
 */
struct next_hop net_next_hop(struct net *net, const struct ip_address *address);
/*
 * Blocks, receiving and ticking, until no followed address is resolving: milliseconds, or 2.5 s
 * when one is silent. For start-up, where a ring built sooner would lack backends that it had.
 */
void net_await_answers(struct net *net);
/* Stops following the addresses that nobody asked for since the last call. */
void net_forget_unasked(struct net *net);

/* Since any route, rule or nexthop object last changed, or else since net_open(). */
uint32_t net_seconds_since_route_change(const struct net *net);
/* Checks from now on that these routers answer, and no others. Each is a `via` on an `ifindex`. */
void net_follow_routers(struct net *net, const struct next_hop *routers, size_t count);
/* Those, with their states. The caller frees them. */
struct next_hop *net_routers(const struct net *net, size_t *count);

#endif
