/* SPDX-License-Identifier: MIT */
/*
 * Changes made by command lie on top of the file, and an edit to the same thing in the file wins.
 * The changes are whatever tells the effective config from the file that it was based on. Commands
 * change services and backends only: the gateway's own settings always come from the file.
 */
#ifndef RINGLB_CONFIG_MERGE_H
#define RINGLB_CONFIG_MERGE_H

#include "config/changes.h"

/*
 * Carries the changes over to a new file. Given valid configs, the result is valid: a change that
 * the new file overrides or cannot live with is left out, and `dropped` gets a line that names it
 * and reads well after "dropped: ".
 */
struct config *config_merge(const struct config *old_file, const struct config *effective,
			    const struct config *new_file, struct remarks *dropped);

#endif
