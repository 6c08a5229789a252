// SPDX-License-Identifier: MIT
/* `pin list`. Adding and removing are changes like any other. */
#include <stdio.h>
#include <stdlib.h>

#include "base/memory.h"
#include "cli/cli.h"
#include "cli/columns.h"
#include "cli/hot_keys.h"

struct client_pin_text pin_aim_text(const json_t *pin)
{
	struct client_pin parsed = { .spread = json_get_number(pin, "spread"),
				     .rebalanced = json_get_number(pin, "rebalanced") };

	snprintf(parsed.backend, sizeof(parsed.backend), "%s", json_get_text(pin, "backend"));
	return json_is_object(pin) ? client_pin_aim(&parsed) : (struct client_pin_text){ "" };
}

static void add_pin(struct libscols_table *table, const char *service, const json_t *pin)
{
	const json_t *names = json_object_get(pin, "goes_to");
	struct text_buffer buffer;
	FILE *out = text_buffer_open(&buffer);

	for (size_t i = 0; i < json_array_size(names); i++)
		fprintf(out, "%s%s", i ? ", " : "", json_string_value(json_array_get(names, i)));
	if (!json_array_size(names))
		fprintf(out, "the ring, as %s is unusable",
			json_object_get(pin, "backend") ? json_get_text(pin, "backend")
							: "every backend");

	char *goes_to = text_buffer_close(&buffer);

	columns_add(table, "%s\t%s\t%s\t%s", service, json_get_text(pin, "clients"),
		    pin_aim_text(pin).text, goes_to);
	free(goes_to);
}

static void print_pins(const json_t *reply)
{
	struct libscols_table *table = NULL;
	const json_t *service, *pin;
	size_t i, j;

	json_array_foreach(json_object_get(reply, "services"), i, service) {
		json_array_foreach(json_object_get(service, "pins"), j, pin) {
			table = table ?: columns_new("SERVICE\tCLIENTS\tPIN\tNEW FLOWS GO TO");
			add_pin(table, json_get_text(service, "name"), pin);
		}
	}
	if (table)
		columns_print(table);
	else
		puts("no pins; add one: ringlb pin add SERVICE CLIENTS BACKEND");
}

int command_pin_list(const struct invocation *invocation, struct error *error)
{
	return invocation_show(invocation, REQUEST_PINS, print_pins, error);
}
