// SPDX-License-Identifier: MIT
#include "config/hosts.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "config/client_range.h"
#include "config/parse.h"

enum { MAX_LABEL = 63, DNS_PORT = 53 };

_Static_assert(offsetof(struct backend, host) ==
		       offsetof(struct backend, address) + sizeof(struct ip_address),
	       "one setting spans both");

/*
 * A name has a dot, and its last label starts with a letter. A slip in an address must not pass
 * for a name, so three numbers and anything after them, such as 203.0.113.l1, are none either.
 */
static bool is_meant_as_name(const char *text, size_t length)
{
	const char *last;
	size_t dots = 0;

	length -= length && text[length - 1] == '.';
	last = memrchr(text, '.', length);
	if (!last || !isalpha((unsigned char)last[1]))
		return false;
	for (const char *at = text; at <= last; at++)
		dots += *at == '.';
	return dots > 3 || text + strspn(text, "0123456789.") <= last;
}

/* In lower case and without a final dot, so that one name has one spelling. */
static int parse_host(const char *text, size_t length, char host[HOST_SIZE], struct error *error)
{
	char result[HOST_SIZE] = "";
	size_t label = 0;

	length -= text[length - 1] == '.';
	if (length >= HOST_SIZE)
		return fail(error, "'%.80s' is longer than the limit of %d bytes for a DNS name",
			    text, HOST_SIZE - 1);
	for (size_t i = 0; i < length; i++) {
		const unsigned char letter = text[i];

		if (letter == '.' ? !label
				  : label == MAX_LABEL || !(isalnum(letter) || letter == '_' ||
							    (letter == '-' && label)))
			return fail(error,
				    "'%.80s' is not a DNS name, whose labels are 1 to %d ASCII "
				    "letters, digits, '-' and '_'",
				    text, MAX_LABEL);
		label = letter == '.' ? 0 : label + 1;
		result[i] = (char)tolower(letter);
	}
	memcpy(host, result, HOST_SIZE);
	return 0;
}

int parse_backend_endpoint(const char *text, struct backend *backend, struct error *error)
{
	const size_t length = strcspn(text, ":");
	uint32_t port = 0;

	if (!is_meant_as_name(text, length))
		return parse_endpoint(text, &backend->address, &backend->port, error);
	if (text[length] && parse_number(text + length + 1, 1, UINT16_MAX, &port, error))
		return fail_within(error, "port");
	if (parse_host(text, length, backend->host, error))
		return -1;
	backend->port = port;
	return 0;
}

static int address_value_parse(const struct setting *setting UNUSED, void *value, const char *text,
			       struct error *error)
{
	uint16_t port;
	struct ip_address address;

	if (!parse_endpoint(text, &address, &port, error) && port)
		return fail(error, "'%.80s' includes a port, which belongs under 'port'", text);
	return parse_address(text, value, error);
}

static void address_format(const struct setting *setting UNUSED, const void *value,
			   struct value_text *out)
{
	PRINT(out, "%s", address_text(value).text);
}

const struct value_type address_type = { .parse = address_value_parse, .format = address_format };

static int endpoint_parse(const struct setting *setting UNUSED, void *value, const char *text,
			  struct error *error)
{
	struct ip_address address;
	uint16_t port;

	if (parse_endpoint(text, &address, &port, error) || !port)
		return fail(error, "'%.80s' is not ADDRESS:PORT, such as 127.0.0.1:9464", text);
	*(struct listen_address *)value = (struct listen_address){ address, port };
	return 0;
}

static void endpoint_format(const struct setting *setting UNUSED, const void *value,
			    struct value_text *out)
{
	const struct listen_address *endpoint = value;
	const struct port_range port = { endpoint->port, endpoint->port };

	PRINT(out, "%s", endpoint_text(&endpoint->address, port).text);
}

const struct value_type endpoint_type = { .parse = endpoint_parse, .format = endpoint_format };

static int ports_parse(const struct setting *setting UNUSED, void *value, const char *text,
		       struct error *error)
{
	return parse_ports(text, value, error);
}

static void ports_format(const struct setting *setting UNUSED, const void *value,
			 struct value_text *out)
{
	PRINT(out, "%s", ports_text(*(const struct port_range *)value).text);
}

const struct value_type ports_type = { .parse = ports_parse, .format = ports_format };

const struct value_type address_list_type = {
	.parse = address_value_parse,
	.format = address_format,
	.item_size = sizeof(struct ip_address),
};

static int prefix_parse(const struct setting *setting UNUSED, void *value, const char *text,
			struct error *error)
{
	return parse_prefix(text, value, error);
}

static void prefix_format(const struct setting *setting UNUSED, const void *value,
			  struct value_text *out)
{
	PRINT(out, "%s", prefix_text(value).text);
}

const struct value_type prefix_list_type = {
	.parse = prefix_parse,
	.format = prefix_format,
	.item_size = sizeof(struct prefix),
};

static int clients_parse(const struct setting *setting UNUSED, void *value, const char *text,
			 struct error *error)
{
	return client_range_parse(text, value, error);
}

static void clients_format(const struct setting *setting UNUSED, const void *value,
			   struct value_text *out)
{
	PRINT(out, "%s", client_range_text(value).text);
}

const struct value_type client_range_type = { .parse = clients_parse, .format = clients_format };

static int backend_address_parse(const struct setting *setting, void *value, const char *text,
				 struct error *error)
{
	struct backend parsed = { 0 };

	if (!is_meant_as_name(text, strcspn(text, ":"))
		    ? address_value_parse(setting, &parsed.address, text, error)
		    : parse_backend_endpoint(text, &parsed, error))
		return -1;
	if (parsed.port)
		return fail(error, "'%.80s' includes a port, which belongs under 'port'", text);
	memcpy(value, (const char *)&parsed + setting->offset, setting->size);
	return 0;
}

static void backend_address_format(const struct setting *setting, const void *value,
				   struct value_text *out)
{
	const char *host = (const char *)value + sizeof(struct ip_address);

	if (*host)
		PRINT(out, "%s", host);
	else
		address_format(setting, value, out);
}

const struct value_type backend_address_type = { .parse = backend_address_parse,
						 .format = backend_address_format };

static int resolver_parse(const struct setting *setting UNUSED, void *value, const char *text,
			  struct error *error)
{
	struct listen_address *resolver = value;
	uint16_t port;

	if (parse_endpoint(text, &resolver->address, &port, error))
		return -1;
	resolver->port = port ?: DNS_PORT;
	return 0;
}

const struct value_type resolver_list_type = {
	.parse = resolver_parse,
	.format = endpoint_format,
	.item_size = sizeof(struct listen_address),
};
