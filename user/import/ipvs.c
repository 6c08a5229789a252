// SPDX-License-Identifier: MIT
/*
 * A rule that cannot be read ends the import. One that ringlb cannot follow is left out, whole or
 * in part, with a remark, and what remains is a valid config.
 */
#include "import/ipvs.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/memory.h"
#include "config/match.h"
#include "config/parse.h"
#include "config/settings.h"
#include "config/validate.h"
#include "import/rule.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

enum { DEFAULT_PERSISTENCE = 360 };

struct importer {
	const char *name;
	unsigned int line;
	struct rule rule;
	struct config *config;
	size_t backend_count;
	struct {
		unsigned int line;
		bool ignores_weights;
	} sources[MAX_SERVICES + 1]; /* of each of the config's services */
	struct remarks *remarks;
	struct error *error;
};

/* Returns 0: the import goes on. */
static PRINTF(2) int remark(struct importer *importer, const char *format, ...)
{
	struct error line;
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(line.text, sizeof(line.text), format, arguments);
	va_end(arguments);
	fail_within(&line, "%s:%u", importer->name, importer->line);
	remarks_add(importer->remarks, "%s", line.text);
	return 0;
}

/* IPVS writes port 0 for every port. */
static int read_endpoint(const char *text, struct ip_address *address, uint16_t *port,
			 struct error *error)
{
	const size_t length = strlen(text);
	const bool any = length > 2 && !strcmp(text + length - 2, ":0") &&
			 (*text == '[' || strchr(text, ':') == text + length - 2);
	char endpoint[2 * NAME_SIZE];
	struct error cause;

	snprintf(endpoint, sizeof(endpoint), "%.*s", (int)length - (any ? 2 : 0), text);
	if (parse_endpoint(endpoint, address, port, &cause))
		return fail(error, "%s; if that is a name, save the rules with `ipvsadm-save -n`",
			    cause.text);
	return 0;
}

/* Sets the address, the ports and the protocol. */
static int read_service(const struct rule *rule, struct service *service, struct error *error)
{
	uint16_t port;

	if (read_endpoint(rule->values[RULE_TCP] ?: rule->values[RULE_UDP], &service->address,
			  &port, error))
		return -1;
	service->ports = (struct port_range){ port ?: 1, port ?: UINT16_MAX };
	service->protocol = rule->values[RULE_TCP] ? PROTOCOL_TCP : PROTOCOL_UDP;
	return 0;
}

static void carry_scheduler(struct importer *importer, struct service *service)
{
	const char *scheduler = importer->rule.values[RULE_SCHEDULER] ?: "wlc";
	const char *flags = importer->rule.values[RULE_SCHEDULER_FLAGS];

	importer->sources[service - importer->config->services].ignores_weights =
		!strcmp(scheduler, "rr") || !strcmp(scheduler, "lc");
	if (!strcmp(scheduler, "sh") || !strcmp(scheduler, "mh")) {
		if (!flags || !(strstr(flags, "h-port") || strstr(flags, "flag-2")))
			service->affinity = AFFINITY_CLIENT;
		return;
	}
	remark(importer, "scheduler %.20s%s%.40s is replaced by consistent hashing, by weight",
	       scheduler, flags ? " with " : "", flags ?: "");
}

static int carry_persistence(struct importer *importer, struct service *service)
{
	const char *timeout = importer->rule.values[RULE_PERSISTENT];
	const char *mask = importer->rule.values[RULE_NETMASK];
	uint32_t seconds = DEFAULT_PERSISTENCE;

	if (timeout && *timeout && parse_number(timeout, 1, INT32_MAX, &seconds, importer->error))
		return fail_within(importer->error, "-p");
	if (timeout) {
		service->affinity = AFFINITY_CLIENT;
		service->affinity_timeout = MIN(seconds, MAX_TIMEOUT_SECONDS);
	}
	if (seconds > MAX_TIMEOUT_SECONDS)
		remark(importer, "-p %u is shortened to the limit of %s", seconds,
		       duration_text(MAX_TIMEOUT_SECONDS).text);
	if (mask && strcmp(mask, address_is_ipv4(&service->address) ? "255.255.255.255" : "128"))
		remark(importer, "-M %.20s is left out: affinity is per address, not per network",
		       mask);
	if (importer->rule.values[RULE_ENGINE])
		remark(importer, "--pe %.20s is left out: ringlb does not read payloads",
		       importer->rule.values[RULE_ENGINE]);
	return 0;
}

