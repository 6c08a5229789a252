// SPDX-License-Identifier: MIT
#include "config/parse.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <time.h>

static const struct {
	char letter;
	uint32_t seconds;
} time_units[] = { { 'd', 86400 }, { 'h', 3600 }, { 'm', 60 }, { 's', 1 } };

/* Reads digits and moves past them. A huge number stops just past 32 bits, so it can scale. */
static bool take_number(const char **text, uint64_t *number)
{
	char *end;

	if (!isdigit((unsigned char)**text))
		return false;
	*number = strtoull(*text, &end, 10);
	*number = MIN(*number, UINT32_MAX + 1ULL);
	*text = end;
	return true;
}

static bool take_letter(const char **text, char letter)
{
	if (tolower((unsigned char)**text) != letter)
		return false;
	++*text;
	return true;
}

/* Reads a point and up to three decimals, if they are there, as thousandths. */
static uint32_t take_fraction(const char **text)
{
	uint32_t thousandths = 0;

	if (!take_letter(text, '.'))
		return 0;
	for (uint32_t place = 100; place && isdigit((unsigned char)**text); place /= 10)
		thousandths += place * (*(*text)++ - '0');
	*text += strspn(*text, "0");
	return thousandths;
}

static int parse_scaled(const char *text, bool may_scale, uint32_t least, uint32_t most,
			uint32_t *number, struct error *error)
{
	const char *rest = text;
	uint64_t value = 0;
	const bool has_digits = take_number(&rest, &value);

	if (may_scale && take_letter(&rest, 'k'))
		value <<= 10;
	else if (may_scale && take_letter(&rest, 'm'))
		value <<= 20;
	if (!has_digits || *rest || value < least || value > most)
		return fail(error, "'%.80s' is not a whole number from %u to %u", text, least,
			    most);
	*number = value;
	return 0;
}

int parse_number(const char *text, uint32_t least, uint32_t most, uint32_t *number,
		 struct error *error)
{
	return parse_scaled(text, false, least, most, number, error);
}

int parse_quantity(const char *text, uint32_t least, uint32_t most, uint32_t *number,
		   struct error *error)
{
	return parse_scaled(text, true, least, most, number, error);
}

int parse_thousandths(const char *text, uint32_t *number, struct error *error)
{
	const char *rest = text;
	uint64_t value = 0;
	const bool has_digits = take_number(&rest, &value);

	value = value * 1000 + take_fraction(&rest);
	if (!has_digits || *rest || value > UINT32_MAX)
		return fail(error, "'%.80s' is not a number such as 1.05, with at most 3 decimals",
			    text);
	*number = value;
	return 0;
}

int parse_time(const char *text, int64_t *time, struct error *error)
{
	const int64_t year_10000 = 253402300800;
	struct tm fields = { 0 };
	const char *rest = strptime(text, strchr(text, 'T') ? "%FT%T" : "%F %T", &fields);
	const uint32_t milliseconds = rest ? take_fraction(&rest) : 0;

	if (rest && (rest = strptime(rest, "%z", &fields)) && !*rest) {
		const struct tm written = fields;
		const int64_t seconds = timegm(&fields) - written.tm_gmtoff;

		/* timegm() turns 30 February into a day in March. */
		if (fields.tm_mday == written.tm_mday && seconds > 0 && seconds < year_10000) {
			*time = seconds * 1000 + milliseconds;
			return 0;
		}
	}
	return fail(error, "'%.80s' is not a time such as 2030-01-31T12:00:00Z", text);
}

int parse_duration(const char *text, uint32_t *seconds, struct error *error)
{
	const char *rest = text;
	uint64_t total = 0, number;

	if (take_number(&rest, &number) && !*rest) {
		total = number;
	} else {
		rest = text;
		for (size_t i = 0; i < ARRAY_SIZE(time_units); i++) {
			const char *after = rest;

			if (take_number(&after, &number) &&
			    take_letter(&after, time_units[i].letter)) {
				total += number * time_units[i].seconds;
				rest = after;
			}
		}
	}
	if (rest == text || *rest || total > UINT32_MAX)
		return fail(error, "'%.80s' is not a duration such as 90s, 5m or 2h4m", text);
	*seconds = total;
	return 0;
}

