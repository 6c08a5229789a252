// SPDX-License-Identifier: MIT
/*
 * Finds out which idle connections of a draining backend are alive, by asking their clients.
 *
 * A live client's answer refreshes the record and goes on to the backend, which resets the
 * connection if it has forgotten it. Silence proves nothing, so such a flow is left to its idle
 * timeout. Nor does a reset, which a translating router sends if it takes the question for invalid.
 * The data path only notes it, and the backend is asked: its answer has the true numbers, and draws
 * a true reset from a client that has forgotten.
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

/* It has been asked in each of the last PATIENCE_ROUNDS, and has not answered. */
static bool is_silent(const struct datapath *datapath, uint16_t id, int64_t age, uint32_t now)
{
	const struct asking *asking = &datapath->asking;

	return datapath->backends[id].drain_rounds >= PATIENCE_ROUNDS &&
	       age > now - asking->drains_began[asking->drains.number % PATIENCE_ROUNDS] +
			       IDLE_SECONDS;
}

bool drain_awaits(const struct datapath *datapath, uint64_t record, uint32_t now)
{
	const uint16_t id = record_backend(record);

	return datapath->asking.started && is_leaving(datapath, id) &&
	       state_is_connected(record_state(record)) &&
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

static bool has_let_questions_pass(const struct datapath *datapath,
				   const struct connection *connection)
{
	return datapath->backends[connection->backend].drain_rounds >= 2 &&
	       connection->age >= FIRST_IDLE_SECONDS + 2 * ROUND_SECONDS;
}

/*
 * In nat the backend can speak for such a client. Only early in a drain, or its answers would keep
 * the flow of a client that is gone open for ever.
 */
static bool backend_may_speak(const struct datapath *datapath, const struct connection *connection)
{
	return datapath->entries[connection->backend].mode == MODE_NAT &&
	       datapath->backends[connection->backend].drain_rounds <= PATIENCE_ROUNDS &&
	       has_let_questions_pass(datapath, connection);
}

static bool is_due(const struct datapath *datapath, const struct connection *connection)
{
	const struct asking *asking = &datapath->asking;

	if (is_silent(datapath, connection->backend, connection->age, asking->now))
		return connection->open && asking->drains.number % SILENT_ASKED_EVERY == 0;
	return connection->age >= (datapath->backends[connection->backend].drain_rounds < 2
					   ? FIRST_IDLE_SECONDS
					   : IDLE_SECONDS);
}

/*
 * A direct-return backend that has forgotten too cannot be heard. So when the client has reset the
 * second opinion as well, the flow counts as past its idle timeout. Its record stays, and any
 * packet opens it again.
 */
static void give_up(const struct datapath *datapath, const struct connection *connection)
{
	const struct lifetime *lifetime =
		record_lifetime(connection->word, &datapath->programs->bss->settings.lifetimes);

	if (connection->open && connection->age >= IDLE_SECONDS &&
	    datapath->entries[connection->backend].mode != MODE_NAT)
		__sync_val_compare_and_swap(
			&connection->record->word, connection->word,
			record_make(connection->word, connection->state, connection->backend,
				    datapath->asking.now - lifetime->open_for - 1));
}

static void follow_up_reset(struct datapath *datapath, const struct connection *connection,
			    uint32_t token)
{
	const struct flow_details *details = &connection->details;

	__sync_val_compare_and_swap(&connection->stored->watched_sequence,
				    details->watched_sequence,
				    token_sequence(details, TOKEN_UNKNOWN));
	question_backend(datapath, connection, token);
	if (token_watched(details) & TOKEN_SECOND_OPINION)
		give_up(datapath, connection);
	else if (!connection->lingering)
		question_client(datapath, connection, token | TOKEN_SECOND_OPINION);
}

static void ask(struct datapath *datapath, const struct connection *connection)
{
	const uint32_t token = datapath->asking.drains.number % 2 ? TOKEN_OTHER_HALF : 0;

	if (!state_is_connected(connection->state))
		return;
	if (token_watched(&connection->details) < TOKEN_WAS_OPEN) {
		follow_up_reset(datapath, connection, token);
	} else if (is_due(datapath, connection)) {
		if (connection->lingering || backend_may_speak(datapath, connection))
			question_backend(datapath, connection, token);
		/* Its answer would go to another backend, and be reset there. */
		if (!connection->lingering)
			question_client(datapath, connection,
					has_let_questions_pass(datapath, connection)
						? token | TOKEN_SECOND_OPINION
						: token);
	}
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
