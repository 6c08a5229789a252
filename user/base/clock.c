// SPDX-License-Identifier: MIT
#include "base/clock.h"

#include <time.h>

uint64_t clock_microseconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * UINT64_C(1000000) + now.tv_nsec / 1000;
}

double clock_seconds(void)
{
	return (double)clock_microseconds() / 1e6;
}

struct timeval timeval_of(uint64_t microseconds)
{
	return (struct timeval){ (time_t)(microseconds / 1000000),
				 (suseconds_t)(microseconds % 1000000) };
}

int64_t clock_unix_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}
