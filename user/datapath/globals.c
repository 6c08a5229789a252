// SPDX-License-Identifier: MIT
/* The settings of the whole gateway, in the form that the programs read. */
#include <sys/param.h>

#include "datapath/internal.h"

enum { EPOCHS_WITH_COPIES = 16, EPOCHS_WITHOUT = 2, LONGEST_EPOCH = 256 };

/*
 * A steady packet stamps only its own record. The copy for replies and the client's record catch up
 * once an epoch, so that must be a small part of their timeouts. `service` may be NULL.
 */
uint64_t globals_steady_mask(const struct config *config, enum protocol protocol,
			     const struct service *service, uint32_t steady_bit)
{
	uint32_t timeout = protocol == PROTOCOL_TCP ? config->timeouts.tcp : config->timeouts.udp;
	const bool by_client = service && service->affinity == AFFINITY_CLIENT;
	const bool has_copies = !service || service->mode == MODE_NAT || by_client;
	uint32_t epoch = LONGEST_EPOCH;

	if (by_client)
		timeout = MIN(timeout, service->affinity_timeout);
	while (epoch > 1 && epoch * (has_copies ? EPOCHS_WITH_COPIES : EPOCHS_WITHOUT) > timeout)
		epoch /= 2;
	return record_steady_mask(steady_bit, epoch);
}

static struct lifetimes lifetimes_of(const struct config *config)
{
	const struct timeouts *timeouts = &config->timeouts;
	uint32_t affinity = 0;

	for (size_t i = 0; i < config->service_count; i++)
		if (config->services[i].affinity == AFFINITY_CLIENT)
			affinity = MAX(affinity, config->services[i].affinity_timeout);

	/* A record is remembered at least while it is open. */
	const uint32_t closed_memory =
		MAX(timeouts->closed_memory, MAX(timeouts->handshake, timeouts->closing));

	return (struct lifetimes){ {
		[TIMEOUT_NEVER] = INT32_MIN,
		[TIMEOUT_TCP] = (__s32)timeouts->tcp,
		[TIMEOUT_UDP] = (__s32)timeouts->udp,
		[TIMEOUT_HANDSHAKE] = (__s32)timeouts->handshake,
		[TIMEOUT_CLOSING] = (__s32)timeouts->closing,
		[TIMEOUT_CLOSED_MEMORY] = (__s32)closed_memory,
		[TIMEOUT_IDLE_MEMORY] = (__s32)MAX(timeouts->idle_memory, timeouts->tcp),
		[TIMEOUT_AFFINITY] = (__s32)affinity,
	} };
}

void globals_publish(struct datapath *datapath, const struct config *config)
{
	const struct settings settings = {
.secret = hash_key_from_seed(datapath->identity.secret_seed),
		.ring_key = hash_key_from_seed(config->hash_key),
		.lifetimes = lifetimes_of(config),
		.reply_steady_masks = {
			globals_steady_mask(config, PROTOCOL_TCP, NULL, STATE_STEADY_FOR_REPLIES),
			globals_steady_mask(config, PROTOCOL_UDP, NULL, STATE_STEADY_FOR_REPLIES),
		},
		.clock_offset = datapath->clock_offset,
};

	programs_share(&datapath->programs->bss->settings, &settings, sizeof(settings));
}
