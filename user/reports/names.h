/* SPDX-License-Identifier: MIT */
/* What there is to tell about the backends that are given by a DNS name. */
#ifndef RINGLB_REPORTS_NAMES_H
#define RINGLB_REPORTS_NAMES_H

#include "gateway/gateway.h"

/* Adds `names` to each service of a status that has any, and their troubles to its `problems`. */
void names_add_status(const struct gateway *gateway, json_t *status);
/* A line for each name that gives no backends. */
void names_add_notes(const struct gateway *gateway, json_t *notes);
/* For a dry run, which asks no resolver: a line for each name that is new in `config`. */
void names_note_unasked(const struct gateway *gateway, const struct config *config, json_t *notes);

#endif
