// SPDX-License-Identifier: MIT
/*
 * Turns a survey into a problem for the planner, and its answer into words. A pinned client counts
 * where its new flows go, not where its old ones linger: else each round would move more clients
 * for a load that is already on its way.
 */
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/memory.h"
#include "cli/hot_keys.h"
#include "ring/relief.h"

enum {
	SAMPLES_FOR_A_BACKEND = 50, /* with fewer on average, chance would pass for overload */
	SAMPLES_FOR_A_KEY = 3,
	COOLING = 4, /* a client has cooled when its share has shrunk by this factor */
};

struct pool {
	struct rebalancing *rebalancing;
	const json_t *service;
	double load, weight;
	json_t *indexes; /* of the active backends, by name */
	json_t *pins;	 /* by their clients */
	const char **names, **addresses;
	struct relief_backend *backends;
	struct relief_key *keys;
	size_t backend_count, key_count;
};

static double load(const struct pool *pool, const json_t *entry)
{
	return load_of(entry, pool->rebalancing->measure);
}

/* NULL unless it is active. */
static struct relief_backend *backend_named(const struct pool *pool, const char *name)
{
	const json_t *index = json_object_get(pool->indexes, name);

	return index ? &pool->backends[json_integer_value(index)] : NULL;
}

static void take_backends(struct pool *pool)
{
	const json_t *backend;
	size_t i;

	json_array_foreach(json_object_get(pool->service, "backends"), i, backend) {
		const char *name = json_get_text(backend, "name");
		const double weight = json_get_real(backend, "weight");

		if (!json_get_flag(backend, "active"))
			continue;
		json_object_set_new(pool->indexes, name,
				    json_integer((json_int_t)pool->backend_count));
		pool->names[pool->backend_count] = name;
		pool->backends[pool->backend_count++] =
			(struct relief_backend){ weight, load(pool, backend) };
		pool->weight += weight;
	}
}

/* Takes the client's load off the backends. Returns the active one that had most, or NULL. */
static struct relief_backend *lift(struct pool *pool, const json_t *client)
{
	struct relief_backend *home = NULL;
	const json_t *part;
	size_t i;

	json_array_foreach(json_object_get(client, "backends"), i, part) {
		struct relief_backend *backend = backend_named(pool, json_get_text(part, "name"));

		if (backend)
			backend->fixed_load = MAX(backend->fixed_load - load(pool, part), 0);
		home = home ?: backend;
	}
	return home;
}

static void take_client(struct pool *pool, const json_t *client)
{
	const char *address = json_get_text(client, "address");
	const json_t *pin = json_object_get(
		pool->pins, json_get_text(json_object_get(client, "pin"), "clients"));
	const json_t *goes_to = json_object_get(pin, "goes_to");
	const bool movable = (!pin || json_object_get(pin, "rebalanced")) &&
			     json_get_number(client, "samples") >= SAMPLES_FOR_A_KEY &&
			     !json_object_get(pool->rebalancing->cool_rounds, address);

	if (!movable && !json_array_size(goes_to))
		return;

	const struct relief_backend *home = lift(pool, client);

	for (size_t i = 0; i < json_array_size(goes_to); i++) {
		struct relief_backend *backend =
			backend_named(pool, json_string_value(json_array_get(goes_to, i)));

		if (backend && !movable)
			backend->fixed_load +=
				load(pool, client) / (double)json_array_size(goes_to);
		home = backend;
	}
	if (movable && home) {
		pool->addresses[pool->key_count] = address;
		pool->keys[pool->key_count++] =
			(struct relief_key){ .load = load(pool, client),
					     .from = home - pool->backends };
	}
}

/* Counts another round for the clients of our pins that are cool, and returns those to unpin. */
static json_t *cooled(const struct pool *pool)
{
	struct rebalancing *rebalancing = pool->rebalancing;
	json_t *shares = json_object(), *rounds = json_object(), *dropped = json_array();
	const json_t *client, *pin;
	const char *address;
	size_t i;

	json_array_foreach(json_object_get(pool->service, "clients"), i, client)
		json_object_set_new(shares, json_get_text(client, "address"),
				    json_real(WHOLE_LOAD * load(pool, client) / pool->load));
	json_object_foreach(pool->pins, address, pin) {
		const json_int_t count = json_get_number(rebalancing->cool_rounds, address) + 1;

		if (COOLING * json_get_real(shares, address) >= json_get_real(pin, "rebalanced"))
			continue;
		json_object_set_new(rounds, address, json_integer(count));
		if (count >= rebalancing->rounds_to_cool)
			json_array_append_new(dropped, json_string(address));
	}
	json_decref(shares);
	json_decref(rebalancing->cool_rounds);
	rebalancing->cool_rounds = rounds;
	return dropped;
}

