/* SPDX-License-Identifier: MIT */
/* Lines for the operator, gathered by those who may not print. */
#ifndef RINGLB_BASE_REMARKS_H
#define RINGLB_BASE_REMARKS_H

#include <stddef.h>

#include "base/error.h"

/* Start with `{ 0 }`. */
struct remarks {
	char **lines;
	size_t count;
};

void remarks_add(struct remarks *remarks, const char *format, ...) PRINTF(2);
/* Leaves it empty and fit for use. */
void remarks_free(struct remarks *remarks);

#endif
