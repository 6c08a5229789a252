/* SPDX-License-Identifier: MIT */
/* The rules that span several settings. They need no daemon, no root and no network. */
#ifndef RINGLB_CONFIG_VALIDATE_H
#define RINGLB_CONFIG_VALIDATE_H

#include "config/model.h"

/*
 * Ends an edit. Names the backends that have no name, turns a backend's port that equals its
 * service's into 0, and checks every rule and limit. After a failure, discard the config.
 */
int config_settle(struct config *config, struct error *error);

/* Whether routers forward to such an address. */
int address_check(const struct ip_address *address, struct error *error);

/* The parts of config_settle(), for the reader and the merge, which must know what is at fault. */

struct fault {
	const struct backend *backend; /* NULL: the service itself */
	const char *key;
};

int config_check_interfaces(const struct config *config, struct error *error);
void service_name_backends(struct service *service);
int service_settle(struct service *service, struct fault *fault, struct error *error);
/* Whether a backend suits its service, whatever other backends that has. */
int backend_check(const struct service *service, const struct backend *backend, struct fault *fault,
		  struct error *error);
/* Whether a service gets on with the config's other services, and all are within the limits. */
int config_check_service(const struct config *config, const struct service *service,
			 struct fault *fault, struct error *error);

#endif
