// SPDX-License-Identifier: MIT
/* `status` and `config`. The text is drawn from the JSON, so the two always agree. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/address.h"
#include "base/memory.h"
#include "cli/cli.h"
#include "cli/print.h"

enum { DIFFERENCES_SHOWN = 20, MEMBERS_SHOWN = 4 };

enum column {
	NAME,
	ADDRESS,
	STATE,
	HEALTH,
	WEIGHT,
	SHARE,
	FLOWS,
	PACKETS,
	BYTES,
	NOTE,
	COLUMN_COUNT
};

static const char *const headings[NOTE] = {
	"  BACKEND", "ADDRESS", "STATE", "HEALTH", "WEIGHT", "SHARE", "FLOWS", "PACKETS", "BYTES",
};

/* ASCII, so bytes are columns. libsmartcols takes a third of `status` for thousands of rows. */
typedef char row_cells[NOTE][NAME_SIZE + 2];

#define SET_CELL(cells, column, ...) snprintf((cells)[column], sizeof((cells)[column]), __VA_ARGS__)

static struct address_text backend_endpoint(const json_t *backend)
{
	const uint16_t port = (uint16_t)json_get_number(backend, "port");
	struct ip_address address = { 0 };

	address_parse(json_get_text(backend, "address"), &address);
	return endpoint_text(&address, (struct port_range){ port, port });
}

static json_t *backend_note(const json_t *backend, bool stateless)
{
	const bool draining = json_says(backend, "state", "draining");
	const struct drain_text drain =
		draining ? drain_text(backend, stateless) : (struct drain_text){ "" };
	const char *problem = json_get_text(backend, "problem");
	const char *reason = json_get_text(backend, "health_reason");
	const bool ailing = json_says(backend, "health", "down") || strstr(reason, "not probed");
	const char *parts[] = {
		json_get_flag(backend, "removed") ? "removed" : "",
		json_get_flag(backend, "backup") ? "backup" : "",
		json_get_flag(backend, "slow_start") ? "slow start" : "",
		drain.text,
		!*problem && ailing ? reason : problem,
	};
	char note[1024] = "";

	for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
		if (*parts[i])
			snprintf(note + strlen(note), sizeof(note) - strlen(note), "%s%s",
				 *note ? "; " : "", parts[i]);
	return json_text("%s", note);
}

static void fill_row(row_cells cells, const json_t *backend)
{
	SET_CELL(cells, NAME, "  %s", json_get_text(backend, "name"));
	SET_CELL(cells, ADDRESS, "%s", backend_endpoint(backend).text);
	SET_CELL(cells, STATE, "%s", json_get_text(backend, "state"));
	SET_CELL(cells, HEALTH, "%s", json_get_text(backend, "health"));
	SET_CELL(cells, WEIGHT, "%lld", json_get_number(backend, "weight"));
	SET_CELL(cells, SHARE, "%.1f%%", 100 * json_get_real(backend, "share"));
	SET_CELL(cells, FLOWS, "%lld", json_get_number(backend, "flows"));
	SET_CELL(cells, PACKETS, "%lld", json_get_number(backend, "packets"));
	SET_CELL(cells, BYTES, "%s", size_text(json_get_number(backend, "bytes")).text);
}

/* The headings have no backend. */
static void print_row(row_cells cells, const int *widths, const json_t *backend, bool stateless,
		      const struct palette *palette)
{
	json_t *note = backend_note(backend, stateless);
	const char *colours[COLUMN_COUNT] = {
		[HEALTH] = json_says(backend, "health", "down") ? palette->bad : NULL,
		[NOTE] = json_object_get(backend, "problem") ? palette->bad : NULL,
	};

	if (backend)
		colours[STATE] = !strcmp(cells[STATE], "active") ? palette->good : palette->notice;
	for (enum column column = 0; column < COLUMN_COUNT; column++)
		printf("%s%s%*s%s", column ? "  " : "", colours[column] ?: "",
		       column < WEIGHT ? -widths[column] : widths[column],
		       column == NOTE ? json_string_value(note) : cells[column],
		       colours[column] ? palette->plain : "");
	putchar('\n');
	json_decref(note);
}

