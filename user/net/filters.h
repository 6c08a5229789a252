/* SPDX-License-Identifier: MIT */
/* What else on this host judges packets: nftables chains and tc filters. Needs CAP_NET_ADMIN. */
#ifndef RINGLB_NET_FILTERS_H
#define RINGLB_NET_FILTERS_H

#include "net/net.h"

/* The comment on a rule by which an operator says that a chain lets ringlb's traffic through. */
#define FILTERS_COMMENT "ringlb"

enum { CHAIN_NAME_SIZE = 256 };

/* A base chain that drops whatever its rules do not accept. */
struct closed_chain {
	const char *family; /* as nft spells it */
	char table[CHAIN_NAME_SIZE], name[CHAIN_NAME_SIZE];
	bool has_exceptions; /* some rule may accept a packet */
	bool admits_ringlb;  /* one of them bears FILTERS_COMMENT */
};

/* Each finds the first such chain that does not admit ringlb, and returns whether there is one. */
bool filters_find_closed_forward(int family, struct closed_chain *chain);
bool filters_find_closed_egress(const struct link *link, struct closed_chain *chain);

struct tc_filter {
	char kind[IF_NAMESIZE];
	uint16_t priority;
	uint32_t handle;
	char program[64]; /* of a bpf filter; else "" */
};

/* The link's ingress filters in the order in which they run. The caller frees them. */
struct tc_filter *filters_at_ingress(struct net *net, const struct link *link, size_t *count);

#endif
