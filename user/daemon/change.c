// SPDX-License-Identifier: MIT
#include "daemon/change.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"
#include "config/shared.h"
#include "gateway/cut.h"
#include "gateway/edit.h"
#include "reports/names.h"
#include "reports/preview.h"
#include "reports/problems.h"
#include "reports/status.h"

struct change {
	bool dry_run;
	struct config *file, *config; /* until they are committed; a file only for a reload */
	json_t *lines;		      /* what changed */
	json_t *notes;		      /* what the operator should know about it */
	json_t *rings;		      /* what a dry run foresees */
	json_t *set_up;		/* as keys: the services that are new, are set, or gain a backend */
	struct selection named; /* drained or removed */
	struct selection added;
};

void change_free(struct change *change)
{
	if (!change)
		return;
	config_free(change->file);
	config_free(change->config);
	json_decref(change->lines);
	json_decref(change->notes);
	json_decref(change->rings);
	json_decref(change->set_up);
	selection_free(&change->named);
	selection_free(&change->added);
	free(change);
}

static struct config *edited_config(struct gateway *gateway, const struct config *base,
				    const struct request *request, struct change *change,
				    struct error *error)
{
	struct report report = { 0 };
	struct config *served = pools_expand(gateway->pools, base, error);
	const struct edit edit = { request, &report, clock_unix_ms(), &change->named, served };
	struct config *config = NULL;

	if (served &&
	    !(request_removes(request) && datapath_report(gateway->datapath, &report, error)))
		config = edit_config(base, &edit, error);
	config_free(served);
	REPORT_FOREACH(service, backend, &report)
		if (backend->backend && backend->backend->deadline > edit.now && !request->force &&
		    selection_has(&change->named, service, backend))
			json_array_append_new(change->notes,
					      json_text("backend %s/%s loses its deadline with its "
							"removal; --force cuts its flows",
							service->name, backend->name));
	report_free(&report);
	if (request->kind == REQUEST_SERVICE_ADD || request->kind == REQUEST_SERVICE_SET ||
	    request->kind == REQUEST_BACKEND_ADD)
		json_object_set_new(change->set_up, request->service, json_true());
	if (request->kind == REQUEST_SERVICE_ADD)
		json_array_append_new(
			change->notes,
			json_text("this host's firewall does not see the traffic of service %s; "
				  "restrict its clients with --allow and --deny",
				  request->service));
	return config;
}

static struct config *merged_config(const struct changes *changes, const struct config *file,
				    struct change *change)
{
	struct remarks dropped = { 0 };
	struct config *config = config_merge(changes->file, changes->effective, file, &dropped);

	for (size_t i = 0; i < dropped.count; i++)
		json_array_append_new(change->notes, json_text("dropped: %s", dropped.lines[i]));
	remarks_free(&dropped);
	return config;
}

static void describe(const struct gateway *gateway, const struct config *config,
		     struct change *change)
{
	struct remarks lines = { 0 };

	config_changes(gateway->config, config, &lines);
	change->lines = json_take_remarks(&lines);
	for (size_t i = 0; i < config->service_count; i++) {
		const struct service *service = &config->services[i];

		for (size_t j = 0; j < service->backend_count; j++) {
			if (datapath_serves(gateway->datapath, service, &service->backends[j]))
				continue;
			selection_add(&change->added, service->name, service->backends[j].name,
				      &service->backends[j].address);
			/* A DNS name is never served itself, so it would count at every change. */
			if (!*service->backends[j].host)
				json_object_set_new(change->set_up, service->name, json_true());
		}
	}
}

static int rehearse(struct gateway *gateway, const struct request *request,
		    const struct config *config, struct change *change, struct error *error)
{
	const bool cuts = (request->force && request_removes(request)) || request->deadline == 0;
	const struct selection nobody = { 0 };
	struct config *served = pools_expand(gateway->pools, config, error);

	if (served && !gateway_validate(gateway, config, error))
		change->rings =
			preview_change(gateway, served, cuts ? &change->named : &nobody, error);
	config_free(served);
	names_note_unasked(gateway, config, change->notes);
	return change->rings ? 0 : -1;
}

static struct change *change_new(void)
{
	struct change *change = memory_zeroed(1, sizeof(*change));

	change->notes = json_array();
	change->set_up = json_object();
	return change;
}

struct change *change_plan(struct gateway *gateway, const struct changes *shared,
			   const struct request *request, struct error *error)
{
	const struct changes own = { gateway->file, gateway->config };
	struct change *change = change_new();

	change->dry_run = request->dry_run;
	if (request->kind != REQUEST_RELOAD) {
		struct config *base = shared ? shared_overlay(shared, gateway->file) : NULL;

		change->config =
			edited_config(gateway, base ?: gateway->config, request, change, error);
		config_free(base);
	} else if ((change->file = source_load(gateway->source, error))) {
		change->config = request->reset
					 ? config_copy(change->file)
					 : merged_config(shared ?: &own, change->file, change);
	}
	if (!change->config) {
		change_free(change);
		return NULL;
	}
	describe(gateway, change->config, change);
	return change;
}

