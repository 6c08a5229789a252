/* SPDX-License-Identifier: MIT */
/*
 * Commits in batches, so that the waits for many flows' records overlap.
 *
 * In a settled slot the ring alone gives a direct-return packet its backend. So a busy service
 * sends the packet at once, and leaves a note of it. A SYN, FIN or reset is never left for later.
 * Sequence numbers tell whether a note came before a FIN, but not before a reset, so that commits
 * the batch first. So does a FIN in a SYN flood, when a note may be all there is of its flow.
 *
 * Notes that are left when traffic stops keep their own time, and are committed with the CPU's next
 * batch or by the daemon. Until a slot moves nothing depends on them, and the daemon has them
 * committed before it moves a slot or counts the flows.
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
INLINE bool note_refresh(const struct note *note, struct hit hit, __u32 now)
{
	if (UNLIKELY(!record_is_steady(hit.word, TABLE_REQUESTS, note->epoch_mask, now)))
		return false;
	if (table_refresh(hit, now))
		count_active_flow(note->service, now);
	return true;
}

/*
 * Commits the packet as of the time that it came, if its record only goes on to its next state.
 * False leaves it to note_track().
 */
VERIFIED_ONCE int note_commit(const struct note *note, struct plan *plan, __u32 now)
{
	if (!note || !plan)
		return true;

	const __u32 late = clock_now() - now;
	const struct hit hit = table_find(TABLE_REQUESTS, note_key(note));

	if (hit.record && note_refresh(note, hit, now))
		return true;
	/* The flow may have gone on, on another CPU. */
	if (late && (late > RECORD_TIME_MASK / 2 ||
		     (hit.record && record_age(hit.word, now + late) < late)))
		return true;
	plan_segment(plan, TCP_ACK, note->sequence, note->data_length);
	return hit.record && record_backend(hit.word) == note->backend &&
	       commit_next_state(hit, &plan->packet, true, now);
}

/* The packet was in a slot that its backend owns. */
INLINE void note_track(const struct note *note, struct plan *plan, __u32 now)
{
	const struct backend_entry *backend = backend_at(note->backend);

	if (!backend)
		return;
	plan->flow.ipv6 = !address_is_ipv4(&backend->service_address);
	plan->flow.server = backend->service_address;
	plan->flow.client = plan->flow.ipv6 ? note->client : backend->service_address;
	plan->flow.client.words[3] = note->client.words[3];
	plan->flow.ports = note->ports;
	plan->flow.protocol = backend->protocol;
	plan_segment(plan, TCP_ACK, note->sequence, note->data_length);
	plan->service.id = backend->service;
	plan->service.flags = 0;
	plan->slot = (struct slot){ .owner = note->backend };
	plan->now = now;
	plan->batched = true;
	track((struct frame){}, plan, false);
}

/*
 * Loads the home line of every note's record. Two at a time, since few instructions must lie
 * between the loads for their waits to overlap. Any note will do to fill a pair.
 */
INLINE void batch_prefetch(const struct batch *batch, __u64 count)
{
#pragma nounroll
	for (__u64 i = 0; i < BATCH_NOTES && i < count; i += 2) {
		const struct flow_record *first =
			table_record(TABLE_REQUESTS, batch->notes[i].home);
		const struct flow_record *second =
			table_record(TABLE_REQUESTS, batch->notes[i + 1].home);

		if (LIKELY(first && second)) {
			READ_ONCE(first->check);
			READ_ONCE(second->check);
		}
	}
}

/* Most notes need no more than that line. Lists the rest, and loads their other lines. */
VERIFIED_ONCE int batch_refresh(const struct batch *batch, struct plan *plan, __u64 count)
{
	if (!batch || !plan)
		return 0;
	plan->unfinished_count = 0;
#pragma nounroll
	for (__u64 i = 0; i < BATCH_NOTES && i < count; i++) {
		const struct note *note = &batch->notes[i];
		const struct hit near = table_find_near(TABLE_REQUESTS, note_key(note));

		if (UNLIKELY(!near.record))
			table_prefetch(TABLE_REQUESTS, note->hash);
		else if (LIKELY(note_refresh(note, near, batch->now)))
			continue;
		plan->unfinished[plan->unfinished_count++ % BATCH_NOTES] = i;
	}
	return 0;
}

