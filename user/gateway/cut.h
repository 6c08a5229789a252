/* SPDX-License-Identifier: MIT */
/* The two ways in which an operator ends open flows: --force, and a drain's deadline. */
#ifndef RINGLB_GATEWAY_CUT_H
#define RINGLB_GATEWAY_CUT_H

#include "gateway/gateway.h"

/* Cuts the selected backends that the config no longer has. Adds a line for each that had flows. */
int cut_removed(struct gateway *gateway, const struct selection *selection, json_t *lines,
		struct error *error);
/* Cuts the backends whose deadline has come since `gateway->enforced`. Cheap when there is none. */
void cut_overdue(struct gateway *gateway);

#endif
