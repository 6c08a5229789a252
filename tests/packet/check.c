// SPDX-License-Identifier: MIT
#include <stdio.h>
#include <stdlib.h>

#include "check.h"

struct place place = { __FILE__, 0 };

void check_failed(const char *format, ...)
{
	char text[1024];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	/* Outside a test, as in the fuzzer, cmocka would end the process without a word. */
	fprintf(stderr, "# %s:%d: %s\n", place.file, place.line, text);
	_assert_true(0, text, place.file, place.line);
	abort();
}
