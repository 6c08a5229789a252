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

static int ask_each_position(struct datapath *datapath, enum question question, struct error *error)
{
	const uint32_t records = datapath->programs->rodata->constants.old_buckets * BUCKET_RECORDS;

	for (uint32_t position = 0; position < records; position += QUERY_MOVE_RECORDS)
		if (programs_ask(datapath, question, position) < 0)
			return fail(error, "cannot move flows to the new table: %m");
	return 0;
}

/* Before the new programs take over, while the places are still free. */
int resize_copy_clients(struct datapath *datapath, struct error *error)
{
	return ask_each_position(datapath, QUERY_COPY_CLIENTS, error);
}

/* After they have. Live flows go first, so that a smaller table spends its room on them. */
int resize_empty_old_table(struct datapath *datapath, struct error *error)
{
	if (programs_wait_for_packets(datapath, error) ||
	    ask_each_position(datapath, QUERY_MOVE_LIVE, error) ||
	    ask_each_position(datapath, QUERY_MOVE_REST, error))
		return -1;
	if (unlink(pin_path(datapath->pin_dir, "old_flows").text) && errno != ENOENT)
		return fail(error, "cannot unpin the old flow table: %m");
	return 0;
}
