// SPDX-License-Identifier: MIT
#include "config/suggest.h"

#include <ctype.h>
#include <string.h>
#include <sys/param.h>

#include "abi/types.h"

/* Levenshtein's distance, without regard to case. No valid word is longer than a name. */
static size_t edit_distance(const char *a, const char *b)
{
	const size_t a_length = strnlen(a, NAME_SIZE), b_length = strnlen(b, NAME_SIZE);
	size_t row[NAME_SIZE + 1];

	for (size_t j = 0; j <= b_length; j++)
		row[j] = j;
	for (size_t i = 0; i < a_length; i++) {
		size_t diagonal = row[0]++;

		for (size_t j = 0; j < b_length; j++) {
			const size_t replaced = diagonal + (tolower((unsigned char)a[i]) !=
							    tolower((unsigned char)b[j]));

			diagonal = row[j + 1];
			row[j + 1] = MIN(replaced, MIN(diagonal, row[j]) + 1);
		}
	}
	return row[b_length];
}

void suggestion_offer(struct suggestion *suggestion, const char *word)
{
	const size_t distance = edit_distance(suggestion->typed, word);

	if (suggestion->nearest && distance >= suggestion->distance)
		return;
	suggestion->nearest = word;
	suggestion->distance = distance;
}

int suggestion_fail(const struct suggestion *suggestion, const char *noun, struct error *error)
{
	if (!suggestion->nearest)
		return fail(error, "unknown %s '%.80s'", noun, suggestion->typed);
	return fail(error, "unknown %s '%.80s'; did you mean '%s'?", noun, suggestion->typed,
		    suggestion->nearest);
}
