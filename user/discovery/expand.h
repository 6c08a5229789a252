/* SPDX-License-Identifier: MIT */
/* From a config with DNS names to one of plain backends. Pure: no I/O and no clock. */
#ifndef RINGLB_DISCOVERY_EXPAND_H
#define RINGLB_DISCOVERY_EXPAND_H

#include "discovery/answer.h"

/* NULL when there is none yet. */
typedef const struct answer *answer_source(void *context, const struct service *service,
					   const char *host);

/*
 * A settled config in which each name has given way to its members, or NULL if that breaks a rule.
 * One without names is shared and not copied, so neither may be edited afterwards.
 */
struct config *config_expand(const struct config *config, answer_source *source, void *context,
			     struct error *error);
/* For those who ask no resolver: keeps only the backends that are given by address. */
void config_drop_names(struct config *config);
/* The family that a service's backends must have; AF_UNSPEC: either. */
int service_backend_family(const struct service *service);

#endif
