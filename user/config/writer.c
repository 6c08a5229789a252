// SPDX-License-Identifier: MIT
/* Writes a file as a person would: a line for each setting of a service, and one for a backend. */
#include "config/writer.h"

#include <ctype.h>
#include <string.h>

#include <unistr.h>

#include "config/client_pins.h"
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

/* Writes the settings that have a value, other than that in `usual`, with `separator` between. */
static void write_settings(FILE *out, const struct setting_table *table, const void *object,
			   const void *usual, const char *separator)
{
	const char *before = "";

	SETTINGS_FOREACH(setting, table) {
		const size_t count = setting_count(setting, object);

		if (!count || setting_is_nested(setting) ||
		    (usual && setting_equal(setting, object, usual)) ||
		    (setting->omits_default &&
		     !strcmp(setting_text(setting, object, 0).text, setting->fallback)))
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
	write_settings(out, &gateway_settings, config, NULL, "\n");
	fputs("\ntimeouts:\n  ", out);
	write_settings(out, &timeout_settings, &config->timeouts, NULL, "\n  ");
	if (config->fleet.etcd.count) {
		fputs("\nfleet:\n  ", out);
		write_settings(out, &fleet_settings, &config->fleet, NULL, "\n  ");
	}
	fputs("\n", out);
}

static void write_entry(FILE *out, const struct setting_table *table, const void *entry,
			const void *usual)
{
	fputs("      - {", out);
	write_settings(out, table, entry, usual, ", ");
	fputs("}\n", out);
}

/* `usual` is NULL, or a service with one backend, both at their defaults. */
static void write_service(FILE *out, const struct service *service, struct service *usual)
{
	fputs("  - ", out);
	write_settings(out, &service_settings, service, usual, "\n    ");
	if (!usual || !settings_equal(&check_settings, service, usual)) {
		fputs("\n    check: {", out);
		write_settings(out, &check_settings, service, usual, ", ");
		fputs("}", out);
	}
	if (service_has_timeouts(service)) {
		fputs("\n    timeouts: {", out);
		write_settings(out, &service_timeout_settings, &service->timeouts, NULL, ", ");
		fputs("}", out);
	}
	fprintf(out, "\n    backends:%s\n", service->backend_count ? "" : " []");
	for (size_t i = 0; i < service->backend_count; i++) {
		const struct backend *backend = &service->backends[i];

		if (usual)
			memcpy(usual->backends->name, address_text(&backend->address).text,
			       NAME_SIZE);
		write_entry(out, &backend_settings, backend, usual ? usual->backends : NULL);
	}
	fputs(service->pin_count ? "    pins:\n" : "", out);
	for (size_t i = 0; i < service->pin_count; i++)
		write_entry(out, &client_pin_settings, &service->pins[i], NULL);
}

static void write_list(FILE *out, const char *key, const struct config *config,
		       struct service *usual)
{
	fprintf(out, "%s:%s\n", key, config->service_count ? "" : " []");
	for (size_t i = 0; i < config->service_count; i++)
		write_service(out, &config->services[i], usual);
}

void write_services(FILE *out, const char *key, const struct config *config)
{
	write_list(out, key, config, NULL);
}

void write_briefly(FILE *out, const struct config *config)
{
	struct config *usual = config_new();

	service_add_backend(config_add_service(usual));
	write_settings(out, &gateway_settings, config, usual, "\n");
	fputs(settings_equal(&gateway_settings, config, usual) ? "" : "\n", out);
	write_list(out, "services", config, usual->services);
	config_free(usual);
}
