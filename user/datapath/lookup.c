// SPDX-License-Identifier: MIT
#include "datapath/lookup.h"

#include <netinet/tcp.h>
#include <sys/param.h>

#include "abi/decision.h"
#include "datapath/internal.h"

static const char *name_of(const struct datapath *datapath, int id)
{
	return id > 0 ? datapath->backends[decision_backend(id)].label.backend : NULL;
}

static int run_dry(struct datapath *datapath, const struct flow *flow, uint8_t tcp_flags,
		   struct outlook *outlook, struct error *error)
{
	struct dry_run *dry_run = &datapath->programs->bss->dry_run;
	int answered;

	*dry_run = (struct dry_run){ .flow = *flow };
	answered = programs_ask(datapath, QUERY_DRY_RUN, tcp_flags);
	if (answered < 0)
		return fail(error, "cannot ask the data path: %m");
	if (!answered)
		return fail(error,
			    "the data path is in the middle of a change; see `ringlb status`");
	*outlook = (struct outlook){ name_of(datapath, dry_run->decision), dry_run->reason,
				     decision_reason(MIN(dry_run->decision, PASS)) };
	return 0;
}

int datapath_lookup(struct datapath *datapath, const struct service *service,
		    const struct flow *flow, struct lookup *lookup, struct error *error)
{
	const struct settings *settings = &datapath->programs->bss->settings;
	const struct dry_run *found = &datapath->programs->bss->dry_run;
	const bool by_client = service->affinity == AFFINITY_CLIENT;

	if (batches_commit(datapath, error) ||
	    run_dry(datapath, flow, TH_SYN, &lookup->opening, error) ||
	    run_dry(datapath, flow, TH_ACK, &lookup->ongoing, error))
		return -1;
	lookup->hash = flow_ring_hash(&settings->ring_key, flow, by_client);
	lookup->slot = flow_slot(&settings->ring_key, flow, by_client);
	lookup->owner_id = found->owner;
	lookup->owner = name_of(datapath, found->owner);
	lookup->previous_owner = name_of(datapath, found->previous);
	lookup->bound = name_of(datapath, found->bound);
	lookup->record.backend = name_of(datapath, (int)record_backend(found->record));
	lookup->record.mapped = found->mapping;
	lookup->record.seen =
		snat_flow_as_seen(datapath, flow, record_backend(found->record), found->mapping);
	lookup->record.state = record_state(found->record);
	lookup->record.idle_seconds = MAX(record_age(found->record, found->now), 0);
	lookup->record.open = record_is_open(found->record, found->now, &settings->lifetimes);
	return 0;
}
