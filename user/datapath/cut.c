// SPDX-License-Identifier: MIT
/* Ends the flows of backends: by the operator's word, or as they go down under `on-down: cut`. */
#include <stdlib.h>

#include "base/memory.h"
#include "datapath/internal.h"

int datapath_cut(struct datapath *datapath, const uint16_t *ids, size_t count, struct error *error)
{
	bool *doomed = memory_zeroed(BACKEND_IDS, sizeof(*doomed));

	for (size_t i = 0; i < count; i++) {
		struct pool_backend *backend = &datapath->backends[ids[i]];

		doomed[ids[i]] = true;
		backend->to_forget = backend->is_previous;
	}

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
