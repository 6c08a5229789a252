/* SPDX-License-Identifier: MIT */
/* The two clocks. */
#ifndef RINGLB_BASE_CLOCK_H
#define RINGLB_BASE_CLOCK_H

#include <stdint.h>
#include <sys/time.h>

/* For measuring how long something took. */
uint64_t clock_microseconds(void);
double clock_seconds(void);
/* The time of day, as deadlines are kept. */
int64_t clock_unix_ms(void);

struct timeval timeval_of(uint64_t microseconds);

#endif
