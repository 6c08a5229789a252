// SPDX-License-Identifier: MIT
#include <stdio.h>
#include <string.h>

#include "cli/cli.h"

static void print_flag(const char *name, const char *argument, const char *help,
		       const char *fallback)
{
	char flag[80];

	snprintf(flag, sizeof(flag), "--%s %s", name, argument ?: "");
	printf("  %-27s %s", flag, help);
	if (argument && fallback)
		printf(" (default %s)", fallback);
	putchar('\n');
}

static void print_options(const struct command *command)
{
	puts("\nOptions:");
	command_visit_flags(command, print_flag);
}

static void print_command(const struct command *command)
{
	printf("Usage: ringlb %s %s%s[OPTION]...\n  %s\n", command_name(command).text,
	       command->operands ?: "", command->operands ? " " : "", command->summary);
	if (command_takes_option(command, OPTION_ALL))
		puts("  BACKEND is a name, an ADDRESS or an ADDRESS:PORT");
	print_options(command);
	printf("\nExample:\n  ringlb %s\n", command->example);
}

static bool is_listed(const struct command *command, const char *noun)
{
	return !noun || !strcmp(command->noun, noun);
}

static void print_overview(const char *noun)
{
	puts("Usage: ringlb [COMMAND] [OPTION]...\n"
	     "  a sticky Layer-4 load balancer in XDP\n\n"
	     "Commands:");
	COMMANDS_FOREACH(command) {
		char usage[80];

		snprintf(usage, sizeof(usage), "%s %s", command_name(command).text,
			 command->operands ?: "");
		if (is_listed(command, noun))
			printf("  %-36s %s\n", usage, command->summary);
	}
	print_options(NULL);
	puts("\nExamples:");
	COMMANDS_FOREACH(command)
		if (is_listed(command, noun))
			printf("  ringlb %s\n", command->example);
	puts("\nExit status: 0 done, 1 failed, 2 bad usage.");
}

void help_print(const struct invocation *invocation)
{
	if (invocation->command)
		print_command(invocation->command);
	else
		print_overview(invocation->noun);
}
