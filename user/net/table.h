/* SPDX-License-Identifier: MIT */
/* A hash table of things known by an address on a link. Each starts with a `struct entry`. */
#ifndef RINGLB_NET_TABLE_H
#define RINGLB_NET_TABLE_H

#include <sys/queue.h>

#include "base/address.h"

enum { TABLE_BUCKETS = 8192 };

struct entry {
	struct ip_address address;
	int ifindex;
	bool wanted; /* since the last sweep */
	LIST_ENTRY(entry) in_bucket, in_table;
};

struct table {
	LIST_HEAD(, entry) entries, buckets[TABLE_BUCKETS];
};

void *table_find(const struct table *table, const struct ip_address *address, int ifindex);
/* Returns a new entry of `size` bytes, zeroed but for its key. */
void *table_add(struct table *table, const struct ip_address *address, int ifindex, size_t size);
/* Frees the entries that are not wanted, and marks the rest as not wanted. */
void table_sweep(struct table *table);
void table_clear(struct table *table);

#endif
