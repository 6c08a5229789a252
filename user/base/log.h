/* SPDX-License-Identifier: MIT */
/* The daemon's log: one line on standard error for each thing that an operator should know. */
#ifndef RINGLB_BASE_LOG_H
#define RINGLB_BASE_LOG_H

#include "base/error.h"

void log_line(const char *format, ...) PRINTF(1);

#endif
