// SPDX-License-Identifier: MIT
/* Adds the samples up by service, by backend and by client. Every figure is a rate. */
#include "reports/survey.h"

#include <stdlib.h>
#include <string.h>

#include "abi/flow_record.h"
#include "base/memory.h"
#include "config/values.h"
#include "reports/look.h"

const char *const measure_names[] = { [MEASURE_PACKETS] = "packets", [MEASURE_BYTES] = "bytes" };

static const struct setting terms[] = {
	{ SETTING(survey, measure, "by", choice), WORDS(measure_names), .fallback = "packets",
	  .argument = "packets|bytes", .help = "what counts as load" },
	{ SETTING(survey, seconds, "for", duration), .fallback = "1s", .least = 1,
	  .most = MAX_SURVEY_SECONDS, .argument = "TIME",
	  .help = "how long to sample, and between refreshes; up to 10s" },
	{ SETTING(survey, count, "count", number), .fallback = "10", .least = 1,
	  .most = MAX_SURVEY_CLIENTS, .argument = "N",
	  .help = "how many clients to list for each service" },
};

const struct setting_table survey_settings = { terms, ARRAY_SIZE(terms) };

/* A backend id's place in the config. */
struct place {
	const struct service *service;
	const struct backend *backend;
};

struct tally {
	const struct survey *survey;
	const struct datapath *datapath;
	double seconds;
	struct place places[BACKEND_IDS];
	struct client_load backends[BACKEND_IDS];
};

struct heavy_client {
	struct client_load total;
	struct client_load *parts; /* one for each backend */
	size_t part_count;
};

int survey_read(struct survey *survey, const struct config *config, const struct request *request,
		struct error *error)
{
	if (request->service) {
		const struct service *service =
			config_find_service(config, request->service, error);

		if (!service)
			return -1;
		memcpy(survey->service, service->name, sizeof(survey->service));
	}
	settings_init(&survey_settings, survey);
	return json_apply_settings(&survey_settings, survey, request->settings, error);
}

bool survey_covers(const struct survey *survey, const char *service)
{
	return !*survey->service || !strcmp(survey->service, service);
}

static void add_load(struct client_load *sum, const struct client_load *load)
{
	sum->samples += load->samples;
	sum->packets += load->packets;
	sum->bytes += load->bytes;
}

/* In the config's order of services. Loads of no service come first. */
static int compare_by_client(const void *a, const void *b, void *context)
{
	const struct tally *tally = context;
	const struct client_load *left = a, *right = b;
	const uintptr_t ours = (uintptr_t)tally->places[left->backend].service;
	const uintptr_t theirs = (uintptr_t)tally->places[right->backend].service;

	if (ours != theirs)
		return ours < theirs ? -1 : 1;
	return address_compare(&left->client, &right->client) ?: left->backend - right->backend;
}

/* For anything that starts with a struct client_load. */
static int compare_heaviest_first(const void *a, const void *b, void *context)
{
	const struct tally *tally = context;
	const struct client_load *left = a, *right = b;
	const double excess = tally->survey->measure == MEASURE_BYTES
				      ? left->bytes - right->bytes
				      : left->packets - right->packets;

	return (excess < 0) - (excess > 0) ?: compare_by_client(a, b, context);
}

/* Leaves one load for each client and backend, sorted, and none for a removed backend. */
static void fold(struct survey *survey, struct tally *tally)
{
	size_t kept = 0;

	if (survey->load_count)
		qsort_r(survey->loads, survey->load_count, sizeof(*survey->loads),
			compare_by_client, tally);
	for (size_t i = 0; i < survey->load_count; i++) {
		const struct client_load load = survey->loads[i];

		if (!tally->places[load.backend].service)
			continue;
		add_load(&tally->backends[load.backend], &load);
		if (kept && !compare_by_client(&survey->loads[kept - 1], &load, tally))
			add_load(&survey->loads[kept - 1], &load);
		else
			survey->loads[kept++] = load;
	}
	survey->load_count = kept;
}

