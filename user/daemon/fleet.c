// SPDX-License-Identifier: MIT
/*
 * One round at a time: read the ledger, adopt it, and write at most one successor by
 * compare-and-swap. A command that loses the race is planned again in the next round, on top of
 * the winner. Only after etcd has a change does it take the gateway's road, like any other.
 *
 * A reload is this balancer's own affair, and needs no etcd. The ledger goes on describing changes
 * to the old file, for the members that still have it, until all have the same file again; then
 * whoever notices restates it. So no member ever writes to undo what another wrote.
 */
#include "daemon/fleet.h"

#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

#include "base/log.h"
#include "base/memory.h"
#include "config/shared.h"
#include "daemon/ledger.h"
#include "daemon/roster.h"
#include "etcd/coding.h"

enum { MAX_CONFLICTS = 200 };

static const struct timeval beat_interval = { .tv_sec = 1 };

struct job {
	TAILQ_ENTRY(job) link;
	struct client *client;
	struct request request;
	json_t *document; /* that the request points into */
	char author[32];
	struct change *change; /* while etcd is asked to take it */
	unsigned int conflicts;
};

struct fleet {
	struct gateway *gateway;
	struct config *settings; /* the gateway's, when it joined */
	char prefix[2 * NAME_SIZE], key[3 * NAME_SIZE];
	struct etcd *etcd;
	struct membership *member;
	struct event *beat;
	fleet_handler *handler;
	void *context;

	struct ledger ledger;
	struct selection uncut; /* cuts that this balancer has yet to make */
	uint64_t adopted;	/* the gateway's generation that has the ledger; 0: none */
	bool restate;		/* the ledger does not rest on this balancer's file */

	TAILQ_HEAD(, job) jobs;
	struct job *writer;
	json_t *written; /* the value on its way to etcd */
	bool stale, reading, reading_members;
};

static void start_round(struct fleet *fleet);

static void remove_job(struct fleet *fleet, struct job *job)
{
	TAILQ_REMOVE(&fleet->jobs, job, link);
	json_decref(job->document);
	free(job);
}

static void refuse(struct fleet *fleet, struct job *job, const struct error *error)
{
	change_free(job->change);
	fleet->handler(fleet->context, job->client, NULL, error);
	remove_job(fleet, job);
}

static void carry_out(struct fleet *fleet, struct job *job, bool shared)
{
	struct error error;

	if (change_carry_out(fleet->gateway, job->change, &job->request, job->author, &error)) {
		if (shared)
			fail_within(&error, "the fleet has the change, but this balancer does not");
		refuse(fleet, job, &error);
		return;
	}
	fleet->handler(fleet->context, job->client, job->change, NULL);
	remove_job(fleet, job);
}

/* Whether the config has the ledger's changes, and no others. */
static bool is_in_step(const struct fleet *fleet)
{
	return fleet->ledger.revision && !*fleet->gateway->faults[CHORE_FLEET].text;
}

static void take_ledger(struct fleet *fleet, const json_t *entry)
{
	struct ledger ledger;
	const char *key;
	json_t *time;

	if (ledger_is(&fleet->ledger, entry))
		return;
	ledger = ledger_read(entry);
	json_object_foreach(ledger.cuts.keys, key, time)
		if (!json_equal(time, json_object_get(fleet->ledger.cuts.keys, key)))
			json_object_set(fleet->uncut.keys, key, time);
	ledger_free(&fleet->ledger);
	fleet->ledger = ledger;
	fleet->adopted = 0;
}

static int lay_over(struct fleet *fleet, struct error *error)
{
	const struct ledger *ledger = &fleet->ledger;

	if (*ledger->damage.text)
		return fail(error, "%s", ledger->damage.text);
	if (change_adopt(fleet->gateway, &ledger->changes, &fleet->uncut, ledger->author, error))
		return fail_within(error, "this balancer refuses the fleet's changes");
	json_object_clear(fleet->uncut.keys);
	fleet->restate = !shared_rests_on(&ledger->changes, fleet->gateway->file);
	return 0;
}

/* While etcd has no ledger, the local copy stands, and is offered as the first. */
static void adopt(struct fleet *fleet)
{
	struct gateway *gateway = fleet->gateway;
	struct error error;
	int result = 0;

	if (!fleet->ledger.changes.file || fleet->adopted == gateway->generation)
		return;
	fleet->restate = !fleet->ledger.revision && !config_equal(gateway->file, gateway->config);
	if (fleet->ledger.revision)
		result = lay_over(fleet, &error);
	gateway_note_chore(gateway, CHORE_FLEET, result, &error);
	if (!result)
		fleet->adopted = gateway->generation;
	membership_beat(fleet->member, fleet->ledger.revision);
}

