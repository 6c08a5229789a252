/* SPDX-License-Identifier: MIT */
/* The notations that the file and the command line share. A failure leaves the result alone. */
#ifndef RINGLB_CONFIG_PARSE_H
#define RINGLB_CONFIG_PARSE_H

#include "config/model.h"

int parse_number(const char *text, uint32_t least, uint32_t most, uint32_t *number,
		 struct error *error);
/* A number that may end in k (1,024) or m (1,048,576). */
int parse_quantity(const char *text, uint32_t least, uint32_t most, uint32_t *number,
		   struct error *error);
/* A decimal such as 1.05, in thousandths. */
int parse_thousandths(const char *text, uint32_t *number, struct error *error);
/* 2030-01-31T12:00:00Z, perhaps with a fraction or another zone, to Unix time in milliseconds. */
int parse_time(const char *text, int64_t *time, struct error *error);
/* 90, 90s, 5m, 2h4m, 1d. */
int parse_duration(const char *text, uint32_t *seconds, struct error *error);
/* 80, 8000-8099, any. */
int parse_ports(const char *text, struct port_range *ports, struct error *error);
int parse_address(const char *text, struct ip_address *address, struct error *error);
/* ADDRESS/LENGTH, or one ADDRESS. */
int parse_prefix(const char *text, struct prefix *prefix, struct error *error);
/* Parses the address, and points `port` after the colon that follows it, or at NULL. */
int parse_address_and_rest(const char *text, struct ip_address *address, const char **port,
			   struct error *error);
/* ADDRESS, ADDRESS:PORT or [ADDRESS]:PORT, for a backend or a client. No port gives 0. */
int parse_endpoint(const char *text, struct ip_address *address, uint16_t *port,
		   struct error *error);

struct duration_text {
	char text[32];
};

/* 45s, 15m, 2h4m. */
struct duration_text duration_text(uint32_t seconds);
/* 80, 8000-8099, any. */
struct address_text ports_text(struct port_range ports);
struct address_text prefix_text(const struct prefix *prefix);

#endif
