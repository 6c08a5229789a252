/* SPDX-License-Identifier: MIT */
/* `affinity: client`: a client's new flows follow its last ones, whatever the ring says by now. */
#ifndef RINGLB_SELECT_AFFINITY_H
#define RINGLB_SELECT_AFFINITY_H

#include "plan.h"

INLINE const struct backend_entry *backend_in(const struct service_entry *service, __u32 id)
{
	const struct backend_entry *backend = backend_at(id);

	return backend && backend->service == service->id ? backend : NULL;
}

INLINE bool is_active_in(const struct service_entry *service, __u32 id)
{
	const struct backend_entry *backend = backend_in(service, id);

	return backend && backend->flags & BACKEND_IS_ACTIVE;
}

/* The backend that the client is bound to, or 0. Fills in `plan->client`. */
VERIFIED_ONCE int affinity_find(struct plan *plan)
{
	if (!plan)
		return 0;

	const struct flow client = flow_of_client(&plan->flow, plan->service.id);

	if (!table_look_up(&plan->client, TABLE_CLIENTS, &client, plan->now) ||
	    record_age(plan->client.word, plan->now) > plan->service.affinity_timeout)
		return 0;

	const __u32 id = record_backend(plan->client.word);

	return is_active_in(&plan->service, id) ? (int)id : 0;
}

#endif
