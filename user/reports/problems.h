/* SPDX-License-Identifier: MIT */
/* The doctor's findings and the daemon's failing chores, as JSON and in the log. */
#ifndef RINGLB_REPORTS_PROBLEMS_H
#define RINGLB_REPORTS_PROBLEMS_H

#include "control/json.h"
#include "gateway/gateway.h"

/* Appends the findings from this level up to a JSON array. */
void problems_append(json_t *array, const struct findings *findings, enum finding_level least);
/*
 * Has the doctor look again. Logs the failures that are new, and returns them as an array, with
 * whatever concerns the services that are keys of `services`, which may be NULL.
 */
json_t *problems_examine(struct gateway *gateway, const struct report *report,
			 const json_t *services);
/* What the doctor finds now, from this level up, and the chores that are failing. */
json_t *problems_list(struct gateway *gateway, const struct report *report,
		      enum finding_level least);
/* Logs the failures of a gateway that has just opened. Needs root, for the veth peers. */
int problems_log_at_start(struct gateway *gateway, struct error *error);

#endif
