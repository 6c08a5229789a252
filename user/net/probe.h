/* SPDX-License-Identifier: MIT */
/* ARP and IPv6 neighbour discovery on the wire. */
#ifndef RINGLB_NET_PROBE_H
#define RINGLB_NET_PROBE_H

#include "net/net.h"

struct prober {
	int arp, discovery; /* packet sockets, or -1 */
};

/* A host's word that it has an address. */
struct claim {
	struct ip_address address;
	int ifindex;
	bool has_mac; /* the answer to a unicast solicitation need not repeat it */
	uint8_t mac[ETH_ALEN];
};

typedef void claim_reader(const struct claim *claim, void *context);

/* Needs CAP_NET_RAW; the calls after it need nothing. A failure may leave one socket open. */
int prober_open(struct prober *prober, struct error *error);
void prober_close(struct prober *prober);
/* Asks who has `target`: at this MAC, or the whole link when it is NULL. */
void prober_ask(const struct prober *prober, const struct link *link,
		const struct ip_address *source, const struct ip_address *target,
		const uint8_t *mac);
/* Tells the whole link that this host has the address. */
void prober_claim(const struct prober *prober, const struct link *link,
		  const struct ip_address *address);
void prober_drain(const struct prober *prober, claim_reader *read, void *context);

#endif
