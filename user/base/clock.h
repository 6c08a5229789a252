/* SPDX-License-Identifier: MIT */
/* For measuring how long something took. */
#ifndef RINGLB_BASE_CLOCK_H
#define RINGLB_BASE_CLOCK_H

double clock_seconds(void);

#endif