static int add_service(struct importer *importer)
{
	struct config *config = importer->config;
	struct service *service = config_add_service(config);
	struct error cause;
	struct fault fault;

	if (read_service(&importer->rule, service, importer->error))
		return -1;
	snprintf(service->name, sizeof(service->name), "%s-%.45s-%.5s",
		 protocol_name(service->protocol), address_text(&service->address).text,
		 ports_text(service->ports).text);
	/* No one port is there to probe. */
	if (service->ports.first != service->ports.last)
		settings_set(&service_settings, service, "check", "none", &cause);
	if (service_settle(service, &fault, &cause) ||
	    config_check_service(config, service, &fault, &cause)) {
		config_remove_service(config, service);
		return remark(importer, "left out: %s", cause.text);
	}
	importer->sources[config->service_count - 1].line = importer->line;
	carry_scheduler(importer, service);
	if (importer->rule.values[RULE_ONE_PACKET])
		remark(importer, "--ops is left out: all datagrams of a flow go to one backend");
	return carry_persistence(importer, service);
}

static struct service *find_service(const struct config *config, const struct service *like)
{
	for (size_t i = 0; i < config->service_count; i++)
		if (!services_of(config).by_endpoint(&config->services[i], like))
			return &config->services[i];
	return NULL;
}

/* Sets the mode, and for gue its port. */
static int read_method(const struct rule *rule, struct service *service, struct error *error)
{
	const char *type = rule->values[RULE_TUNNEL_TYPE] ?: "ipip";

	service->mode = rule->values[RULE_MASQUERADE] ? MODE_NAT : MODE_DSR;
	if (!rule->values[RULE_TUNNEL])
		return 0;
	service->mode = !strcmp(type, "gue") ? MODE_GUE : MODE_IPIP;
	if (service->mode == MODE_IPIP && strcmp(type, "ipip") != 0)
		return fail(error, "ringlb has ipip and gue tunnels, but no %.20s", type);
	if (service->mode == MODE_GUE)
		return settings_set(&service_settings, service, "gue-port",
				    rule->values[RULE_TUNNEL_PORT] ?: "", error);
	return 0;
}

/* The first real server that is taken decides the service's mode. */
static int admit(struct importer *importer, struct service *service, struct backend *backend,
		 struct error *error)
{
	struct service wanted = *service;
	struct fault fault;

	if (read_method(&importer->rule, &wanted, error))
		return -1;
	if (service->backend_count && wanted.mode != service->mode)
		return fail(error, "it needs mode %s, and earlier servers gave its service mode %s",
			    mode_name(wanted.mode), mode_name(service->mode));
	if (service->backend_count && wanted.gue_port != service->gue_port)
		return fail(error, "earlier servers gave its service the gue-port %u",
			    service->gue_port);
	/* IPVS too ignores a port unless it masquerades. */
	if (wanted.mode != MODE_NAT ||
	    (backend->port == service->ports.first && backend->port == service->ports.last))
		backend->port = 0;
	if (backend_check(&wanted, backend, &fault, error))
		return -1;
	if (service->backend_count == MAX_SERVICE_BACKENDS ||
	    importer->backend_count == MAX_BACKENDS)
		return fail(error, "past the limit of %d backends in a service, or of %d in all",
			    MAX_SERVICE_BACKENDS, MAX_BACKENDS);
	for (size_t i = 0; i < service->backend_count; i++)
		if (!backends_of(service).by_endpoint(&service->backends[i], backend))
			return fail(error, "its service has this real server already");
	*service = wanted;
	*service_add_backend(service) = *backend;
	importer->backend_count++;
	return 0;
}

static bool is_nonzero(const char *number)
{
	return number && strcmp(number, "0") != 0;
}

