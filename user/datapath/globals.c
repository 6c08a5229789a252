// SPDX-License-Identifier: MIT
/* The settings of the whole gateway, in the form that the programs read. */
#include <stdlib.h>
#include <sys/param.h>

#include "base/memory.h"
#include "datapath/internal.h"

enum { EPOCHS_WITH_COPIES = 16, EPOCHS_WITHOUT = 2, LONGEST_EPOCH = 256 };

/*
 * Closed and lapsed records whose ages differ by less than this count as equally old. A new flow
 * then takes its home lane more often, where its packets find it sooner.
 */
enum { AGE_STEP_WHEN_OVER = 128 };

/*
 * A steady packet stamps only its own record. The copy for replies and the client's record catch up
 * once an epoch, so that must be a small part of their timeouts. `service` may be NULL.
 */
uint8_t globals_epoch_mask(const struct config *config, enum protocol protocol,
			   const struct service *service)
{
	const struct timeouts timeouts = service_timeouts(config, service);
	uint32_t timeout = protocol == PROTOCOL_TCP ? timeouts.tcp : timeouts.udp;
	const bool by_client = service && service->affinity == AFFINITY_CLIENT;
	const bool has_copies = !service || service->mode == MODE_NAT || by_client;
	uint32_t epoch = LONGEST_EPOCH;

	if (by_client)
		timeout = MIN(timeout, service->affinity_timeout);
	while (epoch > 1 && epoch * (has_copies ? EPOCHS_WITH_COPIES : EPOCHS_WITHOUT) > timeout)
		epoch /= 2;
	return epoch - 1;
}

/* A reply does not know its service, so the shortest epoch serves for all. */
static uint8_t reply_epoch_mask(const struct config *config, enum protocol protocol)
{
	uint8_t mask = globals_epoch_mask(config, protocol, NULL);

	for (size_t i = 0; i < config->service_count; i++) {
		const struct service *service = &config->services[i];

		if (service->mode == MODE_NAT && service->protocol == protocol &&
		    service_has_timeouts(service))
			mask &= globals_epoch_mask(config, protocol, service);
	}
	return mask;
}

static uint64_t rank_of(enum flow_state state, enum priority priority, bool open)
{
	const uint64_t age_bits = priority <= PRIORITY_SPARE
					  ? 0
					  : RECORD_TIME_MASK & -(open ? 1 : AGE_STEP_WHEN_OVER);

	return (uint64_t)priority << RANK_PRIORITY_SHIFT | age_bits << RANK_AGE_SHIFT |
	       (uint64_t)open << RANK_OPEN_SHIFT |
	       (uint64_t)(open && state == STATE_SYN_PROTECTED) << RANK_PROTECTED_SHIFT |
	       (uint64_t)(priority != PRIORITY_LIVE) << RANK_EVICTABLE_SHIFT |
	       (uint64_t)(priority == PRIORITY_IDLE) << RANK_IDLE_SHIFT |
	       (uint64_t)(priority == PRIORITY_UNDER_WAY) << RANK_UNDER_WAY_SHIFT;
}

static void publish_ranks(struct lifetimes *lifetimes, enum flow_state state)
{
	const struct state_traits *traits = &state_traits[state];
	const bool outlasts_fresh =
		traits->open_for != TIMEOUT_NEVER && traits->fresh_for == TIMEOUT_MOMENT;
	const uint64_t ranks[] = {
		rank_of(state, state_priority(state), true),
		rank_of(state, outlasts_fresh ? traits->when_open : traits->when_fresh,
			outlasts_fresh),
		rank_of(state, traits->when_remembered, false),
		rank_of(state, state_lingers(state) ? PRIORITY_SPARE : PRIORITY_FREE, false),
	};

	programs_share(lifetimes->ranks[state], ranks, sizeof(ranks));
}

static void publish_set(struct lifetime set[FLOW_STATES], struct timeouts timeouts,
			uint32_t affinity)
{
	/* A record is remembered at least while it is open. */
	const uint32_t closed_memory =
		MAX(timeouts.closed_memory, MAX(timeouts.handshake, timeouts.closing));
	const uint32_t idle_memory = MAX(timeouts.idle_memory, timeouts.tcp);
	const int32_t seconds[TIMEOUT_COUNT] = {
		[TIMEOUT_NEVER] = -RECORD_TIME_MASK,
		[TIMEOUT_MOMENT] = FRESH_SECONDS,
		[TIMEOUT_TCP] = (int32_t)timeouts.tcp,
		[TIMEOUT_UDP] = (int32_t)timeouts.udp,
		[TIMEOUT_HANDSHAKE] = (int32_t)timeouts.handshake,
		[TIMEOUT_CLOSING] = (int32_t)timeouts.closing,
		[TIMEOUT_CLOSED_MEMORY] = (int32_t)closed_memory,
		[TIMEOUT_IDLE_MEMORY] = (int32_t)idle_memory,
		[TIMEOUT_EITHER_MEMORY] = (int32_t)MAX(idle_memory, closed_memory),
		[TIMEOUT_AFFINITY] = (int32_t)affinity,
	};

	for (int state = 0; state < FLOW_STATES; state++) {
		const struct state_traits *traits = &state_traits[state];
		const int32_t limits[] = { seconds[traits->fresh_for], seconds[traits->open_for],
					   seconds[traits->remembered_for] };

		programs_share(&set[state], limits, sizeof(limits));
	}
}

/* A set is filled before a backend names it. */
static void publish_lifetimes(struct datapath *datapath, const struct config *config)
{
	struct lifetimes *lifetimes = &datapath->programs->bss->settings.lifetimes;
	uint16_t *set_of = memory_zeroed(BACKEND_IDS, sizeof(*set_of));
	uint32_t affinity = 0;

	for (size_t i = 0; i < config->service_count; i++)
		if (config->services[i].affinity == AFFINITY_CLIENT)
			affinity = MAX(affinity, config->services[i].affinity_timeout);
	for (int state = 0; state < FLOW_STATES; state++)
		publish_ranks(lifetimes, state);
	publish_set(lifetimes->sets[0], config->timeouts, affinity);
	for (size_t i = 0; i < config->service_count; i++) {
		const struct service *service = &config->services[i];
		const struct pool *pool = registry_pool(datapath, service);

		if (!pool || !pool->id || !service_has_timeouts(service))
			continue;
		publish_set(lifetimes->sets[pool->id], service_timeouts(config, service), affinity);
		for (size_t j = 0; j < pool->backend_count; j++)
			set_of[pool->ids[j]] = pool->id;
	}
	programs_share(lifetimes->set_of, set_of, sizeof(lifetimes->set_of));
	free(set_of);
}

/* For the backends that have ids by now. */
void globals_publish(struct datapath *datapath, const struct config *config)
{
	struct settings *settings = &datapath->programs->bss->settings;
	const struct hash_key secret = hash_key_from_seed(datapath->identity.secret_seed);

	programs_share(&settings->secret, &secret, sizeof(secret));
	settings->clock_offset = datapath->clock_offset;
	settings->reply_epoch_masks[0] = reply_epoch_mask(config, PROTOCOL_TCP);
	settings->reply_epoch_masks[1] = reply_epoch_mask(config, PROTOCOL_UDP);
	publish_lifetimes(datapath, config);
}

/* A new key gives every flow another slot, so tables_contest() comes first. */
void globals_publish_key(struct datapath *datapath, const struct config *config)
{
	const struct hash_key key = hash_key_from_seed(config->hash_key);

	programs_share(&datapath->programs->bss->settings.ring_key, &key, sizeof(key));
}
