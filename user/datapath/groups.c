// SPDX-License-Identifier: MIT
/* Draws the groups of clients that the kernel routes alike, and keeps them fresh. */
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/memory.h"
#include "datapath/internal.h"

enum { LEASE_SECONDS = 3 };

struct drawing {
	struct client_groups groups;
	uint16_t page_count;
	bool ipv6;
};

/* All addresses with one prefix, which are the entries of `page` from `first` on. */
struct block {
	unsigned int length, first;
	uint16_t page;
	enum route_reach reach; /* the widest of the routes that cover it */
};

static int compare_prefixes(const void *a, const void *b)
{
	const struct routed_prefix *x = a, *y = b;

	return address_compare(&x->address, &y->address) ?: x->length - y->length;
}

static uint16_t entry_of(struct block block)
{
	if (block.reach == REACH_EACH_ITS_OWN)
		return GROUP_NONE;
	return GROUP_SHARED | (block.reach == REACH_SEVERAL_WAYS ? GROUP_SPREAD : 0) |
	       (64 - block.length);
}

/* Halves the block until no prefix divides it. Those from `next` to `end` are within it, sorted. */
static void draw(struct drawing *drawing, struct block block, const struct routed_prefix *next,
		 const struct routed_prefix *end)
{
	uint16_t *entries = &drawing->groups.pages[block.page][block.first];
	unsigned int span = block.length ? 1U << (-block.length % 8) : 256;

	for (; next < end && next->length <= block.length; next++)
		block.reach = MAX(block.reach, next->reach);
	if (block.length && (next == end || block.reach == REACH_EACH_ITS_OWN)) {
		while (span--)
			entries[span] = entry_of(block);
		return;
	}
	if (span == 1) {
		/* GROUP_NONE, which the entry is already, is never wrong. */
		if (block.length == 8 * GROUP_DEPTH || drawing->page_count == GROUP_PAGES)
			return;
		block.page = drawing->page_count++;
		block.first = 0;
		span = 256;
		*entries = GROUP_LINK | block.page;
	}

	const struct routed_prefix *upper = next;

	block.length++;
	while (upper < end &&
	       !(group_bits(&upper->address, drawing->ipv6) >> (64 - block.length) & 1))
		upper++;
	draw(drawing, block, next, upper);
	block.first += span / 2;
	draw(drawing, block, upper, end);
}

/* A family whose routes cannot all be read is left without groups. */
static void draw_family(struct drawing *drawing, bool ipv6)
{
	struct routed_prefix *prefixes;
	size_t count;

	if (net_routed_prefixes(ipv6, &prefixes, &count) && count) {
		qsort(prefixes, count, sizeof(*prefixes), compare_prefixes);
		drawing->ipv6 = ipv6;
		draw(drawing, (struct block){ .page = ipv6 }, prefixes, prefixes + count);
	}
	free(prefixes);
}

static int redraw(struct datapath *datapath, struct error *error)
{
	struct client_groups *live = &datapath->programs->bss->client_groups;
	struct drawing *drawing = memory_zeroed(1, sizeof(*drawing));
	int result = 0;

	drawing->page_count = 2;
	draw_family(drawing, false);
	draw_family(drawing, true);

	if (memcmp(live->pages, drawing->groups.pages, sizeof(live->pages)) != 0) {
		if (__atomic_exchange_n(&live->valid_until, 0, __ATOMIC_SEQ_CST))
			result = programs_wait_for_packets(datapath, error);
		memcpy(live->pages, drawing->groups.pages, sizeof(live->pages));
	}
	datapath->groups_drawn_for = net_route_changes(datapath->net);
	free(drawing);
	return result;
}

int groups_renew(struct datapath *datapath, struct error *error)
{
	struct client_groups *live = &datapath->programs->bss->client_groups;
	const bool stale = datapath->groups_drawn_for != net_route_changes(datapath->net);
	uint32_t now;

	if (((stale || !live->valid_until) && redraw(datapath, error)) ||
	    programs_clock(datapath, &now, error))
		return -1;
	__atomic_store_n(&live->valid_until, now + LEASE_SECONDS, __ATOMIC_RELEASE);
	return 0;
}
