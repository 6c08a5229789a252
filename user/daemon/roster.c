// SPDX-License-Identifier: MIT
#include "daemon/roster.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include <xxhash.h>

#include "control/json.h"
#include "etcd/coding.h"
#include "reports/status.h"

/* What follows the prefix and the kind in a key, or NULL. */
static const char *id_in(const char *key, const char *prefix, const char *kind)
{
	if (strncmp(key, prefix, strlen(prefix)) ||
	    strncmp(key + strlen(prefix), kind, strlen(kind)))
		return NULL;
	return key + strlen(prefix) + strlen(kind);
}

static void update(json_t *roster, const char *id, json_t *news)
{
	if (!json_object_get(roster, id))
		json_object_set_new(roster, id, json_object());
	json_object_update_new(json_object_get(roster, id), news);
}

json_t *roster_read(const json_t *entries, const char *prefix, struct membership *self,
		    int64_t revision)
{
	json_t *roster = json_object();
	const json_t *entry;
	size_t i;

	update(roster, membership_id(self), membership_report(self, revision));
	update(roster, membership_id(self), json_pack("{sb sb}", "present", true, "self", true));
	json_array_foreach(entries, i, entry) {
		char *key = etcd_key_of(entry);
		const char *present = id_in(key, prefix, PRESENCE_KEY);
		const char *reporter = id_in(key, prefix, REPORT_KEY);

		if (present)
			update(roster, present, json_pack("{sb}", "present", true));
		else if (reporter && strcmp(reporter, membership_id(self)) != 0)
			update(roster, reporter, etcd_value_of(entry));
		free(key);
	}
	return roster;
}

bool roster_files_agree(json_t *roster, bool count_silent)
{
	const json_t *own = json_object_iter_value(json_object_iter(roster)), *report;
	const char *id;

	json_object_foreach(roster, id, report)
		if ((count_silent || json_get_flag(report, "present")) &&
		    strcmp(json_get_text(report, "file"), json_get_text(own, "file")) != 0)
			return false;
	return true;
}

static const char *state_of(const json_t *report, int64_t revision)
{
	if (!json_get_flag(report, "present"))
		return "silent";
	if (json_get_number(report, "revision") != revision || !json_object_get(report, "draining"))
		return "behind";
	return *json_get_text(report, "refusal") ? "refusing" : "current";
}

/* One kind of fingerprint over all services, in any order. */
static json_t *combine(json_t *services, const char *kind)
{
	const json_t *service;
	const char *name;
	uint32_t sum = 0;

	json_object_foreach(services, name, service)
		sum += XXH32(name, strlen(name), strtoul(json_get_text(service, kind), NULL, 16));
	return status_of_fingerprint(sum);
}

/* The set of drain keys for these selection keys. */
static json_t *drain_keys(const json_t *selection_keys)
{
	json_t *keys = json_object();
	const json_t *key;
	size_t i;

	json_array_foreach(selection_keys, i, key) {
		const struct selected backend = selection_parse(json_string_value(key));

		json_object_set_new(keys, drain_key(backend.service, backend.address).text,
				    json_true());
	}
	return keys;
}

static json_t *member_json(const char *id, const json_t *report, int64_t revision,
			   const json_t *wanted)
{
	json_t *services = json_object_get(report, "services");
	json_int_t flows = 0, wait = 0;
	const json_t *backend;
	const char *key;

	json_object_foreach(json_object_get(report, "draining"), key, backend) {
		if (json_object_size(wanted) && !json_object_get(wanted, key))
			continue;
		flows += json_get_number(backend, "flows");
		wait = MAX(wait, json_get_number(backend, "unrecorded_wait"));
	}
	return json_pack("{so so sb ss so sb sI sI s{so so so} sO*}", "id", json_text("%s", id),
			 "name", json_text("%s", json_get_text(report, "name")), "self",
			 json_get_flag(report, "self"), "state", state_of(report, revision),
			 "refusal", json_text("%s", json_get_text(report, "refusal")), "withdrawn",
			 json_get_flag(report, "withdrawn"), "draining_flows", flows,
			 "unrecorded_wait", wait, "fingerprints", "file",
			 json_text("%s", json_get_text(report, "file")), "config",
			 combine(services, "config"), "table", combine(services, "table"),
			 "services", services);
}

json_t *roster_members(json_t *roster, int64_t revision, const json_t *selection_keys)
{
	json_t *members = json_array(), *wanted = drain_keys(selection_keys);
	const json_t *report;
	const char *id;

	json_object_foreach(roster, id, report)
		json_array_append_new(members, member_json(id, report, revision, wanted));
	json_decref(wanted);
	return members;
}
