/* SPDX-License-Identifier: MIT */
/* A failure travels upward as one line for the operator: the cause, then the remedy if any. */
#ifndef RINGLB_BASE_ERROR_H
#define RINGLB_BASE_ERROR_H

#define PRINTF(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

struct error {
	char text[512];
};

/* Each returns -1, so that a caller can write `return fail(...)`. Formats may use %m. */
int fail(struct error *error, const char *format, ...) PRINTF(2);
/* Puts "<context>: " before the text that a callee left. */
int fail_within(struct error *error, const char *format, ...) PRINTF(2);

/* Replaces control characters and bytes that are not UTF-8, so that input can be quoted safely. */
void text_make_printable(char *text);

#endif
