/* SPDX-License-Identifier: MIT */
/* Backends as JSON text. A tree of thousands of them takes several times as long to make. */
#ifndef RINGLB_REPORTS_STATUS_TEXT_H
#define RINGLB_REPORTS_STATUS_TEXT_H

#include "control/json.h"
#include "datapath/datapath.h"

const char *status_state_name(const struct backend_report *backend);
const char *status_health_name(const struct backend_report *backend);

/* These return a string for the caller to free. */
char *status_text_of_backend(const struct service_report *service,
			     const struct backend_report *backend);
/* The status, with each `backends` that is null filled from the next service that is asked for. */
char *status_text(const json_t *status, const struct report *report, const char *name);

/* `name` is the one in the request: NULL for every service. */
bool status_covers(const char *name, const struct service_report *service);

#endif
