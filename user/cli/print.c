// SPDX-License-Identifier: MIT
#include "cli/print.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "config/parse.h"

const struct palette *print_palette(void)
{
	static const struct palette colours = { "\033[32m", "\033[33m", "\033[31m", "\033[1m",
						"\033[0m" };
	static const struct palette none = { "", "", "", "", "" };
	const char *no_colour = getenv("NO_COLOR");

	return isatty(STDOUT_FILENO) && !(no_colour && *no_colour) ? &colours : &none;
}

void print_json(const json_t *document)
{
	json_dumpf(document, stdout, JSON_INDENT(2) | JSON_REAL_PRECISION(6));
	putchar('\n');
}

void print_lines(const char *prefix, const json_t *lines)
{
	for (size_t i = 0; i < json_array_size(lines); i++)
		printf("%s%s\n", prefix, json_string_value(json_array_get(lines, i)));
}

void print_findings(const json_t *findings)
{
	const struct palette *palette = print_palette();
	const json_t *finding;
	size_t i;

	json_array_foreach(findings, i, finding) {
		const char *level = json_get_text(finding, "level");
		const char *remedy = json_get_text(finding, "remedy");
		const char *colour = !strcmp(level, "warning") ? palette->notice : palette->bad;

		printf("%s%-8s%s %s: %s\n", !strcmp(level, "ok") ? palette->good : colour, level,
		       palette->plain, json_get_text(finding, "check"),
		       json_get_text(finding, "what"));
		if (*remedy)
			printf("%-8s to mend it: %s\n", "", remedy);
	}
}

struct size_text size_text(json_int_t bytes)
{
	double size = (double)bytes;
	const char *unit = " kMGTPE";
	struct size_text result;

	for (; size >= 999.95; unit++)
		size /= 1000;
	if (*unit == ' ')
		snprintf(result.text, sizeof(result.text), "%lld B", bytes);
	else
		snprintf(result.text, sizeof(result.text), "%.1f %cB", size, *unit);
	return result;
}

struct drain_text drain_text(const json_t *backend, bool stateless)
{
	const json_int_t flows = json_get_number(backend, "flows");
	const json_int_t wait = json_get_number(backend, "unrecorded_wait");
	const json_int_t sending = json_get_number(backend, "sending");
	const json_int_t deadline_in = json_get_number(backend, "deadline_ms") - clock_unix_ms();
	char waiting[160] = "", cutting[96] = "";
	struct drain_text result;

	if (wait)
		snprintf(waiting, sizeof(waiting),
			 "; %s cannot be counted, so waiting %s more for them to fall silent",
			 stateless ? "stateless flows" : "flows without a record",
			 duration_text((uint32_t)wait).text);
	if (deadline_in > 0)
		snprintf(cutting, sizeof(cutting), "; cut in %s",
			 duration_text((uint32_t)((deadline_in + 999) / 1000)).text);
	else if (sending)
		snprintf(cutting, sizeof(cutting),
			 "; %lld UDP %s sending and may never fall idle: %s moves %s", sending,
			 sending == 1 ? "flow keeps" : "flows keep",
			 json_get_flag(backend, "removed") ? "--force" : "--deadline",
			 sending == 1 ? "it" : "them");
	snprintf(result.text, sizeof(result.text), "%lld %s%s left%s%s", flows,
		 stateless ? "recorded " : "", flows == 1 ? "flow" : "flows", waiting, cutting);
	return result;
}
