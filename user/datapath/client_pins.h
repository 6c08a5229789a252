/* SPDX-License-Identifier: MIT */
/* Where a service's client pins lead now. */
#ifndef RINGLB_DATAPATH_CLIENT_PINS_H
#define RINGLB_DATAPATH_CLIENT_PINS_H

#include "datapath/datapath.h"

/* The active backends of one pin. With none, the ring decides. */
struct client_pin_report {
	const char *backends[MAX_SPREAD]; /* names, which last until the next publish */
	size_t count;
};

/* One for each pin of a service of the published config. The caller frees them. */
struct client_pin_report *datapath_client_pins(const struct datapath *datapath,
					       const struct config *config,
					       const struct service *service);

#endif
