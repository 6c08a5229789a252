// SPDX-License-Identifier: MIT
/* Copies a page of scdoc, and replaces comments such as "; commands" with what the tables hold. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/cli.h"
#include "config/client_pins.h"

static const struct {
	const char *comment;
	const struct setting_table *table;
} tables[] = {
	{ "; gateway settings\n", &gateway_settings },
	{ "; timeout settings\n", &timeout_settings },
	{ "; fleet settings\n", &fleet_settings },
	{ "; service settings\n", &service_settings },
	{ "; check settings\n", &check_settings },
	{ "; backend settings\n", &backend_settings },
	{ "; pin settings\n", &client_pin_settings },
};

/* Prints the text, safe from being read as markup, between two pieces that are markup. */
static void print_text(const char *before, const char *text, const char *after)
{
	fputs(before, stdout);
	for (; *text; text++)
		printf(strchr("\\*_`", *text) ? "\\%c" : "%c", *text);
	fputs(after, stdout);
}

static void print_meaning(const char *indent, const char *help, const char *fallback)
{
	print_text(indent, help, "");
	if (fallback)
		print_text(" (default ", fallback, ")");
	puts("\n");
}

static void print_flag(const char *name, const char *argument, const char *help,
		       const char *fallback)
{
	print_text("*--", name, "*");
	if (argument)
		print_text(" _", argument, "_");
	print_meaning("\n\t", help, argument ? fallback : NULL);
}

static void print_own_flag(const char *name, const char *argument, const char *help,
			   const char *fallback)
{
	for (enum option_id id = OPTION_SOCKET; id < OPTION_COUNT; id++)
		if (!strcmp(name, cli_options[id].name))
			return;
	print_flag(name, argument, help, fallback);
}

static void print_commands(void)
{
	COMMANDS_FOREACH(command) {
		print_text("## ringlb ", command_name(command).text, command->operands ? " " : "");
		printf("%s\n\n", command->operands ?: "");
		print_meaning("", command->summary, NULL);
		print_text("\t*ringlb ", command->example, "*\n\n");
		command_visit_flags(command, print_own_flag);
	}
}

static void print_settings(const struct setting_table *table)
{
	SETTINGS_FOREACH(setting, table) {
		if (setting_is_nested(setting))
			continue;
		print_text("*", setting->key, "*: ");
		print_text("_", setting->argument ?: "true|false",
			   setting->required ? "_ (required)" : "_");
		print_meaning("\n\t", setting->help, setting->fallback);
	}
}

int main(void)
{
	char *line = NULL;
	size_t size = 0;

	while (getline(&line, &size, stdin) > 0) {
		fputs(line, stdout);
		if (!strcmp(line, "; commands\n"))
			print_commands();
		if (!strcmp(line, "; options\n"))
			command_visit_flags(NULL, print_flag);
		for (size_t i = 0; i < ARRAY_SIZE(tables); i++)
			if (!strcmp(line, tables[i].comment))
				print_settings(tables[i].table);
	}
	free(line);
	return fflush(stdout) ? EXIT_FAILURE : EXIT_SUCCESS;
}
