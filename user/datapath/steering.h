/* SPDX-License-Identifier: MIT */
/* Where a service's client pins lead now. */
#ifndef RINGLB_DATAPATH_STEERING_H
#define RINGLB_DATAPATH_STEERING_H

#include "datapath/datapath.h"

/* The active backends of one pin. With none, the ring decides. */
struct steering_report {
	const char *backends[MAX_SPREAD]; /* names, which last until the next publish */
	size_t count;
};

/* One for each pin of a service of the published config. The caller frees them. */
struct steering_report *datapath_steering(const struct datapath *datapath,
					  const struct config *config,
					  const struct service *service);

#endif
