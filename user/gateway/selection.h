/* SPDX-License-Identifier: MIT */
/* A set of backends that outlives the config or the report in which they were found. */
#ifndef RINGLB_GATEWAY_SELECTION_H
#define RINGLB_GATEWAY_SELECTION_H

#include <jansson.h>

#include "datapath/datapath.h"

/* Start with `{ 0 }`. */
struct selection {
	json_t *keys;
};

void selection_add(struct selection *selection, const char *service, const char *backend,
		   const struct ip_address *address);
bool selection_has(const struct selection *selection, const struct service_report *service,
		   const struct backend_report *backend);
void selection_remove(struct selection *selection, const char *service, const char *backend,
		      const struct ip_address *address);
void selection_free(struct selection *selection);

struct selected {
	char service[NAME_SIZE], address[NAME_SIZE];
};

/* The keys as an array of texts, and what one of them says. */
json_t *selection_keys(const struct selection *selection);
struct selected selection_parse(const char *key);

#endif
