// SPDX-License-Identifier: MIT
/*
 * The one place that decides which backends own slots, from the operator's word, the next hops and
 * the verdicts. Verdicts are kept in the pinned labels, so a restart finds them as they were.
 */
#include "datapath/eligibility.h"

#include <ctype.h>
#include <stdlib.h>

#include "base/log.h"
#include "base/memory.h"
#include "config/check.h"
#include "datapath/internal.h"
#include "ring/ring.h"

/* A service uses the backends of the best rank that it has. */
enum rank { RANK_PRIMARY, RANK_BACKUP, RANK_LAST_RESORT, RANK_UNUSED };

void datapath_expect_verdicts(struct datapath *datapath)
{
	datapath->expects_verdicts = true;
}

struct eligibility datapath_eligibility(const struct datapath *datapath,
					const struct service *service,
					const struct backend *backend)
{
	const uint16_t id = datapath_backend_id(datapath, service, backend);

	return (struct eligibility){ id, datapath->backends[id].health,
				     datapath->backends[id].resolving, service->mode };
}

bool datapath_next_removed(const struct datapath *datapath, const struct service *service,
			   size_t *cursor, struct backend *backend, struct eligibility *eligibility)
{
	const struct pool *pool = registry_pool(datapath, service);

	while (pool && *cursor < pool->backend_count) {
		const uint16_t id = pool->ids[(*cursor)++];
		const struct pool_backend *removed = &datapath->backends[id];
		const struct backend_entry *entry = &datapath->entries[id];

		if (removed->config)
			continue;
		*backend = (struct backend){
			.address = entry->address,
			.port = entry_nat_port(entry),
		};
		*eligibility = (struct eligibility){ id, removed->health, removed->resolving,
						     entry->mode };
		return true;
	}
	return false;
}

bool datapath_next_removed_service(const struct datapath *datapath, size_t *cursor,
				   struct service *service)
{
	while (*cursor < datapath->pool_count) {
		const struct pool *pool = &datapath->pools[(*cursor)++];

		if (pool->service)
			continue;
		service->address = pool->key.address;
		service->ports = pool->key.ports;
		service->protocol = pool->key.protocol;
		return true;
	}
	return false;
}

/* ASCII alone, because bpftool shows any other string as an array of numbers. */
static void store_health(struct pool_backend *backend, enum backend_health health,
			 const char *reason)
{
	backend->health = health;
	free(backend->new_reason);
	backend->new_reason = memory_string(reason);
	for (char *at = backend->new_reason; *at; at++)
		*at = isascii(*at) && isprint(*at) ? *at : '?';
}

void datapath_set_health(struct datapath *datapath, uint16_t id, enum backend_health health,
			 const char *reason)
{
	struct pool_backend *backend = &datapath->backends[id];
	const struct log_subject subject = { backend->label.service, backend->label.backend,
					     health == HEALTH_up ? "up" : "down" };

	if (health != HEALTH_up && health != HEALTH_down) {
		log_change((struct log_subject){ subject.service, subject.backend, "not_probed" },
			   "%s: backend %s is %s", subject.service, subject.backend, reason);
		health = backend->health;
	}
	if (health != backend->health)
		log_change(subject, "%s: backend %s is %s: %s", subject.service, subject.backend,
			   subject.event, reason);
	store_health(backend, health, reason);
}

static enum rank rank_for(const struct service *service, const struct backend *backend,
			  enum backend_health health, const char *problem)
{
	if (!service || !backend || !backend->weight || backend->drain || problem ||
	    health == HEALTH_pending)
		return RANK_UNUSED;
	if (health != HEALTH_down)
		return backend->backup ? RANK_BACKUP : RANK_PRIMARY;
	return service->when_all_down == ALL_DOWN_KEEP ? RANK_LAST_RESORT : RANK_UNUSED;
}

static enum rank rank_of(const struct pool *pool, const struct pool_backend *backend)
{
	return rank_for(pool->service, backend->config, backend->health, backend->problem);
}

/* Lists who would be on the ring of a service that is not published, if its newcomers pass. */
size_t eligibility_foresee(const struct datapath *datapath, const struct service *service,
			   struct ring_member *members, uint16_t *ids)
{
	const struct pool *pool = registry_pool(datapath, service);
	const bool checked = check_type_of(service) != CHECK_NONE;
	enum rank best = RANK_LAST_RESORT;
	size_t count = 0;

	for (size_t i = 0; i < service->backend_count; i++) {
		const struct backend *backend = &service->backends[i];
		const uint16_t id = registry_id(datapath, pool, service, backend);
		const struct pool_backend *known = &datapath->backends[id];
		const enum rank rank =
			rank_for(service, backend,
				 checked && known->config ? known->health : HEALTH_unchecked,
				 known->problem);

		if (rank > best)
			continue;
		if (rank < best)
			count = 0;
		best = rank;
		ids[count] = id;
		members[count++] =
			(struct ring_member){ backend->name, backend->weight,
					      service->slow_start ? known->steps_left : 0 };
	}
	return count;
}

