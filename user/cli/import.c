// SPDX-License-Identifier: MIT
/* `import`. Its remarks head the config as comments, so that they stay with it. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/cli.h"
#include "cli/print.h"
#include "config/file.h"
#include "import/ipvs.h"

static void print_import(const json_t *reply)
{
	const json_t *remarks = json_object_get(reply, "remarks");

	for (size_t i = 0; i < json_array_size(remarks); i++)
		fprintf(stderr, "ringlb: %s\n", json_string_value(json_array_get(remarks, i)));
	print_lines("# ", remarks);
	fputs(json_get_text(reply, "config"), stdout);
}

static struct config *read_rules(const struct invocation *invocation, struct remarks *remarks,
				 struct error *error)
{
	const char *path = invocation->operand_count ? invocation->operands[0] : "-";
	const bool piped = !strcmp(path, "-");
	struct config *config = NULL;
	size_t size;
	char *text = config_read_file(piped ? NULL : path, &size, error);

	if (text)
		config = ipvs_import(text, size, piped ? "stdin" : path, remarks, error);
	free(text);
	return config;
}

int command_import(const struct invocation *invocation, struct error *error)
{
	const struct source source = invocation_source(invocation);
	struct remarks remarks = { 0 };
	struct config *config = read_rules(invocation, &remarks, error);
	const int result = config ? source_add_interfaces(&source, config, error) : -1;

	if (!result) {
		char *text = config_format_briefly(config);
		json_t *reply = json_pack("{ss so}", "config", text, "remarks",
					  json_take_remarks(&remarks));

		invocation_print(invocation, reply, print_import);
		json_decref(reply);
		free(text);
	}
	remarks_free(&remarks);
	config_free(config);
	return result;
}
