// SPDX-License-Identifier: MIT
#include "base/memory.h"

#include <err.h>
#include <malloc.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

static void *checked(void *allocation)
{
	if (!allocation)
		errx(EXIT_FAILURE, "out of memory");
	return allocation;
}

/*
 * This is glibc's default. Unless it is set, glibc raises it to the largest block freed so far, and
 * the heap then keeps the room of every table and config that was ever in it at one time.
 */
void memory_return_large_blocks(void)
{
	mallopt(M_MMAP_THRESHOLD, 128 << 10);
}

void *memory_raw(size_t size)
{
	return checked(malloc(size ? size : 1));
}

void *memory_zeroed(size_t count, size_t size)
{
	return checked(calloc(count ? count : 1, size));
}

void *memory_copy(const void *items, size_t count, size_t size)
{
	void *copy = memory_zeroed(count, size);

	return count ? memcpy(copy, items, count * size) : copy;
}

char *memory_string(const char *text)
{
	return checked(strdup(text));
}

void *memory_extend(void *items, size_t count, size_t size)
{
	/* Grow by halves, so that appending stays linear with any allocator. */
	if (!items || malloc_usable_size(items) < (count + 1) * size)
		items = checked(reallocarray(items, count + count / 2 + 1, size));
	memset((char *)items + count * size, 0, size);
	return items;
}

FILE *text_buffer_open(struct text_buffer *buffer)
{
	return buffer->stream = checked(open_memstream(&buffer->text, &buffer->size));
}

char *text_buffer_close(struct text_buffer *buffer)
{
	const bool failed = ferror(buffer->stream);

	return checked(fclose(buffer->stream) || failed ? NULL : buffer->text);
}
