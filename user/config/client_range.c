// SPDX-License-Identifier: MIT
#include "config/client_range.h"

#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "base/memory.h"
#include "config/parse.h"

static struct ip_address last_of(const struct prefix *prefix)
{
	struct ip_address last = prefix->address;

	for (size_t bit = 0; bit < 8 * address_size(&prefix->address) - prefix->length; bit++)
		last.words[3 - bit / 32] |= htonl(1U << bit % 32);
	return last;
}

/* The widest prefix that starts where the range does and stays within it. */
static struct prefix leading_prefix(const struct client_range *range)
{
	struct prefix prefix = { range->first, 8 * address_size(&range->first) };

	for (unsigned int bit = 0; prefix.length; bit++, prefix.length--) {
		const struct ip_address last =
			last_of(&(struct prefix){ prefix.address, prefix.length - 1 });

		if (prefix.address.words[3 - bit / 32] & htonl(1U << bit % 32) ||
		    address_compare(&last, &range->last) > 0)
			break;
	}
	return prefix;
}

static int parse_ends(const char *text, const char *dash, struct client_range *range,
		      struct error *error)
{
	char first[NAME_SIZE];

	snprintf(first, sizeof(first), "%.*s", (int)MIN(dash - text, NAME_SIZE), text);
	if (parse_address(first, &range->first, error) ||
	    parse_address(dash + 1, &range->last, error))
		return -1;
	if (address_is_ipv4(&range->first) != address_is_ipv4(&range->last))
		return fail(error, "'%.100s' mixes IPv4 and IPv6", text);
	if (address_compare(&range->first, &range->last) > 0)
		return fail(error, "'%.100s' ends before it starts", text);
	return 0;
}

int client_range_parse(const char *text, struct client_range *range, struct error *error)
{
	const char *dash = strchr(text, '-');
	struct client_range given;
	struct prefix prefix;

	if (dash ? parse_ends(text, dash, &given, error) : parse_prefix(text, &prefix, error))
		return -1;
	*range = dash ? given : (struct client_range){ prefix.address, last_of(&prefix) };
	return 0;
}

struct client_range_text client_range_text(const struct client_range *range)
{
	const struct prefix prefix = leading_prefix(range);
	const struct ip_address last = last_of(&prefix);
	struct client_range_text result;

	if (address_equal(&range->first, &range->last))
		snprintf(result.text, sizeof(result.text), "%s", address_text(&last).text);
	else if (address_equal(&last, &range->last))
		snprintf(result.text, sizeof(result.text), "%s", prefix_text(&prefix).text);
	else
		snprintf(result.text, sizeof(result.text), "%s-%s",
			 address_text(&range->first).text, address_text(&range->last).text);
	return result;
}

bool client_range_contains(const struct client_range *outer, const struct client_range *inner)
{
	return address_compare(&outer->first, &inner->first) <= 0 &&
	       address_compare(&inner->last, &outer->last) <= 0;
}

bool client_ranges_cross(const struct client_range *a, const struct client_range *b)
{
	return address_compare(&a->first, &b->last) <= 0 &&
	       address_compare(&b->first, &a->last) <= 0 && !client_range_contains(a, b) &&
	       !client_range_contains(b, a);
}

bool client_range_next(const struct client_range *range, struct ip_address *address)
{
	if (address_equal(address, &range->last))
		return false;
	for (size_t i = ARRAY_SIZE(address->words); i--;)
		if ((address->words[i] = htonl(ntohl(address->words[i]) + 1)))
			break;
	return true;
}

struct prefix_list client_range_prefixes(const struct client_range *range)
{
	struct prefix_list list = { 0 };
	struct client_range rest = *range;

	do {
		const struct prefix prefix = leading_prefix(&rest);

		*ARRAY_APPEND(list.items, list.count) = prefix;
		rest.first = last_of(&prefix);
	} while (client_range_next(range, &rest.first));
	return list;
}
