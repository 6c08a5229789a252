/* SPDX-License-Identifier: MIT */
/*
 * The replies to changing commands. A new backend owns no slots until its next hop answers and its
 * first probe passes. So that a script can send traffic as soon as a command returns, its reply
 * waits briefly for those answers, while the loop goes on.
 */
#ifndef RINGLB_DAEMON_REPLIES_H
#define RINGLB_DAEMON_REPLIES_H

#include "control/control.h"
#include "daemon/change.h"

struct replies;

extern const struct timeval replies_patience;

struct replies *replies_open(struct event_base *base, struct gateway *gateway);
/* Sends those that still wait, so call it before control_close(). */
void replies_close(struct replies *replies);
/* Takes the change, and the client, which is NULL for SIGHUP. */
void replies_send(struct replies *replies, struct client *client, struct change *change);
/* Call when the gateway has settled. */
void replies_release(struct replies *replies);

#endif
