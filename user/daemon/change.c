// SPDX-License-Identifier: MIT
#include "daemon/change.h"

#include <stdlib.h>

#include "base/log.h"
#include "base/memory.h"
#include "daemon/cut.h"
#include "daemon/edit.h"
#include "daemon/names.h"
#include "daemon/preview.h"
#include "daemon/status.h"

struct change {
	bool dry_run;
	json_t *lines;		/* what changed */
	json_t *notes;		/* what the operator should know about it */
	json_t *rings;		/* what a dry run foresees */
	struct selection named; /* drained or removed */
	struct selection added;
};

static void change_free(struct change *change)
{
	json_decref(change->lines);
	json_decref(change->notes);
	json_decref(change->rings);
	selection_free(&change->named);
	selection_free(&change->added);
	free(change);
}

static bool is_removal(const struct request *request)
{
	return request->kind == REQUEST_SERVICE_REMOVE || request->kind == REQUEST_BACKEND_REMOVE;
}

static struct config *edited_config(struct gateway *gateway, const struct request *request,
				    struct change *change, struct error *error)
{
	struct report report = { 0 };
	const struct edit edit = { request, &report, cut_clock(), &change->named, gateway->served };
	struct config *config;

	if (is_removal(request) && datapath_report(gateway->datapath, &report, error))
		return NULL;
	config = edit_config(gateway->config, &edit, error);
	REPORT_FOREACH(service, backend, &report)
	if (backend->backend && backend->backend->deadline > edit.now && !request->force &&
	    selection_has(&change->named, service, backend))
		json_array_append_new(change->notes,
				      json_text("backend %s/%s loses its deadline with its "
						"removal; --force cuts its flows",
						service->name, backend->name));
	report_free(&report);
	if (request->kind == REQUEST_SERVICE_ADD)
		json_array_append_new(
			change->notes,
			json_text("this host's firewall does not see the traffic of service %s; "
				  "restrict its clients with --allow and --deny",
				  request->service));
	return config;
}

static struct config *reloaded_config(const struct gateway *gateway, const struct config *file,
				      bool reset, struct change *change)
{
	struct remarks dropped = { 0 };
	struct config *config =
		reset ? config_copy(file)
		      : config_merge(gateway->file, gateway->config, file, &dropped);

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
	status_take_remarks(change->lines, &lines);
	for (size_t i = 0; i < config->service_count; i++) {
		const struct service *service = &config->services[i];

		for (size_t j = 0; j < service->backend_count; j++)
			if (!datapath_serves(gateway->datapath, service, &service->backends[j]))
				selection_add(&change->added, service->name,
					      service->backends[j].name,
					      &service->backends[j].address);
	}
}

static int rehearse(struct gateway *gateway, const struct request *request,
		    const struct config *config, struct change *change, struct error *error)
{
	const bool cuts = (request->force && is_removal(request)) || request->deadline == 0;
	const struct selection nobody = { 0 };
	struct config *served = pools_expand(gateway->pools, config, error);

	if (served && !gateway_validate(gateway, config, error))
		change->rings =
			preview_change(gateway, served, cuts ? &change->named : &nobody, error);
	config_free(served);
	return change->rings ? 0 : -1;
}

static int commit(struct gateway *gateway, const struct request *request, struct change *change,
		  struct error *error)
{
	const bool reload = request->kind == REQUEST_RELOAD;
	struct config *file = reload ? source_load(gateway->source, error) : gateway->file;
	struct config *config;
	int result = -1;

	if (!file)
		return -1;
	config = reload ? reloaded_config(gateway, file, request->reset, change)
			: edited_config(gateway, request, change, error);
	if (config)
		describe(gateway, config, change);
	if (config && request->dry_run) {
		result = rehearse(gateway, request, config, change, error);
		config_free(config);
	} else if (config) {
		result = gateway_commit(gateway, file, config, error);
	}
	if (file != gateway->file)
		config_free(file);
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

	if (request->force && is_removal(request) &&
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

struct change *change_make(struct gateway *gateway, const struct request *request,
			   const char *author, struct error *error)
{
	struct change *change = memory_zeroed(1, sizeof(*change));

	change->dry_run = request->dry_run;
	change->lines = json_array();
	change->notes = json_array();
	if (commit(gateway, request, change, error) ||
	    (!request->dry_run && follow_through(gateway, request, change, author, error))) {
		change_free(change);
		return NULL;
	}
	return change;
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

	if (datapath_report(gateway->datapath, &report, &error)) {
		fail_within(&error, "the change is made, but its outcome cannot be read");
		json_object_set_new(reply, "error", json_string(error.text));
	} else {
		json_t *backends = json_array();

		REPORT_FOREACH(service, backend, &report)
		{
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
		json_object_set_new(reply, "problems", status_examine(gateway, &report));
		report_free(&report);
	}
	change_free(change);
	return reply;
}
