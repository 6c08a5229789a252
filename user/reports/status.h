/* SPDX-License-Identifier: MIT */
/* The replies to `status`, `doctor`, `config` and the polls of a drain. NULL on failure. */
#ifndef RINGLB_REPORTS_STATUS_H
#define RINGLB_REPORTS_STATUS_H

#include "control/control.h"
#include "control/protocol.h"
#include "gateway/gateway.h"

/* `service` may be NULL. */
void status_serve(struct gateway *gateway, struct client *client, const char *service);
/* In an interlude: during a publish, only what the data path tells. NULL if it has to wait. */
char *status_while_busy(struct gateway *gateway, const char *name);
json_t *status_doctor(struct gateway *gateway, struct error *error);
json_t *status_config(const struct gateway *gateway, struct error *error);
json_t *status_progress(struct gateway *gateway, const json_t *ids, struct error *error);

const char *status_xdp_name(const struct interface_report *interface);
const char *status_hook_name(const struct interface_report *interface);
/* "" unless it is in tc. */
const char *status_cause_name(const struct interface_report *interface);

/* A backend with the name of its service, for lists that span services. */
json_t *status_of_backend(const struct service_report *service,
			  const struct backend_report *backend);
json_t *status_of_fingerprint(uint32_t fingerprint);

#endif
