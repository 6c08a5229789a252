/* SPDX-License-Identifier: MIT */
/* Sets this host up as a direct-return backend, and undoes that. Nothing stays running. */
#ifndef RINGLB_RECEIVE_RECEIVE_H
#define RINGLB_RECEIVE_RECEIVE_H

#include "base/remarks.h"
#include "config/model.h"

struct receive_spec {
	const struct ip_address *addresses;
	size_t address_count;
	struct prefix_list trusted; /* none: `dsr` only, so no tunnel packets are taken */
	uint16_t gue_port;
	const char *const *interfaces; /* none: every Ethernet link that has an address */
	size_t interface_count;
	bool dry_run;
};

/*
 * Makes this the whole set-up, in place of any earlier one; one without addresses undoes it all.
 * `done` gets a line for each step. Bad input changes nothing.
 */
int receive_set_up(const struct receive_spec *spec, struct remarks *done, struct error *error);

#endif
