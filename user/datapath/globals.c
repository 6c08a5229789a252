// SPDX-License-Identifier: MIT
/* The settings of the whole gateway, in the form that the programs read. */
#include <sys/param.h>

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
	uint32_t timeout = protocol == PROTOCOL_TCP ? config->timeouts.tcp : config->timeouts.udp;
	const bool by_client = service && service->affinity == AFFINITY_CLIENT;
	const bool has_copies = !service || service->mode == MODE_NAT || by_client;
	uint32_t epoch = LONGEST_EPOCH;

	if (by_client)
		timeout = MIN(timeout, service->affinity_timeout);
	while (epoch > 1 && epoch * (has_copies ? EPOCHS_WITH_COPIES : EPOCHS_WITHOUT) > timeout)
		epoch /= 2;
	return epoch - 1;
}

static uint64_t rank_of(enum flow_state state, enum priority priority, bool open)
{
	const uint64_t age_bits =
		priority == PRIORITY_FREE ? 0 : RECORD_TIME_MASK & -(open ? 1 : AGE_STEP_WHEN_OVER);

	return (uint64_t)priority << RANK_PRIORITY_SHIFT | age_bits << RANK_AGE_SHIFT |
	       (uint64_t)open << RANK_OPEN_SHIFT |
	       (uint64_t)(open && state == STATE_SYN_PROTECTED) << RANK_PROTECTED_SHIFT |
	       (uint64_t)(priority != PRIORITY_LIVE) << RANK_EVICTABLE_SHIFT;
}

static struct lifetime lifetime_of(enum flow_state state, const int32_t seconds[TIMEOUT_COUNT])
{
	const struct state_traits *traits = &state_traits[state];
	/* One that is never open has passed that limit even while it is fresh. */
	const bool opens = traits->open_for != TIMEOUT_NEVER;

	return (struct lifetime){
		.open_for = seconds[traits->open_for],
		.remembered_for = seconds[traits->remembered_for],
		.ranks = { rank_of(state, traits->when_fresh, true),
			   rank_of(state, opens ? traits->when_open : traits->when_fresh, opens),
			   rank_of(state, traits->when_remembered, false),
			   rank_of(state, PRIORITY_FREE, false) },
	};
}

static void find_lifetimes(const struct config *config, struct lifetimes *lifetimes)
{
	const struct timeouts *timeouts = &config->timeouts;
	uint32_t affinity = 0;

	for (size_t i = 0; i < config->service_count; i++)
		if (config->services[i].affinity == AFFINITY_CLIENT)
			affinity = MAX(affinity, config->services[i].affinity_timeout);

	/* A record is remembered at least while it is open. */
	const uint32_t closed_memory =
		MAX(timeouts->closed_memory, MAX(timeouts->handshake, timeouts->closing));
	const int32_t seconds[TIMEOUT_COUNT] = {
		[TIMEOUT_NEVER] = INT32_MIN,
		[TIMEOUT_TCP] = (int32_t)timeouts->tcp,
		[TIMEOUT_UDP] = (int32_t)timeouts->udp,
		[TIMEOUT_HANDSHAKE] = (int32_t)timeouts->handshake,
		[TIMEOUT_CLOSING] = (int32_t)timeouts->closing,
		[TIMEOUT_CLOSED_MEMORY] = (int32_t)closed_memory,
		[TIMEOUT_IDLE_MEMORY] = (int32_t)MAX(timeouts->idle_memory, timeouts->tcp),
		[TIMEOUT_AFFINITY] = (int32_t)affinity,
	};

	for (int state = 0; state < FLOW_STATES; state++)
		lifetimes->of[state] = lifetime_of(state, seconds);
}

void globals_publish(struct datapath *datapath, const struct config *config)
{
	struct settings settings = {
		.secret = hash_key_from_seed(datapath->identity.secret_seed),
		.ring_key = datapath->programs->bss->settings.ring_key,
		.clock_offset = datapath->clock_offset,
		.reply_epoch_masks = { globals_epoch_mask(config, PROTOCOL_TCP, NULL),
				       globals_epoch_mask(config, PROTOCOL_UDP, NULL) },
	};

	find_lifetimes(config, &settings.lifetimes);
	programs_share(&datapath->programs->bss->settings, &settings, sizeof(settings));
}

/* A new key gives every flow another slot, so tables_contest() comes first. */
void globals_publish_key(struct datapath *datapath, const struct config *config)
{
	const struct hash_key key = hash_key_from_seed(config->hash_key);

	programs_share(&datapath->programs->bss->settings.ring_key, &key, sizeof(key));
}
