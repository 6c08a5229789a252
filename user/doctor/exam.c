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

void finding_prescribe(struct finding *finding, const char *format, ...)
{
	va_list arguments;
	int length;

	va_start(arguments, format);
	length = vsnprintf(finding->remedy, sizeof(finding->remedy), format, arguments);
	va_end(arguments);
	/* Part of a command may do harm. */
	if ((size_t)length >= sizeof(finding->remedy))
		finding->remedy[0] = '\0';
	text_make_printable(finding->remedy);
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
