/* SPDX-License-Identifier: MIT */
/* The types that a setting can have: how one value comes from text and goes back to it. */
#ifndef RINGLB_CONFIG_VALUES_H
#define RINGLB_CONFIG_VALUES_H

#include <stdio.h>

#include "config/settings.h"

struct value_type {
	/* A failure leaves the value alone. */
	int (*parse)(const struct setting *setting, void *value, const char *text,
		     struct error *error);
	void (*format)(const struct setting *setting, const void *value, struct value_text *out);
	size_t item_size; /* not 0: the setting is a list of at most `most` such values */
	bool is_text;	  /* a string of the user's choosing */
};

/* For the functions of a type. */
#define UNUSED __attribute__((unused))
#define PRINT(out, ...) snprintf((out)->text, sizeof((out)->text), __VA_ARGS__)

/* For the rows of a table. */
#define SETTING(owner, field, name, kind)                                                          \
	.key = (name), .type = &kind##_type, .offset = offsetof(struct owner, field),              \
	.size = sizeof(((struct owner *)0)->field)
#define WORDS(array) .words = (array), .most = ARRAY_SIZE(array) - 1

extern const struct value_type number_type, quantity_type, duration_type, bound_type, time_type;
extern const struct value_type switch_type, choice_type, period_type, statuses_type;
extern const struct value_type name_type, path_type, absolute_path_type;
extern const struct value_type url_list_type, interface_list_type;

#endif
