/* SPDX-License-Identifier: MIT */
/*
 * Changes made by command, when several balancers share them and their files may differ. Each lays
 * the same changes over its own file with config_merge(), so none has cause to overrule another.
 */
#ifndef RINGLB_CONFIG_SHARED_H
#define RINGLB_CONFIG_SHARED_H

#include "config/merge.h"

/* The config of a balancer that has this file. */
struct config *shared_overlay(const struct changes *shared, const struct config *file);
/*
 * The changes that give `wanted` on a balancer with this file, and that differ from `shared` for
 * any other balancer only by that step. False, with nothing to free, when there are none such: the
 * step concerns something in which this file and the one that `shared` was made against differ.
 */
bool shared_advance(const struct changes *shared, const struct config *file,
		    const struct config *wanted, struct changes *next);
/* Whether the changes were made against this file, as far as they go. */
bool shared_rests_on(const struct changes *shared, const struct config *file);

#endif
