/* SPDX-License-Identifier: MIT */
/* Short digests by which balancers can be compared at a glance. */
#ifndef RINGLB_CONFIG_FINGERPRINT_H
#define RINGLB_CONFIG_FINGERPRINT_H

#include "config/model.h"

/* Of every setting, backend and pin of a service, in whatever order they came. */
uint32_t service_fingerprint(const struct service *service);

#endif
