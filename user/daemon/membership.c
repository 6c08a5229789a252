// SPDX-License-Identifier: MIT
/*
 * A member has two keys. Its presence lapses in seconds. Its report stays for a quarter of an hour,
 * because a balancer whose daemon is silent may still forward, and a drain must be able to say so.
 * The leases take their ids from the member's, so a restarted daemon carries on with them.
 */
#include "daemon/membership.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include <xxhash.h>

#include "base/memory.h"
#include "config/fingerprint.h"
#include "control/json.h"
#include "etcd/coding.h"
#include "reports/status.h"

enum lease { LEASE_PRESENCE, LEASE_REPORT, LEASE_COUNT };
/* A countdown is reported in steps, or it would be a write every second. */
enum { WAIT_STEP_SECONDS = 5 };

static const struct {
	const char *key;
	int seconds;
} leases[LEASE_COUNT] = { { PRESENCE_KEY, 5 }, { REPORT_KEY, 15 * 60 } };

struct membership {
	struct gateway *gateway;
	struct etcd *etcd;
	const char *prefix;
	char name[HOST_NAME_MAX + 1], id[17];
	json_int_t first_lease;
	int64_t revision;

	enum lease renewing;
	bool beating;
	json_t *sent; /* the report that etcd has; NULL when in doubt */

	/* What is dear to find out, and so kept until the config changes. */
	uint64_t generation;
	json_t *configs, *file;
	bool may_drain;
};

static void renew(struct membership *member);

/* Host names repeat, in namespaces and in cloned machines, and two daemons may share a host. */
static uint64_t identify(const struct gateway *gateway, const char *name)
{
	const struct link *link =
		net_link_by_name(gateway->net, gateway->config->interfaces.items[0].text);
	const uint64_t digest = XXH64(name, strlen(name), gateway->routes.metric);

	return link ? XXH64(link->mac, sizeof(link->mac), digest) : digest;
}

struct membership *membership_open(struct gateway *gateway, struct etcd *etcd, const char *prefix)
{
	struct membership *member = memory_zeroed(1, sizeof(*member));
	uint64_t id;

	*member = (struct membership){ .gateway = gateway, .etcd = etcd, .prefix = prefix };
	gethostname(member->name, sizeof(member->name) - 1);
	text_make_printable(member->name);
	id = identify(gateway, member->name);
	snprintf(member->id, sizeof(member->id), "%012" PRIx64, id >> 16);
	/* Within the 53 bits that any JSON reader keeps, and apart from those of another fleet. */
	member->first_lease = (json_int_t)(XXH64(prefix, strlen(prefix), id) >> 12) + 1;
	return member;
}

void membership_close(struct membership *member)
{
	json_decref(member->sent);
	json_decref(member->configs);
	json_decref(member->file);
	free(member);
}

const char *membership_id(const struct membership *member)
{
	return member->id;
}

const char *membership_name(const struct membership *member)
{
	return member->name;
}

struct drain_key drain_key(const char *service, const char *address)
{
	struct drain_key key;

	snprintf(key.text, sizeof(key.text), "%s %s", service, address);
	return key;
}

static void follow_config(struct membership *member)
{
	const struct gateway *gateway = member->gateway;
	uint32_t file = 0;

	if (member->generation == gateway->generation)
		return;
	member->generation = gateway->generation;
	member->may_drain = true;
	json_decref(member->configs);
	json_decref(member->file);
	member->configs = json_array();
	for (size_t i = 0; i < gateway->config->service_count; i++)
		json_array_append_new(member->configs, status_of_fingerprint(service_fingerprint(
							       &gateway->config->services[i])));
	for (size_t i = 0; i < gateway->file->service_count; i++)
		file += service_fingerprint(&gateway->file->services[i]);
	member->file = status_of_fingerprint(file);
}

static json_t *services_json(const struct membership *member)
{
	const struct gateway *gateway = member->gateway;
	json_t *services = json_object();

	for (size_t i = 0; i < gateway->config->service_count; i++) {
		const struct service *service = &gateway->config->services[i];
		const uint32_t table = datapath_fingerprint(gateway->datapath, service);

		json_object_set_new(services, service->name,
				    json_pack("{sO so}", "config",
					      json_array_get(member->configs, i), "table",
					      status_of_fingerprint(table)));
	}
	return services;
}