static enum rank best_rank(struct datapath *datapath, const struct pool *pool)
{
	enum rank best = RANK_UNUSED;

	BACKENDS_FOREACH(backend, datapath, pool)
		if (rank_of(pool, backend) < best)
			best = rank_of(pool, backend);
	return best;
}

/*
 * A newcomer waits for its first probe only while others can serve. Otherwise a first start, or a
 * reload that replaces the pool, would refuse clients and then fill the ring one verdict at a time.
 */
static void admit_newcomers(struct datapath *datapath, const struct pool *pool)
{
	const bool checked =
		datapath->expects_verdicts && check_type_of(pool->service) != CHECK_NONE;

	BACKENDS_FOREACH(backend, datapath, pool) {
		const bool is_new =
			!*backend->label.address || backend->label.state == BACKEND_removed;

		if (backend->config && !checked && backend->health != HEALTH_unchecked)
			store_health(backend, HEALTH_unchecked, "");
		else if (backend->config && checked && is_new)
			store_health(backend, HEALTH_pending, "its first probe has yet to pass");
	}
	if (check_holds_newcomers(pool->service) && best_rank(datapath, pool) != RANK_UNUSED)
		return;
	BACKENDS_FOREACH(backend, datapath, pool)
		if (backend->health == HEALTH_pending)
			store_health(backend, HEALTH_unchecked, "");
}

static void follow_ramp(struct pool_backend *backend, uint32_t seconds, uint32_t now)
{
	const uint32_t elapsed = now - backend->joined_at;

	if (elapsed >= seconds)
		backend->joined_at = 0;
	backend->steps_left = backend->joined_at ? (RING_RAMP_STEPS - 1) -
							   (RING_RAMP_STEPS - 1) * elapsed / seconds
						 : 0;
}

static void place_backend(struct datapath *datapath, const struct pool *pool,
			  struct pool_backend *backend, enum rank best, uint32_t join_time)
{
	struct backend_entry *entry = &datapath->entries[backend - datapath->backends];
	const bool active = best != RANK_UNUSED && rank_of(pool, backend) == best;
	/* One that serves as a last resort is not down to packets, or its flows would churn. */
	const bool down = backend->health == HEALTH_down && !active;
	const uint8_t flags = (active ? BACKEND_IS_ACTIVE : 0) | (down ? BACKEND_IS_DOWN : 0) |
			      (backend->problem ? BACKEND_IS_UNREACHABLE : 0);
	const bool loses_flows = entry->protocol == PROTOCOL_UDP && (down || backend->problem);
	const uint16_t fast_service = loses_flows ? 0 : entry->service;

	if (!active || !(entry->flags & BACKEND_IS_ACTIVE))
		backend->joined_at = active ? join_time : 0;
	if (down) {
		backend->to_forget = backend->is_previous;
		backend->to_cut |= !(entry->flags & BACKEND_IS_DOWN) && pool->service &&
				   pool->service->on_down == ON_DOWN_CUT;
	}
	if (entry->flags != flags)
		__atomic_store_n(&entry->flags, flags, __ATOMIC_RELEASE);
	if (entry->fast_service != fast_service)
		__atomic_store_n(&entry->fast_service, fast_service, __ATOMIC_RELEASE);
}

static void note_all_down(struct datapath *datapath, struct pool *pool, enum rank best)
{
	bool all_down = false;

	BACKENDS_FOREACH(backend, datapath, pool)
		all_down |= best >= RANK_LAST_RESORT && backend->config &&
			    backend->health == HEALTH_down;
	if (all_down && !pool->all_down)
		log_change((struct log_subject){ pool->name, NULL, "all_down" },
			   "%s: no backend is up; %s", pool->name,
			   best == RANK_LAST_RESORT ? "using all that are not drained"
						    : "refusing new flows");
	if (pool->all_down && best < RANK_LAST_RESORT)
		log_change((struct log_subject){ pool->name, NULL, "serving" },
			   "%s: a backend is up again", pool->name);
	pool->all_down = all_down;
}

static void decide_pool(struct datapath *datapath, struct pool *pool, uint32_t now)
{
	uint32_t join_time = 0;
	enum rank best;

	if (pool->service)
		admit_newcomers(datapath, pool);
	best = best_rank(datapath, pool);
	/* A slow start needs others that are up to carry the load meanwhile. */
	BACKENDS_FOREACH(backend, datapath, pool)
		if (best < RANK_LAST_RESORT && backend->slots && rank_of(pool, backend) == best)
			join_time = now;
	BACKENDS_FOREACH(backend, datapath, pool) {
		place_backend(datapath, pool, backend, best, join_time);
		follow_ramp(backend, pool->service ? pool->service->slow_start : 0, now);
		datapath->ramping |= backend->joined_at != 0;
	}
	note_all_down(datapath, pool, best);
}

int eligibility_decide(struct datapath *datapath, struct error *error)
{
	uint32_t now;

	if (programs_clock(datapath, &now, error))
		return -1;
	datapath->ramping = false;
	for (size_t i = 0; i < datapath->pool_count; i++)
		decide_pool(datapath, &datapath->pools[i], now);
	return 0;
}
