/* SPDX-License-Identifier: MIT */
/* The types of the settings that say where: addresses, ports, prefixes and DNS names. */
#ifndef RINGLB_CONFIG_HOSTS_H
#define RINGLB_CONFIG_HOSTS_H

#include "config/values.h"

extern const struct value_type address_type, endpoint_type, ports_type, resolver_list_type;
extern const struct value_type address_list_type, prefix_list_type, client_range_type;
/* For a backend's `address` and `host` together. */
extern const struct value_type backend_address_type;

/* As parse_endpoint(), but a DNS name may stand for the address. */
int parse_backend_endpoint(const char *text, struct backend *backend, struct error *error);

static inline bool host_is_srv(const char *host)
{
	return host[0] == '_';
}

#endif
