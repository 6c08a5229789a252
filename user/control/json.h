/* SPDX-License-Identifier: MIT */
/* Short ways to make and read the JSON of replies. */
#ifndef RINGLB_CONTROL_JSON_H
#define RINGLB_CONTROL_JSON_H

#include <jansson.h>
#include <stdbool.h>

#include "base/error.h"

struct remarks;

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

#endif
