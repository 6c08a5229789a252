// SPDX-License-Identifier: MIT
/* Walks the flow table in place, while packets go on changing it. */
#include "datapath/view.h"
#include "datapath/walk.h"

static bool lingers(const struct datapath *datapath, __u64 record)
{
	return state_lingers(record_state(record)) &&
	       datapath->entries[record_backend(record)].mode == MODE_NAT;
}

/* Whether some packet would still find the record. */
static bool view_honours(const struct datapath *datapath, const struct view *view, __u64 record)
{
	return record_is_remembered(record, view->now, view->lifetimes) ||
	       lingers(datapath, record);
}

INLINE __u64 view_word_if_open(const struct datapath *datapath, const struct view *view,
			       size_t position)
{
	const __u64 word = view_word(view, TABLE_REQUESTS, position);

	if (!word || view_is_direct(view, position))
		return 0;
	if (record_is_open(word, view->now, view->lifetimes))
		return word;
	return view_honours(datapath, view, word) && drain_awaits(datapath, word, view->now) ? word
											     : 0;
}

/* What a drain has to say besides its count. */
static void count_for_drain(const struct datapath *datapath, const struct view *view, __u64 record,
			    struct flow_census *census)
{
	const uint16_t id = record_backend(record);
	const struct backend_entry *entry = &datapath->entries[id];
	const __s64 age = record_age(record, view->now);

	if (record_state(record) == STATE_CLOSING)
		census->half_closed[id] += record_is_remembered(record, view->now, view->lifetimes);
	else if (entry->protocol == IPPROTO_UDP &&
		 record_is_open(record, view->now, view->lifetimes))
		census->sending[id] +=
			age <= FRESH_SECONDS || age < view->now - entry->lost_slots_at;
}

static void count_mapping(const struct view *view, __u64 record, struct flow_census *census)
{
	const uint16_t id = record_backend(record);
	const bool holds_port = state_is_connected(record_state(record))
					? record_is_remembered(record, view->now, view->lifetimes)
					: record_is_open(record, view->now, view->lifetimes);

	if (holds_port && !census->mapped[id]++)
		census->mapping_backends[census->mapping_backend_count++] = id;
}

int flows_count(struct datapath *datapath, struct flow_census *census, struct error *error)
{
	struct view view;

	if (view_open(datapath, &view, error))
		return -1;
	for (size_t i = 0; i < view.positions; i++) {
		const __u64 word = view_word(&view, TABLE_REQUESTS, i);

		if (!word)
			continue;
		if (!datapath->backends[record_backend(word)].slots)
			count_for_drain(datapath, &view, word, census);
		if (mapping_source(view_mapping(&view, i)))
			count_mapping(&view, word, census);

		const __u64 record = view_word_if_open(datapath, &view, i);

		if (!record)
			continue;
		census->open[record_backend(record)]++;
		census->open[view_second_chance(&view, TABLE_REQUESTS, i)]++;
		census->total++;
		census->unconfirmed += record_is_open(record, view.now, view.lifetimes) &&
				       !record_is_live(record, view.now, view.lifetimes);
	}
	return view_close(&view);
}

uint32_t datapath_flow_positions(const struct datapath *datapath)
{
	return datapath->programs->rodata->constants.buckets * BUCKET_RECORDS;
}

int datapath_walk_flows(struct datapath *datapath, uint32_t first, uint32_t count,
			void (*visit)(void *context, const struct open_flow *flow), void *context,
			struct error *error)
{
	const size_t end = (size_t)first + count;
	struct view view;

