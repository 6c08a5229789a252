// SPDX-License-Identifier: MIT
#include "control/json.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/remarks.h"
#include "config/settings.h"

json_t *json_text(const char *format, ...)
{
	char text[1024];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	text_make_printable(text);
	return json_string(text);
}

const char *json_get_text(const json_t *object, const char *key)
{
	const char *text = json_string_value(json_object_get(object, key));

	return text ? text : "";
}

json_int_t json_get_number(const json_t *object, const char *key)
{
	return json_integer_value(json_object_get(object, key));
}

double json_get_real(const json_t *object, const char *key)
{
	return json_number_value(json_object_get(object, key));
}

bool json_get_flag(const json_t *object, const char *key)
{
	return json_is_true(json_object_get(object, key));
}

bool json_says(const json_t *object, const char *key, const char *text)
{
	return !strcmp(json_get_text(object, key), text);
}

json_t *json_take_remarks(struct remarks *remarks)
{
	json_t *array = json_array();

	for (size_t i = 0; i < remarks->count; i++)
		json_array_append_new(array, json_text("%s", remarks->lines[i]));
	remarks_free(remarks);
	return array;
}

int json_apply_settings(const struct setting_table *table, void *object, json_t *settings,
			struct error *error)
{
	const json_t *value;
	const char *key;

	json_object_foreach(settings, key, value)
		if (settings_set(table, object, key, json_string_value(value), error))
			return -1;
	return 0;
}
