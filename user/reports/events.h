/* SPDX-License-Identifier: MIT */
/* The recent lines of the log, for `ringlb events`. It polls, so no reader holds the daemon up. */
#ifndef RINGLB_REPORTS_EVENTS_H
#define RINGLB_REPORTS_EVENTS_H

#include "control/protocol.h"

struct events;

/* Keeps what is logged from now on. */
struct events *events_open(void);
void events_close(struct events *events);
/* Those after the request's setting `after`, which is the `cursor` of an earlier reply. */
json_t *events_reply(const struct events *events, const struct request *request);

#endif
