/* SPDX-License-Identifier: MIT */
/* The config file, in and out. What is read is settled and valid; errors start "FILE:LINE: ". */
#ifndef RINGLB_CONFIG_FILE_H
#define RINGLB_CONFIG_FILE_H

#include "config/model.h"

/* Also reads the hash key file, and makes its path absolute. NULL on failure. */
struct config *config_load(const char *path, struct error *error);
/* Opens no file, so `hash_key` stays 0. `name` is for messages. NULL on failure. */
struct config *config_parse(const char *text, size_t size, const char *name, struct error *error);
/* A file that reads back equal. The caller frees it. */
char *config_format(const struct config *config);
/* The same without the settings that are at their defaults, and without `timeouts`. */
char *config_format_briefly(const struct config *config);
/* Up to MAX_CONFIG_BYTES of a file, or of stdin for NULL. The caller frees it. NULL on failure. */
char *config_read_file(const char *path, size_t *size, struct error *error);

#endif
