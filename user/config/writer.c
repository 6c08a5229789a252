// SPDX-License-Identifier: MIT
/* Writes a file as a person would: a line for each setting of a service, and one for a backend. */
#include "config/writer.h"

#include <ctype.h>
#include <string.h>

#include <unistr.h>

#include "config/settings.h"
#include "config/values.h"

/* Whether every YAML reader, of version 1.1 too, takes the value as meant without quotes. */
static bool is_plain(const struct setting *setting, const char *text)
{
	static const char *const keywords[] = { "null", "true", "false", "yes", "no",
						"on",	"off",	"y",	 "n" };

	if (!setting->type->is_text)
		return !strchr(text, ':');
	for (size_t i = 0; i < ARRAY_SIZE(keywords); i++)
		if (!strcasecmp(text, keywords[i]))
			return false;
	for (const char *at = text; *at; at++)
		if (!isascii(*at) || !(isalpha(*at) || *at == '/' ||
				       (at > text && (isdigit(*at) || strchr("._-", *at)))))
			return false;
	return true;
}

static void write_value(FILE *out, const struct setting *setting, const char *text)
{
	const uint8_t *rest = (const uint8_t *)text;
	ucs4_t character;

	if (is_plain(setting, text)) {
		fputs(text, out);
		return;
	}
	fputc('"', out);
	while ((rest = u8_next(&character, rest))) {
		if (character >= 0x7f)
			fprintf(out, "\\U%08x", character);
		else
			fprintf(out, strchr("\"\\", character) ? "\\%c" : "%c", character);
	}
	fputc('"', out);
}

/* Writes the settings that have a value, with `separator` between them. */
static void write_settings(FILE *out, const struct setting_table *table, const void *object,
			   const char *separator)
{
	const char *before = "";

	SETTINGS_FOREACH(setting, table) {
		const size_t count = setting_count(setting, object);

		if (!count || setting_is_of_check(setting))
			continue;
		fprintf(out, "%s%s: %s", before, setting->key, setting_is_list(setting) ? "[" : "");
		for (size_t i = 0; i < count; i++) {
			fputs(i ? ", " : "", out);
			write_value(out, setting, setting_text(setting, object, i).text);
		}
		fputs(setting_is_list(setting) ? "]" : "", out);
		before = separator;
	}
}

void write_gateway(FILE *out, const struct config *config)
{
	write_settings(out, &gateway_settings, config, "\n");
	fputs("\ntimeouts:\n  ", out);
	write_settings(out, &timeout_settings, &config->timeouts, "\n  ");
	if (config->fleet.etcd.count) {
		fputs("\nfleet:\n  ", out);
		write_settings(out, &fleet_settings, &config->fleet, "\n  ");
	}
	fputs("\n", out);
}

void write_services(FILE *out, const char *key, const struct config *config)
{
	fprintf(out, "%s:%s\n", key, config->service_count ? "" : " []");
	for (size_t i = 0; i < config->service_count; i++) {
		const struct service *service = &config->services[i];

		fputs("  - ", out);
		write_settings(out, &service_settings, service, "\n    ");
		fputs("\n    check: {", out);
		write_settings(out, &check_settings, service, ", ");
		fprintf(out, "}\n    backends:%s\n", service->backend_count ? "" : " []");
		for (size_t j = 0; j < service->backend_count; j++) {
			fputs("      - {", out);
			write_settings(out, &backend_settings, &service->backends[j], ", ");
			fputs("}\n", out);
		}
	}
}
