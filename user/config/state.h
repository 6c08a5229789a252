/* SPDX-License-Identifier: MIT */
/*
 * The changes made by command, as text to store: a format version, a checksum, and both versions
 * of each service that differs from the file. Store it anew whenever either config changes.
 */
#ifndef RINGLB_CONFIG_STATE_H
#define RINGLB_CONFIG_STATE_H

#include "config/merge.h"

enum { STATE_FORMAT = 1, MAX_STATE_BYTES = 2 * MAX_CONFIG_BYTES };

/* The caller frees it. */
char *state_format(const struct config *file, const struct config *effective);
/* Fills two new configs. Fails as state_restore() does. */
int state_parse(const char *text, size_t size, const struct changes *changes, struct error *error);
/*
 * What config_merge() gives for the stored changes and today's file. NULL when the text is damaged
 * or of another format; the error says which, and the caller adds the path and the remedy.
 */
struct config *state_restore(const char *text, size_t size, const struct config *file,
			     struct remarks *dropped, struct error *error);

#endif
