/* SPDX-License-Identifier: MIT */
/* The gateway as JSON: the replies to the commands that change nothing. NULL on failure. */
#ifndef RINGLB_DAEMON_STATUS_H
#define RINGLB_DAEMON_STATUS_H

#include "daemon/control.h"
#include "daemon/gateway.h"
#include "daemon/protocol.h"

/* `service` may be NULL. */
void status_serve(struct gateway *gateway, struct client *client, const char *service);
json_t *status_reply(struct gateway *gateway, const struct request *request, struct error *error);
/* In an interlude: during a publish, only what the data path tells. NULL if it has to wait. */
char *status_while_busy(struct gateway *gateway, const char *name);

const char *status_state_name(const struct backend_report *backend);
const char *status_health_name(const struct backend_report *backend);
const char *status_xdp_name(const struct interface_report *interface);

/* A backend with the name of its service, for lists that span services. */
json_t *status_of_backend(const struct service_report *service,
			  const struct backend_report *backend);
json_t *status_of_fingerprint(uint32_t fingerprint);
json_t *status_of_findings(const struct findings *findings);
/* Has the doctor look again. Logs the failures that are new, and returns them as an array. */
json_t *status_examine(struct gateway *gateway, const struct report *report);
/* Logs the failures of veth peers. Needs root, so only at start-up. */
void status_examine_peers(const struct gateway *gateway);
/* Appends the lines to a JSON array, which it returns, and frees them. */
json_t *status_take_remarks(json_t *array, struct remarks *remarks);

#endif