struct duration_text duration_text(uint32_t seconds)
{
	struct duration_text result = { "0s" };
	size_t length = 0;

	for (size_t i = 0; i < ARRAY_SIZE(time_units); i++) {
		if (seconds >= time_units[i].seconds)
			length +=
				snprintf(result.text + length, sizeof(result.text) - length, "%u%c",
					 seconds / time_units[i].seconds, time_units[i].letter);
		seconds %= time_units[i].seconds;
	}
	return result;
}

int parse_ports(const char *text, struct port_range *ports, struct error *error)
{
	uint64_t first = 1, last = UINT16_MAX;
	const char *rest = text;
	bool valid = !strcasecmp(text, "any");

	if (take_number(&rest, &first)) {
		last = first;
		valid = (!take_letter(&rest, '-') || take_number(&rest, &last)) && !*rest;
	}
	if (!valid || !first || first > last || last > UINT16_MAX)
		return fail(
			error,
			"'%.80s' is not a port from 1 to 65535, a range such as 8000-8099, or any",
			text);
	*ports = (struct port_range){ first, last };
	return 0;
}

struct address_text ports_text(struct port_range ports)
{
	const struct ip_address anywhere = { { 0 } };
	const struct address_text endpoint = endpoint_text(&anywhere, ports);
	struct address_text result;

	snprintf(result.text, sizeof(result.text), "%s", strrchr(endpoint.text, ':') + 1);
	return result;
}

/* The first `length` bytes of `text` are the address. */
static int parse_address_part(const char *text, size_t length, struct ip_address *address,
			      struct error *error)
{
	char part[NAME_SIZE];

	snprintf(part, sizeof(part), "%.*s", (int)MIN(length, sizeof(part)), text);
	if (!address_parse(part, address))
		return fail(error, "'%s' is not an IPv4 or IPv6 address", part);
	return 0;
}

int parse_address(const char *text, struct ip_address *address, struct error *error)
{
	return parse_address_part(text, strlen(text), address, error);
}

int parse_prefix(const char *text, struct prefix *prefix, struct error *error)
{
	const char *slash = strchrnul(text, '/');
	struct prefix given = { 0 }, network;
	uint32_t bits;

	if (parse_address_part(text, slash - text, &given.address, error))
		return -1;
	given.length = bits = 8 * address_size(&given.address);
	if (*slash && parse_number(slash + 1, 0, bits, &given.length, error))
		return fail_within(error, "the length of '%.80s'", text);

	network = given;
	for (uint32_t bit = 128 - bits + given.length; bit < 128; bit++)
		network.address.words[bit / 32] &= ~htonl(1U << (31 - bit % 32));
	if (!address_equal(&network.address, &given.address))
		return fail(error, "'%.80s' has host bits set; did you mean '%s'?", text,
			    prefix_text(&network).text);
	*prefix = given;
	return 0;
}

struct address_text prefix_text(const struct prefix *prefix)
{
	struct address_text result;

	snprintf(result.text, sizeof(result.text), "%.45s/%u", address_text(&prefix->address).text,
		 prefix->length);
	return result;
}

int parse_address_and_rest(const char *text, struct ip_address *address, const char **port,
			   struct error *error)
{
	const char *end;

	if (*text == '[') {
		end = strchr(text, ']');
		if (!end || (end[1] && end[1] != ':'))
			return fail(error, "'%.80s' is not of the form [ADDRESS]:PORT", text);
		*port = end[1] ? end + 2 : NULL;
		return parse_address_part(text + 1, end - text - 1, address, error);
	}
	end = strchr(text, ':');
	if (!end || strchr(end + 1, ':'))
		end = strchr(text, '\0');
	*port = *end ? end + 1 : NULL;
	return parse_address_part(text, end - text, address, error);
}

int parse_endpoint(const char *text, struct ip_address *address, uint16_t *port,
		   struct error *error)
{
	struct ip_address host;
	const char *port_text = NULL;
	uint32_t number = 0;

	if (parse_address_and_rest(text, &host, &port_text, error))
		return -1;
	if (port_text && parse_number(port_text, 1, UINT16_MAX, &number, error))
		return fail_within(error, "port");
	*address = host;
	*port = number;
	return 0;
}
