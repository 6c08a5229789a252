// SPDX-License-Identifier: MIT
/* How long slots remember a previous owner: while a flow without a record may be alive on it. */
#include <sys/param.h>

#include "datapath/internal.h"

/* 0 if no such flow can have been alive when the entry last lost slots. */
static uint32_t alive_until(const struct backend_entry *entry, enum unrecorded kind,
			    uint32_t timeout)
{
	const uint32_t last_seen = entry->unrecorded_at[kind];

	if (!last_seen || last_seen + timeout < entry->lost_slots_at)
		return 0;
	/* What it has had since then in the slots that it kept does not count. */
	return MAX(MIN(last_seen, entry->lost_slots_at), entry->fallen_back_at) + timeout;
}

/* What a drain waits for. 0 if every flow was recorded. */
uint32_t previous_unrecorded_until(const struct datapath *datapath, const struct pool *pool,
				   uint16_t id)
{
	const struct timeouts timeouts = service_timeouts(datapath->config, pool->service);
	const struct backend_entry *entry = &datapath->entries[id];

	/* Without a record, a UDP packet cannot be told from a new flow, and goes to the owner. */
	if (pool->key.protocol == PROTOCOL_UDP)
		return pool->service && pool->service->stateless
			       ? 0
			       : alive_until(entry, UNRECORDED_FLOW, timeouts.udp);
	return MAX(alive_until(entry, UNRECORDED_FLOW, timeouts.tcp),
		   alive_until(entry, UNRECORDED_SYN, timeouts.handshake));
}

/*
 * A handshake's time at least, since a flood may yet evict the half-open records of before. It may
 * also evict a connection whose SYN had no record, for as long as that has sent only its ACK.
 */
uint32_t previous_until(const struct datapath *datapath, const struct pool *pool, uint16_t id)
{
	const struct timeouts timeouts = service_timeouts(datapath->config, pool->service);
	const struct backend_entry *entry = &datapath->entries[id];
	const uint32_t evictable_until = MAX(entry->lost_slots_at + timeouts.handshake,
					     alive_until(entry, UNRECORDED_SYN, timeouts.tcp));

	return MAX(evictable_until, previous_unrecorded_until(datapath, pool, id));
}
