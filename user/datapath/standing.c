// SPDX-License-Identifier: MIT
/*
 * The one place that decides which backends own slots, from the operator's word, the next hops and
 * the verdicts. Verdicts are kept in the pinned labels, so a restart finds them as they were.
 */
#include "datapath/standing.h"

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

struct standing datapath_standing(const struct datapath *datapath, const struct service *service,
				  const struct backend *backend)
{
	const uint16_t id = datapath_backend_id(datapath, service, backend);

	return (struct standing){ id, datapath->members[id].health,
				  datapath->members[id].resolving };
}

bool datapath_next_leaver(const struct datapath *datapath, const struct service *service,
			  size_t *cursor, struct backend *backend, struct standing *standing)
{
	const struct pool *pool = registry_pool(datapath, service);

	while (pool && *cursor < pool->member_count) {
		const uint16_t id = pool->members[(*cursor)++];
		const struct member *member = &datapath->members[id];
		const struct target *target = &datapath->targets[id];

		if (member->backend || target->mode != service->mode)
			continue;
		*backend = (struct backend){
			.address = target->address,
			.port = target_nat_port(target),
		};
		*standing = (struct standing){ id, member->health, member->resolving };
		return true;
	}
	return false;
}

/* ASCII alone, because bpftool shows any other string as an array of numbers. */
static void store_health(struct member *member, enum backend_health health, const char *reason)
{
	member->health = health;
	free(member->new_reason);
	member->new_reason = memory_string(reason);
	for (char *at = member->new_reason; *at; at++)
		*at = isascii(*at) && isprint(*at) ? *at : '?';
}

void datapath_set_health(struct datapath *datapath, uint16_t id, enum backend_health health,
			 const char *reason)
{
	struct member *member = &datapath->members[id];
	const struct log_subject subject = { member->label.service, member->label.backend,
					     health == HEALTH_up ? "up" : "down" };

	if (health != HEALTH_up && health != HEALTH_down) {
		log_change((struct log_subject){ subject.service, subject.backend, "not_probed" },
			   "%s: backend %s is %s", subject.service, subject.backend, reason);
		health = member->health;
	}
	if (health != member->health)
		log_change(subject, "%s: backend %s is %s: %s", subject.service, subject.backend,
			   subject.event, reason);
	store_health(member, health, reason);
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

static enum rank rank_of(const struct pool *pool, const struct member *member)
{
	return rank_for(pool->service, member->backend, member->health, member->problem);
}

/* Lists who would be on the ring of a service that is not published, if its newcomers pass. */
size_t standing_foresee(const struct datapath *datapath, const struct service *service,
			struct ring_member *members, uint16_t *ids)
{
	const struct pool *pool = registry_pool(datapath, service);
	const bool checked = check_type_of(service) != CHECK_NONE;
	enum rank best = RANK_LAST_RESORT;
	size_t count = 0;

	for (size_t i = 0; i < service->backend_count; i++) {
		const struct backend *backend = &service->backends[i];
		const uint16_t id = registry_member(datapath, pool, service, backend);
		const struct member *member = &datapath->members[id];
		const enum rank rank =
			rank_for(service, backend,
				 checked && member->backend ? member->health : HEALTH_unchecked,
				 member->problem);

		if (rank > best)
			continue;
		if (rank < best)
			count = 0;
		best = rank;
		ids[count] = id;
		members[count++] =
			(struct ring_member){ backend->name, backend->weight,
					      service->slow_start ? member->steps_left : 0 };
	}
	return count;
}

static enum rank best_rank(struct datapath *datapath, const struct pool *pool)
{
	enum rank best = RANK_UNUSED;

	MEMBERS_FOREACH(member, datapath, pool)
		if (rank_of(pool, member) < best)
			best = rank_of(pool, member);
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

	MEMBERS_FOREACH(member, datapath, pool) {
		const bool is_new =
			!*member->label.address || member->label.state == BACKEND_removed;

		if (member->backend && !checked && member->health != HEALTH_unchecked)
			store_health(member, HEALTH_unchecked, "");
		else if (member->backend && checked && is_new)
			store_health(member, HEALTH_pending, "its first probe has yet to pass");
	}
	if (best_rank(datapath, pool) != RANK_UNUSED)
		return;
	MEMBERS_FOREACH(member, datapath, pool)
		if (member->health == HEALTH_pending)
			store_health(member, HEALTH_unchecked, "");
}

static void follow_ramp(struct member *member, uint32_t seconds, uint32_t now)
{
	const uint32_t elapsed = now - member->joined_at;

	if (elapsed >= seconds)
		member->joined_at = 0;
	member->steps_left = member->joined_at ? (RING_RAMP_STEPS - 1) -
							 (RING_RAMP_STEPS - 1) * elapsed / seconds
					       : 0;
}

static void place_member(struct datapath *datapath, const struct pool *pool, struct member *member,
			 enum rank best, uint32_t join_time)
{
	struct target *target = &datapath->targets[member - datapath->members];
	const bool active = best != RANK_UNUSED && rank_of(pool, member) == best;
	/* One that serves as a last resort is not down to packets, or its flows would churn. */
	const bool down = member->health == HEALTH_down && !active;
	const uint8_t flags = (active ? TARGET_ACTIVE : 0) | (down ? TARGET_DOWN : 0) |
			      (member->problem ? TARGET_UNREACHABLE : 0);
	const uint16_t express = down && target->protocol == PROTOCOL_UDP ? 0 : target->service;

	if (!active || !(target->flags & TARGET_ACTIVE))
		member->joined_at = active ? join_time : 0;
	if (down) {
		member->to_forget = member->is_previous;
		member->to_cut |= !(target->flags & TARGET_DOWN) && pool->service &&
				  pool->service->on_down == ON_DOWN_CUT;
	}
	if (target->flags != flags)
		__atomic_store_n(&target->flags, flags, __ATOMIC_RELEASE);
	if (target->express_service != express)
		__atomic_store_n(&target->express_service, express, __ATOMIC_RELEASE);
}

static void note_all_down(struct datapath *datapath, struct pool *pool, enum rank best)
{
	bool all_down = false;

	MEMBERS_FOREACH(member, datapath, pool)
		all_down |= best >= RANK_LAST_RESORT && member->backend &&
			    member->health == HEALTH_down;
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
	MEMBERS_FOREACH(member, datapath, pool)
		if (best < RANK_LAST_RESORT && member->slots && rank_of(pool, member) == best)
			join_time = now;
	MEMBERS_FOREACH(member, datapath, pool) {
		place_member(datapath, pool, member, best, join_time);
		follow_ramp(member, pool->service ? pool->service->slow_start : 0, now);
		datapath->ramping |= member->joined_at != 0;
	}
	note_all_down(datapath, pool, best);
}

int standing_decide(struct datapath *datapath, struct error *error)
{
	uint32_t now;

	if (programs_clock(datapath, &now, error))
		return -1;
	datapath->ramping = false;
	for (size_t i = 0; i < datapath->pool_count; i++)
		decide_pool(datapath, &datapath->pools[i], now);
	return 0;
}
