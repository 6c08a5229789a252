// SPDX-License-Identifier: MIT
/*
 * Empties the old flow table into the new, for a resize or an upgrade. While `old_flows` is pinned
 * that is not finished, so a daemon that starts then carries on.
 */
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/memory.h"
#include "datapath/internal.h"

bool resize_is_needed(const struct datapath *datapath, const struct config *config)
{
	return buckets_for(config->flows) != datapath->programs->rodata->constants.buckets;
}

int resize_check(struct datapath *datapath, const struct config *config, struct error *error)
{
	if (!resize_is_needed(datapath, config))
		return 0;

	struct flow_census *census = memory_zeroed(1, sizeof(*census));
	int result = flows_count(datapath, census, error);

	if (!result && census->total - census->unconfirmed > config->flows)
		result =
			fail(error,
			     "%u flows are open, which a table of %u would not hold; raise `flows`",
			     census->total - census->unconfirmed, config->flows);
	free(census);
	return result;
}

static int ask_each_position(struct datapath *datapath, enum question question,
			     uint32_t first_bucket, uint32_t buckets, struct error *error)
{
	const uint32_t end = (first_bucket + buckets) * BUCKET_RECORDS;

	for (uint32_t position = first_bucket * BUCKET_RECORDS; position < end;
	     position += QUERY_MOVE_RECORDS)
		if (programs_ask(datapath, question, position) < 0)
			return fail(error, "cannot move flows to the new table: %m");
	return 0;
}

/* Before the new programs take over, while the places are still free. */
int resize_copy_clients(struct datapath *datapath, struct error *error)
{
	return ask_each_position(datapath, QUERY_COPY_CLIENTS, 0,
				 datapath->programs->rodata->constants.old_buckets, error);
}

/* Live flows go first, so that a smaller table spends its room on them. */
static int move_flows(struct datapath *datapath, uint32_t first_bucket, uint32_t buckets,
		      struct error *error)
{
	return ask_each_position(datapath, QUERY_MOVE_LIVE, first_bucket, buckets, error)
		       ?: ask_each_position(datapath, QUERY_MOVE_REST, first_bucket, buckets,
					    error);
}

static bool unpin(const struct datapath *datapath, const char *name)
{
	return !unlink(pin_path(datapath->pin_dir, name).text) || errno == ENOENT;
}

/* After they have taken over. Of two old tables the later goes first, so that its records stand. */
int resize_empty_old_table(struct datapath *datapath, struct error *error)
{
	const struct constants constants = datapath->programs->rodata->constants;

	if (programs_wait_for_packets(datapath, error) ||
	    move_flows(datapath, 0, constants.old_buckets, error) ||
	    move_flows(datapath, constants.old_buckets, constants.older_buckets, error))
		return -1;
	if (!unpin(datapath, "older_flows") || !unpin(datapath, "old_flows"))
		return fail(error, "cannot unpin the old flow table: %m");
	return 0;
}
