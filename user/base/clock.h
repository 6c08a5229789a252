/* SPDX-License-Identifier: MIT */
/* The two clocks. */
#ifndef RINGLB_BASE_CLOCK_H
#define RINGLB_BASE_CLOCK_H

#include <stdint.h>

/* For measuring how long something took. */
double clock_seconds(void);
/* The time of day, as deadlines are kept. */
int64_t clock_unix_ms(void);

#endif
