// SPDX-License-Identifier: MIT
/* `pin list`: each pin, and where it leads now. */
#include <stdlib.h>
#include <string.h>

#include "datapath/client_pins.h"
#include "reports/look.h"

json_t *look_pin_json(const struct client_pin *pin)
{
	return json_pack("{ss ss* so* so*}", "clients", client_range_text(&pin->clients).text,
			 "backend", *pin->backend ? pin->backend : NULL, "spread",
			 pin->spread ? json_integer(pin->spread) : NULL, "rebalanced",
			 pin->rebalanced ? json_integer(pin->rebalanced) : NULL);
}

static json_t *service_json(const struct gateway *gateway, const struct service *service)
{
	struct client_pin_report *reports =
		datapath_client_pins(gateway->datapath, gateway->served, service);
	json_t *pins = json_array();

	for (size_t i = 0; i < service->pin_count; i++) {
		json_t *pin = look_pin_json(&service->pins[i]), *names = json_array();

		for (size_t j = 0; j < reports[i].count; j++)
			json_array_append_new(names, json_string(reports[i].backends[j]));
		json_object_set_new(pin, "goes_to", names);
		json_array_append_new(pins, pin);
	}
	free(reports);
	return json_pack("{ss ss so}", "name", service->name, "affinity",
			 affinity_name(service->affinity), "pins", pins);
}

json_t *look_at_pins(struct gateway *gateway, const struct request *request, struct error *error)
{
	const struct config *config = gateway->served;
	json_t *services;

	if (request->service && !config_find_service(config, request->service, error))
		return NULL;
	services = json_array();
	for (size_t i = 0; i < config->service_count; i++)
		if (!request->service || !strcmp(request->service, config->services[i].name))
			json_array_append_new(services,
					      service_json(gateway, &config->services[i]));
	return json_pack("{so}", "services", services);
}
