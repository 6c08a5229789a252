// SPDX-License-Identifier: MIT
#include "datapath/lookup.h"

#include <netinet/tcp.h>
#include <sys/param.h>

#include "datapath/internal.h"
#include "decision.h"

static const char *name_of(const struct datapath *datapath, int id)
{
	return id > 0 ? datapath->members[decision_backend(id)].label.backend : NULL;
}

static int rehearse(struct datapath *datapath, const struct flow *flow, uint8_t tcp_flags,
		    struct ruling *ruling, struct error *error)
{
	struct rehearsal *rehearsal = &datapath->programs->bss->rehearsal;
	int answered;

	*rehearsal = (struct rehearsal){ .flow = *flow };
	answered = programs_ask(datapath, QUERY_REHEARSE, tcp_flags);
	if (answered < 0)
		return fail(error, "cannot ask the data path: %m");
	if (!answered)
		return fail(error,
			    "the data path is in the middle of a change; see `ringlb status`");
	*ruling = (struct ruling){ name_of(datapath, rehearsal->decision), rehearsal->ground,
				   decision_reason(MIN(rehearsal->decision, PASS)) };
	return 0;
}

int datapath_lookup(struct datapath *datapath, const struct service *service,
		    const struct flow *flow, struct lookup *lookup, struct error *error)
{
	const struct settings *settings = &datapath->programs->bss->settings;
	const struct rehearsal *found = &datapath->programs->bss->rehearsal;
	const bool by_client = service->affinity == AFFINITY_CLIENT;

	if (rehearse(datapath, flow, TH_SYN, &lookup->opening, error) ||
	    rehearse(datapath, flow, TH_ACK, &lookup->ongoing, error))
		return -1;
	lookup->hash = flow_ring_hash(&settings->ring_key, flow, by_client);
	lookup->slot = flow_slot(&settings->ring_key, flow, by_client);
	lookup->owner_id = found->owner;
	lookup->owner = name_of(datapath, found->owner);
	lookup->previous_owner = name_of(datapath, found->previous);
	lookup->bound = name_of(datapath, found->bound);
	lookup->record.backend = name_of(datapath, (int)record_backend(found->record));
	lookup->record.state = record_state(found->record);
	lookup->record.idle_seconds = MAX(record_age(found->record, found->now), 0);
	lookup->record.open = record_is_open(found->record, found->now, &settings->lifetimes);
	return 0;
}
