// SPDX-License-Identifier: MIT
#include "config/check.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum check_type check_type_of(const struct service *service)
{
	if (service->check.type != CHECK_DEFAULT)
		return service->check.type;
	if (service->protocol == PROTOCOL_TCP)
		return CHECK_TCP;
	/* Any one port of a range may rightly be closed. */
	return service->check.port || service->ports.first == service->ports.last ? CHECK_UDP_PORT
										  : CHECK_NONE;
}

bool check_holds_newcomers(const struct service *service)
{
	return check_type_of(service) != CHECK_NONE && check_type_of(service) != CHECK_UDP_PORT;
}

uint16_t check_port_of(const struct service *service, const struct backend *backend)
{
	if (check_type_of(service) == CHECK_ICMP)
		return 0;
	return service->check.port ?: backend_port(service, backend);
}

bool check_sends_proxy_header(const struct service *service, const struct backend *backend)
{
	const enum check_type type = check_type_of(service);
	const uint16_t port = check_port_of(service, backend);

	if (!service->proxy_protocol ||
	    (type != CHECK_TCP && type != CHECK_HTTP && type != CHECK_HTTPS))
		return false;
	return backend->port ? port == backend->port
			     : port >= service->ports.first && port <= service->ports.last;
}

struct check_bytes check_unescape(const char *text)
{
	struct check_bytes result = { 0 };

	while (*text) {
		char byte = *text++;

		if (byte == '\\') {
			byte = *text++;
			if (byte == 'x' && isxdigit((uint8_t)text[0]) &&
			    isxdigit((uint8_t)text[1])) {
				byte = (char)strtol((char[]){ text[0], text[1], 0 }, NULL, 16);
				text += 2;
			} else if (byte == 'r' || byte == 'n') {
				byte = byte == 'r' ? '\r' : '\n';
			} else if (byte != '\\') {
				return result;
			}
		}
		result.bytes[result.size++] = byte;
	}
	result.valid = true;
	return result;
}

/* A setting that the type would ignore is a check that the operator only believes to have. */
static int refuse_strays(const struct check *check, enum check_type type, struct error *error)
{
	const bool web = type == CHECK_HTTP || type == CHECK_HTTPS;
	const struct {
		const char *key, *types;
		bool stray;
	} settings[] = {
		{ "path", "http or https", *check->path && !web },
		{ "host", "http or https", *check->host && !web },
		{ "status", "http or https", check->status.first && !web },
		{ "body", "http or https", *check->body && !web },
		{ "ca-file", "https", *check->ca_file && type != CHECK_HTTPS },
		{ "send", "udp", *check->send && type != CHECK_UDP },
		{ "expect", "udp", *check->expect && type != CHECK_UDP },
	};

	for (size_t i = 0; i < ARRAY_SIZE(settings); i++)
		if (settings[i].stray)
			return fail(error,
				    "'%s' needs type %s; set that, or remove it (--check-%s '')",
				    settings[i].key, settings[i].types, settings[i].key);
	return 0;
}

static int validate_texts(const struct check *check, struct error *error)
{
	if (*check->path && (*check->path != '/' || strpbrk(check->path, " #")))
		return fail(error,
			    "path must start with '/', and have %%20 for a space and %%23 for '#'");
	if (strpbrk(check->host, ":/@+[]"))
		return fail(error, "host must be a bare name, such as www.example.com");
	if (*check->ca_file && *check->ca_file != '/')
		return fail(error, "ca-file must be an absolute path");
	if (!check_unescape(check->send).valid || !check_unescape(check->expect).valid)
		return fail(error,
			    "in send and expect, a backslash must begin \\xNN, \\r, \\n or \\\\");
	return 0;
}

int check_validate(const struct service *service, struct error *error)
{
	const struct check *check = &service->check;
	const enum check_type type = check_type_of(service);

	if (validate_texts(check, error))
		return -1;
	/* `none` switches a check off without losing it. */
	if (check->type == CHECK_NONE)
		return 0;
	if (refuse_strays(check, type, error))
		return -1;
	if (type != CHECK_NONE && type != CHECK_ICMP && !check->port &&
	    service->ports.first != service->ports.last)
		return fail(
			error,
			"a service with several ports must name one to probe, with "
			"--check-port (`check: {port: N}`), or have --check none (`check: none`)");
	return 0;
}
