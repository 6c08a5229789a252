// SPDX-License-Identifier: MIT
/* `flows`: prints each page before it asks for the next, so the reader sets the pace. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "cli/cli.h"
#include "config/parse.h"
#include "reports/flow_pages.h"

static const struct setting flags[] = {
	COMMAND_FLAG("backend", "BACKEND", "only those of this backend, by name or address"),
	COMMAND_FLAG("client", "PREFIX", "only those from this address or prefix"),
};

const struct setting_table flows_flags = { flags, ARRAY_SIZE(flags) };

static const char *const headings[FLOW_FIELD_COUNT] = {
	"SERVICE", "PROTOCOL", "CLIENT", "SERVER", "BACKEND", "STATE", "IDLE", "SOURCE",
};

struct listing {
	bool json, headed;
	size_t widths[FLOW_FIELD_COUNT]; /* of the widest so far */
};

/* Splits off the next line. False at the end. */
static bool take_flow(char **rest, const char **fields)
{
	char *line = strsep(rest, "\n");

	for (size_t i = 0; i < FLOW_FIELD_COUNT; i++)
		fields[i] = strsep(&line, "\t");
	return fields[FLOW_FIELD_COUNT - 1];
}

static void widen(struct listing *listing, const char *lines)
{
	for (size_t i = 0, length; *lines; lines += length + !!lines[length]) {
		length = strcspn(lines, "\t\n");
		listing->widths[i] = MAX(listing->widths[i], MAX(length, strlen(headings[i])));
		i = (i + 1) % FLOW_FIELD_COUNT;
	}
}

static void print_row(const struct listing *listing, const char *const *fields)
{
	const size_t last = *fields[FLOW_SOURCE] ? FLOW_SOURCE : FLOW_IDLE;

	for (size_t i = 0; i < last; i++) {
		fputs_unlocked(fields[i], stdout);
		for (size_t column = strlen(fields[i]); column < listing->widths[i] + 2; column++)
			putchar_unlocked(' ');
	}
	puts(fields[last]);
}

/* No name or address has a character that JSON would escape. */
static void print_object(const char *const *fields)
{
	printf("{\"service\":\"%s\",\"protocol\":\"%s\",\"client\":\"%s\",\"server\":\"%s\","
	       "\"backend\":\"%s\",\"state\":\"%s\",\"idle\":%s",
	       fields[FLOW_SERVICE], fields[FLOW_PROTOCOL], fields[FLOW_CLIENT],
	       fields[FLOW_SERVER], fields[FLOW_BACKEND], fields[FLOW_STATE], fields[FLOW_IDLE]);
	if (*fields[FLOW_SOURCE])
		printf(",\"source\":\"%s\"", fields[FLOW_SOURCE]);
	puts("}");
}

static void print_page(struct listing *listing, char *lines)
{
	const char *fields[FLOW_FIELD_COUNT];

	if (listing->json) {
		while (take_flow(&lines, fields))
			print_object(fields);
		return;
	}
	widen(listing, lines);
	while (take_flow(&lines, fields)) {
		const struct duration_text idle =
			duration_text(strtoul(fields[FLOW_IDLE], NULL, 10));

		if (!listing->headed)
			print_row(listing, headings);
		listing->headed = true;
		fields[FLOW_IDLE] = idle.text;
		print_row(listing, fields);
	}
}

int command_flows(const struct invocation *invocation, struct error *error)
{
	struct call call = invocation_call(invocation);
	/* A sparse table shows few flows at a time, so leave room for what is usual. */
	struct listing listing = {
		.json = invocation->options[OPTION_JSON],
		.widths = { [FLOW_CLIENT] = strlen("255.255.255.255:65535"),
			    [FLOW_STATE] = strlen("established"),
			    [FLOW_IDLE] = strlen("59m59s") },
	};

	for (bool more = true; more && !ferror(stdout);) {
		json_t *reply = invocation_ask(invocation, REQUEST_FLOWS, &call, error);

		if (!reply)
			return -1;
		if (call.attachment)
			print_page(&listing, call.attachment);
		free(call.attachment);
		more = !json_object_set(invocation->settings, "cursor",
					json_object_get(reply, "cursor"));
		json_decref(reply);
	}
	if (!listing.json && !listing.headed)
		fputs("no open flows\n", stderr);
	return 0;
}
