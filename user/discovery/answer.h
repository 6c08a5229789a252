/* SPDX-License-Identifier: MIT */
/* What a DNS name stands for. */
#ifndef RINGLB_DISCOVERY_ANSWER_H
#define RINGLB_DISCOVERY_ANSWER_H

#include <jansson.h>

#include "config/model.h"

/* Without an SRV record, all but the address is 0. */
struct member {
	struct ip_address address;
	uint16_t port, priority, weight;
};

/* Start with `{ 0 }`. */
struct answer {
	struct member *members;
	size_t count;
};

/* Sorts it, and keeps of each address and port the one that is most preferred. */
void answer_settle(struct answer *answer);
/* Of settled answers. */
bool answer_equal(const struct answer *a, const struct answer *b);
void answer_clear(struct answer *answer);

json_t *answer_to_json(const struct answer *answer);
/* Empty if the array is not one that answer_to_json() made. */
struct answer answer_from_json(json_t *array);

#endif
