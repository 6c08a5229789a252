// SPDX-License-Identifier: MIT
#include "config/changes.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "config/match.h"

void remarks_add(struct remarks *remarks, const char *format, ...)
{
	struct error line;
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(line.text, sizeof(line.text), format, arguments);
	va_end(arguments);
	*ARRAY_APPEND(remarks->lines, remarks->count) =
		memory_copy(line.text, strlen(line.text) + 1, 1);
}

void remarks_free(struct remarks *remarks)
{
	for (size_t i = 0; i < remarks->count; i++)
		free(remarks->lines[i]);
	free(remarks->lines);
	*remarks = (struct remarks){ 0 };
}

struct subject subject_of(const struct service *service, const struct backend *backend)
{
	struct subject subject;

	if (backend)
		snprintf(subject.text, sizeof(subject.text), "backend %s/%s", service->name,
			 backend->name);
	else
		snprintf(subject.text, sizeof(subject.text), "service %s", service->name);
	return subject;
}

/* A list is shown by its first item and its length. */
static struct value_text summary(const struct setting *setting, const void *object)
{
	const size_t count = setting_count(setting, object);
	struct value_text result = { "none" };

	if (count == 1)
		return setting_text(setting, object, 0);
	if (count)
		snprintf(result.text, sizeof(result.text), "%.64s and %zu more",
			 setting_text(setting, object, 0).text, count - 1);
	return result;
}

void setting_diff(const struct setting *setting, const char *subject, const void *file,
		  const void *effective, struct remarks *changes)
{
	if (!setting_equal(setting, file, effective))
		remarks_add(changes, "%s: %s %s (file: %s)", subject, setting->key,
			    summary(setting, effective).text, summary(setting, file).text);
}

/* Returns whether both versions exist. */
static bool entry_diff(const struct setting_table *table, const char *subject,
		       const struct versions *entry, struct remarks *changes)
{
	if (!entry->old_file || !entry->effective) {
		remarks_add(changes, "%s: %s by command", subject,
			    entry->effective ? "added" : "removed");
		return false;
	}
	SETTINGS_FOREACH(setting, table)
		setting_diff(setting, subject, entry->old_file, entry->effective, changes);
	return true;
}

static void backends_diff(const struct service *file, const struct service *effective,
			  struct remarks *changes)
{
	const struct matches matches = match_changes(backends_of(file), backends_of(effective));

	for (size_t i = 0; i < matches.count; i++) {
		const struct versions *entry = &matches.items[i];

		entry_diff(&backend_settings,
			   subject_of(effective, entry->effective ?: entry->old_file).text, entry,
			   changes);
	}
	free(matches.items);
}

void config_diff(const struct config *file, const struct config *effective, struct remarks *changes)
{
	const struct matches matches = match_changes(services_of(file), services_of(effective));

	for (size_t i = 0; i < matches.count; i++) {
		const struct versions *entry = &matches.items[i];

		if (entry_diff(&service_settings,
			       subject_of(entry->effective ?: entry->old_file, NULL).text, entry,
			       changes))
			backends_diff(entry->old_file, entry->effective, changes);
	}
	free(matches.items);
}

struct changes changes_between(const struct config *file, const struct config *effective)
{
	const struct matches matches = match_changes(services_of(file), services_of(effective));
	const struct changes changes = { config_new(), config_new() };

	for (size_t i = 0; i < matches.count; i++) {
		const struct service *before = matches.items[i].old_file;
		const struct service *after = matches.items[i].effective;

		if (before && after && service_equal(before, after))
			continue;
		if (before)
			config_add_service_copy(changes.file, before);
		if (after)
			config_add_service_copy(changes.effective, after);
	}
	free(matches.items);
	return changes;
}

void changes_free(struct changes *changes)
{
	config_free(changes->file);
	config_free(changes->effective);
}
