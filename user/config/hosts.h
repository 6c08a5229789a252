/* SPDX-License-Identifier: MIT */
/* Backends that are given by a DNS name, and the resolvers that are asked about them. */
#ifndef RINGLB_CONFIG_HOSTS_H
#define RINGLB_CONFIG_HOSTS_H

#include "config/values.h"

/* The first is for a backend's `address` and `host` together. */
extern const struct value_type backend_address_type, resolver_list_type;

/* As parse_endpoint(), but a DNS name may stand for the address. */
int parse_backend_endpoint(const char *text, struct backend *backend, struct error *error);

static inline bool host_is_srv(const char *host)
{
	return host[0] == '_';
}

#endif
