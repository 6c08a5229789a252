/* SPDX-License-Identifier: MIT */
/* `affinity: client`: a client's new flows follow its last ones, whatever the ring says by now. */
#ifndef RINGLB_AFFINITY_H
#define RINGLB_AFFINITY_H

#include "flow_states.h"
#include "work.h"

INLINE const struct target *target_in(const struct listed_service *service, __u32 backend)
{
	const struct target *target = array_at(&targets, backend);

	return target && target->service == service->id ? target : NULL;
}

INLINE bool is_active_in(const struct listed_service *service, __u32 backend)
{
	const struct target *target = target_in(service, backend);

	return target && target->flags & TARGET_ACTIVE;
}

/* The backend that the client is bound to, or 0. */
VERIFIED_ONCE int affinity_find(struct work *work)
{
	if (!work)
		return 0;
	work_key_by_client(work, work->service.id);
	if (!work_find_side(work, TABLE_CLIENTS) ||
	    record_age(work->side_entry.record, work->now) > work->service.affinity_timeout)
		return 0;

	const __u32 backend = record_backend(work->side_entry.record);

	return is_active_in(&work->service, backend) ? (int)backend : 0;
}

/* Binds the client to this flow's backend, unless it is bound elsewhere. */
VERIFIED_ONCE int affinity_refresh(struct work *work, __u32 backend)
{
	if (!work || !is_active_in(&work->service, backend))
		return 0;

	const __u32 bound = affinity_find(work);
	const enum flow_state state = record_state(work->entry.record);
	/* A flood of spoofed clients must displace only its own kind. */
	const bool known = state_is_established(state) || state == STATE_UDP_ESTABLISHED ||
			   state == STATE_UDP_WATCHED ||
			   (bound && record_state(work->side_entry.record) == STATE_CLIENT_KNOWN);

	if (!bound || bound == backend)
		table_store(&work->side_entry, known ? STATE_CLIENT_KNOWN : STATE_CLIENT_NEW,
			    backend, work->now);
	return 0;
}

#endif
