// SPDX-License-Identifier: MIT
/* `ring`: a service's shares and arcs, and what its last change moved. */
#include <stdlib.h>

#include "config/settings.h"
#include "reports/comparison.h"
#include "reports/look.h"

/* More arcs than this cannot be told apart in a picture, which then shows a sample of the slots. */
enum { MAX_ARCS = 1024, SAMPLED_SLOTS = 256 };

static bool starts_arc(const struct comparison *comparison, uint32_t slot, uint32_t step)
{
	return !slot || comparison->after[slot] != comparison->after[slot - step] ||
	       comparison->before[slot] != comparison->before[slot - step];
}

static uint32_t choose_step(const struct comparison *comparison)
{
	uint32_t count = 0;

	for (uint32_t slot = 0; slot < RING_SLOTS; slot++)
		count += starts_arc(comparison, slot, 1);
	return count > MAX_ARCS ? RING_SLOTS / SAMPLED_SLOTS : 1;
}

static json_t *party_json(uint16_t party)
{
	return party == RING_NOBODY ? json_null() : json_integer(party);
}

static json_t *arcs_json(const struct comparison *comparison, uint32_t step)
{
	json_t *arcs = json_array();

	for (uint32_t slot = 0; slot < RING_SLOTS; slot += step)
		if (starts_arc(comparison, slot, step))
			json_array_append_new(
				arcs, json_pack("{si so so}", "slot", (int)slot, "owner",
						party_json(comparison->after[slot]), "owner_before",
						party_json(comparison->before[slot])));
	return arcs;
}

json_t *look_at_ring(struct gateway *gateway, const struct request *request, struct error *error)
{
	const struct service *service =
		config_find_service(gateway->served, request->service, error);

	if (!service)
		return NULL;

	const struct pool_ring *ring = datapath_ring(gateway->datapath, service);
	const struct pool_ring *last = datapath_last_ring(gateway->datapath, service);
	struct comparison *comparison = comparison_new(last ?: ring, ring);
	const uint32_t step = choose_step(comparison);
	json_t *reply = json_pack(
		"{ss si ss si so}", "service", service->name, "vnodes", (int)service->vnodes,
		"balance",
		setting_text(settings_find(&service_settings, "balance"), service, 0).text, "slots",
		RING_SLOTS, "changed_at", last ? json_integer(ring->since) : json_null());

	json_object_update_new(reply, comparison_json(comparison));
	json_object_set_new(reply, "step", json_integer(step));
	json_object_set_new(reply, "arcs", arcs_json(comparison, step));
	free(comparison);
	return reply;
}
