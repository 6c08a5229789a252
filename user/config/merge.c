// SPDX-License-Identifier: MIT
/*
 * A three-way merge, per service, per backend and per setting. Changes that are each valid can
 * clash, so a merged service that breaks a rule retreats towards the file, a step at a time. Drains
 * and removals break no rule and are kept to the last: a backend that was taken out of use must not
 * come back by accident.
 */
#include "config/merge.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "config/client_pins.h"
#include "config/match.h"
#include "config/validate.h"

/* Which of the changes made by command a service still has. */
enum keep { KEEP_ALL, KEEP_BACKENDS, KEEP_DRAINS };

struct attempt {
	const struct service *old_file, *effective, *new_file;
	enum keep keep;
	struct error reason; /* for the latest retreat */
	struct remarks dropped;
};

static bool was_changed(const struct setting *setting, const struct versions *entry)
{
	return !entry->old_file || !setting_equal(setting, entry->old_file, entry->effective);
}

static bool file_is_unchanged(const struct setting *setting, const struct versions *entry)
{
	return entry->old_file && setting_equal(setting, entry->old_file, entry->new_file);
}

/* `result` starts as the new file's version. */
static void merge_settings(const struct setting_table *table, const struct versions *entry,
			   void *result, const char *subject, struct remarks *dropped)
{
	SETTINGS_FOREACH(setting, table) {
		if (!was_changed(setting, entry))
			continue;
		if (file_is_unchanged(setting, entry))
			setting_assign(setting, result, entry->effective);
		else
			setting_diff(setting, subject, result, entry->effective, dropped);
	}
}

/* The file's backend, drained as the commands left it unless the file has a word on that. */
static struct backend with_drain(const struct versions *entry)
{
	static const struct backend active;
	const struct backend *old_file = entry->old_file ?: &active, *effective = entry->effective;
	struct backend result = *(const struct backend *)entry->new_file;

	if (result.deadline == old_file->deadline)
		result.deadline = effective->deadline;
	if (result.drain == old_file->drain)
		result.drain = effective->drain;
	if (!result.drain)
		result.deadline = 0;
	return result;
}

static void note_dropped(struct attempt *attempt, const struct service *service,
			 const struct backend *backend, const char *what, const char *reason)
{
	remarks_add(&attempt->dropped, "%s: %s (%s)", subject_of(service, backend).text, what,
		    reason);
}

static struct backend merge_backend(struct attempt *attempt, const struct service *service,
				    struct versions entry)
{
	const struct backend *old_file = entry.old_file;
	const struct backend plain = with_drain(&entry);
	struct backend effective = *(const struct backend *)entry.effective, result = plain;
	struct error error;
	struct fault fault;

	if (attempt->keep == KEEP_DRAINS)
		return plain;
	/* Its port is the same, and became 0 only because a command gave the service that port. */
	if (old_file && old_file->port &&
	    old_file->port == backend_port(attempt->effective, &effective))
		effective.port = old_file->port;
	entry.effective = &effective;
	merge_settings(&backend_settings, &entry, &result, subject_of(service, &plain).text,
		       &attempt->dropped);
	result.deadline = plain.deadline;
	if (!backend_check(service, &result, &fault, &error))
		return result;
	note_dropped(attempt, service, &plain, "its settings", error.text);
	return plain;
}

static void merge_file_backend(struct attempt *attempt, struct service *service,
			       const struct versions *entry)
{
	const struct backend *new_file = entry->new_file;
	struct backend result = *new_file;

	if (entry->effective) {
		result = merge_backend(attempt, service, *entry);
	} else if (entry->old_file) {
		if (settings_equal(&backend_settings, entry->old_file, new_file))
			return;
		note_dropped(attempt, service, new_file, "its removal", "the file's entry changed");
	}
	*ARRAY_APPEND(service->backends, service->backend_count) = result;
}

/* Takes the entries that the new file lacks, once `service` has all that it does have. */
static void merge_other_backends(struct attempt *attempt, struct service *service,
				 const struct versions *entries, size_t count)
{
	struct entries present = backends_of(service);
	void *const copy = memory_copy(present.items, present.count, present.size);
	struct index names, endpoints;

	present.items = copy;
	names = index_build(present, order_by_name);
	endpoints = index_build(present, present.by_endpoint);
	for (const struct versions *entry = entries; entry < entries + count; entry++) {
		const struct backend *backend = entry->effective;
		struct error error;
		struct fault fault;

		if (!backend)
			continue;
		if (entry->old_file) {
			if (!settings_equal(&backend_settings, entry->old_file, backend))
				note_dropped(attempt, service, backend, "its settings",
					     "the file no longer has it");
		} else if (index_find(&names, backend) || index_find(&endpoints, backend)) {
			note_dropped(attempt, service, backend, "its addition",
				     "a backend in the file has its name or address");
		} else if (backend_check(service, backend, &fault, &error)) {
			note_dropped(attempt, service, backend, "its addition", error.text);
		} else {
			*ARRAY_APPEND(service->backends, service->backend_count) = *backend;
		}
	}
	free(names.sorted);
	free(endpoints.sorted);
	free(copy);
}