static void add_draining(json_t *draining, const char *service,
			 const struct backend_report *backend)
{
	const struct drain_key key = drain_key(service, address_text(&backend->address).text);
	const json_t *sibling = json_object_get(draining, key.text);
	const json_int_t wait = roundup(backend->unrecorded_wait, WAIT_STEP_SECONDS);

	json_object_set_new(draining, key.text,
			    json_pack("{sI sI}", "flows",
				      json_get_number(sibling, "flows") + backend->flows,
				      "unrecorded_wait",
				      MAX(wait, json_get_number(sibling, "unrecorded_wait"))));
}

/* NULL when the flows cannot be counted. */
static json_t *draining_json(struct membership *member)
{
	struct report report = { 0 };
	struct error ignored;
	json_t *draining;

	if (member->may_drain && datapath_report(member->gateway->datapath, &report, &ignored))
		return NULL;
	member->may_drain = false;
	draining = json_object();
	REPORT_FOREACH(service, backend, &report) {
		if (backend->backend && !backend->backend->drain)
			continue;
		member->may_drain = true;
		if (backend->flows || backend->unrecorded_wait)
			add_draining(draining, service->name, backend);
	}
	report_free(&report);
	return draining;
}

json_t *membership_report(struct membership *member, int64_t revision)
{
	const struct gateway *gateway = member->gateway;

	follow_config(member);
	return json_pack("{ss sI ss sb sO so so*}", "name", member->name, "revision",
			 (json_int_t)revision, "refusal", gateway->faults[CHORE_FLEET].text,
			 "withdrawn", store_is_withdrawn(gateway->store), "file", member->file,
			 "services", services_json(member), "draining", draining_json(member));
}

static void forget_sent(struct membership *member)
{
	json_decref(member->sent);
	member->sent = NULL;
}

static void end_beat(struct membership *member, const struct error *cause)
{
	struct error error = { "" };

	member->beating = false;
	if (cause) {
		forget_sent(member);
		fail(&error, "the fleet's etcd cannot be used, so changes are refused: %s",
		     cause->text);
	}
	gateway_note_chore(member->gateway, CHORE_ETCD, cause ? -1 : 0, &error);
}

static void on_sent(void *context, const json_t *reply, const struct error *error)
{
	struct membership *member = context;
	const bool outdated = json_get_number(member->sent, "revision") != member->revision;

	end_beat(member, reply ? NULL : error);
	if (reply && outdated)
		membership_beat(member, member->revision);
}

static json_t *put(const struct membership *member, enum lease lease, json_t *value)
{
	char key[3 * NAME_SIZE];

	snprintf(key, sizeof(key), "%s%s%s", member->prefix, leases[lease].key, member->id);
	return json_pack("{s{so so* sI}}", "request_put", "key", etcd_key(key), "value", value,
			 "lease", member->first_lease + lease);
}

static void send_report(struct membership *member)
{
	json_t *report = membership_report(member, member->revision);

	if (json_equal(report, member->sent)) {
		json_decref(report);
		end_beat(member, NULL);
		return;
	}
	forget_sent(member);
	member->sent = report;
	etcd_call(member->etcd, "kv/txn",
		  json_pack("{s[oo]}", "success", put(member, LEASE_PRESENCE, NULL),
			    put(member, LEASE_REPORT, etcd_value(report))),
		  on_sent, member);
}

/* Also the handler of a grant. A lease that has lapsed is renewed with a TTL of 0. */
static void on_renewed(void *context, const json_t *reply, const struct error *error)
{
	struct membership *member = context;

	if (!reply) {
		end_beat(member, error);
	} else if (etcd_number(reply, "TTL") <= 0) {
		forget_sent(member);
		etcd_call(member->etcd, "lease/grant",
			  json_pack("{sI si}", "ID", member->first_lease + member->renewing, "TTL",
				    leases[member->renewing].seconds),
			  on_renewed, member);
	} else if (++member->renewing < LEASE_COUNT) {
		renew(member);
	} else {
		send_report(member);
	}
}

static void renew(struct membership *member)
{
	etcd_call(member->etcd, "lease/keepalive",
		  json_pack("{sI}", "ID", member->first_lease + member->renewing), on_renewed,
		  member);
}

void membership_beat(struct membership *member, int64_t revision)
{
	member->revision = revision;
	if (member->beating)
		return;
	member->beating = true;
	member->renewing = 0;
	renew(member);
}
