/* SPDX-License-Identifier: MIT */
/* The words for flows whose backend sees another source than their client. */
#ifndef RINGLB_TESTS_SNAT_H
#define RINGLB_TESTS_SNAT_H

#include "abi/mapping.h"
#include "scenario.h"

#define SNAT_ALL_SETTING "snat: all"

/* Sends the first packet of a flow to backend a, checks it, and returns the source that it got. */
#define map(packet) HERE(check_mapping(packet))
#define expect_mapped(source, packet) HERE(check_mapped(source, packet))
/* Takes what the client must see. */
#define expect_mapped_reply(source, packet) HERE(check_mapped_reply(source, packet))
#define establish_mapped(client) HERE(check_mapped_handshake(client))

struct endpoint check_mapping(struct packet packet);
void check_mapped(struct endpoint source, struct packet packet);
void check_mapped_reply(struct endpoint source, struct packet packet);
struct endpoint check_mapped_handshake(uint32_t client);

/* A request as it reaches backend a, and a reply as it leaves it. */
struct packet mapped(struct endpoint source, struct packet packet);
struct packet mapped_reply(struct endpoint source, struct packet seen_by_client);
/* For packets by the thousand: the source port that backend a sees, or 0. */
uint16_t steer_mapped(struct packet packet);

#endif