static int add_server(struct importer *importer)
{
	const char *const *values = importer->rule.values;
	struct service like = { 0 }, *service;
	struct backend backend;
	struct error cause;

	memset(&backend, 0, sizeof(backend));
	settings_init(&backend_settings, &backend);
	if (read_service(&importer->rule, &like, importer->error) ||
	    read_endpoint(values[RULE_SERVER], &backend.address, &backend.port, importer->error))
		return -1;
	if (values[RULE_WEIGHT] &&
	    parse_number(values[RULE_WEIGHT], 0, INT32_MAX, &backend.weight, importer->error))
		return fail_within(importer->error, "-w");
	service = find_service(importer->config, &like);
	if (!service)
		return remark(importer, "left out: no earlier line has added its service");
	if (admit(importer, service, &backend, &cause))
		return remark(importer, "left out: %s", cause.text);
	if (is_nonzero(values[RULE_UPPER_THRESHOLD]) || is_nonzero(values[RULE_LOWER_THRESHOLD]))
		remark(importer, "-x and -y are left out: ringlb has no connection thresholds");
	if (values[RULE_CHECKSUM] || values[RULE_REMOTE_CHECKSUM])
		remark(importer, "--tun-%s is left out: ringlb has no setting for tunnel checksums",
		       values[RULE_CHECKSUM] ? "csum" : "remcsum");
	return 0;
}

static int import_line(struct importer *importer, char *line)
{
	const char *const *values = importer->rule.values;

	if (rule_parse(&importer->rule, line, importer->error))
		return -1;
	if (values[RULE_FWMARK])
		return remark(importer, "left out: XDP runs before the firewall sets marks; add a "
					"service for each address, with a range of ports");
	if (values[RULE_SCTP])
		return remark(importer, "left out: ringlb balances TCP and UDP, not SCTP");
	if (values[RULE_ADD_SERVICE])
		return add_service(importer);
	return values[RULE_ADD_SERVER] ? add_server(importer) : 0;
}

static void fit_weights(struct importer *importer, size_t position)
{
	const struct service *service = &importer->config->services[position];
	uint64_t least = UINT32_MAX, most = 0;

	for (size_t i = 0; i < service->backend_count; i++) {
		least = MIN(least, service->backends[i].weight ?: least);
		most = MAX(most, service->backends[i].weight);
	}
	importer->line = importer->sources[position].line;
	if (least < most && importer->sources[position].ignores_weights)
		remark(importer,
		       "its scheduler ignores the unequal weights, and ringlb follows them");
	if (most <= MAX_WEIGHT)
		return;
	remark(importer, "its weights are scaled down, so that %u becomes the limit of %d",
	       (unsigned int)most, MAX_WEIGHT);
	for (size_t i = 0; i < service->backend_count; i++) {
		const uint64_t weight = service->backends[i].weight;

		service->backends[i].weight =
			MAX(!!weight, (weight * MAX_WEIGHT + most / 2) / most);
	}
}

/* Cuts a line off the text, which is NULL after the last. It may end in LF, CR or both. */
static char *take_line(char **text)
{
	char *const end = strpbrk(*text, "\r\n");
	const bool both = end && !strncmp(end, "\r\n", 2);
	char *const line = strsep(text, "\r\n");

	if (both)
		++*text;
	return line;
}

static int import_text(struct importer *importer, char *text)
{
	if (!strncmp(text, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)))
		text += strlen(BYTE_ORDER_MARK);
	for (importer->line = 1; text; importer->line++)
		if (import_line(importer, take_line(&text)))
			return fail_within(importer->error, "%s:%u", importer->name,
					   importer->line);
	if (!importer->config->service_count && !importer->remarks->count)
		return fail(importer->error,
			    "%s has no rules; give it the output of `ipvsadm-save -n`",
			    importer->name);
	for (size_t i = 0; i < importer->config->service_count; i++)
		fit_weights(importer, i);
	return config_settle(importer->config, importer->error);
}

struct config *ipvs_import(const char *text, size_t size, const char *name, struct remarks *remarks,
			   struct error *error)
{
	struct importer importer = {
		.name = name, .config = config_new(), .remarks = remarks, .error = error
	};
	char *copy = memcpy(memory_zeroed(size + 1, 1), text, size);
	const int result = strlen(copy) < size
				   ? fail(error, "%s holds NUL bytes; save it as UTF-8 text", name)
				   : import_text(&importer, copy);

	free(copy);
	if (!result)
		return importer.config;
	config_free(importer.config);
	return NULL;
}