	if ((!first && batches_commit(datapath, error)) ||
	    view_open_part(datapath, &view, first, end, error))
		return -1;
	for (size_t i = first; i < end; i++) {
		const __u64 record = view_word_if_open(datapath, &view, i);

		if (!record)
			continue;

		const __s64 age = record_age(record, view.now);
		const struct flow sent = view_flow(&view, i, record);
		const struct open_flow flow = {
			.flow = sent,
			.seen = snat_flow_as_seen(datapath, &sent, record_backend(record),
						  view_mapping(&view, i)),
			.mapped = view_mapping(&view, i),
			.state = record_state(record),
			.idle_seconds = age > 0 ? age : 0,
			.backend = record_backend(record),
			.second_chance = view_second_chance(&view, TABLE_REQUESTS, i),
		};

		visit(context, &flow);
	}
	return view_close(&view);
}

static struct connection view_connection(const struct datapath *datapath, const struct view *view,
					 size_t position, __u64 record)
{
	struct connection connection = {
		.details = *view_details(view, position),
		.state = record_state(record),
		.backend = record_backend(record),
		.age = record_age(record, view->now),
		.open = record_is_open(record, view->now, view->lifetimes),
		.lingering = !record_is_remembered(record, view->now, view->lifetimes),
		.record = view_record(view, TABLE_REQUESTS, position),
		.stored = view_details(view, position),
		.word = record,
	};

	connection.flow = view_flow(view, position, record);
	connection.seen = snat_flow_as_seen(datapath, &connection.flow, connection.backend,
					    view_mapping(view, position));
	return connection;
}

int flows_visit(struct datapath *datapath, const struct round_kind *kind, uint32_t first,
		uint32_t count, uint32_t most_sent, struct error *error)
{
	struct view view;
	uint32_t i;

	if (view_open_part(datapath, &view, first, first + count, error))
		return -1;
	for (i = first; i < first + count && datapath->asking.sent < most_sent; i++) {
		const __u64 record = view_word(&view, TABLE_REQUESTS, i);

		if (!record || !kind->concerns(datapath, record_backend(record)) ||
		    !view_honours(datapath, &view, record) || view_is_direct(&view, i))
			continue;

		const struct connection connection = view_connection(datapath, &view, i, record);

		/* Else the details may be those of a flow that has just taken the place. */
		if (!((view_word(&view, TABLE_REQUESTS, i) ^ record) >> RECORD_BACKEND_SHIFT))
			kind->visit(datapath, &connection);
	}
	view_close(&view);
	return (int)(i - first);
}

/* What a record that is no longer honoured becomes. One that lingers is kept past every timeout. */
static __u64 swept(const struct datapath *datapath, __u64 record, uint32_t now)
{
	const uint16_t id = record_backend(record);

	if (!lingers(datapath, record) ||
	    (!datapath->backends[id].config && !drain_awaits(datapath, record, now)))
		return 0;
	return record_make(record, record_state(record), id, now - MAX_TIMEOUT_SECONDS - 1);
}

static void sweep_record(const struct datapath *datapath, const struct view *view,
			 enum flow_table table, size_t position, struct flow_names *named)
{
	const __u64 record = view_word(view, table, position);

	if (!record)
		return;

	const bool binds_to_removed =
		table == TABLE_CLIENTS && !datapath->backends[record_backend(record)].config;
	const bool honoured =
		!binds_to_removed && record_is_remembered(record, view->now, view->lifetimes);
	const __u64 next = honoured ? record : swept(datapath, record, view->now);

	if (next == record || !view_replace(view, table, position, record, next) || next) {
		named->backends[record_backend(record)] = true;
		named->backends[view_second_chance(view, table, position)] = true;
		if (table == TABLE_REQUESTS)
			named->sources[mapping_source(view_mapping(view, position))] = true;
	}
}

/*
 * Clears the records that are no longer honoured, before their time wraps round and they look new,
 * and notes the backends that the others name.
 */
int flows_sweep(struct datapath *datapath, struct flow_names *named, struct error *error)
{
	struct view view;

	if (view_open(datapath, &view, error))
		return -1;
	for (enum flow_table table = TABLE_REQUESTS; table <= TABLE_CLIENTS; table++)
		for (size_t i = 0; i < view.positions; i++)
			sweep_record(datapath, &view, table, i, named);
	return view_close(&view);
}