static void on_written(void *context, const json_t *reply, const struct error *cause)
{
	struct fleet *fleet = context;
	struct job *job = fleet->writer;
	struct error error;

	fleet->writer = NULL;
	fleet->stale = true;
	if (json_get_flag(reply, "succeeded")) {
		json_t *entry =
			json_pack("{sO sO*}", "value", fleet->written, "mod_revision",
				  json_object_get(json_object_get(reply, "header"), "revision"));

		take_ledger(fleet, entry);
		json_decref(entry);
		if (job)
			carry_out(fleet, job, true);
		adopt(fleet);
	} else if (job && !reply) {
		fail(&error,
		     "etcd did not confirm the change (%s); `ringlb status` will show "
		     "whether it was made",
		     cause->text);
		refuse(fleet, job, &error);
	} else if (job && ++job->conflicts == MAX_CONFLICTS) {
		fail(&error, "other balancers' changes came first %d times; try again",
		     MAX_CONFLICTS);
		refuse(fleet, job, &error);
	} else if (job) {
		change_free(job->change);
		job->change = NULL;
	} else if (!reply) {
		fleet->stale = false; /* the next beat tries again */
	}
	json_decref(fleet->written);
	fleet->written = NULL;
	start_round(fleet);
}

/* Takes the changes. */
static int write_ledger(struct fleet *fleet, struct changes changes, const struct config *config,
			struct job *job, struct error *error)
{
	const bool cuts = job && job->request.force && request_removes(&job->request);
	char author[sizeof(fleet->ledger.author)];

	snprintf(author, sizeof(author), "%s on %s", job ? job->author : "ringlb",
		 membership_name(fleet->member));
	fleet->written = ledger_next(&fleet->ledger, &changes, config,
				     cuts ? change_named(job->change) : NULL, author, error);
	changes_free(&changes);
	if (!fleet->written)
		return -1;
	fleet->writer = job;
	etcd_call_once(fleet->etcd, "kv/txn",
		       ledger_swap(&fleet->ledger, fleet->key, fleet->written), on_written, fleet);
	return 0;
}

static int next_changes(const struct fleet *fleet, const struct job *job, json_t *roster,
			struct changes *next, struct error *error)
{
	const struct config *file = fleet->gateway->file, *wanted = change_config(job->change);

	if (job->request.kind == REQUEST_RELOAD) {
		*next = changes_between(wanted, wanted);
		return 0;
	}
	if (fleet->ledger.revision && shared_advance(&fleet->ledger.changes, file, wanted, next))
		return 0;
	if (fleet->ledger.revision && !roster_files_agree(roster, false))
		return fail(error,
			    "the balancers' files differ in what this would change; give "
			    "them the same file and reload each (`ringlb fleet` lists them)");
	*next = changes_between(file, wanted);
	return 0;
}

static int propose(struct fleet *fleet, struct job *job, json_t *roster, struct error *error)
{
	const struct ledger *ledger = &fleet->ledger;
	struct changes next;

	if (*ledger->damage.text)
		return fail(error, "%s", ledger->damage.text);
	job->change = change_plan(fleet->gateway, ledger->revision ? &ledger->changes : NULL,
				  &job->request, error);
	if (!job->change || gateway_validate(fleet->gateway, change_config(job->change), error) ||
	    next_changes(fleet, job, roster, &next, error))
		return -1;
	if (!job->request.dry_run)
		return write_ledger(fleet, next, change_config(job->change), job, error);
	changes_free(&next);
	carry_out(fleet, job, false);
	return 0;
}

static void restate(struct fleet *fleet)
{
	const struct gateway *gateway = fleet->gateway;
	struct error error;

	if (write_ledger(fleet, changes_between(gateway->file, gateway->config), gateway->config,
			 NULL, &error)) {
		log_line("%s", error.text);
		fleet->restate = false;
	}
}

static void list_members(struct fleet *fleet, struct job *job, json_t *roster)
{
	control_reply(job->client, json_pack("{ss ss so}", "name", fleet->settings->fleet.name,
					     "endpoint", etcd_endpoint(fleet->etcd), "members",
					     roster_members(roster, fleet->ledger.revision,
							    job->request.backends)));
	remove_job(fleet, job);
}

static void serve_jobs(struct fleet *fleet, const json_t *entries)
{
	json_t *roster = roster_read(entries, fleet->prefix, fleet->member, fleet->ledger.revision);
	struct error error;

	for (struct job *job = TAILQ_FIRST(&fleet->jobs), *next; job; job = next) {
		next = TAILQ_NEXT(job, link);
		if (job->request.kind == REQUEST_FLEET)
			list_members(fleet, job, roster);
		else if (!fleet->written && propose(fleet, job, roster, &error))
			refuse(fleet, job, &error);
	}
	if (!fleet->written && fleet->restate &&
	    (!fleet->ledger.revision || roster_files_agree(roster, true)))
		restate(fleet);
	json_decref(roster);
}