static void merge_backends(struct attempt *attempt, struct service *service)
{
	const struct matches matches =
		match_entries(backends_of(attempt->old_file), backends_of(attempt->effective),
			      backends_of(attempt->new_file));
	size_t i;

	for (i = 0; i < matches.count && matches.items[i].new_file; i++)
		merge_file_backend(attempt, service, &matches.items[i]);
	if (attempt->keep != KEEP_DRAINS)
		merge_other_backends(attempt, service, &matches.items[i], matches.count - i);
	free(matches.items);
}

static void merge_pins(struct attempt *attempt, struct service *service)
{
	const bool file_alone = attempt->keep == KEEP_DRAINS;

	client_pins_merge(service, file_alone ? attempt->new_file : attempt->old_file,
			  file_alone ? attempt->new_file : attempt->effective, attempt->new_file,
			  &attempt->dropped);
}

/* Builds a service that both the file and the commands have, retreating until it is valid. */
static void merge_service(struct attempt *attempt, struct service *service)
{
	const struct versions entry = { attempt->old_file, attempt->effective, attempt->new_file };
	struct fault fault;

	for (;; attempt->keep++) {
		remarks_free(&attempt->dropped);
		service_clear(service);
		settings_copy(&service_settings, service, attempt->new_file);
		if (attempt->keep == KEEP_ALL)
			merge_settings(&service_settings, &entry, service,
				       subject_of(service, NULL).text, &attempt->dropped);
		else
			note_dropped(attempt, service, NULL,
				     attempt->keep == KEEP_BACKENDS
					     ? "its settings"
					     : "every change but drains and removals",
				     attempt->reason.text);
		merge_backends(attempt, service);
		merge_pins(attempt, service);
		if (!service_settle(service, &fault, &attempt->reason) ||
		    attempt->keep == KEEP_DRAINS)
			return;
	}
}

struct merge {
	struct config *result;
	struct attempt *attempts; /* one for each of the result's services */
	struct remarks *dropped;
};

static void add_service(struct merge *merge, const struct versions *entry)
{
	struct attempt attempt = { .old_file = entry->old_file,
				   .effective = entry->effective,
				   .new_file = entry->new_file };
	struct service *service;

	if (attempt.old_file && !attempt.new_file) {
		if (attempt.effective)
			remarks_add(merge->dropped,
				    "service %s: every change (the file no longer has it)",
				    attempt.effective->name);
		return;
	}
	if (attempt.old_file && !attempt.effective &&
	    service_equal(attempt.old_file, attempt.new_file))
		return;

	service = config_add_service_copy(merge->result, attempt.new_file ?: attempt.effective);
	if (attempt.old_file && !attempt.effective)
		note_dropped(&attempt, service, NULL, "its removal", "the file's entry changed");
	if (attempt.effective && attempt.new_file) {
		/* A newcomer that shares only a name or an endpoint must not inherit backends. */
		if (!attempt.old_file &&
		    (order_by_name(service, attempt.effective) ||
		     services_of(NULL).by_endpoint(service, attempt.effective))) {
			attempt.keep = KEEP_DRAINS;
			fail(&attempt.reason,
			     "it replaces service '%s', which was added by command",
			     attempt.effective->name);
		}
		merge_service(&attempt, service);
	}
	merge->attempts[merge->result->service_count - 1] = attempt;
}

/* Makes each service that clashes with another, or with a limit, retreat. True if any did. */
static bool retreat(struct merge *merge)
{
	struct config *result = merge->result;
	bool any = false;

	for (size_t i = result->service_count; i--;) {
		struct attempt *attempt = &merge->attempts[i];
		struct service *service = &result->services[i];
		struct fault fault;

		if (!attempt->effective || attempt->keep == KEEP_DRAINS ||
		    !config_check_service(result, service, &fault, &attempt->reason))
			continue;
		any = true;
		if (attempt->new_file) {
			attempt->keep++;
			merge_service(attempt, service);
		} else {
			remarks_add(merge->dropped, "service %s: its addition (%s)", service->name,
				    attempt->reason.text);
			config_remove_service(result, service);
			memmove(attempt, attempt + 1,
				(result->service_count - i) * sizeof(*attempt));
		}
	}
	return any;
}

struct config *config_merge(const struct config *old_file, const struct config *effective,
			    const struct config *new_file, struct remarks *dropped)
{
	/* Only what the stored state holds, so that a restart and a reload cannot disagree. */
	struct changes changes = changes_between(old_file, effective);
	const struct matches matches = match_entries(
		services_of(changes.file), services_of(changes.effective), services_of(new_file));
	struct merge merge = { config_copy_gateway(new_file),
			       memory_zeroed(matches.count, sizeof(struct attempt)), dropped };

	for (size_t i = 0; i < matches.count; i++)
		add_service(&merge, &matches.items[i]);
	while (retreat(&merge))
		continue;
	for (size_t i = 0; i < merge.result->service_count; i++) {
		struct remarks *remarks = &merge.attempts[i].dropped;

		for (size_t j = 0; j < remarks->count; j++)
			remarks_add(dropped, "%s", remarks->lines[j]);
		remarks_free(remarks);
	}
	free(merge.attempts);
	free(matches.items);
	changes_free(&changes);
	return merge.result;
}
