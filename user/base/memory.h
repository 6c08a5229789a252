/* SPDX-License-Identifier: MIT */
/*
 * Allocation that does not fail. The limits bound every size, and the data path forwards without
 * the daemon, so running out of memory ends the process instead of threading through every caller.
 */
#ifndef RINGLB_BASE_MEMORY_H
#define RINGLB_BASE_MEMORY_H

#include <stddef.h>

#define ALLOCATOR __attribute__((returns_nonnull, warn_unused_result))

void *memory_zeroed(size_t count, size_t size) ALLOCATOR;
void *memory_copy(const void *items, size_t count, size_t size) ALLOCATOR;
/* Returns `items`, moved if need be, with a zeroed item after the first `count`. */
void *memory_extend(void *items, size_t count, size_t size) ALLOCATOR;

/* Adds a zeroed item to an array and yields a pointer to it. */
#define ARRAY_APPEND(items, count)                                                                 \
	((items) = memory_extend(items, count, sizeof(*(items))), &(items)[(count)++])

#endif
