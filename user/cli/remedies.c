// SPDX-License-Identifier: MIT
/* Makes the daemon's `ringlb ...` remedies run this very program, against this very daemon. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/memory.h"
#include "cli/cli.h"
#include "doctor/doctor.h"

#define PROGRAM "ringlb"
#define AND " && "

static bool is_on_path(void)
{
	char *path = memory_string(getenv("PATH") ?: ""), *rest = path, file[PATH_MAX];
	bool found = false;

	while (!found && rest) {
		snprintf(file, sizeof(file), "%s/" PROGRAM, strsep(&rest, ":"));
		found = !access(file, X_OK);
	}
	free(path);
	return found;
}

static char *adapt(const char *remedy, const char *socket)
{
	struct text_buffer buffer;
	FILE *out = text_buffer_open(&buffer);

	for (const char *command = remedy, *end; command;
	     command = *end ? end + strlen(AND) : NULL) {
		end = strstr(command, AND) ?: strchr(command, '\0');
		command += strlen(PROGRAM);
		fputs(is_on_path() ? PROGRAM : shell_word(program_invocation_name).text, out);
		fwrite(command, 1, end - command, out);
		if (socket)
			fprintf(out, " --socket %s", shell_word(socket).text);
		fputs(*end ? AND : "", out);
	}
	return text_buffer_close(&buffer);
}

void remedies_adapt(const struct invocation *invocation, json_t *findings)
{
	json_t *finding;
	size_t i;

	json_array_foreach(findings, i, finding) {
		const char *remedy = json_get_text(finding, "remedy");

		/* If one command of a remedy is ringlb's, all are. */
		if (strncmp(remedy, PROGRAM " ", strlen(PROGRAM " ")) != 0)
			continue;

		char *adapted = adapt(remedy, invocation->options[OPTION_SOCKET]);

		json_object_set_new(finding, "remedy", json_text("%s", adapted));
		free(adapted);
	}
}
