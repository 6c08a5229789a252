// SPDX-License-Identifier: MIT
/* `top --clients`. The text is drawn from the JSON, so the two always agree. */
#include <stdio.h>
#include <string.h>

#include "cli/cli.h"
#include "cli/columns.h"
#include "cli/hot_keys.h"
#include "cli/print.h"

enum { BACKENDS_SHOWN = 3 };

double load_of(const json_t *entry, const char *measure)
{
	return json_get_real(entry,
			     strcmp(measure, "bytes") ? "packets_per_second" : "bytes_per_second");
}

static json_t *backends_text(const json_t *backends)
{
	const size_t count = json_array_size(backends);
	char names[BACKENDS_SHOWN * (NAME_SIZE + 2)] = "";

	for (size_t i = 0; i < count && i < BACKENDS_SHOWN; i++)
		snprintf(names + strlen(names), sizeof(names) - strlen(names), "%s%s",
			 i ? ", " : "", json_get_text(json_array_get(backends, i), "name"));
	return count > BACKENDS_SHOWN ? json_text("%s and %zu more", names, count - BACKENDS_SHOWN)
				      : json_string(names);
}

static void print_clients(const json_t *service, const char *measure)
{
	struct libscols_table *table =
		columns_new("  CLIENT\t>SHARE\t>PACKETS/S\t>BYTES/S\tBACKEND\tPIN");
	const json_t *client;
	size_t i;

	json_array_foreach(json_object_get(service, "clients"), i, client) {
		json_t *backends = backends_text(json_object_get(client, "backends"));

		columns_add(table, "  %s\t%.1f%%\t%.0f\t%s\t%s\t%s",
			    json_get_text(client, "address"),
			    100 * load_of(client, measure) / load_of(service, measure),
			    load_of(client, "packets"),
			    size_text((json_int_t)load_of(client, "bytes")).text,
			    json_string_value(backends),
			    pin_aim_text(json_object_get(client, "pin")).text);
		json_decref(backends);
	}
	columns_print(table);
}

static void print_survey(const json_t *reply)
{
	const struct palette *palette = print_palette();
	const json_t *services = json_object_get(reply, "services"), *service;
	size_t i;

	if (!json_array_size(services))
		puts("no services");
	json_array_foreach(services, i, service) {
		printf("%s%s%s%s  ", i ? "\n" : "", palette->strong, json_get_text(service, "name"),
		       palette->plain);
		if (!json_get_number(service, "samples")) {
			printf("no packets in %.1fs\n", json_get_real(reply, "seconds"));
			continue;
		}
		printf("%.0f packets/s  %s/s  from %lld samples in %.1fs\n",
		       load_of(service, "packets"),
		       size_text((json_int_t)load_of(service, "bytes")).text,
		       json_get_number(service, "samples"), json_get_real(reply, "seconds"));
		print_clients(service, json_get_text(reply, "by"));
	}
}

int command_top_clients(const struct invocation *invocation, struct error *error)
{
	return invocation_show(invocation, REQUEST_CLIENTS, print_survey, error);
}
