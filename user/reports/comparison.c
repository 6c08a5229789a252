// SPDX-License-Identifier: MIT
#include "reports/comparison.h"

#include <stdlib.h>

#include "abi/flow_record.h"
#include "base/memory.h"
#include "control/json.h"
#include "ring/moves.h"

enum { MOVES_LISTED = 256 };

/* Members match by id, since a rename makes no new backend and a new address does. */
static void build_before(struct comparison *comparison, const struct pool_ring *before,
			 const struct pool_ring *after)
{
	uint16_t *party_by_id = memory_zeroed(BACKEND_IDS, sizeof(*party_by_id)); /* plus one */
	json_t *names = json_object();

	for (size_t i = 0; i < after->spec.member_count; i++) {
		party_by_id[after->ids[i]] = i + 1;
		json_object_set_new(names, after->spec.members[i].name, json_true());
	}
	for (size_t i = 0; i < before->spec.member_count; i++) {
		const char *name = before->spec.members[i].name;

		if (party_by_id[before->ids[i]])
			continue;
		comparison->parties[comparison->party_count++] =
			(struct party){ .name = name, .replaced = json_get_flag(names, name) };
		party_by_id[before->ids[i]] = comparison->party_count;
	}
	ring_build(&before->spec, comparison->before);
	for (uint32_t slot = 0; before->spec.member_count && slot < RING_SLOTS; slot++) {
		comparison->before[slot] = party_by_id[before->ids[comparison->before[slot]]] - 1;
		comparison->parties[comparison->before[slot]].slots_before++;
	}
	json_decref(names);
	free(party_by_id);
}

struct comparison *comparison_new(const struct pool_ring *before, const struct pool_ring *after)
{
	struct comparison *comparison = memory_zeroed(1, sizeof(*comparison));
	const struct ring_spec *spec = &after->spec;

	for (size_t i = 0; i < spec->member_count; i++)
		comparison->parties[comparison->party_count++] =
			(struct party){ .name = spec->members[i].name,
					.weight = spec->members[i].weight };
	ring_build(spec, comparison->after);
	for (uint32_t slot = 0; spec->member_count && slot < RING_SLOTS; slot++)
		comparison->parties[comparison->after[slot]].slots++;
	build_before(comparison, before, after);
	comparison->rehashed =
		spec->member_count && before->spec.member_count &&
		(before->spec.key != spec->key || before->by_client != after->by_client);
	return comparison;
}

static double share(uint32_t slots)
{
	return (double)slots / RING_SLOTS;
}

static json_t *name_json(const struct comparison *comparison, uint16_t party)
{
	if (party == RING_NOBODY)
		return json_null();
	return json_text("%s%s", comparison->parties[party].name,
			 comparison->parties[party].replaced ? " (old)" : "");
}

static json_t *backends_json(const struct comparison *comparison)
{
	json_t *backends = json_array();

	for (size_t i = 0; i < comparison->party_count; i++) {
		const struct party *party = &comparison->parties[i];

		json_array_append_new(backends,
				      json_pack("{so si sf sf}", "name", name_json(comparison, i),
						"weight", (int)party->weight, "share_before",
						share(party->slots_before), "share",
						share(party->slots)));
	}
	return backends;
}

/* A key then keeps its backend only by chance. */
static double moved_by_rehashing(const struct comparison *comparison)
{
	double moved = 1;

	for (size_t i = 0; i < comparison->party_count; i++)
		moved -= share(comparison->parties[i].slots_before) *
			 share(comparison->parties[i].slots);
	return moved;
}

json_t *comparison_json(const struct comparison *comparison)
{
	size_t count = 0;
	struct move *moves = comparison->rehashed
				     ? NULL
				     : ring_moves(comparison->before, comparison->after, &count);
	double moved = comparison->rehashed ? moved_by_rehashing(comparison) : 0;
	json_t *listed = json_array();

	for (size_t i = 0; i < count; i++) {
		moved += share(moves[i].slots);
		if (i < MOVES_LISTED)
			json_array_append_new(listed,
					      json_pack("{so so sf}", "from",
							name_json(comparison, moves[i].from), "to",
							name_json(comparison, moves[i].to), "share",
							share(moves[i].slots)));
	}
	free(moves);
	return json_pack("{so sf sb so si}", "backends", backends_json(comparison), "moved", moved,
			 "rehashed", comparison->rehashed, "moves", listed, "more_moves",
			 (int)(count - json_array_size(listed)));
}
