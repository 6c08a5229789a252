// SPDX-License-Identifier: MIT
/* Commits the packets that CPUs have sent and only noted. bpf/batch.h has their side. */
#include "datapath/internal.h"

/* How many CPUs said yes, or -1. */
static int ask_each_cpu(struct datapath *datapath, enum question question, struct error *error)
{
	int count = 0;

	for (int cpu = 0; cpu < libbpf_num_possible_cpus(); cpu++) {
		const int answer = programs_ask(datapath, question, cpu);

		if (answer < 0)
			return fail(error,
				    "cannot reach the packets that are yet to be recorded: %m");
		count += answer;
	}
	return count;
}

static int lock_and_commit(struct datapath *datapath, enum question lock, struct error *error)
{
	const int pending = ask_each_cpu(datapath, lock, error);

	if (pending <= 0)
		return pending;
	if (programs_wait_for_packets(datapath, error))
		return -1;
	return ask_each_cpu(datapath, QUERY_COMMIT_BATCH, error) < 0 ? -1 : 0;
}

/* Until batches_release(), every packet is committed before it is sent. */
int batches_hold(struct datapath *datapath, struct error *error)
{
	if (datapath->batches_held)
		return 0;
	datapath->batches_held = !lock_and_commit(datapath, QUERY_HOLD_BATCH, error);
	return datapath->batches_held ? 0 : -1;
}

void batches_release(struct datapath *datapath)
{
	struct error ignored; /* forwarding is only slower, and the next second tries again */

	datapath->batches_held = false;
	ask_each_cpu(datapath, QUERY_RELEASE_BATCH, &ignored);
}

/* Afterwards the flow table knows of every packet that was sent before the call. */
int batches_commit(struct datapath *datapath, struct error *error)
{
	if (datapath->batches_held)
		return 0;

	const int result = lock_and_commit(datapath, QUERY_SEAL_BATCH, error);

	batches_release(datapath);
	return result;
}

/* Once no service is busy, no further batch is coming to take what the last ones left. */
int batches_commit_leftovers(struct datapath *datapath, uint32_t now, struct error *error)
{
	for (size_t id = 0; id < SERVICE_IDS; id++)
		if (now < datapath->programs->bss->busy_until[id])
			return 0;
	return batches_commit(datapath, error);
}

void datapath_commit_own_batch(struct datapath *datapath, int cpu)
{
	if (programs_ask(datapath, QUERY_SEAL_BATCH, cpu) <= 0)
		return;
	programs_ask(datapath, QUERY_COMMIT_BATCH, cpu);
	programs_ask(datapath, QUERY_RELEASE_BATCH, cpu);
}
