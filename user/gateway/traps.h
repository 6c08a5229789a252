/* SPDX-License-Identifier: MIT */
/* Valid configs that on this host would lose traffic or lock its owner out. */
#ifndef RINGLB_GATEWAY_TRAPS_H
#define RINGLB_GATEWAY_TRAPS_H

#include "datapath/datapath.h"

/*
 * Judges only what is new, so that a network that changed under a running service blocks neither
 * a restart nor an unrelated command. `running` is NULL at start-up.
 */
int traps_check(const struct config *config, const struct config *running,
		const struct datapath *datapath, struct net *net, struct error *error);

#endif
