/* SPDX-License-Identifier: MIT */
/* What the changing commands do to a config. Pure: no I/O and no clock. */
#ifndef RINGLB_GATEWAY_EDIT_H
#define RINGLB_GATEWAY_EDIT_H

#include "control/protocol.h"
#include "gateway/selection.h"

struct edit {
	const struct request *request;
	const struct report *report; /* for a removal, which also takes what is on its way out */
	int64_t now;		     /* Unix time in milliseconds */
	struct selection *named;     /* gets the backends that the request drains or removes */
	const struct config *served; /* has the members of the DNS names */
};

/* Returns an edited copy, settled and valid, or NULL. */
struct config *edit_config(const struct config *config, const struct edit *edit,
			   struct error *error);
/* The part of that for REQUEST_PIN_ADD, REQUEST_PIN_REMOVE and REQUEST_REBALANCE. */
int edit_pins(struct config *config, const struct edit *edit, struct error *error);

#endif
