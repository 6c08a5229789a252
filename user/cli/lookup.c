// SPDX-License-Identifier: MIT
/* `lookup`. The text is drawn from the JSON, so the two always agree. */
#include <stdio.h>
#include <string.h>

#include "cli/cli.h"
#include "cli/hot_keys.h"
#include "cli/print.h"
#include "config/parse.h"

#define LABEL "  %-16s"

static const struct setting flags[] = {
	COMMAND_FLAG("port", "PORT", "the service's port, if it has a range"),
	COMMAND_FLAG("successors", "R", "how many to list, up to 16 (default 3)"),
	COMMAND_FLAG("spread", "R", "also list R backends from the owner on, other zones first"),
};

const struct setting_table lookup_flags = { flags, ARRAY_SIZE(flags) };

static void print_ruling(const char *label, const json_t *ruling)
{
	const struct palette *palette = print_palette();

	if (json_object_get(ruling, "dropped"))
		printf(LABEL "%sdropped%s: %s\n", label, palette->bad, palette->plain,
		       json_get_text(ruling, "dropped"));
	else
		printf(LABEL "%s%s%s: %s\n", label, palette->strong,
		       json_get_text(ruling, "backend"), palette->plain,
		       json_get_text(ruling, "why"));
}

static void print_name(const char *label, const char *name)
{
	if (*name)
		printf(LABEL "%s\n", label, name);
}

static void print_names(const char *label, const json_t *names)
{
	printf(LABEL "%s", label, json_array_size(names) ? "" : "none");
	for (size_t i = 0; i < json_array_size(names); i++)
		printf("%s%s", i ? ", " : "", json_string_value(json_array_get(names, i)));
	putchar('\n');
}

static void print_record(const json_t *record)
{
	if (json_is_null(record))
		print_name("record", "none");
	else
		printf(LABEL "%s, %s, idle for %s\n", "record", json_get_text(record, "backend"),
		       json_get_flag(record, "open") ? "open" : "no longer open",
		       duration_text((uint32_t)json_get_number(record, "idle")).text);
	print_name("seen as", json_get_text(record, "source"));
}

static void print_successors(const json_t *reply)
{
	const json_t *successors = json_object_get(reply, "successors");
	const json_t *first = json_array_get(successors, 0);

	print_names("successors", successors);
	if (first && !json_equal(first, json_object_get(reply, "heir")))
		printf(LABEL "%s: without %s, the balance bound would pass the slot over %s\n",
		       "heir", json_get_text(reply, "heir"), json_get_text(reply, "owner"),
		       json_string_value(first));
	if (json_object_get(reply, "spread"))
		print_names("spread", json_object_get(reply, "spread"));
}

static void print_lookup(const json_t *reply)
{
	const json_t *opening = json_object_get(reply, "new");
	const json_t *ongoing = json_object_get(reply, "ongoing");
	const json_t *pin = json_object_get(reply, "pin");
	const char *owner = json_get_text(reply, "owner");

	printf("%s: %s -> %s/%s\n", json_get_text(reply, "service"), json_get_text(reply, "client"),
	       json_get_text(reply, "server"), json_get_text(reply, "protocol"));
	if (json_equal(opening, ongoing)) {
		print_ruling("goes to", opening);
	} else {
		print_ruling("new connection", opening);
		print_ruling("mid-connection", ongoing);
	}
	print_name("hash", json_get_text(reply, "hash"));
	printf(LABEL "%lld of %d\n", "slot", json_get_number(reply, "slot"), RING_SLOTS);
	print_name("owner", *owner ? owner : "none");
	print_name("previous owner", json_get_text(reply, "previous_owner"));
	print_successors(reply);
	if (json_is_object(pin))
		printf(LABEL "%s %s\n", "pin", json_get_text(pin, "clients"),
		       pin_aim_text(pin).text);
	print_name("affinity", json_get_text(reply, "affinity"));
	print_record(json_object_get(reply, "record"));
}

int command_lookup(const struct invocation *invocation, struct error *error)
{
	return invocation_show(invocation, REQUEST_LOOKUP, print_lookup, error);
}
