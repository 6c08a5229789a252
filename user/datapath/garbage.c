// SPDX-License-Identifier: MIT
/* Lets go of what is no longer needed: previous owners, lapsed records, and then ids. */
#include <stdlib.h>

#include "base/memory.h"
#include "datapath/eligibility.h"
#include "datapath/internal.h"

enum {
	SWEEP_SECONDS = 600,
	SWEEP_SECONDS_WITH_REMOVED = 5,
	/* A packet can copy a record to a place that one sweep has passed. */
	SWEEPS_TO_RELEASE = 2,
	SETTLING_SECONDS = 30,
};

/* Marks those whose time is up. True if there are any. */
static bool expire_previous_owners(struct datapath *datapath, uint32_t now)
{
	bool any = false;

	for (const struct pool *pool = datapath->pools;
	     pool < datapath->pools + datapath->pool_count; pool++) {
		for (size_t i = 0; i < pool->backend_count; i++) {
			struct pool_backend *backend = &datapath->backends[pool->ids[i]];

			if (backend->is_previous &&
			    now > previous_until(datapath, pool, pool->ids[i]))
				any = backend->to_forget = true;
		}
	}
	return any;
}

static bool is_held_only_by_records(const struct pool_backend *backend)
{
	return !backend->config && !backend->slots && !backend->is_previous;
}

static bool has_removed_backends(const struct datapath *datapath)
{
	for (size_t i = 0; i < datapath->pool_count; i++)
		for (size_t j = 0; j < datapath->pools[i].backend_count; j++)
			if (is_held_only_by_records(&datapath->backends[datapath->pools[i].ids[j]]))
				return true;
	return false;
}

static void release_unnamed(struct datapath *datapath, struct pool *pool, const bool *named)
{
	for (size_t i = pool->backend_count; i--;) {
		struct pool_backend *backend = &datapath->backends[pool->ids[i]];

		if (named[pool->ids[i]] || !is_held_only_by_records(backend))
			backend->unnamed_sweeps = 0;
		else if (++backend->unnamed_sweeps >= SWEEPS_TO_RELEASE)
			registry_release(datapath, pool, i);
	}
}

static int sweep(struct datapath *datapath, struct error *error)
{
	struct flow_names *named = memory_zeroed(1, sizeof(*named));
	const int result = flows_sweep(datapath, named, error)
				   ?: snat_release_sources(datapath, named->sources, error);

	for (size_t i = 0; i < datapath->pool_count && !result; i++)
		release_unnamed(datapath, &datapath->pools[i], named->backends);
	free(named);
	return result;
}

/* One a call, as it takes a walk of the flow table. Other services never skip that table. */
static int settle_one(struct datapath *datapath, uint32_t now, struct error *error)
{
	struct pool *due = NULL;

	for (struct pool *pool = datapath->pools; pool < datapath->pools + datapath->pool_count;
	     pool++) {
		const struct service *service = pool->service;

		if (pool->contested && service && service->mode != MODE_NAT && !pool->by_client &&
		    !service->pin_count && pool->next_settling <= now &&
		    (!due || pool->next_settling < due->next_settling))
			due = pool;
	}
	if (!due)
		return 0;
	due->next_settling = now + SETTLING_SECONDS;
	return tables_settle(datapath, due, error);
}

static int let_go(struct datapath *datapath, struct error *error)
{
	const size_t backends = datapath->backend_count;
	uint32_t now;

	if (programs_clock(datapath, &now, error))
		return -1;
	if (batches_commit_leftovers(datapath, now, error))
		return -1;
	if (datapath->ramping && datapath_publish_eligibility(datapath, error))
		return -1;
	if (expire_previous_owners(datapath, now) &&
	    tables_publish(datapath, datapath->config, false, error))
		return -1;
	if (now - datapath->last_sweep >=
	    (has_removed_backends(datapath) ? SWEEP_SECONDS_WITH_REMOVED : SWEEP_SECONDS)) {
		datapath->last_sweep = now;
		if (sweep(datapath, error))
			return -1;
	}
	if (datapath->backend_count != backends &&
	    datapath_publish(datapath, datapath->config, error))
		return -1;
	return retired_delete_some(datapath, error) ?: settle_one(datapath, now, error);
}

enum { LOSS_READING_SECONDS = 10 };

/* Each is done though another keeps failing. The last failure is the one that is told. */
int datapath_collect_garbage(struct datapath *datapath, struct error *error)
{
	int result = routers_follow(datapath, error);

	result |= let_go(datapath, error);
	attach_read_losses(datapath, LOSS_READING_SECONDS);
	if (attach_choice_is_stale(datapath))
		result |= datapath_publish(datapath, datapath->config, error);
	result |= attach_restore_filters(datapath, error);
	batches_release(datapath);
	return result;
}