/*
 * Takes the notes, unless the daemon or the batch's own CPU has just done so. Returns how many of
 * them are left to note_track(), and lists those.
 */
VERIFIED_ONCE int batch_take(struct batch *batch, struct plan *plan)
{
	if (!batch || !plan)
		return 0;

	const __u64 count = __sync_lock_test_and_set(&batch->count, 0);

	batch_prefetch(batch, count);
	batch_refresh(batch, plan, count);
	plan->untracked_count = 0;
#pragma nounroll
	for (__u64 i = 0; i < BATCH_NOTES && i < plan->unfinished_count; i++) {
		const __u8 index = plan->unfinished[i] % BATCH_NOTES;

		if (!note_commit(&batch->notes[index], plan, batch->now))
			plan->unfinished[plan->untracked_count++ % BATCH_NOTES] = index;
	}
	return (int)plan->untracked_count;
}

INLINE void batch_commit(struct batch *batch, struct plan *plan)
{
	if (!plan || !batch_take(batch, plan))
		return;
#pragma nounroll
	for (__u64 i = 0; i < BATCH_NOTES && i < plan->untracked_count; i++)
		note_track(&batch->notes[plan->unfinished[i] % BATCH_NOTES], plan, batch->now);
}

/*
 * Commits this CPU's notes, and opens the batch for more. It is opened before the lock is read, and
 * the daemon locks before it closes, so one of the two sees the other.
 */
INLINE void batch_turn(void)
{
	struct batch *batch = array_at(&batches, 0);
	const __u64 tick = clock_tick();

	if (!batch)
		return;
	if (READ_ONCE(batch->lock) == BATCH_SEALED)
		__sync_val_compare_and_swap(&batch->lock, BATCH_SEALED, BATCH_FREE);
	if (READ_ONCE(batch->count))
		batch_commit(batch, array_at(&plans, PLAN_OF_PACKET));
	if (READ_ONCE(batch->lock) == BATCH_FREE) {
		if (READ_ONCE(batch->open_in) == tick)
			return;
		batch->now = clock_now();
		__sync_lock_test_and_set(&batch->open_in, tick);
		if (READ_ONCE(batch->lock) == BATCH_FREE)
			return;
	}
	WRITE_ONCE(batch->open_in, 0);
}

/* All the notes of a batch are of one tick. */
INLINE bool batch_takes_note(const struct batch *batch)
{
	return READ_ONCE(batch->open_in) == clock_tick() && batch->count < BATCH_NOTES;
}

INLINE bool batch_has_notes(void)
{
	const struct batch *batch = array_at(&batches, 0);

	return batch && READ_ONCE(batch->count);
}

/* A note is written in two steps, each of which BPF has the registers for. */
INLINE void batch_add_segment(struct batch *batch, const struct service_entry *service,
			      __u32 backend, const struct packet *packet)
{
	struct note *note = &batch->notes[batch->count % BATCH_NOTES];

	note->sequence = packet->sequence;
	note->data_length = packet->data_length;
	note->backend = backend;
	note->service = service->id;
	note->epoch_mask = service->epoch_mask;
}

INLINE void batch_add_flow(struct batch *batch, const struct flow *flow)
{
	struct note *note = &batch->notes[batch->count++ % BATCH_NOTES];
	const __u64 hash = flow_key(flow).hash;

	note->ports = flow->ports;
	if (flow->ipv6)
		note->client = flow->client;
	else
		note->client.words[3] = flow->client.words[3];
	note->check = flow_check(flow);
	note->hash = hash;
	note->home = home_position(hash);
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
