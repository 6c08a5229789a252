// SPDX-License-Identifier: MIT
#include "base/log.h"

#include <stdarg.h>
#include <stdio.h>

static log_listener *the_listener;
static void *listener_context;

void log_listen(log_listener *listener, void *context)
{
	the_listener = listener;
	listener_context = context;
}

__attribute__((format(printf, 2, 0))) static void write_line(struct log_subject subject,
							     const char *format, va_list arguments)
{
	char line[1024];

	vsnprintf(line, sizeof(line), format, arguments);
	text_make_printable(line);
	if (the_listener)
		the_listener(listener_context, subject, line);
	fprintf(stderr, "%s\n", line);
}

void log_line(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	write_line((struct log_subject){ 0 }, format, arguments);
	va_end(arguments);
}

void log_change(struct log_subject subject, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	write_line(subject, format, arguments);
	va_end(arguments);
}