/* Takes the object, and returns it with more in it. */
static json_t *with_load(json_t *object, const struct tally *tally, const struct client_load *load)
{
	json_object_update_new(object, json_pack("{sf sf si}", "packets_per_second",
						 load->packets / tally->seconds, "bytes_per_second",
						 load->bytes / tally->seconds, "samples",
						 (int)load->samples));
	return object;
}

static json_t *client_json(struct tally *tally, const struct service *service,
			   const struct heavy_client *client)
{
	const struct client_pin *pin = client_pin_of(service, &client->total.client);
	json_t *backends = json_array();

	qsort_r(client->parts, client->part_count, sizeof(*client->parts), compare_heaviest_first,
		tally);
	for (const struct client_load *part = client->parts;
	     part < client->parts + client->part_count; part++)
		json_array_append_new(
			backends, with_load(json_pack("{ss}", "name",
						      tally->places[part->backend].backend->name),
					    tally, part));
	return with_load(json_pack("{ss so so}", "address",
				   address_text(&client->total.client).text, "backends", backends,
				   "pin", pin ? look_pin_json(pin) : json_null()),
			 tally, &client->total);
}

/* Takes the service's loads, from `*next` on. */
static json_t *clients_json(struct tally *tally, const struct service *service, size_t *next)
{
	const struct survey *survey = tally->survey;
	struct heavy_client *clients = NULL;
	json_t *array = json_array();
	size_t count = 0;

	for (; *next < survey->load_count; ++*next) {
		struct client_load *load = &survey->loads[*next];

		if (tally->places[load->backend].service != service)
			break;
		if (!count || !address_equal(&clients[count - 1].total.client, &load->client))
			*ARRAY_APPEND(clients, count) =
				(struct heavy_client){ .total.client = load->client,
						       .parts = load };
		add_load(&clients[count - 1].total, load);
		clients[count - 1].part_count++;
	}
	if (count)
		qsort_r(clients, count, sizeof(*clients), compare_heaviest_first, tally);
	for (size_t i = 0; i < count && i < survey->count; i++)
		json_array_append_new(array, client_json(tally, service, &clients[i]));
	free(clients);
	return array;
}

static json_t *service_json(struct tally *tally, const struct service *service, size_t *next)
{
	struct client_load total = { 0 };
	json_t *backends = json_array();

	for (size_t i = 0; i < service->backend_count; i++) {
		const struct backend *backend = &service->backends[i];
		const uint16_t id = datapath_backend_id(tally->datapath, service, backend);

		add_load(&total, &tally->backends[id]);
		json_array_append_new(backends,
				      with_load(json_pack("{ss si sb}", "name", backend->name,
							  "weight", (int)backend->weight, "active",
							  datapath_is_active(tally->datapath, id)),
						tally, &tally->backends[id]));
	}
	return with_load(json_pack("{ss so so}", "name", service->name, "backends", backends,
				   "clients", clients_json(tally, service, next)),
			 tally, &total);
}

json_t *survey_reply(struct survey *survey, const struct gateway *gateway, double seconds,
		     struct error *error)
{
	const struct config *config = gateway->served;
	const struct service *const end = config->services + config->service_count;
	size_t next = 0;

	if (*survey->service && !config_find_service(config, survey->service, error))
		return NULL;

	struct tally *tally = memory_zeroed(1, sizeof(*tally));
	json_t *services = json_array();

	tally->survey = survey;
	tally->datapath = gateway->datapath;
	tally->seconds = seconds;
	for (const struct service *service = config->services; service < end; service++)
		for (size_t i = 0;
		     survey_covers(survey, service->name) && i < service->backend_count; i++)
			tally->places[datapath_backend_id(tally->datapath, service,
							  &service->backends[i])] =
				(struct place){ service, &service->backends[i] };
	fold(survey, tally);
	for (const struct service *service = config->services; service < end; service++)
		if (survey_covers(survey, service->name))
			json_array_append_new(services, service_json(tally, service, &next));
	free(tally);
	return json_pack("{sf ss so}", "seconds", seconds, "by", measure_names[survey->measure],
			 "services", services);
}