static uint32_t token_of_cut(const struct view *view, __u64 record)
{
	/* Most of those that only linger are dead, and must not delay the others either. */
	if (!record_is_remembered(record, view->now, view->lifetimes))
		return TOKEN_WAS_HALF_CLOSED;
	if (state_is_connected(record_state(record)))
		return TOKEN_WAS_OPEN;
	if (record_state(record) != STATE_CLOSING)
		return TOKEN_WAS_NO_CONNECTION;
	return record_is_open(record, view->now, view->lifetimes) ? TOKEN_WAS_OPEN
								  : TOKEN_WAS_HALF_CLOSED;
}

/*
 * The record stays, so that a client is sent a reset and a nat reply does not leak out. A
 * connection that may be on either of two backends is left to the one that is not cut. False on a
 * lost race.
 */
static bool cut_record(const struct datapath *datapath, const struct view *view,
		       enum flow_table table, size_t position, const bool *doomed)
{
	const __u64 record = view_word(view, table, position);

	if (!record || record_state(record) == STATE_CUT || !view_honours(datapath, view, record))
		return true;

	const uint32_t link = view_record(view, table, position)->extra;

	if (table == TABLE_REQUESTS ? view_is_direct(view, position)
				    : is_link(link) && link_position(link) < view->positions &&
					      view_is_direct(view, link_position(link)))
		return true;

	const uint16_t first = record_backend(record);
	const uint16_t second = view_second_chance(view, table, position);
	const __u64 next =
		second && !doomed[second]
			? record_make(record, record_state(record), second, (__u32)record)
			: record_make(record, STATE_CUT, first, view->now);

	if (doomed[first] && !view_replace(view, table, position, record, next))
		return false;
	if (doomed[first] && table == TABLE_REQUESTS && record_state(next) == STATE_CUT) {
		struct flow_details *details = view_details(view, position);

		details->watched_sequence = token_sequence(details, token_of_cut(view, record));
	}
	if (second && (doomed[first] || doomed[second]))
		view_record(view, table, position)->second_chance = 0;
	return true;
}

int flows_cut(struct datapath *datapath, const bool doomed[BACKEND_IDS], struct error *error)
{
	struct view view;

	if (view_open(datapath, &view, error))
		return -1;
	for (enum flow_table table = TABLE_REQUESTS; table <= TABLE_REPLIES; table++)
		for (size_t i = 0; i < view.positions;)
			i += cut_record(datapath, &view, table, i, doomed);
	return view_close(&view);
}

/* Marks each slot of the pool's table that has a record which is cut, or of another backend. */
int flows_mark_contested(struct datapath *datapath, const struct pool *pool,
			 struct ring_table *table, struct error *error)
{
	const struct hash_key *key = &datapath->programs->bss->settings.ring_key;
	struct view view;

	if (view_open(datapath, &view, error))
		return -1;
	for (size_t i = 0; i < view.positions; i++) {
		const __u64 record = view_word(&view, TABLE_REQUESTS, i);
		const struct backend_entry *entry = &datapath->entries[record_backend(record)];

		/* By address and not by id: the records of a service that this one replaced count
		 * too. */
		if (!record || !address_equal(&entry->service_address, &pool->key.address) ||
		    entry->protocol != pool->key.protocol ||
		    !record_is_remembered(record, view.now, view.lifetimes))
			continue;

		const struct flow flow = view_flow(&view, i, record);
		const uint16_t port = ntohs(flow.server_port);
		struct ring_slot *slot = &table->slots[flow_slot(key, &flow, table->by_client)];

		if (port >= pool->key.ports.first && port <= pool->key.ports.last &&
		    (slot->owner != record_backend(record) || record_state(record) == STATE_CUT))
			slot->contested = true;
	}
	return view_close(&view);
}