static void print_backends(const json_t *backends, bool stateless)
{
	const struct palette *palette = print_palette();
	const size_t count = json_array_size(backends);
	row_cells *rows = memory_zeroed(1 + count, sizeof(*rows));
	int widths[COLUMN_COUNT] = { 0 };

	for (size_t i = 0; i < count; i++)
		fill_row(rows[1 + i], json_array_get(backends, i));
	for (enum column column = 0; column < NOTE; column++) {
		SET_CELL(rows[0], column, "%s", headings[column]);
		for (size_t i = 0; i <= count; i++)
			widths[column] = MAX(widths[column], (int)strlen(rows[i][column]));
	}
	for (size_t i = 0; i <= count; i++)
		print_row(rows[i], widths, i ? json_array_get(backends, i - 1) : NULL, stateless,
			  palette);
	free(rows);
}

static void print_names(const json_t *names, const json_t *backends)
{
	const json_t *name, *backend;
	size_t i, j;

	json_array_foreach(names, i, name) {
		const char *entry = json_get_text(name, "name"), *host = json_get_text(name, "dns");
		const json_int_t count = json_get_number(name, "backends");
		size_t shown = 0;

		printf("  dns %s", entry);
		if (strcmp(entry, host) != 0)
			printf(" (%s)", host);
		printf("%s%s:%s", json_get_flag(name, "drain") ? ", drained" : "",
		       count && json_object_get(name, "problem") ? ", last good pool" : "",
		       count ? "" : " no addresses");
		json_array_foreach(backends, j, backend)
			if (json_says(backend, "origin", entry) && shown++ < MEMBERS_SHOWN)
				printf(" %s", json_get_text(backend, "name"));
		if (shown > MEMBERS_SHOWN)
			printf(" and %zu more", shown - MEMBERS_SHOWN);
		putchar('\n');
	}
}

static void print_service(const json_t *service)
{
	const struct palette *palette = print_palette();
	const json_t *backends = json_object_get(service, "backends");
	const json_t *fingerprints = json_object_get(service, "fingerprints");
	const bool stateless = json_get_flag(service, "stateless");

	printf("\n%s%s%s  %s/%s  %s%s%s  flows %lld  packets %lld  %s\n", palette->strong,
	       json_get_text(service, "name"), palette->plain, json_get_text(service, "endpoint"),
	       json_get_text(service, "protocol"), json_get_text(service, "mode"),
	       json_says(service, "affinity", "client") ? ", client affinity" : "",
	       json_get_flag(service, "removed") ? ", removed" : "",
	       json_get_number(service, "flows"), json_get_number(service, "packets"),
	       size_text(json_get_number(service, "bytes")).text);
	if (fingerprints)
		printf("  fingerprints: config %s, table %s\n",
		       json_get_text(fingerprints, "config"), json_get_text(fingerprints, "table"));
	if (stateless)
		puts("  stateless: only TCP flows in moved slots are counted");
	print_names(json_object_get(service, "names"), backends);
	if (json_array_size(backends))
		print_backends(backends, stateless);
	else if (!json_array_size(json_object_get(service, "names")))
		printf("  no backends; add one: ringlb backend add %s ADDRESS[:PORT]\n",
		       json_get_text(service, "name"));
}

static void print_interfaces(const json_t *interfaces)
{
	const struct palette *palette = print_palette();
	const json_t *interface;
	size_t i;

	json_array_foreach(interfaces, i, interface) {
		const char *reason = json_get_text(interface, "reason");
		const bool in_tc = json_says(interface, "hook", "tc");

		printf("interface %s: %s%s%s%s%s%s\n", json_get_text(interface, "name"),
		       in_tc ? "" : "xdp ", *reason ? palette->notice : palette->good,
		       json_get_text(interface, in_tc ? "hook" : "xdp"), palette->plain,
		       *reason ? ": " : "", reason);
	}
}

