// SPDX-License-Identifier: MIT
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "cli/cli.h"

static int carry_out(const struct invocation *invocation, struct error *error)
{
	if (invocation->options[OPTION_HELP])
		help_print(invocation);
	else if (invocation->options[OPTION_VERSION])
		puts("ringlb " RINGLB_VERSION);
	else if (invocation->command->run(invocation, error))
		return -1;
	return fflush(stdout) || ferror(stdout) ? fail(error, "cannot write the output: %m") : 0;
}

int main(int argc, char **argv)
{
	struct invocation invocation;
	struct error error = { "" };
	int status = EXIT_SUCCESS;

	json_set_alloc_funcs(memory_raw, free);
	if (argc > 2 && !strcmp(argv[1], "--complete")) {
		complete_print(argv + 2);
		return status;
	}
	if (invocation_parse(&invocation, argv + (argc > 0), &error))
		status = EXIT_USAGE;
	else if (carry_out(&invocation, &error))
		status = EXIT_FAILURE;
	fflush(stdout);
	if (status)
		fprintf(stderr, "ringlb: %s\n", error.text);
	invocation_free(&invocation);
	return status;
}
