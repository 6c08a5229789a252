/* SPDX-License-Identifier: MIT */
/* The replies to `lookup`, `ring` and `pin list`. NULL on failure. */
#ifndef RINGLB_REPORTS_LOOK_H
#define RINGLB_REPORTS_LOOK_H

#include "config/client_pins.h"
#include "control/protocol.h"
#include "gateway/gateway.h"

json_t *look_at_flow(struct gateway *gateway, const struct request *request, struct error *error);
json_t *look_at_ring(struct gateway *gateway, const struct request *request, struct error *error);
json_t *look_at_pins(struct gateway *gateway, const struct request *request, struct error *error);

json_t *look_pin_json(const struct client_pin *pin);

#endif
