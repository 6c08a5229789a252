/* SPDX-License-Identifier: MIT */
/* What the `pin` and `rebalance` commands ask of the daemon. */
#ifndef RINGLB_DAEMON_PIN_REQUESTS_H
#define RINGLB_DAEMON_PIN_REQUESTS_H

#include "config/client_pins.h"
#include "daemon/edit.h"
#include "daemon/gateway.h"

/* The part of edit_config() for REQUEST_PIN_ADD, REQUEST_PIN_REMOVE and REQUEST_REBALANCE. */
int pins_edit(struct config *config, const struct edit *edit, struct error *error);
/* The reply to REQUEST_PINS. */
json_t *pins_reply(const struct gateway *gateway, const struct request *request,
		   struct error *error);
json_t *pin_json(const struct client_pin *pin);

#endif
