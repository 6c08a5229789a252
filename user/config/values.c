// SPDX-License-Identifier: MIT
#include "config/values.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "config/parse.h"
#include "config/suggest.h"

#define ALPHANUMERICS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

/* Ports have 16 bits; every other number, and every enum, has 32. */
static uint32_t number_get(const struct setting *setting, const void *value)
{
	return setting->size == sizeof(uint16_t) ? *(const uint16_t *)value
						 : *(const uint32_t *)value;
}

static int number_parse(const struct setting *setting, void *value, const char *text,
			struct error *error)
{
	uint32_t number;

	if (parse_number(text, setting->least, setting->most, &number, error))
		return -1;
	if (setting->size == sizeof(uint16_t))
		*(uint16_t *)value = number;
	else
		*(uint32_t *)value = number;
	return 0;
}

static void number_format(const struct setting *setting, const void *value, struct value_text *out)
{
	PRINT(out, "%u", number_get(setting, value));
}

const struct value_type number_type = { .parse = number_parse, .format = number_format };

static int quantity_parse(const struct setting *setting, void *value, const char *text,
			  struct error *error)
{
	return parse_quantity(text, setting->least, setting->most, value, error);
}

const struct value_type quantity_type = { .parse = quantity_parse, .format = number_format };

static int duration_parse(const struct setting *setting, void *value, const char *text,
			  struct error *error)
{
	uint32_t seconds;

	if (parse_duration(text, &seconds, error))
		return -1;
	if (seconds < setting->least || seconds > setting->most)
		return fail(error, "'%.80s' is not from %s to %s", text,
			    duration_text(setting->least).text, duration_text(setting->most).text);
	*(uint32_t *)value = seconds;
	return 0;
}

static void duration_format(const struct setting *setting, const void *value,
			    struct value_text *out)
{
	PRINT(out, "%s", duration_text(number_get(setting, value)).text);
}

const struct value_type duration_type = { .parse = duration_parse, .format = duration_format };

/* False and true by turns. */
static const char *const switch_words[] = { "false", "true", "no", "yes", "off", "on" };

/* The index of a word, or -1. */
static int find_word(const char *const *words, size_t count, const char *text, struct error *error)
{
	struct suggestion suggestion = { .typed = text };

	for (size_t i = 0; i < count; i++)
		if (words[i] && !strcasecmp(words[i], text))
			return i;
	for (size_t i = 0; i < count; i++)
		if (words[i])
			suggestion_offer(&suggestion, words[i]);
	return suggestion_fail(&suggestion, "value", error);
}

static int switch_parse(const struct setting *setting UNUSED, void *value, const char *text,
			struct error *error)
{
	const int index = find_word(switch_words, ARRAY_SIZE(switch_words), text, error);

	if (index < 0)
		return -1;
	*(bool *)value = index % 2;
	return 0;
}

static void switch_format(const struct setting *setting UNUSED, const void *value,
			  struct value_text *out)
{
	PRINT(out, "%s", switch_words[*(const bool *)value]);
}

const struct value_type switch_type = { .parse = switch_parse, .format = switch_format };

static int choice_parse(const struct setting *setting, void *value, const char *text,
			struct error *error)
{
	const int index = find_word(setting->words, setting->most + 1, text, error);

	if (index < 0)
		return -1;
	*(uint32_t *)value = index;
	return 0;
}

static void choice_format(const struct setting *setting, const void *value, struct value_text *out)
{
	PRINT(out, "%s", setting->words[number_get(setting, value)]);
}

const struct value_type choice_type = { .parse = choice_parse, .format = choice_format };

static void period_format(const struct setting *setting, const void *value, struct value_text *out)
{
	const uint32_t milliseconds = number_get(setting, value);

	if (milliseconds % 1000)
		PRINT(out, "%ums", milliseconds);
	else
		PRINT(out, "%s", duration_text(milliseconds / 1000).text);
}

/* A duration that is kept in milliseconds, and may be given in them. */
static int period_parse(const struct setting *setting, void *value, const char *text,
			struct error *error)
{
	const size_t digits = strspn(text, "0123456789");
	uint64_t milliseconds = 0;
	uint32_t seconds;

	if (!strcmp(text + digits, "ms"))
		milliseconds = strtoull(text, NULL, 10);
	else if (!parse_duration(text, &seconds, error))
		milliseconds = seconds * UINT64_C(1000);
	if (milliseconds < setting->least || milliseconds > setting->most)
		return fail(error, "'%.80s' is not a time from %ums to %s, such as 500ms or 2s",
			    text, setting->least, duration_text(setting->most / 1000).text);
	*(uint32_t *)value = milliseconds;
	return 0;
}

const struct value_type period_type = { .parse = period_parse, .format = period_format };

static int statuses_parse(const struct setting *setting UNUSED, void *value, const char *text,
			  struct error *error)
{
	struct port_range range;

	if (parse_ports(text, &range, error) || range.first < 200 || range.last > 599)
		return fail(error,
			    "'%.80s' is not a status from 200 to 599, or a range such as 200-299",
			    text);
	*(struct status_range *)value = (struct status_range){ range.first, range.last };
	return 0;
}

static void statuses_format(const struct setting *setting UNUSED, const void *value,
			    struct value_text *out)
{
	const struct status_range *range = value;

	PRINT(out, "%s", ports_text((struct port_range){ range->first, range->last }).text);
}

