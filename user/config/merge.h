/* SPDX-License-Identifier: MIT */
/*
 * Changes made by command lie on top of the file, and an edit to the same thing in the file wins.
 * The changes are whatever tells the effective config from the file that it was based on. Commands
 * change services and backends only: the gateway's own settings always come from the file.
 */
#ifndef RINGLB_CONFIG_MERGE_H
#define RINGLB_CONFIG_MERGE_H

#include "config/model.h"

/* Lines for the operator. Start with `{ 0 }`. */
struct remarks {
	char **lines;
	size_t count;
};

void remarks_free(struct remarks *remarks);

/*
 * Carries the changes over to a new file. Given valid configs, the result is valid: a change that
 * the new file overrides or cannot live with is left out, and `dropped` gets a line about it.
 */
struct config *config_merge(const struct config *old_file, const struct config *effective,
			    const struct config *new_file, struct remarks *dropped);
/* Adds a line for each service and backend that differs: "backend web/a: weight 5 (file: 1)". */
void config_diff(const struct config *file, const struct config *effective,
		 struct remarks *changes);

#endif
