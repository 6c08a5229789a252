// SPDX-License-Identifier: MIT
#include "config/match.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

_Static_assert(!offsetof(struct service, name) && !offsetof(struct backend, name),
	       "an entry starts with its name");

int order_by_name(const void *a, const void *b)
{
	return strcmp(a, b);
}

int order_backends_by_address(const void *a, const void *b)
{
	const struct backend *left = a, *right = b;

	return address_compare(&left->address, &right->address) ?: strcmp(left->host, right->host);
}

static int order_backends_by_endpoint(const void *a, const void *b)
{
	const struct backend *left = a, *right = b;

	return order_backends_by_address(a, b) ?: left->port - right->port;
}

static int order_services_by_endpoint(const void *a, const void *b)
{
	const struct service *left = a, *right = b;

	if (left->protocol != right->protocol)
		return (int)left->protocol - (int)right->protocol;
	return address_compare(&left->address, &right->address)
		       ?: memcmp(&left->ports, &right->ports, sizeof(left->ports));
}

struct entries services_of(const struct config *config)
{
	return (struct entries){ config ? config->services : NULL,
				 config ? config->service_count : 0, sizeof(struct service),
				 order_services_by_endpoint, false };
}

struct entries backends_of(const struct service *service)
{
	return (struct entries){ service ? service->backends : NULL,
				 service ? service->backend_count : 0, sizeof(struct backend),
				 order_backends_by_endpoint, true };
}

static const void *entry_at(struct entries entries, size_t position)
{
	return (const char *)entries.items + position * entries.size;
}

/* Within one array. NULL comes last. */
static int order_by_position(const void *a, const void *b)
{
	const uintptr_t left = a ? (uintptr_t)a : UINTPTR_MAX,
			right = b ? (uintptr_t)b : UINTPTR_MAX;

	return (left > right) - (left < right);
}

static int compare_indexed(const void *a, const void *b, void *context)
{
	const void *left = *(const void *const *)a, *right = *(const void *const *)b;
	const struct index *index = context;

	return index->order(left, right) ?: order_by_position(left, right);
}

struct index index_build(struct entries entries, entry_order *order)
{
	struct index index = { memory_zeroed(entries.count, sizeof(void *)), entries.count, order };

	for (size_t i = 0; i < entries.count; i++)
		index.sorted[i] = entry_at(entries, i);
	qsort_r(index.sorted, index.count, sizeof(void *), compare_indexed, &index);
	return index;
}

struct search {
	const void *like;
	entry_order *order;
};

static int compare_searched(const void *key, const void *item)
{
	const struct search *search = key;

	return search->order(search->like, *(const void *const *)item);
}

const void *index_find(const struct index *index, const void *like)
{
	const struct search search = { like, index->order };
	const void *const *found =
		bsearch(&search, index->sorted, index->count, sizeof(void *), compare_searched);

	return found ? *found : NULL;
}

static const void **version_at(struct versions *versions, size_t offset)
{
	return (const void **)((char *)versions + offset);
}

/* Fills in one more version, at `offset` in struct versions. Entries that match none are added. */
static void join(struct matches *matches, struct entries entries, size_t offset)
{
	entry_order *const orders[] = { order_by_name, entries.by_endpoint };
	bool *taken = memory_zeroed(entries.count, sizeof(*taken));

	for (size_t pass = 0; pass < ARRAY_SIZE(orders) && matches->count; pass++) {
		const struct index index =
			index_build(entries, orders[pass ^ entries.endpoint_first]);

		for (size_t i = 0; i < matches->count; i++) {
			struct versions *versions = &matches->items[i];
			const char *found;
			size_t position;

			if (*version_at(versions, offset))
				continue;
			found = index_find(&index, versions->old_file ?: versions->effective);
			if (!found)
				continue;
			position = (found - (const char *)entries.items) / entries.size;
			if (!taken[position])
				*version_at(versions, offset) = found;
			taken[position] = true;
		}
		free(index.sorted);
	}
	for (size_t i = 0; i < entries.count; i++)
		if (!taken[i])
			*version_at(&matches->items[matches->count++], offset) =
				entry_at(entries, i);
	free(taken);
}

static int compare_versions(const void *a, const void *b)
{
	const struct versions *left = a, *right = b;

	if (left->new_file || right->new_file)
		return order_by_position(left->new_file, right->new_file);
	return order_by_position(left->effective, right->effective)
		       ?: order_by_position(left->old_file, right->old_file);
}

struct matches match_entries(struct entries old_file, struct entries effective,
			     struct entries new_file)
{
	const size_t most = old_file.count + effective.count + new_file.count;
	struct matches matches = { memory_zeroed(most, sizeof(struct versions)), 0 };

	join(&matches, old_file, offsetof(struct versions, old_file));
	join(&matches, effective, offsetof(struct versions, effective));
	join(&matches, new_file, offsetof(struct versions, new_file));
	qsort(matches.items, matches.count, sizeof(*matches.items), compare_versions);
	return matches;
}

struct matches match_changes(struct entries file, struct entries effective)
{
	return match_entries(file, effective, (struct entries){ .size = file.size });
}