const struct config *change_config(const struct change *change)
{
	return change->config;
}

const struct selection *change_named(const struct change *change)
{
	return &change->named;
}

static int commit(struct gateway *gateway, struct change *change, struct error *error)
{
	const int result =
		gateway_commit(gateway, change->file ?: gateway->file, change->config, error);

	change->config = NULL;
	if (!result)
		change->file = NULL;
	return result;
}

static void log_lines(const json_t *lines, const char *author)
{
	for (size_t i = 0; i < json_array_size(lines); i++)
		log_line("%s [%s]", json_string_value(json_array_get(lines, i)), author);
}

/* What follows a change that was made: its cuts, and its lines in the log. */
static int follow_through(struct gateway *gateway, const struct request *request,
			  struct change *change, const char *author, struct error *error)
{
	int result = 0;

	if (request->force && request_removes(request) &&
	    cut_removed(gateway, &change->named, change->lines, error))
		result = fail_within(error, "removed, but the flows were not cut");
	log_lines(change->lines, author);
	if (request->kind == REQUEST_RELOAD) {
		log_lines(change->notes, author);
		log_line("reloaded [%s]", author);
	}
	/* The change may have brought a deadline that lies in the past. */
	if (request->kind == REQUEST_RELOAD || request->deadline != NO_DEADLINE ||
	    json_object_get(request->settings, "deadline")) {
		gateway->enforced = 0;
		cut_overdue(gateway);
	}
	return result;
}

int change_carry_out(struct gateway *gateway, struct change *change, const struct request *request,
		     const char *author, struct error *error)
{
	if (request->dry_run)
		return rehearse(gateway, request, change->config, change, error);
	return commit(gateway, change, error)
		       ?: follow_through(gateway, request, change, author, error);
}

struct change *change_make(struct gateway *gateway, const struct request *request,
			   const char *author, struct error *error)
{
	struct change *change = change_plan(gateway, NULL, request, error);

	if (change && !change_carry_out(gateway, change, request, author, error))
		return change;
	change_free(change);
	return NULL;
}

int change_adopt(struct gateway *gateway, const struct changes *shared,
		 const struct selection *cuts, const char *author, struct error *error)
{
	struct change *change = change_new();
	int result = 0;

	change->config = merged_config(shared, gateway->file, change);
	if (!config_equal(gateway->config, change->config)) {
		describe(gateway, change->config, change);
		result = commit(gateway, change, error);
		if (!result) {
			log_lines(change->lines, author);
			log_lines(change->notes, author);
			gateway->enforced = 0; /* a deadline may lie in the past */
		}
		json_decref(change->lines);
	}
	change->lines = json_array();
	if (!result && json_object_size(cuts->keys))
		result = cut_removed(gateway, cuts, change->lines, error);
	log_lines(change->lines, author);
	change_free(change);
	return result;
}

bool change_adds_backends(const struct change *change)
{
	return !change->dry_run && change->added.keys;
}

json_t *change_reply(struct gateway *gateway, struct change *change)
{
	json_t *reply = json_pack("{sb sO sO sO*}", "dry_run", change->dry_run, "changes",
				  change->lines, "notes", change->notes, "rings", change->rings);
	struct report report;
	struct error error;

	/* Flows are told only of the backends that were drained or removed. */
	if (change->named.keys ? datapath_report(gateway->datapath, &report, &error)
			       : datapath_outline(gateway->datapath, &report, &error)) {
		fail_within(&error, "the change is made, but its outcome cannot be read");
		json_object_set_new(reply, "error", json_string(error.text));
	} else {
		json_t *backends = json_array();

		REPORT_FOREACH(service, backend, &report) {
			if (selection_has(&change->named, service, backend))
				json_array_append_new(backends,
						      status_of_backend(service, backend));
			if (*backend->problem && selection_has(&change->added, service, backend))
				json_array_append_new(change->notes,
						      json_text("backend %s/%s gets no flows until "
								"it has a next hop: %s",
								service->name, backend->name,
								backend->problem));
			else if ((backend->health == HEALTH_down ||
				  backend->health == HEALTH_pending) &&
				 selection_has(&change->added, service, backend))
				json_array_append_new(change->notes,
						      json_text("backend %s/%s is down: %s",
								service->name, backend->name,
								backend->health_reason));
		}
		names_add_notes(gateway, change->notes);
		json_object_set_new(reply, "backends", backends);
		json_object_set_new(reply, "problems",
				    problems_examine(gateway, &report,
						     change->dry_run ? NULL : change->set_up));
		report_free(&report);
	}
	if (gateway->config->fleet.etcd.count)
		json_object_set_new(reply, "selection", selection_keys(&change->named));
	change_free(change);
	return reply;
}
