/* SPDX-License-Identifier: MIT */
/* Short ways to make and read the JSON of replies. */
#ifndef RINGLB_CONTROL_JSON_H
#define RINGLB_CONTROL_JSON_H

#include <jansson.h>
#include <stdbool.h>

#include "base/error.h"

struct remarks;
struct setting_table;

/* A JSON string from any bytes. */
json_t *json_text(const char *format, ...) PRINTF(1);
/* A member's value; "", 0 or false when it is absent. */
const char *json_get_text(const json_t *object, const char *key);
json_int_t json_get_number(const json_t *object, const char *key);
double json_get_real(const json_t *object, const char *key);
bool json_get_flag(const json_t *object, const char *key);
bool json_says(const json_t *object, const char *key, const char *text);
/* An array of the lines, which it frees. */
json_t *json_take_remarks(struct remarks *remarks);
/* settings_set() for each text of a JSON object, which may be NULL. */
int json_apply_settings(const struct setting_table *table, void *object, json_t *settings,
			struct error *error);

#endif
