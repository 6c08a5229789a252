/* SPDX-License-Identifier: MIT */
/* The notations that the file and the command line share. A failure leaves the result alone. */
#ifndef RINGLB_CONFIG_PARSE_H
#define RINGLB_CONFIG_PARSE_H

#include "config/model.h"

int parse_number(const char *text, uint32_t least, uint32_t most, uint32_t *number,
		 struct error *error);
/* 90, 90s, 5m, 2h4m, 1d. */
int parse_duration(const char *text, uint32_t *seconds, struct error *error);
/* 80, 8000-8099, any. */
int parse_ports(const char *text, struct port_range *ports, struct error *error);
int parse_address(const char *text, struct ip_address *address, struct error *error);
/* ADDRESS/LENGTH, or one ADDRESS. */
int parse_prefix(const char *text, struct prefix *prefix, struct error *error);
/* ADDRESS, ADDRESS:PORT or [ADDRESS]:PORT, for a backend or a client. No port gives 0. */
int parse_endpoint(const char *text, struct ip_address *address, uint16_t *port,
		   struct error *error);
/* ADDRESS:PORTS[/PROTOCOL]: sets the service's address, its ports and, if given, its protocol. */
int parse_service_endpoint(const char *text, struct service *service, struct error *error);

struct duration_text {
	char text[32];
};

/* 45s, 15m, 2h4m. */
struct duration_text duration_text(uint32_t seconds);

#endif
