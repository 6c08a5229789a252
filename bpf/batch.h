/* SPDX-License-Identifier: MIT */
/*
 * Commits in batches, so that the waits for many flows' records overlap.
 *
 * In a settled slot the ring alone gives a direct-return packet its backend. So a busy CPU sends
 * the packet at once, and leaves a note of it. A SYN, FIN or reset is never left for later, and the
 * order of the other packets does not matter, so a flow may change CPU.
 *
 * Notes that are left when traffic stops are committed, with their own time, by the CPU's next such
 * packet. Until a slot moves nothing depends on them, and the daemon has them committed before it
 * moves a slot or counts the flows.
 */
#ifndef RINGLB_BATCH_H
#define RINGLB_BATCH_H

#include "abi/batch.h"
#include "track.h"

MAP(batches, PERCPU_ARRAY, __u32, struct batch, 1, 0);

INLINE struct flow_key note_key(const struct note *note)
{
	return (struct flow_key){ note->hash, note->check };
}

/* True if the record needed no more than its time refreshed. */
INLINE bool note_refresh(const struct note *note, struct flow_record *record, __u32 now)
{
	const __u64 word = READ_ONCE(record->word);

	if (UNLIKELY(!record_is_steady(word, TABLE_REQUESTS, note->epoch_mask, now)))
		return false;
	table_refresh(record, word, now);
	return true;
}

/* Plans and commits the packet as if it came now, at `now`, in a slot that its backend owns. */
INLINE void note_commit(const struct note *note, struct plan *plan, __u32 now)
{
	const __u32 late = clock_now() - now;
	__s32 position;
	struct flow_record *record = table_find(TABLE_REQUESTS, note_key(note), &position);

	if (record && note_refresh(note, record, now))
		return;
	/* The flow may have gone on, on another CPU. */
	if (late && (late > RECORD_TIME_MASK / 2 ||
		     (record && record_age(READ_ONCE(record->word), now + late) < late)))
		return;

	const struct backend_entry *backend = backend_at(note->backend);

	if (!backend)
		return;
	plan->flow = (struct flow){ .client = note->client,
				    .server = backend->service_address,
				    .client_port = note->client_port,
				    .server_port = note->server_port,
				    .protocol = backend->protocol,
				    .ipv6 = !address_is_ipv4(&backend->service_address) };
	if (!plan->flow.ipv6)
		plan->flow.client = address_from_ipv4(note->client.words[3]);
	plan->service.id = backend->service;
	plan->service.flags = 0;
	plan->slot = (struct slot){ .owner = note->backend };
	plan->now = now;
	plan->batched = true;
	plan_segment(plan, 0, note->sequence, note->data_length);
	track(plan, false);
}

/* Takes the notes, unless the daemon or the batch's own CPU has just done so. */
VERIFIED_ONCE int batch_commit(struct batch *batch, struct plan *plan)
{
	if (!batch || !plan)
		return 0;

	const __u64 count = at_most(__sync_lock_test_and_set(&batch->count, 0), BATCH_NOTES);
	const __u32 now = batch->now;

	plan->unfinished_count = 0;
	/* Every record's first place is loaded before any is looked at. */
#pragma nounroll
	for (__u64 i = 0; i < BATCH_NOTES && i < count; i++) {
		const struct flow_record *home = table_home(TABLE_REQUESTS, batch->notes[i].hash);

		if (home)
			READ_ONCE(home->check);
	}
	/* That is enough for most. The other places of the rest are loaded in the same way. */
#pragma nounroll
	for (__u64 i = 0; i < BATCH_NOTES && i < count; i++) {
		const struct note *note = &batch->notes[i];
		struct flow_record *home = table_home(TABLE_REQUESTS, note->hash);

		if (UNLIKELY(!home || !record_is_of(home, TABLE_REQUESTS, note_key(note))))
			table_prefetch(TABLE_REQUESTS, note->hash);
		else if (LIKELY(note_refresh(note, home, now)))
			continue;
		plan->unfinished[plan->unfinished_count++ % BATCH_NOTES] = i;
	}
#pragma nounroll
	for (__u64 i = 0; i < BATCH_NOTES && i < plan->unfinished_count; i++)
		note_commit(&batch->notes[plan->unfinished[i] % BATCH_NOTES], plan, now);
	return 0;
}

/*
 * Commits this CPU's notes, and returns whether it is busy enough to take more. The batch is opened
 * before the lock is read, and the daemon locks before it closes, so one of the two sees the other.
 */
INLINE bool batch_turn(struct batch *batch)
{
	const __u64 tick = clock_tick();

	if (batch->tick != tick) {
		batch->tick = tick;
		batch->packets = 0;
	}
	if (READ_ONCE(batch->lock) == BATCH_SEALED)
		__sync_val_compare_and_swap(&batch->lock, BATCH_SEALED, BATCH_FREE);
	if (READ_ONCE(batch->count))
		batch_commit(batch, array_at(&plans, PLAN_OF_PACKET));
	if (++batch->packets <= settings.busy_packets)
		return false;
	__sync_lock_test_and_set(&batch->open_in, tick);
	if (READ_ONCE(batch->lock) != BATCH_FREE) {
		WRITE_ONCE(batch->open_in, 0);
		return false;
	}
	batch->now = clock_now();
	return true;
}

/* This CPU's batch if it has room for a note, and else NULL. */
INLINE struct batch *batch_open(void)
{
	struct batch *batch = array_at(&batches, 0);

	if (UNLIKELY(!batch))
		return NULL;
	if (LIKELY(READ_ONCE(batch->open_in) == clock_tick() && batch->count < BATCH_NOTES))
		return batch;
	return batch_turn(batch) ? batch : NULL;
}

/* The note counts only once batch_add() has given it a backend. */
INLINE void batch_prepare(struct batch *batch, const struct service_entry *service,
			  const struct flow *flow, const struct packet *packet)
{
	struct note *note = &batch->notes[batch->count % BATCH_NOTES];
	const struct flow_key key = flow_key(flow);

	note->hash = key.hash;
	note->check = key.check;
	note->epoch_mask = service->epoch_mask;
	note->client_port = flow->client_port;
	note->server_port = flow->server_port;
	note->sequence = packet->sequence;
	note->data_length = packet->data_length;
	if (flow->ipv6)
		note->client = flow->client;
	else
		note->client.words[3] = flow->client.words[3];
}

INLINE void batch_add(struct batch *batch, __u32 backend)
{
	batch->notes[batch->count++ % BATCH_NOTES].backend = backend;
}

/* The daemon's side, for any CPU's batch. True if that has a note, or may be adding one. */
INLINE bool batch_lock(struct batch *batch, enum batch_lock lock)
{
	if (lock == BATCH_SEALED && !READ_ONCE(batch->count))
		return false;
	__sync_lock_test_and_set(&batch->lock, lock);
	return __sync_lock_test_and_set(&batch->open_in, 0) || READ_ONCE(batch->count);
}

/* Once the packets under way at batch_lock() are done. Its CPU may have seen to a sealed batch. */
INLINE void batch_commit_locked(struct batch *batch, struct plan *plan)
{
	if (__sync_val_compare_and_swap(&batch->lock, BATCH_SEALED, BATCH_HELD) != BATCH_FREE)
		batch_commit(batch, plan);
}

#endif
