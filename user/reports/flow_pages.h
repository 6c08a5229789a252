/* SPDX-License-Identifier: MIT */
/*
 * `flows`, a page for each request. The reader keeps the cursor, so one that is slow or gone costs
 * the daemon nothing. The reply has `cursor`, the next request's setting, unless the walk is over.
 * Its attachment has a line for each flow, with tabs between the fields.
 */
#ifndef RINGLB_REPORTS_FLOW_PAGES_H
#define RINGLB_REPORTS_FLOW_PAGES_H

#include "control/control.h"
#include "gateway/gateway.h"

enum flow_field {
	FLOW_SERVICE,
	FLOW_PROTOCOL,
	FLOW_CLIENT,
	FLOW_SERVER,
	FLOW_BACKEND,
	FLOW_STATE,
	FLOW_IDLE,
	FLOW_SOURCE, /* as the backend sees it; "" without a mapping */
	FLOW_FIELD_COUNT,
};

void flow_pages_serve(struct gateway *gateway, struct client *client,
		      const struct request *request);

#endif
