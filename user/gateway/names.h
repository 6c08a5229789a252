/* SPDX-License-Identifier: MIT */
/* The daemon's side of backends that are given by a DNS name: what it stores, and what it tells. */
#ifndef RINGLB_GATEWAY_NAMES_H
#define RINGLB_GATEWAY_NAMES_H

#include "gateway/gateway.h"

/* Before the first commit: takes up the stored answers that still suit the config. */
void names_recall(struct gateway *gateway, const struct config *config);
/* After each commit. */
void names_follow(struct gateway *gateway, bool reloaded);
/* Commits the answers that have come, if they can be served. Also tries again what failed. */
void names_take_answers(struct gateway *gateway);

/* Adds `names` to each service of a status that has any, and their troubles to its `problems`. */
void names_add_status(const struct gateway *gateway, json_t *status);
/* A line for each name that gives no backends. */
void names_add_notes(const struct gateway *gateway, json_t *notes);
/* For a dry run, which asks no resolver: a line for each name that is new in `config`. */
void names_note_unasked(const struct gateway *gateway, const struct config *config, json_t *notes);

#endif