static json_t *moves_json(const struct pool *pool)
{
	json_t *moves = json_array();

	for (size_t i = 0; i < pool->key_count; i++) {
		const struct relief_key *key = &pool->keys[i];

		if (key->to != key->from)
			json_array_append_new(moves, json_pack("{ss ss ss sf}", "client",
							       pool->addresses[i], "from",
							       pool->names[key->from], "to",
							       pool->names[key->to], "share",
							       key->load / pool->load));
	}
	return moves;
}

/* What stands in the way of an even load, or NULL if nothing does. */
static json_t *obstacle(const struct pool *pool, const struct relief *relief)
{
	const char *service = json_get_text(pool->service, "name");
	const struct relief_key *heaviest = &pool->keys[0];
	const double level = pool->key_count ? heaviest->load / pool->load * pool->weight /
						       pool->backends[heaviest->to].weight
					     : 0;

	if (relief->peak_after > relief->best_peak * RELIEF_TRIGGER)
		return json_text("more moves would pass the limit of %d pins in a service",
				 MAX_SERVICE_PINS);
	if (relief->best_peak <= RELIEF_TRIGGER)
		return NULL;
	if (level > 1)
		return json_text(
			"%s alone is %.2f times the share of %s, and no move can split it; "
			"try `ringlb pin add %s %s --spread %d`",
			pool->addresses[0], level, pool->names[heaviest->to], service,
			pool->addresses[0],
			(int)MIN(2 * level + 1, MIN((double)pool->backend_count, MAX_SPREAD)));
	return json_text("the rest of the load is pinned, or in clients too large or too small to "
			 "even it out; see `ringlb top --clients %s`",
			 service);
}

static json_t *relieve(struct pool *pool)
{
	const json_t *client;
	size_t i;

	if (!pool->backend_count)
		return json_pack("{s[] ss}", "moves", "obstacle", "no backend is active");
	if (json_get_real(pool->service, "samples") <
	    (double)pool->backend_count * SAMPLES_FOR_A_BACKEND)
		return json_pack("{s[] ss}", "moves", "obstacle",
				 "there is too little traffic to judge by");
	json_array_foreach(json_object_get(pool->service, "clients"), i, client)
		take_client(pool, client);

	const struct relief relief = relief_plan(&(struct relief_problem){
		pool->backends, pool->backend_count, pool->keys, pool->key_count,
		MAX_SERVICE_PINS - json_object_size(pool->pins) });

	return json_pack("{sf sf sf so so*}", "peak_before", relief.peak_before, "peak_after",
			 relief.peak_after, "best_peak", relief.best_peak, "moves",
			 moves_json(pool), "obstacle", obstacle(pool, &relief));
}

json_t *rebalance_plan(struct rebalancing *rebalancing, const json_t *service, const json_t *pins)
{
	const size_t backends = json_array_size(json_object_get(service, "backends"));
	const size_t clients = json_array_size(json_object_get(service, "clients"));
	struct pool pool = {
		.rebalancing = rebalancing,
		.service = service,
		.load = load_of(service, rebalancing->measure),
		.indexes = json_object(),
		.pins = json_object(),
		.names = memory_zeroed(backends, sizeof(*pool.names)),
		.addresses = memory_zeroed(clients, sizeof(*pool.addresses)),
		.backends = memory_zeroed(backends, sizeof(*pool.backends)),
		.keys = memory_zeroed(clients, sizeof(*pool.keys)),
	};
	json_t *plan, *pin;
	size_t i;

	json_array_foreach(pins, i, pin)
		json_object_set(pool.pins, json_get_text(pin, "clients"), pin);
	take_backends(&pool);
	plan = json_pack("{ss ss sf sI so}", "service", json_get_text(service, "name"), "by",
			 rebalancing->measure, "per_second", pool.load, "samples",
			 json_get_number(service, "samples"), "dropped", cooled(&pool));
	json_object_update_new(plan, relieve(&pool));
	json_decref(pool.indexes);
	json_decref(pool.pins);
	free((void *)pool.names);
	free((void *)pool.addresses);
	free(pool.backends);
	free(pool.keys);
	return plan;
}
