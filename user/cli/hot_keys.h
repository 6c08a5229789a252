/* SPDX-License-Identifier: MIT */
/* What `top --clients`, `pin` and `rebalance` share. */
#ifndef RINGLB_CLI_HOT_KEYS_H
#define RINGLB_CLI_HOT_KEYS_H

#include "config/client_pins.h"
#include "control/json.h"

/* top_clients.c: the rate of a survey's service, backend or client, in "packets" or "bytes". */
double load_of(const json_t *entry, const char *measure);
/* pin_list.c: "" for null. */
struct client_pin_text pin_aim_text(const json_t *pin);

/* What `rebalance` keeps from round to round. */
struct rebalancing {
	const char *measure;
	json_int_t rounds_to_cool;
	json_t *cool_rounds; /* in a row, by the address of a pinned client */
};

/*
 * rebalance_plan.c: given a service's survey and its list of pins, returns what to do and why, as
 * `--json` prints it. It asks nothing of the daemon.
 */
json_t *rebalance_plan(struct rebalancing *rebalancing, const json_t *service, const json_t *pins);

#endif
