/* SPDX-License-Identifier: MIT */
/* One pool for several balancers: with `fleet.etcd`, a command goes through etcd to all of them. */
#ifndef RINGLB_DAEMON_FLEET_H
#define RINGLB_DAEMON_FLEET_H

#include "control/control.h"
#include "daemon/change.h"

struct fleet;

/* Hears how a changing command ended: `change` is NULL if it was refused. */
typedef void fleet_handler(void *context, struct client *client, struct change *change,
			   const struct error *error);

struct fleet *fleet_open(struct event_base *base, struct gateway *gateway, fleet_handler *handler,
			 void *context);
/* Refuses the commands that are under way. */
void fleet_close(struct fleet *fleet);
/* Takes a changing command or `ringlb fleet`, and sees to its end. `client` is NULL for SIGHUP. */
void fleet_submit(struct fleet *fleet, struct client *client, const struct request *request,
		  const char *author);
/* Whether the config still asks for this very fleet. */
bool fleet_is_current(const struct fleet *fleet);

#endif
