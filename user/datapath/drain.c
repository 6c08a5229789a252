// SPDX-License-Identifier: MIT
/*
 * Finds out which idle connections of a draining backend are alive, by asking their clients.
 *
 * A live client's answer refreshes the record and goes on to the backend, which resets the
 * connection if it has forgotten it. A client that has forgotten it sends a reset itself. Silence
 * proves nothing, so such a flow is left to its idle timeout.
 */
#include "datapath/internal.h"

enum {
	ROUND_SECONDS = 4,
	/* How idle a flow must be to be asked: in the first two rounds, and later. */
	FIRST_IDLE_SECONDS = 2,
	IDLE_SECONDS = 2 * ROUND_SECONDS - 1,
	SILENT_ASKED_EVERY = 5, /* rounds; odd, so that both halves have their turn */
};

static bool is_leaving(const struct datapath *datapath, uint16_t id)
{
	const struct pool_backend *backend = &datapath->backends[id];

	return backend->used && (!backend->config || backend->config->drain) &&
	       datapath->entries[id].protocol == IPPROTO_TCP;
}

/*
 * A translating router that takes a question for invalid may answer with a reset of its own. So
 * the first reset is not believed, and a live client's answer to the next question undoes it.
 */
static bool has_doubtful_reset(enum flow_state state, const struct flow_details *details)
{
	return (state == STATE_RESET || state == STATE_ABORTED) &&
	       token_watched(details) < TOKEN_SECOND_OPINION;
}

/* It has been asked in each of the last PATIENCE_ROUNDS, and has not answered. */
static bool is_silent(const struct datapath *datapath, uint16_t id, int64_t age, uint32_t now)
{
	const struct asking *asking = &datapath->asking;

	return datapath->backends[id].drain_rounds >= PATIENCE_ROUNDS &&
	       age > now - asking->drains_began[asking->drains.number % PATIENCE_ROUNDS] +
			       IDLE_SECONDS;
}

bool drain_awaits(const struct datapath *datapath, uint64_t record,
		  const struct flow_details *details, uint32_t now)
{
	const enum flow_state state = record_state(record);
	const uint16_t id = record_backend(record);

	return datapath->asking.started && is_leaving(datapath, id) &&
	       (state_is_connected(state) || has_doubtful_reset(state, details)) &&
	       !is_silent(datapath, id, record_age(record, now), now);
}

/* Also forgets the rounds of those that have been resumed. */
static bool any_is_leaving(struct datapath *datapath)
{
	bool any = false;

	for (size_t i = 0; i < datapath->pool_count; i++)
		BACKENDS_FOREACH(backend, datapath, &datapath->pools[i]) {
			if (is_leaving(datapath, backend - datapath->backends))
				any = true;
			else
				backend->drain_rounds = 0;
		}
	return any;
}

static void begin_round(struct datapath *datapath)
{
	datapath->asking.drain_began = datapath->asking.now;
	for (size_t i = 0; i < datapath->pool_count; i++)
		BACKENDS_FOREACH(backend, datapath, &datapath->pools[i])
			backend->in_drain_round =
				is_leaving(datapath, backend - datapath->backends);
}

/*
 * In nat the backend can speak for a client that has let two questions pass. Only early in a drain,
 * or its answers would keep the flow of a client that is gone open for ever.
 */
static bool backend_may_speak(const struct datapath *datapath, const struct connection *connection)
{
	const uint32_t rounds = datapath->backends[connection->backend].drain_rounds;

	return datapath->entries[connection->backend].mode == MODE_NAT && rounds >= 2 &&
	       rounds <= PATIENCE_ROUNDS &&
	       connection->age >= FIRST_IDLE_SECONDS + 2 * ROUND_SECONDS;
}

static bool is_due(const struct datapath *datapath, const struct connection *connection)
{
	const struct asking *asking = &datapath->asking;

	if (is_silent(datapath, connection->backend, connection->age, asking->now))
		return connection->open && asking->drains.number % SILENT_ASKED_EVERY == 0;
	if (!state_is_connected(connection->state))
		return true;
	return connection->age >= (datapath->backends[connection->backend].drain_rounds < 2
					   ? FIRST_IDLE_SECONDS
					   : IDLE_SECONDS);
}

static void ask(struct datapath *datapath, const struct connection *connection)
{
	const bool doubtful = has_doubtful_reset(connection->state, &connection->details);
	uint32_t token = datapath->asking.drains.number % 2 ? TOKEN_OTHER_HALF : 0;

	if ((!doubtful && !state_is_connected(connection->state)) || !is_due(datapath, connection))
		return;
	/* A client's answer would go to another backend, and be reset there. */
	if (connection->lingering) {
		question_backend(datapath, connection, token);
		return;
	}
	/* A backend's answer draws the true reset from a client that has forgotten. */
	if (doubtful || backend_may_speak(datapath, connection))
		question_backend(datapath, connection, token);
	if (doubtful)
		token = (token_watched(&connection->details) ^ TOKEN_OTHER_HALF) |
			TOKEN_SECOND_OPINION;
	question_client(datapath, connection, token);
}

static void end_round(struct datapath *datapath)
{
	struct asking *asking = &datapath->asking;

	asking->drains_began[asking->drains.number % PATIENCE_ROUNDS] = asking->drain_began;
	for (size_t i = 0; i < datapath->pool_count; i++)
		BACKENDS_FOREACH(backend, datapath, &datapath->pools[i])
			backend->drain_rounds += backend->in_drain_round;
}

const struct round_kind drain_rounds = {
	.interval = ROUND_SECONDS,
	.is_wanted = any_is_leaving,
	.begin = begin_round,
	.concerns = is_leaving,
	.visit = ask,
	.end = end_round,
};
