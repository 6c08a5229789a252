// SPDX-License-Identifier: MIT
#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include <unistr.h>

void text_make_printable(char *text)
{
	for (size_t left = strlen(text); left;) {
		ucs4_t character = 0;
		const int decoded = u8_mbtoucr(&character, (const uint8_t *)text, left);
		const size_t length = decoded > 0 ? (size_t)decoded : 1;

		if (decoded < 0 || character < ' ' || (character >= 0x7f && character < 0xa0))
			memset(text, '?', length);
		text += length;
		left -= length;
	}
}

int fail(struct error *error, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(error->text, sizeof(error->text), format, arguments);
	va_end(arguments);
	text_make_printable(error->text);
	return -1;
}

int fail_within(struct error *error, const char *format, ...)
{
	const struct error cause = *error;
	struct error context;
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(context.text, sizeof(context.text), format, arguments);
	va_end(arguments);
	return fail(error, "%s: %s", context.text, cause.text);
}
