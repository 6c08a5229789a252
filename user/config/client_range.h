/* SPDX-License-Identifier: MIT */
/* A run of client addresses, written as an ADDRESS, a PREFIX or FIRST-LAST. */
#ifndef RINGLB_CONFIG_CLIENT_RANGE_H
#define RINGLB_CONFIG_CLIENT_RANGE_H

#include "config/model.h"

/* A failure leaves the result alone. */
int client_range_parse(const char *text, struct client_range *range, struct error *error);

struct client_range_text {
	char text[2 * NAME_SIZE];
};

/* In the shortest of the three forms that fits. */
struct client_range_text client_range_text(const struct client_range *range);

bool client_range_contains(const struct client_range *outer, const struct client_range *inner);
/* Whether they share addresses, yet neither lies within the other. */
bool client_ranges_cross(const struct client_range *a, const struct client_range *b);
/* The fewest prefixes that make up the range. The caller frees the items. */
struct prefix_list client_range_prefixes(const struct client_range *range);
/* Steps to the next address. False, and no step, at the last. */
bool client_range_next(const struct client_range *range, struct ip_address *address);

#endif