/* `outcome` is for the commands that change something. */
static void refuse_all(struct fleet *fleet, const char *cause, const char *outcome)
{
	struct error error;

	for (struct job *job = TAILQ_FIRST(&fleet->jobs), *next; job; job = next) {
		next = TAILQ_NEXT(job, link);
		fail(&error, "%s%s", cause, job->request.kind == REQUEST_FLEET ? "" : outcome);
		refuse(fleet, job, &error);
	}
}

static void on_read(void *context, const json_t *reply, const struct error *error)
{
	const json_t *entries = json_object_get(reply, "kvs");
	struct fleet *fleet = context;

	fleet->reading = false;
	if (!reply) {
		struct error cause = *error;

		fleet->stale = true; /* for the next beat */
		fail_within(&cause, "the fleet's etcd cannot be used");
		refuse_all(fleet, cause.text, "; nothing was changed");
		return;
	}
	take_ledger(fleet, ledger_find(entries, fleet->key));
	adopt(fleet);
	if (fleet->reading_members)
		serve_jobs(fleet, entries);
	start_round(fleet);
}

static void reload(struct fleet *fleet, struct job *job)
{
	struct error error;

	job->change = change_plan(fleet->gateway, is_in_step(fleet) ? &fleet->ledger.changes : NULL,
				  &job->request, &error);
	if (job->change)
		carry_out(fleet, job, false);
	else
		refuse(fleet, job, &error);
	if (fleet_is_current(fleet))
		adopt(fleet);
}

static void start_round(struct fleet *fleet)
{
	/* The file must stay as it is under a change that is planned. */
	if (fleet->written)
		return;
	for (struct job *job = TAILQ_FIRST(&fleet->jobs), *next; job; job = next) {
		next = TAILQ_NEXT(job, link);
		if (job->request.kind == REQUEST_RELOAD && !job->request.reset)
			reload(fleet, job);
	}
	if (fleet->reading || (!fleet->stale && TAILQ_EMPTY(&fleet->jobs)))
		return;
	fleet->stale = false;
	fleet->reading = true;
	fleet->reading_members = fleet->restate || !TAILQ_EMPTY(&fleet->jobs);
	etcd_call(fleet->etcd, "kv/range",
		  fleet->reading_members ? etcd_range(fleet->prefix)
					 : json_pack("{so}", "key", etcd_key(fleet->key)),
		  on_read, fleet);
}

static void on_ring(void *context)
{
	struct fleet *fleet = context;

	fleet->stale = true;
	start_round(fleet);
}

static void on_beat(int fd, short what, void *context)
{
	struct fleet *fleet = context;

	(void)fd, (void)what;
	if (!fleet->written)
		adopt(fleet);
	membership_beat(fleet->member, fleet->ledger.revision);
	fleet->stale |= fleet->restate;
	start_round(fleet);
}

void fleet_submit(struct fleet *fleet, struct client *client, const struct request *request,
		  const char *author)
{
	struct job *job = memory_zeroed(1, sizeof(*job));

	job->client = client;
	job->document = request_copy(request, &job->request);
	snprintf(job->author, sizeof(job->author), "%s", author);
	TAILQ_INSERT_TAIL(&fleet->jobs, job, link);
	start_round(fleet);
}

bool fleet_is_current(const struct fleet *fleet)
{
	return settings_equal(&fleet_settings, &fleet->settings->fleet,
			      &fleet->gateway->config->fleet);
}

struct fleet *fleet_open(struct event_base *base, struct gateway *gateway, fleet_handler *handler,
			 void *context)
{
	struct fleet *fleet = memory_zeroed(1, sizeof(*fleet));

	*fleet = (struct fleet){ .gateway = gateway,
				 .settings = config_copy_gateway(gateway->config),
				 .beat = event_new(base, -1, EV_PERSIST, on_beat, fleet),
				 .handler = handler,
				 .context = context,
				 .uncut.keys = json_object() };
	TAILQ_INIT(&fleet->jobs);
	snprintf(fleet->prefix, sizeof(fleet->prefix), "/ringlb/%s/", gateway->config->fleet.name);
	snprintf(fleet->key, sizeof(fleet->key), "%schanges", fleet->prefix);
	fleet->etcd = etcd_open(base, &fleet->settings->fleet);
	fleet->member = membership_open(gateway, fleet->etcd, fleet->prefix);
	etcd_watch(fleet->etcd, fleet->key, on_ring, fleet);
	event_add(fleet->beat, &beat_interval);
	return fleet;
}

void fleet_close(struct fleet *fleet)
{
	if (!fleet)
		return;
	refuse_all(fleet, "this balancer is leaving its fleet",
		   "; `ringlb status` will show whether the change was made");
	etcd_close(fleet->etcd);
	membership_close(fleet->member);
	event_free(fleet->beat);
	ledger_free(&fleet->ledger);
	selection_free(&fleet->uncut);
	json_decref(fleet->written);
	config_free(fleet->settings);
	fleet->gateway->faults[CHORE_ETCD] = fleet->gateway->faults[CHORE_FLEET] =
		(struct error){ "" };
	free(fleet);
}
