/* SPDX-License-Identifier: MIT */
/* The tc program that takes tunnel packets in on a backend. Its filter outlives this process. */
#ifndef RINGLB_DATAPATH_RECEIVER_H
#define RINGLB_DATAPATH_RECEIVER_H

#include "config/model.h"
#include "net/net.h"

struct receiver_spec {
	const struct ip_address *addresses; /* of the services */
	size_t address_count;
	struct prefix_list trusted;
	uint16_t gue_port;
	const struct link **links;
	size_t link_count;
};

/* Replaces the receiver that is on these links, if any, between one packet and the next. */
int receiver_attach(const struct receiver_spec *spec, struct error *error);
bool receiver_is_on(const struct link *link);
void receiver_detach(const struct link *link);

#endif
