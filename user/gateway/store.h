/* SPDX-License-Identifier: MIT */
/* The state directory: the changes made by command, safe from crashes and from a second daemon. */
#ifndef RINGLB_GATEWAY_STORE_H
#define RINGLB_GATEWAY_STORE_H

#include "config/merge.h"

struct store;

/* Makes and locks the directory. */
struct store *store_open(const char *directory, struct error *error);
void store_close(struct store *store);
/* The file's config with the stored changes on top. */
struct config *store_restore(struct store *store, const struct config *file,
			     struct remarks *dropped, struct error *error);
/* On disk when it returns. A failure leaves what was stored. */
int store_save(struct store *store, const struct config *file, const struct config *effective,
	       struct error *error);
/* Goes back to what was stored before the last store_save(). */
int store_undo(struct store *store, struct error *error);
/* Gives up the way back, and its memory. */
void store_confirm(struct store *store);

/* Other files of the directory. `*text` is NULL without one; free it, also after a failure. */
int store_read(const struct store *store, const char *name, char **text, struct error *error);
int store_write(struct store *store, const char *name, const char *text, struct error *error);

/* Whether `ringlb withdraw` is in force. It is no part of the config, and outlasts a reset. */
bool store_is_withdrawn(const struct store *store);
int store_set_withdrawn(struct store *store, bool withdrawn, struct error *error);

#endif
