// SPDX-License-Identifier: MIT
#include "net/table.h"

#include <stdlib.h>
#include <xxhash.h>

#include "base/memory.h"

static size_t bucket_of(const struct ip_address *address, int ifindex)
{
	return XXH3_64bits_withSeed(address, sizeof(*address), ifindex) % TABLE_BUCKETS;
}

void *table_find(const struct table *table, const struct ip_address *address, int ifindex)
{
	struct entry *entry;

	LIST_FOREACH(entry, &table->buckets[bucket_of(address, ifindex)], in_bucket)
		if (entry->ifindex == ifindex && address_equal(&entry->address, address))
			break;
	return entry;
}

void *table_add(struct table *table, const struct ip_address *address, int ifindex, size_t size)
{
	struct entry *entry = memory_zeroed(1, size);

	entry->address = *address;
	entry->ifindex = ifindex;
	LIST_INSERT_HEAD(&table->buckets[bucket_of(address, ifindex)], entry, in_bucket);
	LIST_INSERT_HEAD(&table->entries, entry, in_table);
	return entry;
}

void table_sweep(struct table *table)
{
	for (struct entry *next, *entry = LIST_FIRST(&table->entries); entry; entry = next) {
		next = LIST_NEXT(entry, in_table);
		if (entry->wanted) {
			entry->wanted = false;
			continue;
		}
		LIST_REMOVE(entry, in_bucket);
		LIST_REMOVE(entry, in_table);
		free(entry);
	}
}

void table_clear(struct table *table)
{
	table_sweep(table);
	table_sweep(table);
}