static void print_flow_table(const json_t *table)
{
	const struct palette *palette = print_palette();
	const json_int_t open = json_get_number(table, "open");
	const json_int_t capacity = json_get_number(table, "capacity");
	const json_int_t unconfirmed = json_get_number(table, "unconfirmed");

	printf("flow table: %lld open of %lld (%.1f%%)", open, capacity,
	       100.0 * (double)open / (double)capacity);
	if (unconfirmed)
		printf(", %lld of them with one packet seen", unconfirmed);
	if (json_get_flag(table, "pressure"))
		printf("; %sunder pressure%s: unless this is a flood, raise `flows` and reload",
		       palette->bad, palette->plain);
	putchar('\n');
}

/* Those that are not zero, if there are any. */
static void print_counters(const char *title, json_t *counters)
{
	const json_t *value;
	const char *name;
	size_t shown = 0;

	json_object_foreach(counters, name, value)
		if (json_integer_value(value))
			printf("%s %s %lld", shown++ ? "," : title, name,
			       json_integer_value(value));
	if (shown)
		putchar('\n');
}

static void print_differences(const json_t *differences)
{
	const size_t count = json_array_size(differences);

	if (count)
		puts("\nThe running config differs from the file (`ringlb config` prints it, "
		     "`ringlb reload --reset` drops the changes):");
	for (size_t i = 0; i < count && i < DIFFERENCES_SHOWN; i++)
		printf("  %s\n", json_string_value(json_array_get(differences, i)));
	if (count > DIFFERENCES_SHOWN)
		printf("  and %zu more, which --json lists\n", count - DIFFERENCES_SHOWN);
}

static void print_standing(const json_t *status)
{
	const struct palette *palette = print_palette();
	const json_t *routes = json_object_get(status, "routes");

	if (json_object_get(status, "fleet"))
		printf("fleet: %s; flows and counters are this balancer's alone\n",
		       json_get_text(status, "fleet"));
	if (json_object_get(status, "busy"))
		printf("%s%s%s: the shares below are not final, and other commands wait\n",
		       palette->notice, json_get_text(status, "busy"), palette->plain);
	if (json_get_flag(status, "withdrawn"))
		printf("%swithdrawn%s: it attracts no traffic until `ringlb announce`\n",
		       palette->notice, palette->plain);
	for (size_t i = 0; i < json_array_size(routes); i++)
		printf("%s %s%s",
		       i ? "," : "routes announced:", json_string_value(json_array_get(routes, i)),
		       i + 1 < json_array_size(routes) ? "" : "\n");
}

static void print_status(const json_t *status)
{
	const json_t *services = json_object_get(status, "services");
	const json_t *problems = json_object_get(status, "problems");

	print_interfaces(json_object_get(status, "interfaces"));
	print_standing(status);
	print_flow_table(json_object_get(status, "flow_table"));
	print_counters("drops:", json_object_get(status, "drops"));
	print_counters("events:", json_object_get(status, "events"));
	for (size_t i = 0; i < json_array_size(services); i++)
		print_service(json_array_get(services, i));
	if (!json_array_size(services))
		puts("\nno services; add one: ringlb service add NAME ADDRESS:PORT");
	print_differences(json_object_get(status, "differences"));
	if (json_array_size(problems))
		putchar('\n');
	print_findings(problems);
}

static void print_ready(const json_t *reply)
{
	if (json_get_flag(reply, "ready"))
		puts("ready");
}

int command_status(const struct invocation *invocation, struct error *error)
{
	const bool only_ready = invocation->options[OPTION_READY];
	struct call call = invocation_call(invocation);
	json_t *reply = invocation_ask(invocation, only_ready ? REQUEST_READY : REQUEST_STATUS,
				       &call, error);
	int result = 0;

	if (!reply)
		return -1;
	if (!only_ready)
		add_peer_findings(call.daemon_pid, reply, json_object_get(reply, "problems"),
				  FINDING_FAILURE);
	else if (!json_get_flag(reply, "ready"))
		result = fail(error, "not ready: %s", json_get_text(reply, "reason"));
	invocation_print(invocation, reply, only_ready ? print_ready : print_status);
	json_decref(reply);
	return result;
}

static void print_config(const json_t *reply)
{
	fputs(json_get_text(reply, "config"), stdout);
}

int command_config(const struct invocation *invocation, struct error *error)
{
	return invocation_show(invocation, REQUEST_CONFIG, print_config, error);
}
