/* SPDX-License-Identifier: MIT */
/*
 * Allocation that does not fail. The limits bound every size, and the data path forwards without
 * the daemon, so running out of memory ends the process instead of threading through every caller.
 */
#ifndef RINGLB_BASE_MEMORY_H
#define RINGLB_BASE_MEMORY_H

#include <stddef.h>
#include <stdio.h>

#define ALLOCATOR __attribute__((returns_nonnull, warn_unused_result))

/* For a process that stays: from now on a large block goes back to the kernel when it is freed. */
void memory_return_large_blocks(void);

void *memory_raw(size_t size) ALLOCATOR;
void *memory_zeroed(size_t count, size_t size) ALLOCATOR;
void *memory_copy(const void *items, size_t count, size_t size) ALLOCATOR;
char *memory_string(const char *text) ALLOCATOR;
/* Returns `items`, moved if need be, with a zeroed item after the first `count`. */
void *memory_extend(void *items, size_t count, size_t size) ALLOCATOR;

/* Adds a zeroed item to an array and yields a pointer to it. */
#define ARRAY_APPEND(items, count)                                                                 \
	((items) = memory_extend(items, count, sizeof(*(items))), &(items)[(count)++])

/* A string that grows as it is printed to. Closing yields the string, which the caller frees. */
struct text_buffer {
	FILE *stream;
	char *text;
	size_t size;
};

FILE *text_buffer_open(struct text_buffer *buffer) ALLOCATOR;
char *text_buffer_close(struct text_buffer *buffer) ALLOCATOR;

#endif
