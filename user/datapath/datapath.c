// SPDX-License-Identifier: MIT
/* Opening, closing, and the order in which a change reaches the packets. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/kernel.h"
#include "base/log.h"
#include "base/memory.h"
#include "datapath/eligibility.h"
#include "datapath/internal.h"

static const size_t entries_size = BACKEND_IDS * sizeof(struct backend_entry);

static int map_entries(struct datapath *datapath, struct error *error)
{
	void *entries = mmap(NULL, entries_size, PROT_READ | PROT_WRITE, MAP_SHARED,
			     bpf_map__fd(datapath->programs->maps.backend_entries), 0);

	if (entries == MAP_FAILED)
		return fail(error, "cannot map the backends: %m");
	datapath->entries = entries;
	return 0;
}

struct datapath *datapath_open(const char *pin_dir, const struct config *config, struct net *net,
			       bool verbose, struct error *error)
{
	struct datapath *datapath = memory_zeroed(1, sizeof(*datapath));

	programs_set_verbose(verbose);
	snprintf(datapath->pin_dir, sizeof(datapath->pin_dir), "%s", pin_dir);
	datapath->net = net;
	datapath->backends = memory_zeroed(BACKEND_IDS, sizeof(*datapath->backends));
	datapath->lock_fd = kernel_check_preemption(error) ?: pins_lock(pin_dir, true, error);
	if (datapath->lock_fd < 0 || pins_read_identity(pin_dir, &datapath->identity, error) ||
	    attach_adopt(datapath, error) || attach_check(datapath, config, error) ||
	    programs_load(datapath, buckets_for(config->flows), false, error) ||
	    map_entries(datapath, error) || registry_adopt(datapath, error) ||
	    tables_adopt(datapath, error)) {
		datapath_close(datapath);
		return NULL;
	}
	retired_adopt(datapath);
	snat_adopt(datapath);
	globals_publish(datapath, config);
	if (!resize_copy_clients(datapath, error))
		return datapath;
	datapath_close(datapath);
	return NULL;
}

void datapath_close(struct datapath *datapath)
{
	if (!datapath)
		return;
	for (size_t i = 0; i < datapath->attachment_count; i++)
		attachment_close(&datapath->attachments[i]);
	questions_close(datapath);
	registry_close(datapath);
	rules_forget(datapath);
	if (datapath->entries)
		munmap(datapath->entries, entries_size);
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

int datapath_check(struct datapath *datapath, const struct config *config, struct error *error)
{
	if (attach_check(datapath, config, error) || registry_check(datapath, config, error))
		return -1;
	return resize_check(datapath, config, error);
}

/* The packets that still read the old service table may be using them. */
static int prune_rules(struct datapath *datapath, struct error *error)
{
	if (datapath->grace_owed && programs_wait_for_packets(datapath, error))
		return -1;
	rules_prune(datapath);
	return 0;
}

/*
 * Nothing is named before it is ready, so a packet, or the daemon that follows a crash, finds a
 * whole state after every step: backends, then the tables of new services, then the service table
 * that leads to them and knows the new backends' replies, and only then the tables that are in use.
 */
static int reconcile(struct datapath *datapath, const struct config *config, struct error *error)
{
	globals_publish(datapath, config);
	if (attach_new(datapath, config, error) || registry_follow(datapath, config, error))
		return -1;
	/* Again, for the backends that are new. */
	globals_publish(datapath, config);
	if (egress_follow(datapath, error) || host_routes_follow(datapath, error) ||
	    snat_publish(datapath, error) || eligibility_decide(datapath, error) ||
	    registry_write_labels(datapath, error) ||
	    tables_publish(datapath, config, true, error) ||
	    tables_contest(datapath, config, error))
		return -1;
	globals_publish_key(datapath, config);
	if (service_table_publish(datapath, config, error) || attach_take_over(datapath, error) ||
	    tables_publish(datapath, config, false, error) ||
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
		spreads |= client_pins_spreads(&config->services[i]);
	if (!spreads)
		return 0;
	return service_table_publish(datapath, config, error) ?: prune_rules(datapath, error);
}

int datapath_publish_eligibility(struct datapath *datapath, struct error *error)
{
	const bool failed = eligibility_decide(datapath, error) ||
			    registry_write_labels(datapath, error) ||
			    tables_publish(datapath, datapath->config, false, error) ||
			    candidates_publish(datapath, datapath->config, error) ||
			    follow_spreads(datapath, error) || cut_fallen(datapath, error);

	batches_release(datapath);
	return failed ? -1 : 0;
}

static int finish_resize(struct datapath *datapath, const struct config *config,
			 struct error *error)
{
	const struct constants constants = datapath->programs->rodata->constants;

	if (!constants.old_buckets)
		return 0;
	if (resize_empty_old_table(datapath, error) || programs_load(datapath, 0, false, error))
		return -1;
	log_line(constants.old_format2 ? "upgraded the flow table" : "resized the flow table");
	return reconcile(datapath, config, error);
}

static int publish(struct datapath *datapath, const struct config *config, struct error *error)
{
	const bool was_moving = datapath->programs->rodata->constants.old_buckets;

	if (reconcile(datapath, config, error) || finish_resize(datapath, config, error))
		return -1;
	if (!resize_is_needed(datapath, config))
		return 0;
	/* datapath_check() could not count the flows that were still in the old table. */
	if (was_moving && resize_check(datapath, config, error))
		return -1;
	/* Notes that the new programs committed would move their flows before the takeover. */
	if (batches_hold(datapath, error) ||
	    programs_load(datapath, buckets_for(config->flows), true, error) ||
	    reconcile(datapath, config, error))
		return -1;
	return finish_resize(datapath, config, error);
}

int datapath_publish(struct datapath *datapath, const struct config *config, struct error *error)
{
	const int result = publish(datapath, config, error);

	batches_release(datapath);
	return result;
}

bool datapath_serves(const struct datapath *datapath, const struct service *service,
		     const struct backend *backend)
{
	const struct pool *pool = registry_pool(datapath, service);

	if (backend) {
		const uint16_t id = registry_id(datapath, pool, service, backend);

		return id && datapath->backends[id].label.state != BACKEND_removed;
	}
	for (size_t i = 0; pool && !datapath->config && i < pool->backend_count; i++)
		if (datapath->backends[pool->ids[i]].label.state != BACKEND_removed)
			return true;
	return pool && pool->service;
}

bool datapath_is_resolving(const struct datapath *datapath)
{
	return datapath->resolving;
}
