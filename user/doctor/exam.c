// SPDX-License-Identifier: MIT
#include "doctor/exam.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/memory.h"

enum { MAX_LISTED = 12 };

struct finding *exam_report(struct exam *exam, enum finding_level level, const char *format, ...)
{
	struct findings *findings = &exam->findings;
	struct finding finding = { .check = exam->check, .level = level };
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(finding.what, sizeof(finding.what), format, arguments);
	va_end(arguments);
	text_make_printable(finding.what);
	/* Many backends lead to one fault of a link. */
	for (size_t i = exam->first_finding; i < findings->count; i++)
		if (!strcmp(findings->items[i].what, finding.what))
			return &exam->spare;
	if (findings->count - exam->first_finding < MAX_LISTED)
		return memcpy(ARRAY_APPEND(findings->items, findings->count), &finding,
			      sizeof(finding));
	exam->unlisted += strcmp(exam->spare.what, finding.what) != 0;
	memcpy(exam->spare.what, finding.what, sizeof(finding.what));
	if (level > exam->spare.level)
		exam->spare.level = level;
	return &exam->spare;
}

static void add_command(struct finding *finding, const char *program, const char *format,
			va_list arguments) __attribute__((format(printf, 3, 0)));

static void add_command(struct finding *finding, const char *program, const char *format,
			va_list arguments)
{
	const size_t used = strlen(finding->remedy), room = sizeof(finding->remedy) - used;
	char command[sizeof(finding->remedy) + 1];

	vsnprintf(command, sizeof(command), format, arguments);
	finding->remedy_too_long |= (size_t)snprintf(finding->remedy + used, room, "%s%s%s",
						     used ? " && " : "", program, command) >= room;
	/* Part of a command may do harm. */
	if (finding->remedy_too_long)
		finding->remedy[0] = '\0';
	text_make_printable(finding->remedy);
}

void finding_prescribe(struct finding *finding, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	add_command(finding, "", format, arguments);
	va_end(arguments);
}

void exam_prescribe_ringlb(const struct exam *exam, struct finding *finding, const char *format,
			   ...)
{
	va_list arguments;

	va_start(arguments, format);
	if (exam->report)
		add_command(finding, "ringlb ", format, arguments);
	va_end(arguments);
}

void finding_concerns(struct finding *finding, const struct service *service)
{
	memcpy(finding->service, service->name, sizeof(finding->service));
}

struct shell_word shell_word(const char *text)
{
	static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
				    "0123456789_-+=.,:/@";
	const char *quote = text[strspn(text, plain)] ? "'" : "";
	struct shell_word word;
	char *end = stpcpy(word.text, quote);

	for (; *text && end + sizeof("'\\'''") <= word.text + sizeof(word.text); text++)
		end = *text == '\'' ? stpcpy(end, "'\\''") : mempcpy(end, text, 1);
	stpcpy(end, quote);
	return word;
}

bool exam_sees(const struct exam *exam, int ifindex)
{
	for (size_t i = 0; i < exam->attachment_count; i++) {
		const struct link *link = exam->attachments[i].named;

		if (host_link_stands_on(exam->net, ifindex, link->ifindex) ||
		    link->master == ifindex)
			return true;
	}
	return false;
}

bool exam_is_under(const struct exam *exam, const struct link *link, const struct link *upper)
{
	return host_link_stands_on(exam->net, upper->ifindex, link->ifindex) ||
	       host_link_stands_on(exam->net, upper->ifindex, link->master);
}

bool exam_is_attached_subnet(const struct exam *exam, const struct host_address *own)
{
	const struct in6_addr *ipv6 = (const void *)&own->address;

	return own->prefix_length < address_size(&own->address) * 8 &&
	       !IN6_IS_ADDR_LINKLOCAL(ipv6) && exam_sees(exam, own->ifindex);
}

const struct host_address *exam_find_subnet(const struct exam *exam,
					    const struct ip_address *address)
{
	size_t count;
	const struct host_address *all = host_addresses(exam->net, &count);

	for (const struct host_address *own = all; own < all + count; own++)
		if (host_subnet_holds(own, address) && exam_is_attached_subnet(exam, own))
			return own;
	return NULL;
}

/* IPv4 answers for an address on any of its links; IPv6 only on the link that has it. */
bool exam_answers_for(const struct exam *exam, const struct ip_address *address, int ifindex)
{
	size_t count;
	const struct host_address *all = host_addresses(exam->net, &count);

	for (size_t i = 0; i < exam->config->service_count; i++)
		if (exam->config->services[i].announce == ANNOUNCE_ADDRESS &&
		    address_equal(&exam->config->services[i].address, address))
			return true;
	for (const struct host_address *own = all; own < all + count; own++)
		if (address_equal(&own->address, address) &&
		    (address_is_ipv4(address) || own->ifindex == ifindex))
			return true;
	return false;
}

/* A report lists the services in the config's order. */
const struct service_report *exam_service_report(const struct exam *exam,
						 const struct service *service)
{
	const size_t index = service - exam->config->services;

	return exam->report && index < exam->report->service_count ? &exam->report->services[index]
								   : NULL;
}

bool exam_next_path(struct exam *exam, struct path *path)
{
	const struct config *config = exam->config;
	size_t service = path->service ? path->service - config->services : 0;
	size_t backend = path->service ? path->backend - path->service->backends + 1 : 0;

	for (; service < config->service_count; service++, backend = 0) {
		if (backend == config->services[service].backend_count)
			continue;
		path->service = &config->services[service];
		path->backend = &path->service->backends[backend];
		path->hop = net_next_hop(exam->net, &path->backend->address);
		path->link = net_link_by_index(exam->net, path->hop.ifindex);
		return true;
	}
	return false;
}
