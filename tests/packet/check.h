/* SPDX-License-Identifier: MIT */
/* cmocka, and one assertion that says in words what went wrong. */
#ifndef RINGLB_TESTS_CHECK_H
#define RINGLB_TESTS_CHECK_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#undef fail /* base/error.h has its own */

#include "base/error.h"

/* The line of the scenario that is running: a failure deep in a helper names it. */
extern struct place {
	const char *file;
	int line;
} place;

#define HERE(call) (place = (struct place){ __FILE__, __LINE__ }, call)

void check_failed(const char *format, ...) PRINTF(1) __attribute__((noreturn));

#define check(condition, ...) ((condition) ? (void)0 : check_failed(__VA_ARGS__))

#endif
