// SPDX-License-Identifier: MIT
/*
 * Ends the flows of backends: by the operator's word, or as they go down under `on-down: cut`.
 *
 * The data path answers a packet of a cut flow with a reset, so both ends are asked a question that
 * makes them send one. One answer is enough, as its sequence number serves to reset the other end.
 * In direct return a backend's answer goes past us to the client, and if that has let go already,
 * its reset is forwarded.
 */
#include <stdlib.h>

#include "base/memory.h"
#include "datapath/internal.h"
#include "datapath/walk.h"

/* Linux answers one question in 500 ms. Every second one may be lost to a firewall. */
enum { CUT_ROUNDS = 5, CUT_ROUND_MS = 600 };
/* In direct return every finished connection looks half closed. They must not delay the others. */
enum { MOST_HALF_CLOSED = 10000 };

static bool is_being_reset(const struct datapath *datapath, uint16_t id)
{
	return datapath->backends[id].cut_rounds_left &&
	       datapath->entries[id].protocol == IPPROTO_TCP;
}

static bool any_is_being_reset(struct datapath *datapath)
{
	for (size_t i = 0; i < datapath->pool_count; i++)
		for (size_t j = 0; j < datapath->pools[i].backend_count; j++)
			if (is_being_reset(datapath, datapath->pools[i].ids[j]))
				return true;
	return false;
}

static void begin_round(struct datapath *datapath)
{
	datapath->asking.half_closed_asked = 0;
}

static void reset_ends(struct datapath *datapath, const struct connection *connection)
{
	const uint32_t watched = token_watched(&connection->details);
	const uint32_t token = datapath->asking.cuts.number % 2 ? TOKEN_OTHER_HALF : 0;

	if (connection->state != STATE_CUT || watched == TOKEN_WAS_NO_CONNECTION ||
	    (watched == TOKEN_WAS_HALF_CLOSED &&
	     ++datapath->asking.half_closed_asked > MOST_HALF_CLOSED))
		return;
	if (watched >= TOKEN_COUNT)
		question_reset(datapath, connection, connection->details.watched_sequence);
	question_client(datapath, connection, token);
	question_backend(datapath, connection, token);
}

static void end_round(struct datapath *datapath)
{
	for (size_t i = 0; i < datapath->pool_count; i++)
		BACKENDS_FOREACH(backend, datapath, &datapath->pools[i])
			backend->cut_rounds_left -= backend->cut_rounds_left > 0;
}

const struct round_kind cut_rounds = {
	.interval = CUT_ROUND_MS / 1000.0,
	.is_wanted = any_is_being_reset,
	.begin = begin_round,
	.concerns = is_being_reset,
	.visit = reset_ends,
	.end = end_round,
};

/* The daemon before this one may have died in the middle of a cut. */
void cut_resume(struct datapath *datapath)
{
	for (size_t i = 0; i < datapath->pool_count; i++)
		BACKENDS_FOREACH(backend, datapath, &datapath->pools[i])
			backend->cut_rounds_left = CUT_ROUNDS;
}

int datapath_cut(struct datapath *datapath, const uint16_t *ids, size_t count, struct error *error)
{
	bool *doomed = memory_zeroed(BACKEND_IDS, sizeof(*doomed));

	for (size_t i = 0; i < count; i++) {
		struct pool_backend *backend = &datapath->backends[ids[i]];

		doomed[ids[i]] = true;
		backend->to_forget = backend->is_previous;
		backend->cut_rounds_left = CUT_ROUNDS;
	}
	/* A round that is under way goes on until it has seen every position from now. */
	if (datapath->asking.cuts.positions_left)
		datapath->asking.cuts.positions_left = datapath_flow_positions(datapath);

	/* First the tables, so that no packet can make a new record behind the walk. */
	const bool failed = tables_publish(datapath, datapath->config, false, error) ||
			    flows_cut(datapath, doomed, error);

	for (size_t i = 0; i < count && !failed; i++) {
		datapath->entries[ids[i]].unrecorded_at[UNRECORDED_FLOW] = 0;
		datapath->entries[ids[i]].unrecorded_at[UNRECORDED_SYN] = 0;
	}
	batches_release(datapath);
	free(doomed);
	return failed ? -1 : 0;
}

/* For after the tables, when no new flow can reach these backends. */
int cut_fallen(struct datapath *datapath, struct error *error)
{
	uint16_t *ids = NULL;
	size_t count = 0;
	int result;

	for (size_t i = 0; i < datapath->pool_count; i++)
		BACKENDS_FOREACH(backend, datapath, &datapath->pools[i]) {
			const uint16_t id = backend - datapath->backends;

			backend->to_cut &= (datapath->entries[id].flags & BACKEND_IS_DOWN) != 0;
			if (backend->to_cut)
				*ARRAY_APPEND(ids, count) = id;
		}
	result = count ? datapath_cut(datapath, ids, count, error) : 0;
	for (size_t i = 0; i < count && !result; i++)
		datapath->backends[ids[i]].to_cut = false;
	free(ids);
	return result;
}
