// SPDX-License-Identifier: MIT
#include "discovery/answer.h"

#include <stdlib.h>

#include "base/memory.h"

static int order_by_endpoint(const struct member *a, const struct member *b)
{
	return address_compare(&a->address, &b->address) ?: a->port - b->port;
}

static int order_members(const void *left, const void *right)
{
	const struct member *a = left, *b = right;

	return order_by_endpoint(a, b) ?: a->priority - b->priority ?: b->weight - a->weight;
}

void answer_settle(struct answer *answer)
{
	struct member *members = answer->members;
	size_t kept = 1;

	if (!answer->count)
		return;
	qsort(members, answer->count, sizeof(*members), order_members);
	for (size_t i = 1; i < answer->count; i++)
		if (order_by_endpoint(&members[kept - 1], &members[i]))
			members[kept++] = members[i];
	answer->count = kept;
}

bool answer_equal(const struct answer *a, const struct answer *b)
{
	for (size_t i = 0; a->count == b->count && i < a->count; i++)
		if (order_members(&a->members[i], &b->members[i]))
			return false;
	return a->count == b->count;
}

void answer_clear(struct answer *answer)
{
	free(answer->members);
	*answer = (struct answer){ 0 };
}

#define MEMBER_FORMAT "{ss si si si}"

json_t *answer_to_json(const struct answer *answer)
{
	json_t *array = json_array();

	for (size_t i = 0; i < answer->count; i++) {
		const struct member *member = &answer->members[i];

		json_array_append_new(array, json_pack(MEMBER_FORMAT, "address",
						       address_text(&member->address).text, "port",
						       member->port, "priority", member->priority,
						       "weight", member->weight));
	}
	return array;
}

struct answer answer_from_json(json_t *array)
{
	struct answer answer = { 0 };
	json_t *item;
	size_t i;

	json_array_foreach(array, i, item) {
		int port, priority, weight;
		struct ip_address address;
		const char *text;

		if (json_unpack(item, MEMBER_FORMAT, "address", &text, "port", &port, "priority",
				&priority, "weight", &weight) ||
		    !address_parse(text, &address)) {
			answer_clear(&answer);
			break;
		}
		*ARRAY_APPEND(answer.members, answer.count) =
			(struct member){ address, port, priority, weight };
	}
	answer_settle(&answer);
	return answer;
}
