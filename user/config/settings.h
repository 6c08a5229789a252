/* SPDX-License-Identifier: MIT */
/*
 * Each setting, described once. The tables drive the file's reader and writer, the flags and their
 * help, comparison and the merge. An `object` is the struct that the setting's table describes.
 */
#ifndef RINGLB_CONFIG_SETTINGS_H
#define RINGLB_CONFIG_SETTINGS_H

#include "config/model.h"

struct setting {
	const char *key; /* in the file, and as --key */
	const struct value_type *type;
	size_t offset, size;
	const char *fallback;	  /* the default, as text; NULL: unset */
	uint32_t least, most;	  /* of a number or a duration */
	const char *const *words; /* of a choice, indexed by value, up to `most` */
	bool required;
	/* Not written at its default, so that a fleet's earlier release can read what is stored. */
	bool omits_default;
	const char *argument; /* stands for the value in help: "N", "tcp|udp"; NULL for a switch */
	const char *help;
};

struct setting_table {
	const struct setting *settings;
	size_t count;
};

extern const struct setting_table gateway_settings; /* struct config */
extern const struct setting_table timeout_settings; /* struct timeouts */
extern const struct setting_table fleet_settings;   /* struct fleet_settings */
extern const struct setting_table service_settings; /* struct service */
extern const struct setting_table check_settings;   /* struct service, by the keys under `check` */
extern const struct setting_table backend_settings; /* struct backend */
/* struct timeouts, with no defaults */
extern const struct setting_table service_timeout_settings;

#define SETTINGS_FOREACH(row, table)                                                               \
	for (const struct setting *row = (table)->settings;                                        \
	     (row) < (table)->settings + (table)->count; (row)++)

/*
 * Sets one setting from text; a failure changes nothing. A switch takes true or false. A list takes
 * items with commas between them, which replace the old ones. "" restores the default.
 */
int settings_set(const struct setting_table *table, void *object, const char *key, const char *text,
		 struct error *error);
bool settings_equal(const struct setting_table *table, const void *a, const void *b);
/* These two are for an object that owns nothing yet. */
void settings_init(const struct setting_table *table, void *object);
void settings_copy(const struct setting_table *table, void *to, const void *from);
void settings_free(const struct setting_table *table, void *object);
/* NULL when the table has no such key. */
const struct setting *settings_find(const struct setting_table *table, const char *key);

/* `check` and `check-...`, which a file has as one map. */
bool setting_is_of_check(const struct setting *setting);
/* One of those, or a row `timeouts-KEY`: a file has it in a map within the service. */
bool setting_is_nested(const struct setting *setting);
bool setting_is_list(const struct setting *setting);
/* As settings_set(), but adds to a list. */
int setting_parse(const struct setting *setting, void *object, const char *text,
		  struct error *error);
bool setting_equal(const struct setting *setting, const void *a, const void *b);
void setting_assign(const struct setting *setting, void *to, const void *from);

struct value_text {
	char text[PATH_MAX];
};

/* How many values a setting has: a list's length, else 1, or 0 when it is unset. */
size_t setting_count(const struct setting *setting, const void *object);
struct value_text setting_text(const struct setting *setting, const void *object, size_t index);

const char *protocol_name(enum protocol protocol);
const char *mode_name(enum mode mode);
const char *affinity_name(enum affinity affinity);
const char *hook_name(enum hook hook);

#endif
