/* SPDX-License-Identifier: MIT */
/* Output that several commands share. */
#ifndef RINGLB_CLI_PRINT_H
#define RINGLB_CLI_PRINT_H

#include "control/json.h"

/* Escape sequences, or "" when standard output is no terminal or NO_COLOR is set. */
struct palette {
	const char *good, *notice, *bad, *strong, *plain;
};

const struct palette *print_palette(void);
void print_json(const json_t *document);
/* Each string of an array on a line of its own. */
void print_lines(const char *prefix, const json_t *lines);
void print_findings(const json_t *findings);

struct size_text {
	char text[32];
};

/* "512 B", "1.5 MB". */
struct size_text size_text(json_int_t bytes);

struct drain_text {
	char text[320];
};

/* What a draining backend is waiting for: "3 flows left; cut in 4m". */
struct drain_text drain_text(const json_t *backend, bool stateless);

#endif
