// SPDX-License-Identifier: MIT
/* Opening, closing, and the order in which a change reaches the packets. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/log.h"
#include "base/memory.h"
#include "datapath/internal.h"
#include "datapath/standing.h"

static const size_t targets_size = BACKEND_IDS * sizeof(struct target);

static int map_targets(struct datapath *datapath, struct error *error)
{
	void *targets = mmap(NULL, targets_size, PROT_READ | PROT_WRITE, MAP_SHARED,
			     bpf_map__fd(datapath->programs->maps.targets), 0);

	if (targets == MAP_FAILED)
		return fail(error, "cannot map the backends: %m");
	datapath->targets = targets;
	return 0;
}

struct datapath *datapath_open(const char *pin_dir, const struct config *config, struct net *net,
			       bool verbose, struct error *error)
{
	struct datapath *datapath = memory_zeroed(1, sizeof(*datapath));

	programs_set_verbose(verbose);
	snprintf(datapath->pin_dir, sizeof(datapath->pin_dir), "%s", pin_dir);
	datapath->net = net;
	datapath->members = memory_zeroed(BACKEND_IDS, sizeof(*datapath->members));
	datapath->lock_fd = pins_lock(pin_dir, true, error);
	if (datapath->lock_fd < 0 || pins_read_identity(pin_dir, &datapath->identity, error) ||
	    attach_adopt(datapath, error) || attach_check(datapath, config, error) ||
	    programs_load(datapath, config->flows, error) || map_targets(datapath, error) ||
	    registry_adopt(datapath, error) || tables_adopt(datapath, error)) {
		datapath_close(datapath);
		return NULL;
	}
	retired_adopt(datapath);
	globals_publish(datapath, config);
	return datapath;
}

void datapath_close(struct datapath *datapath)
{
	if (!datapath)
		return;
	for (size_t i = 0; i < datapath->attachment_count; i++)
		close(datapath->attachments[i].link_fd);
	registry_close(datapath);
	rules_forget(datapath);
	if (datapath->targets)
		munmap(datapath->targets, targets_size);
	balancer_bpf__destroy(datapath->programs);
	if (datapath->lock_fd >= 0)
		close(datapath->lock_fd);
	free(datapath->attachments);
	free(datapath->rule_sets);
	free(datapath);
}

int datapath_detach(const char *pin_dir, bool dry_run, struct error *error)
{
	if (access(pin_dir, F_OK) && errno == ENOENT)
		return 0;
	programs_set_verbose(false);

	const int lock_fd = pins_lock(pin_dir, false, error);

	if (lock_fd < 0)
		return -1;

	const int result =
		dry_run ? 0 : attach_remove_all(pin_dir, error) ?: pins_remove(pin_dir, error);

	close(lock_fd);
	return result;
}

static bool needs_resize(const struct datapath *datapath, const struct config *config)
{
	return buckets_for(config->flows) != datapath->programs->rodata->constants.buckets;
}

static int check_capacity(struct datapath *datapath, const struct config *config,
			  struct error *error)
{
	if (!needs_resize(datapath, config))
		return 0;

	struct flow_census *census = memory_zeroed(1, sizeof(*census));
	int result = flows_count(datapath, census, error);

	if (!result && census->total - census->unconfirmed > config->flows)
		result =
			fail(error,
			     "%u flows are open, which a table of %u would not hold; raise `flows`",
			     census->total - census->unconfirmed, config->flows);
	free(census);
	return result;
}

int datapath_check(struct datapath *datapath, const struct config *config, struct error *error)
{
	if (attach_check(datapath, config, error) || registry_check(datapath, config, error))
		return -1;
	return check_capacity(datapath, config, error);
}

/* The packets that still read the old directory may be using them. */
static int prune_rules(struct datapath *datapath, struct error *error)
{
	if (datapath->grace_owed && programs_wait_for_packets(datapath, error))
		return -1;
	rules_prune(datapath);
	return 0;
}

/*
 * Nothing is named before it is ready, so a packet, or the daemon that follows a crash, finds a
 * whole state after every step: backends, then the tables of new services, then the directory that
 * leads to them and knows the new backends' replies, and only then the tables that are in use.
 */
