/* SPDX-License-Identifier: MIT */
/* What a dry run foresees: the keys that a change would move, and the flows that would stay. */
#ifndef RINGLB_REPORTS_PREVIEW_H
#define RINGLB_REPORTS_PREVIEW_H

#include "gateway/gateway.h"

/*
 * An array with an object for each service whose ring would change, or that has flows on `doomed`,
 * the backends that the change cuts at once. NULL on failure.
 */
json_t *preview_change(struct gateway *gateway, const struct config *config,
		       const struct selection *doomed, struct error *error);

#endif
