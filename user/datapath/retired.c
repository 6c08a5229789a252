// SPDX-License-Identifier: MIT
/*
 * The tables of services that are gone. The kernel cannot delete them in a batch, and each deletion
 * waits for packets under way, so they go a few at a time. Until then the id stays taken, or a
 * crash could leave a new service with an old one's table.
 */
#include <errno.h>

#include "datapath/internal.h"

enum { DELETIONS_PER_CALL = 4 };

void retired_add(struct datapath *datapath, uint16_t id)
{
	datapath->service_ids_used[id] = true;
	datapath->retired[datapath->retired_count++] = id;
}

/* Finds those that the last daemon did not get to. Call it once the pools are adopted. */
void retired_adopt(struct datapath *datapath)
{
	for (__u32 id = 1; id < SERVICE_IDS; id++)
		if (!datapath->service_ids_used[id] && programs_find_table(datapath, id))
			retired_add(datapath, id);
}

int retired_delete_some(struct datapath *datapath, struct error *error)
{
	for (int i = 0; i < DELETIONS_PER_CALL && datapath->retired_count; i++) {
		const __u32 id = datapath->retired[datapath->retired_count - 1];

		if (bpf_map_delete_elem(bpf_map__fd(datapath->programs->maps.tables), &id) &&
		    errno != ENOENT)
			return fail(error, "cannot delete the table of a removed service: %m");
		datapath->service_ids_used[id] = false;
		datapath->retired_count--;
	}
	return 0;
}
