// SPDX-License-Identifier: MIT
/* What can be done to any setting, given its row in a table. */
#include "config/settings.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "config/suggest.h"
#include "config/values.h"

/* Any list of the model. A single value is viewed as a list of one. */
struct __attribute__((may_alias)) list {
	char *items;
	size_t count;
};

_Static_assert(sizeof(struct list) == sizeof(struct prefix_list) &&
		       sizeof(struct list) == sizeof(struct interface_list),
	       "every list is a pointer and a count");

static void *field_of(const struct setting *setting, const void *object)
{
	return (char *)object + setting->offset;
}

bool setting_is_list(const struct setting *setting)
{
	return setting->type->item_size;
}

bool setting_is_of_check(const struct setting *setting)
{
	return !strncmp(setting->key, "check", strlen("check"));
}

bool setting_is_nested(const struct setting *setting)
{
	return setting_is_of_check(setting) ||
	       !strncmp(setting->key, "timeouts-", strlen("timeouts-"));
}

static struct list values_of(const struct setting *setting, const void *object)
{
	void *field = field_of(setting, object);

	return setting_is_list(setting) ? *(struct list *)field : (struct list){ field, 1 };
}

static size_t value_size(const struct setting *setting)
{
	return setting_is_list(setting) ? setting->type->item_size : setting->size;
}

static void setting_clear(const struct setting *setting, void *object)
{
	if (setting_is_list(setting))
		free(values_of(setting, object).items);
	memset(field_of(setting, object), 0, setting->size);
}

/* Leaves the count alone on failure. */
static int list_parse(const struct setting *setting, struct list *list, const char *text,
		      struct error *error)
{
	char *const copy = memory_string(text);
	const size_t size = setting->type->item_size;
	size_t count = list->count;
	char *position;
	int status = 0;

	for (const char *item = strtok_r(copy, ", ", &position); item && !status;
	     item = strtok_r(NULL, ", ", &position)) {
		list->items = memory_extend(list->items, count, size);
		if (count == setting->most)
			status = fail(error, "more than the limit of %u items", setting->most);
		else
			status = setting->type->parse(setting, list->items + count++ * size, item,
						      error);
	}
	free(copy);
	if (!status && count == list->count)
		return fail(error, "an item is empty");
	if (!status)
		list->count = count;
	return status;
}

int setting_parse(const struct setting *setting, void *object, const char *text,
		  struct error *error)
{
	void *field = field_of(setting, object);

	if (setting_is_list(setting) ? list_parse(setting, field, text, error)
				     : setting->type->parse(setting, field, text, error))
		return fail_within(error, "%s", setting->key);
	return 0;
}

static void setting_init(const struct setting *setting, void *object)
{
	struct error unused;

	memset(field_of(setting, object), 0, setting->size);
	if (setting->fallback)
		setting_parse(setting, object, setting->fallback, &unused);
}

bool setting_equal(const struct setting *setting, const void *a, const void *b)
{
	const struct list left = values_of(setting, a), right = values_of(setting, b);
	const size_t size = value_size(setting);

	if (left.count != right.count)
		return false;
	for (size_t at = 0; at < left.count * size; at += size)
		if (setting->type->is_text ? strcmp(left.items + at, right.items + at)
					   : memcmp(left.items + at, right.items + at, size))
			return false;
	return true;
}

static void setting_copy(const struct setting *setting, void *to, const void *from)
{
	memcpy(field_of(setting, to), field_of(setting, from), setting->size);
	if (setting_is_list(setting)) {
		struct list *list = field_of(setting, to);

		list->items = memory_copy(list->items, list->count, value_size(setting));
	}
}

void setting_assign(const struct setting *setting, void *to, const void *from)
{
	setting_clear(setting, to);
	setting_copy(setting, to, from);
}

size_t setting_count(const struct setting *setting, const void *object)
{
	static const char zeros[PATH_MAX];
	const struct list values = values_of(setting, object);

	if (setting_is_list(setting) || setting->fallback)
		return values.count;
	return memcmp(values.items, zeros, setting->type->is_text ? 1 : setting->size) != 0;
}

struct value_text setting_text(const struct setting *setting, const void *object, size_t index)
{
	struct value_text result;

	setting->type->format(
		setting, values_of(setting, object).items + index * value_size(setting), &result);
	return result;
}

const struct setting *settings_find(const struct setting_table *table, const char *key)
{
	SETTINGS_FOREACH(setting, table)
		if (!strcmp(setting->key, key))
			return setting;
	return NULL;
}

static int list_replace(const struct setting *setting, void *object, const char *text,
			struct error *error)
{
	struct list *list = field_of(setting, object), old = *list;

	*list = (struct list){ 0 };
	if (setting_parse(setting, object, text, error)) {
		free(list->items);
		*list = old;
		return -1;
	}
	free(old.items);
	return 0;
}

int settings_set(const struct setting_table *table, void *object, const char *key, const char *text,
		 struct error *error)
{
	const struct setting *setting = settings_find(table, key);

	if (!setting) {
		struct suggestion suggestion = { .typed = key };

		SETTINGS_FOREACH(known, table)
			suggestion_offer(&suggestion, known->key);
		return suggestion_fail(&suggestion, "setting", error);
	}
	if (*text)
		return setting_is_list(setting) ? list_replace(setting, object, text, error)
						: setting_parse(setting, object, text, error);
	if (setting->required)
		return fail(error, "%s: may not be empty", key);
	setting_clear(setting, object);
	setting_init(setting, object);
	return 0;
}

bool settings_equal(const struct setting_table *table, const void *a, const void *b)
{
	SETTINGS_FOREACH(setting, table)
		if (!setting_equal(setting, a, b))
			return false;
	return true;
}

void settings_init(const struct setting_table *table, void *object)
{
	SETTINGS_FOREACH(setting, table)
		setting_init(setting, object);
}

void settings_copy(const struct setting_table *table, void *to, const void *from)
{
	SETTINGS_FOREACH(setting, table)
		setting_copy(setting, to, from);
}

void settings_free(const struct setting_table *table, void *object)
{
	SETTINGS_FOREACH(setting, table)
		setting_clear(setting, object);
}
