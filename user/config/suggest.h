/* SPDX-License-Identifier: MIT */
/* Finds the valid word nearest to a mistyped one: start with `{ .typed = text }`, offer each. */
#ifndef RINGLB_CONFIG_SUGGEST_H
#define RINGLB_CONFIG_SUGGEST_H

#include <stddef.h>

#include "base/error.h"

struct suggestion {
	const char *typed;
	const char *nearest; /* NULL until a word is offered */
	size_t distance;
};

void suggestion_offer(struct suggestion *suggestion, const char *word);
/* Fails with "unknown <noun> 'typed'; did you mean 'nearest'?". */
int suggestion_fail(const struct suggestion *suggestion, const char *noun, struct error *error);

#endif