const struct value_type statuses_type = { .parse = statuses_parse, .format = statuses_format };

static int bound_parse(const struct setting *setting, void *value, const char *text,
		       struct error *error)
{
	uint32_t bound = 0;
	bool on;

	/* Tools that rewrite YAML turn `off` into `false`. */
	if (switch_parse(setting, &on, text, error) || on) {
		if (parse_thousandths(text, &bound, error))
			return -1;
		if (bound < setting->least || bound > setting->most)
			return fail(error, "'%.80s' is neither from %u to %u nor off", text,
				    setting->least / 1000, setting->most / 1000);
	}
	*(uint32_t *)value = bound;
	return 0;
}

static void bound_format(const struct setting *setting, const void *value, struct value_text *out)
{
	const uint32_t bound = number_get(setting, value);
	int length = bound ? PRINT(out, "%u.%03u", bound / 1000, bound % 1000) : PRINT(out, "off");

	while (out->text[length - 1] == '0' && out->text[length - 2] != '.')
		out->text[--length] = '\0';
}

const struct value_type bound_type = { .parse = bound_parse, .format = bound_format };

static int time_parse(const struct setting *setting UNUSED, void *value, const char *text,
		      struct error *error)
{
	return parse_time(text, value, error);
}

static void time_format(const struct setting *setting UNUSED, const void *value,
			struct value_text *out)
{
	const int64_t milliseconds = *(const int64_t *)value;
	const time_t seconds = milliseconds / 1000;
	struct tm fields = { 0 };
	char whole[32] = "";

	gmtime_r(&seconds, &fields);
	strftime(whole, sizeof(whole), "%FT%T", &fields);
	if (milliseconds % 1000)
		PRINT(out, "%s.%03dZ", whole, (int)(milliseconds % 1000));
	else
		PRINT(out, "%sZ", whole);
}

const struct value_type time_type = { .parse = time_parse, .format = time_format };

static int store_text(char *value, size_t size, const char *text, struct error *error)
{
	const size_t length = strlen(text);

	if (length >= size)
		return fail(error, "'%.80s' is longer than the limit of %zu bytes", text, size - 1);
	memmove(value, text, length + 1);
	memset(value + length, 0, size - length);
	return 0;
}

/* ASCII alone, because bpftool shows any other string as an array of numbers. */
static int store_name(char *value, size_t size, const char *text, struct error *error)
{
#define PUNCTUATION "._-:/@+[]"
	if (text[strspn(text, ALPHANUMERICS PUNCTUATION)])
		return fail(error, "'%.80s' may hold only ASCII letters, digits and " PUNCTUATION,
			    text);
	if (*text == '-')
		return fail(error, "'%.80s' starts with '-', like a flag", text);
	return store_text(value, size, text, error);
}

static int name_parse(const struct setting *setting, void *value, const char *text,
		      struct error *error)
{
	return store_name(value, setting->size, text, error);
}

static void text_format(const struct setting *setting UNUSED, const void *value,
			struct value_text *out)
{
	PRINT(out, "%s", (const char *)value);
}

const struct value_type name_type = { .parse = name_parse, .format = text_format, .is_text = true };

static int interface_parse(const struct setting *setting UNUSED, void *value, const char *text,
			   struct error *error)
{
	return store_name(value, IF_NAMESIZE, text, error);
}

const struct value_type interface_list_type = {
	.parse = interface_parse,
	.format = text_format,
	.item_size = sizeof(struct interface_name),
	.is_text = true,
};

static int path_parse(const struct setting *setting, void *value, const char *text,
		      struct error *error)
{
	struct value_text path;

	if (store_text(path.text, sizeof(path.text), text, error))
		return -1;
	text_make_printable(path.text);
	if (strcmp(path.text, text))
		return fail(error, "'%.80s' is not printable UTF-8", text);
	return store_text(value, setting->size, text, error);
}

const struct value_type path_type = { .parse = path_parse, .format = text_format, .is_text = true };

static int absolute_path_parse(const struct setting *setting, void *value, const char *text,
			       struct error *error)
{
	return *text == '/' ? path_parse(setting, value, text, error)
			    : fail(error, "'%.80s' is not an absolute path", text);
}

const struct value_type absolute_path_type = {
	.parse = absolute_path_parse,
	.format = text_format,
	.is_text = true,
};

/* Scheme, host and port. As on etcd's own command line, the scheme may be left out. */
static int url_parse(const struct setting *setting UNUSED, void *value, const char *text,
		     struct error *error)
{
	const bool secure = !strncasecmp(text, "https://", 8);
	const char *host = text + (secure ? 8 : !strncasecmp(text, "http://", 7) ? 7 : 0);
	const int length = (int)strspn(host, ALPHANUMERICS "._-:[]");
	struct value_text url;

	/* Not quoted, since it would be a password. */
	if (strchr(text, '@'))
		return fail(error,
			    "a URL may not hold a user or password; use a client certificate");
	if (!length || (host[length] && strcmp(host + length, "/") != 0))
		return fail(error, "'%.80s' is not like http://HOST:2379 or https://HOST:2379",
			    text);
	PRINT(&url, "%s://%.*s", secure ? "https" : "http", length, host);
	return store_text(value, sizeof(struct url), url.text, error);
}

const struct value_type url_list_type = {
	.parse = url_parse,
	.format = text_format,
	.item_size = sizeof(struct url),
	.is_text = true,
};
