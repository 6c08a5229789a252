/* SPDX-License-Identifier: MIT */
/* Clocks and medians, for both benchmarks. */
#ifndef RINGLB_BENCH_MEASURE_H
#define RINGLB_BENCH_MEASURE_H

#include <stddef.h>
#include <time.h>

double clock_nanoseconds(clockid_t clock);
/* Sorts the values. */
double median(double *values, size_t count);

#endif
