// SPDX-License-Identifier: MIT
/* Rates from two statuses. A service's are the sums of its backends'. */
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "abi/flow_record.h"
#include "base/memory.h"
#include "cli/top.h"

static const struct {
	const char *name, *counter;
	int factor;
} rates[] = {
	{ "packets_per_second", "packets", 1 },
	{ "bits_per_second", "bytes", 8 },
	{ "new_flows_per_second", "new_flows", 1 },
};

static void set_real(json_t *object, const char *key, double value)
{
	json_object_set_new(object, key, json_real(value));
}

static double rise(const json_t *now, const json_t *earlier, const char *key)
{
	return (double)MAX(json_get_number(now, key) - json_get_number(earlier, key), 0);
}

static size_t id_of(const json_t *backend)
{
	return (size_t)json_get_number(backend, "id") % BACKEND_IDS;
}

/* A backend that is new since the earlier status began at zero. */
static void add_backend_rates(json_t *backend, const json_t *earlier, double seconds)
{
	if (json_get_number(earlier, "since") != json_get_number(backend, "since"))
		earlier = NULL;
	for (size_t i = 0; i < ARRAY_SIZE(rates); i++)
		set_real(backend, rates[i].name,
			 seconds ? rates[i].factor * rise(backend, earlier, rates[i].counter) /
					   seconds
				 : 0);
	if (json_says(backend, "state", "draining"))
		json_object_set_new(backend, "flows_to_drain",
				    json_integer(MAX(json_get_number(backend, "flows"),
						     json_get_number(earlier, "flows_to_drain"))));
}

double top_sum(const json_t *entries, const char *key)
{
	double total = 0;

	for (size_t i = 0; i < json_array_size(entries); i++)
		total += json_get_real(json_array_get(entries, i), key);
	return total;
}

static double weight_in_play(const json_t *backend)
{
	return json_get_real(backend, "share") > 0 ? json_get_real(backend, "weight") : 0;
}

static void add_service_rates(json_t *service, const json_t *const *earlier, double seconds)
{
	const json_t *backends = json_object_get(service, "backends");
	double weights = 0;
	json_t *backend;
	size_t i;

	json_array_foreach(backends, i, backend) {
		add_backend_rates(backend, earlier[id_of(backend)], seconds);
		weights += weight_in_play(backend);
	}
	for (i = 0; i < ARRAY_SIZE(rates); i++)
		set_real(service, rates[i].name, top_sum(backends, rates[i].name));
	json_array_foreach(backends, i, backend) {
		set_real(backend, "fair_share", weight_in_play(backend) / (weights ?: 1));
		set_real(backend, "packet_share",
			 json_get_real(backend, "packets_per_second") /
				 (json_get_real(service, "packets_per_second") ?: 1));
	}
}

void top_add_rates(json_t *status, const json_t *earlier, double seconds)
{
	const json_t **by_id = (const json_t **)memory_zeroed(BACKEND_IDS, sizeof(*by_id));
	json_t *drops = json_object_get(status, "drops"), *drop_rates = json_object();
	json_t *service, *value;
	const char *reason;
	size_t i, j;

	json_array_foreach(json_object_get(earlier, "services"), i, service)
		json_array_foreach(json_object_get(service, "backends"), j, value)
			by_id[id_of(value)] = value;
	json_array_foreach(json_object_get(status, "services"), i, service)
		add_service_rates(service, by_id, earlier ? seconds : 0);
	json_object_foreach(drops, reason, value)
		set_real(drop_rates, reason,
			 earlier ? rise(drops, json_object_get(earlier, "drops"), reason) / seconds
				 : 0);
	json_object_set_new(status, "drops_per_second", drop_rates);
	free((void *)by_id);
}
