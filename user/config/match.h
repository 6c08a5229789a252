/* SPDX-License-Identifier: MIT */
/*
 * Finds the same service or backend in several versions of a config, and repeats within one. Two
 * entries are the same when they have one name or one endpoint, so an entry may change either and
 * stay itself. Where the two disagree, a service goes by its name and a backend by its endpoint,
 * since a drain is about the machine. It all rests on sorting, and costs n log n.
 */
#ifndef RINGLB_CONFIG_MATCH_H
#define RINGLB_CONFIG_MATCH_H

#include "config/model.h"

typedef int entry_order(const void *a, const void *b);

/* An array of services or of backends. */
struct entries {
	const void *items;
	size_t count, size;
	entry_order *by_endpoint;
	bool endpoint_first;
};

/* NULL has none. */
struct entries services_of(const struct config *config);
struct entries backends_of(const struct service *service);

entry_order order_by_name, order_backends_by_address;

/* Pointers to the entries, sorted; equal ones keep their order. The caller frees `sorted`. */
struct index {
	const void **sorted;
	size_t count;
	entry_order *order;
};

struct index index_build(struct entries entries, entry_order *order);
/* An entry that sorts equal to `like`, or NULL. */
const void *index_find(const struct index *index, const void *like);

/* One entry through time; NULL where a version lacks it. */
struct versions {
	const void *old_file, *effective, *new_file;
};

struct matches {
	/* In the new file's order, then the effective. The caller frees it. */
	struct versions *items;
	size_t count;
};

struct matches match_entries(struct entries old_file, struct entries effective,
			     struct entries new_file);
/* Matches two versions only. */
struct matches match_changes(struct entries file, struct entries effective);

#endif
