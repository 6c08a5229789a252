// SPDX-License-Identifier: MIT
/* Each rival as its authors describe it, with a slot for its key. */
#include "placement/placement.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <xxhash.h>

#include "abi/flow_hash.h"
#include "base/memory.h"

static uint64_t member_hash(const struct ring_spec *spec, size_t member)
{
	const char *name = spec->members[member].name;

	return XXH64(name, strlen(name), spec->key);
}

static uint64_t slot_hash(const struct ring_spec *spec, uint32_t slot)
{
	return hash_mix(spec->key + slot + 1);
}

/* Each member draws an exponential time at the rate of its weight, and the earliest wins. */
static void build_rendezvous(const struct ring_spec *spec, uint16_t owners[static RING_SLOTS])
{
	uint64_t *seeds = memory_zeroed(spec->member_count, sizeof(*seeds));

	for (size_t i = 0; i < spec->member_count; i++)
		seeds[i] = member_hash(spec, i);
	for (uint32_t slot = 0; slot < RING_SLOTS; slot++) {
		const uint64_t key = slot_hash(spec, slot);
		double earliest = 1e9;

		for (size_t i = 0; i < spec->member_count; i++) {
			const double draw = (double)(hash_mix(seeds[i] ^ key) >> 11) * 0x1p-53;
			const double to_beat = earliest * spec->members[i].weight;

			/* The logarithm is no less than the draw, so most members need none. */
			if (draw < to_beat && -log1p(-draw) < to_beat) {
				earliest = -log1p(-draw) / spec->members[i].weight;
				owners[slot] = i;
			}
		}
	}
	free(seeds);
}

/* Maglev needs a prime. This is the largest that fits, and the slots left over repeat the first. */
enum { MAGLEV_ENTRIES = 262139 };

struct maglev_member {
	uint32_t next, skip; /* walk its permutation of the entries */
	uint32_t credit;
};

static void maglev_claim(struct maglev_member *member, uint16_t index, uint16_t *owners)
{
	while (owners[member->next] != RING_NOBODY)
		member->next = (member->next + member->skip) % MAGLEV_ENTRIES;
	owners[member->next] = index;
}

/* The members take turns, as often as their weights allow, to claim their next free entry. */
static void build_maglev(const struct ring_spec *spec, uint16_t owners[static RING_SLOTS])
{
	uint16_t *indexes = memory_zeroed(spec->member_count, sizeof(*indexes));
	const size_t count = ring_rank_members(spec, indexes);
	struct maglev_member *members = memory_zeroed(count, sizeof(*members));
	uint32_t heaviest = 0, claimed = 0;

	for (size_t i = 0; i < count; i++) {
		const uint64_t hash = member_hash(spec, indexes[i]);

		members[i].next = (hash >> 32) % MAGLEV_ENTRIES;
		members[i].skip = (uint32_t)hash % (MAGLEV_ENTRIES - 1) + 1;
		heaviest = MAX(heaviest, spec->members[indexes[i]].weight);
	}
	memset(owners, 0xff, RING_SLOTS * sizeof(*owners));
	for (size_t i = 0; claimed < MAGLEV_ENTRIES; i = i + 1 < count ? i + 1 : 0) {
		members[i].credit += spec->members[indexes[i]].weight;
		if (members[i].credit >= heaviest) {
			members[i].credit -= heaviest;
			maglev_claim(&members[i], indexes[i], owners);
			claimed++;
		}
	}
	memcpy(owners + MAGLEV_ENTRIES, owners, (RING_SLOTS - MAGLEV_ENTRIES) * sizeof(*owners));
	free(members);
	free(indexes);
}

/* For those that know only numbered buckets: one for each unit of weight, in the members' order. */
static void build_by_buckets(const struct ring_spec *spec, uint16_t *owners,
			     size_t (*choose)(uint64_t key, size_t count))
{
	uint16_t *buckets;
	size_t count = 0;

	for (size_t i = 0; i < spec->member_count; i++)
		count += spec->members[i].weight;
	buckets = memory_zeroed(count, sizeof(*buckets));
	for (size_t i = 0, next = 0; i < spec->member_count; i++)
		for (uint32_t unit = 0; unit < spec->members[i].weight; unit++)
			buckets[next++] = i;
	for (uint32_t slot = 0; slot < RING_SLOTS; slot++)
		owners[slot] = buckets[choose(slot_hash(spec, slot), count)];
	free(buckets);
}

/* As buckets are added one by one, the key jumps to the nth with a chance of 1 in n. */
static size_t choose_by_jumps(uint64_t key, size_t count)
{
	uint64_t bucket = 0;

	for (uint64_t next = 0; next < count; key = hash_mix(key + 1)) {
		bucket = next;
		next = ((bucket + 1) << 32) / ((key >> 32) + 1);
	}
	return bucket;
}

static void build_jump(const struct ring_spec *spec, uint16_t owners[static RING_SLOTS])
{
	build_by_buckets(spec, owners, choose_by_jumps);
}

static size_t choose_by_remainder(uint64_t key, size_t count)
{
	return key % count; /* NOLINT(clang-analyzer-core.*): some member has weight */
}

static void build_modulo(const struct ring_spec *spec, uint16_t owners[static RING_SLOTS])
{
	build_by_buckets(spec, owners, choose_by_remainder);
}

const struct placement placements[PLACEMENT_COUNT] = {
	[PLACEMENT_RING] = { "ring", ring_build, NULL },
	[PLACEMENT_RENDEZVOUS] = { "rendezvous", build_rendezvous, NULL },
	[PLACEMENT_MAGLEV] = { "maglev", build_maglev, NULL },
	[PLACEMENT_JUMP] = { "jump", build_jump,
			     "can only add or drop its last bucket; any other change renumbers the "
			     "buckets after it" },
	[PLACEMENT_MODULO] = { "modulo", build_modulo, NULL },
};
