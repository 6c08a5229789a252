/* SPDX-License-Identifier: MIT */
/* The rules that span several settings. They need no daemon, no root and no network. */
#ifndef RINGLB_CONFIG_VALIDATE_H
#define RINGLB_CONFIG_VALIDATE_H

#include "config/model.h"

/*
 * Ends an edit. Names the backends that have no name, turns a backend's port that equals its
 * service's into 0, and checks every rule and limit. After a failure, discard the config.
 */
int config_settle(struct config *config, struct error *error);

#endif