static int reconcile(struct datapath *datapath, const struct config *config, struct error *error)
{
	globals_publish(datapath, config);
	if (attach_new(datapath, config, error) || registry_follow(datapath, config, error) ||
	    hops_follow(datapath, error) || standing_decide(datapath, error) ||
	    registry_write_labels(datapath, error) ||
	    tables_publish(datapath, config, true, error) || tables_contest(datapath, error) ||
	    listing_publish(datapath, config, error) || groups_renew(datapath, error) ||
	    attach_take_over(datapath, error) || tables_publish(datapath, config, false, error) ||
	    candidates_publish(datapath, config, error) || prune_rules(datapath, error))
		return -1;
	registry_release_empty_pools(datapath);
	datapath->config = config;
	return cut_fallen(datapath, error);
}

/* A spread names backends of the ring, and verdicts change the ring with no new config. */
static int follow_spreads(struct datapath *datapath, struct error *error)
{
	const struct config *config = datapath->config;
	bool spreads = false;

	for (size_t i = 0; i < config->service_count; i++)
		spreads |= steering_spreads(&config->services[i]);
	if (!spreads)
		return 0;
	return listing_publish(datapath, config, error) ?: prune_rules(datapath, error);
}

int datapath_publish_standing(struct datapath *datapath, struct error *error)
{
	if (standing_decide(datapath, error) || registry_write_labels(datapath, error) ||
	    tables_publish(datapath, datapath->config, false, error) ||
	    candidates_publish(datapath, datapath->config, error) ||
	    follow_spreads(datapath, error))
		return -1;
	return cut_fallen(datapath, error);
}

/* Live flows go first, so that a smaller table spends its room on them. */
static int empty_old_table(struct datapath *datapath, struct error *error)
{
	const uint32_t records = datapath->programs->rodata->constants.old_buckets * BUCKET_RECORDS;

	if (programs_wait_for_packets(datapath, error))
		return -1;
	for (enum question pass = QUERY_MOVE_LIVE; pass <= QUERY_MOVE_REST; pass++)
		for (uint32_t position = 0; position < records; position += QUERY_MOVE_RECORDS)
			if (programs_ask(datapath, pass, position) < 0)
				return fail(error, "cannot move flows to the new table: %m");
	if (unlink(pin_path(datapath->pin_dir, "old_flows").text) && errno != ENOENT)
		return fail(error, "cannot unpin the old flow table: %m");
	return 0;
}

/*
 * A resize goes through programs that use both tables. While `old_flows` is pinned it is not
 * finished, so a daemon that starts then loads those programs and carries on.
 */
static int finish_resize(struct datapath *datapath, const struct config *config,
			 struct error *error)
{
	if (!datapath->programs->rodata->constants.old_buckets)
		return 0;
	if (empty_old_table(datapath, error) || programs_load(datapath, config->flows, error))
		return -1;
	log_line("resized the flow table");
	return reconcile(datapath, config, error);
}

static int start_resize(struct datapath *datapath, const struct config *config, struct error *error)
{
	const struct pin_path current = pin_path(datapath->pin_dir, "flows");
	const struct pin_path old = pin_path(datapath->pin_dir, "old_flows");

	if (rename(current.text, old.text))
		return fail(error, "cannot set the flow table aside: %m");
	if (programs_load(datapath, config->flows, error)) {
		rename(old.text, current.text);
		return -1;
	}
	return reconcile(datapath, config, error);
}

int datapath_publish(struct datapath *datapath, const struct config *config, struct error *error)
{
	if (reconcile(datapath, config, error) || finish_resize(datapath, config, error))
		return -1;
	if (!needs_resize(datapath, config))
		return 0;
	return start_resize(datapath, config, error) ? -1 : finish_resize(datapath, config, error);
}

bool datapath_serves(const struct datapath *datapath, const struct service *service,
		     const struct backend *backend)
{
	const struct pool *pool = registry_pool(datapath, service);

	if (backend) {
		const uint16_t id = registry_member(datapath, pool, service, backend);

		return id && datapath->members[id].label.state != BACKEND_removed;
	}
	for (size_t i = 0; pool && !datapath->config && i < pool->member_count; i++)
		if (datapath->members[pool->members[i]].label.state != BACKEND_removed)
			return true;
	return pool && pool->service;
}

bool datapath_is_resolving(const struct datapath *datapath)
{
	return datapath->resolving;
}
