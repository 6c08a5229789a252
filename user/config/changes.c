// SPDX-License-Identifier: MIT
#include "config/changes.h"

#include <stdio.h>
#include <stdlib.h>

#include "config/client_pins.h"
#include "config/match.h"
#include "config/values.h"

static bool entries_equal(struct entries a, struct entries b,
			  bool (*equal)(const void *a, const void *b))
{
	const struct matches matches = match_changes(a, b);
	bool same = matches.count == a.count && matches.count == b.count;

	for (size_t i = 0; same && i < matches.count; i++)
		same = equal(matches.items[i].old_file, matches.items[i].effective);
	free(matches.items);
	return same;
}

static bool backend_entry_equal(const void *a, const void *b)
{
	return settings_equal(&backend_settings, a, b);
}

bool service_equal(const struct service *a, const struct service *b)
{
	return settings_equal(&service_settings, a, b) && client_pins_equal(a, b) &&
	       entries_equal(backends_of(a), backends_of(b), backend_entry_equal);
}

static bool service_entry_equal(const void *a, const void *b)
{
	return service_equal(a, b);
}

bool config_equal(const struct config *a, const struct config *b)
{
	return settings_equal(&gateway_settings, a, b) && a->hash_key == b->hash_key &&
	       settings_equal(&timeout_settings, &a->timeouts, &b->timeouts) &&
	       settings_equal(&fleet_settings, &a->fleet, &b->fleet) &&
	       entries_equal(services_of(a), services_of(b), service_entry_equal);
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

	/* Among a choice's words, "none" has a meaning of its own. */
	if (!count && setting->type == &choice_type)
		return (struct value_text){ "unset" };
	if (count == 1)
		return setting_text(setting, object, 0);
	if (count)
		snprintf(result.text, sizeof(result.text), "%.64s and %zu more",
			 setting_text(setting, object, 0).text, count - 1);
	return result;
}

/* How to word the differences, and where to put them. */
struct wording {
	const char *earlier; /* introduces the earlier value */
	const char *cause;   /* follows "added" and "removed" */
	struct remarks *lines;
};

static struct wording against_file(struct remarks *lines)
{
	return (struct wording){ "file:", " by command", lines };
}

static void describe_setting(struct wording wording, const struct setting *setting,
			     const char *subject, const void *before, const void *after)
{
	if (!setting_equal(setting, before, after))
		remarks_add(wording.lines, "%s: %s %s (%s %s)", subject, setting->key,
			    summary(setting, after).text, wording.earlier,
			    summary(setting, before).text);
}

void setting_diff(const struct setting *setting, const char *subject, const void *file,
		  const void *effective, struct remarks *changes)
{
	describe_setting(against_file(changes), setting, subject, file, effective);
}

/* Returns whether both versions exist. */
static bool describe_entry(struct wording wording, const struct setting_table *table,
			   const char *subject, const void *before, const void *after)
{
	if (!before || !after) {
		remarks_add(wording.lines, "%s: %s%s", subject, after ? "added" : "removed",
			    wording.cause);
		return false;
	}
	SETTINGS_FOREACH(setting, table)
		describe_setting(wording, setting, subject, before, after);
	return true;
}

static void describe_backends(struct wording wording, const struct service *before,
			      const struct service *after)
{
	const struct matches matches = match_changes(backends_of(before), backends_of(after));

	for (size_t i = 0; i < matches.count; i++) {
		const struct backend *earlier = matches.items[i].old_file;
		const struct backend *later = matches.items[i].effective;
		const struct backend *either = later ?: earlier;
		const struct subject subject = subject_of(after, either);

		if (either->discovered && !(earlier && later))
			remarks_add(wording.lines, "%s: drain %s (%s %s)", subject.text,
				    later ? "true" : "false", wording.earlier,
				    later ? "false" : "true");
		else
			describe_entry(wording, &backend_settings, subject.text, earlier, later);
	}
	free(matches.items);
}

static void describe_pins(struct wording wording, const struct service *before,
			  const struct service *after)
{
	for (size_t i = 0; i < after->pin_count; i++) {
		const struct client_pin *pin = &after->pins[i];
		const struct client_pin *earlier = client_pin_find(before, &pin->clients);

		if (!earlier || !settings_equal(&client_pin_settings, earlier, pin))
			remarks_add(wording.lines, "%s: %s (%s %s)",
				    client_pin_subject(after, pin).text, client_pin_aim(pin).text,
				    wording.earlier,
				    earlier ? client_pin_aim(earlier).text : "none");
	}
	for (size_t i = 0; i < before->pin_count; i++)
		if (!client_pin_find(after, &before->pins[i].clients))
			describe_entry(wording, &client_pin_settings,
				       client_pin_subject(after, &before->pins[i]).text,
				       &before->pins[i], NULL);
}

static void describe_services(struct wording wording, const struct config *before,
			      const struct config *after)
{
	const struct matches matches = match_changes(services_of(before), services_of(after));

	for (size_t i = 0; i < matches.count; i++) {
		const struct versions *entry = &matches.items[i];

		if (describe_entry(wording, &service_settings,
				   subject_of(entry->effective ?: entry->old_file, NULL).text,
				   entry->old_file, entry->effective)) {
			describe_backends(wording, entry->old_file, entry->effective);
			describe_pins(wording, entry->old_file, entry->effective);
		}
	}
	free(matches.items);
}

void config_diff(const struct config *file, const struct config *effective, struct remarks *changes)
{
	describe_services(against_file(changes), file, effective);
}

void config_changes(const struct config *before, const struct config *after, struct remarks *lines)
{
	const struct wording wording = { "was", "", lines };

	describe_entry(wording, &gateway_settings, "gateway", before, after);
	if (before->hash_key != after->hash_key)
		remarks_add(lines, "gateway: a new hash key");
	describe_entry(wording, &timeout_settings, "timeouts", &before->timeouts, &after->timeouts);
	describe_entry(wording, &fleet_settings, "fleet", &before->fleet, &after->fleet);
	describe_services(wording, before, after);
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
