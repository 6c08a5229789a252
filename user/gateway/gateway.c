// SPDX-License-Identifier: MIT
/*
 * The store is written before the data path, so a crash between the two is mended by the next
 * start, and nothing is acknowledged that a restart would lose.
 */
#include "gateway/gateway.h"

#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "base/memory.h"
#include "control/exporter.h"
#include "control/socket.h"
#include "datapath/eligibility.h"
#include "gateway/attract.h"
#include "gateway/traps.h"
#include "net/announce.h"

#define ANSWERS_FILE "dns.json"

void gateway_note_chore(struct gateway *gateway, enum chore chore, int result,
			const struct error *error)
{
	struct error *fault = &gateway->faults[chore];

	if (result && strcmp(fault->text, error->text) != 0)
		log_line("%s", error->text);
	if (!result && *fault->text)
		log_line("mended: %s", fault->text);
	*fault = result ? *error : (struct error){ "" };
}

static void follow_routes(struct gateway *gateway)
{
	struct error error;

	gateway_note_chore(gateway, CHORE_ROUTES, attract_follow(gateway, &error), &error);
}

static void follow_metrics(struct gateway *gateway, const struct config *config)
{
	struct error error;

	gateway_note_chore(gateway, CHORE_METRICS,
			   exporter_follow(gateway->exporter, &config->metrics, &error), &error);
}

static void announce(struct gateway *gateway)
{
	const struct config *config = gateway->config;
	struct ip_address *addresses = memory_zeroed(config->service_count, sizeof(*addresses));
	size_t address_count = 0, link_count = 0;
	int links[MAX_INTERFACES], result;
	struct error error;

	for (size_t i = 0; i < config->service_count; i++)
		if (config->services[i].announce == ANNOUNCE_ADDRESS)
			addresses[address_count++] = config->services[i].address;
	for (size_t i = 0; i < config->interfaces.count; i++) {
		const struct link *link =
			net_link_by_name(gateway->net, config->interfaces.items[i].text);

		if (link)
			links[link_count++] = link->ifindex;
	}
	result = announce_addresses(gateway->net, addresses, address_count, links, link_count,
				    &error);
	gateway_note_chore(gateway, CHORE_ANNOUNCE, result, &error);
	free(addresses);
	follow_routes(gateway);
}

static void free_refused(struct gateway *gateway)
{
	while (gateway->refused_count)
		config_free(gateway->refused[--gateway->refused_count]);
}

static int publish(struct gateway *gateway, const struct config *config, struct error *error)
{
	if (datapath_publish(gateway->datapath, config, error))
		return -1;
	free_refused(gateway);
	checks_follow(gateway->checks, config);
	return 0;
}

bool gateway_is_settling(const struct gateway *gateway)
{
	return datapath_is_resolving(gateway->datapath) ||
	       pools_await_first_answer(gateway->pools) || checks_are_settling(gateway->checks);
}

void gateway_follow_network(struct gateway *gateway)
{
	struct error error;

	gateway_note_chore(gateway, CHORE_PUBLISH, publish(gateway, gateway->served, &error),
			   &error);
	announce(gateway);
}

void gateway_hear_network(struct gateway *gateway, bool changed)
{
	struct error error;

	gateway_note_chore(gateway, CHORE_COPY_ROUTES,
			   datapath_copy_routes(gateway->datapath, &error), &error);
	if (changed)
		gateway_follow_network(gateway);
}

void gateway_follow_verdicts(struct gateway *gateway)
{
	struct error error;

	/* After a failure only a whole publish is safe, and gateway_tidy() is trying that. */
	if (!*gateway->faults[CHORE_PUBLISH].text)
		gateway_note_chore(gateway, CHORE_PUBLISH,
				   datapath_publish_eligibility(gateway->datapath, &error), &error);
	follow_routes(gateway);
}

void gateway_tidy(struct gateway *gateway)
{
	struct error error;

	if (*gateway->faults[CHORE_PUBLISH].text || *gateway->faults[CHORE_ANNOUNCE].text)
		gateway_follow_network(gateway);
	gateway_follow_answers(gateway);
	gateway_note_chore(gateway, CHORE_TIDY, datapath_collect_garbage(gateway->datapath, &error),
			   &error);
	checks_tidy(gateway->checks);
	follow_metrics(gateway, gateway->config);
	follow_routes(gateway);
}

static int validate(struct gateway *gateway, const struct config *config, gid_t *group,
		    struct error *error)
{
	/* Looking a group up may ask a directory server, so only a new name is looked up. */
	*group = gateway->group;
	if (strcmp(config->group, gateway->file->group) != 0 &&
	    socket_find_group(config->group, group, error))
		return -1;
	if (datapath_check(gateway->datapath, config, error) ||
	    exporter_check(gateway->exporter, &config->metrics, error))
		return -1;
	return traps_check(config, gateway->config, gateway->datapath, gateway->net, error);
}

/* Returns what to publish, or NULL. */
static struct config *prepare(struct gateway *gateway, const struct config *config, gid_t *group,
			      struct error *error)
{
	struct config *served = pools_expand(gateway->pools, config, error);

	if (served && !validate(gateway, served, group, error))
		return served;
	config_free(served);
	return NULL;
}

int gateway_validate(struct gateway *gateway, const struct config *config, struct error *error)
{
	gid_t group;
	struct config *served = prepare(gateway, config, &group, error);
	const int result = served ? 0 : -1;

	config_free(served);
	return result;
}

static int judge(void *gateway, const struct config *config, struct error *error)
{
	return gateway_validate(gateway, config, error);
}

static void store_answers(struct gateway *gateway)
{
	char *text = pools_format(gateway->pools), *stored;
	struct error error;
	int result = store_read(gateway->store, ANSWERS_FILE, &stored, &error);

	if (result || strcmp(text, stored ?: "[]") != 0)
		result = store_write(gateway->store, ANSWERS_FILE, text, &error);
	if (result)
		fail_within(&error, "a restart would lose the DNS answers");
	gateway_note_chore(gateway, CHORE_STORE_ANSWERS, result, &error);
	free(stored);
	free(text);
}

static void roll_back(struct gateway *gateway)
{
	struct error error;

	if (store_undo(gateway->store, &error))
		log_line("a refused change is still stored, until the next one: %s", error.text);
	if (gateway->config)
		gateway_follow_network(gateway);
}

int gateway_commit(struct gateway *gateway, struct config *file, struct config *config,
		   struct error *error)
{
	const bool reloaded = file != gateway->file;
	gid_t group;
	struct config *served = prepare(gateway, config, &group, error);

	if (!served || store_save(gateway->store, file, config, error)) {
		config_free(served);
		config_free(config);
		return -1;
	}
	/* A start has no listener to keep should it fail, so it can be scraped as it publishes. */
	if (!gateway->config)
		follow_metrics(gateway, config);
	if (publish(gateway, served, error)) {
		*ARRAY_APPEND(gateway->refused, gateway->refused_count) = served;
		config_free(config);
		roll_back(gateway);
		return -1;
	}
	store_confirm(gateway->store);
	if (reloaded)
		config_free(gateway->file);
	config_free(gateway->config);
	config_free(gateway->served);
	gateway->file = file;
	gateway->config = config;
	gateway->served = served;
	gateway->group = group;
	gateway->generation++;
	gateway_note_chore(gateway, CHORE_PUBLISH, 0, error);
	announce(gateway);
	follow_metrics(gateway, config);
	pools_follow(gateway->pools, config, reloaded);
	store_answers(gateway);
	return 0;
}

void gateway_follow_answers(struct gateway *gateway)
{
	struct remarks lines = { 0 };
	struct config *before;
	struct error error;
	int result;

	if (*gateway->faults[CHORE_STORE_ANSWERS].text)
		store_answers(gateway);
	if (!pools_take_offers(gateway->pools, gateway->config, judge, gateway) &&
	    !*gateway->faults[CHORE_SERVE_ANSWERS].text)
		return;
	before = config_copy(gateway->served);
	result = gateway_commit(gateway, gateway->file, config_copy(gateway->config), &error);
	gateway_note_chore(gateway, CHORE_SERVE_ANSWERS, result, &error);
	config_changes(before, gateway->served, &lines);
	for (size_t i = 0; i < lines.count; i++)
		log_line("%s [dns]", lines.lines[i]);
	remarks_free(&lines);
	config_free(before);
}

/* Takes up the stored answers that still suit the config. */
static void recall_answers(struct gateway *gateway, const struct config *config)
{
	struct error error;
	char *text;

	pools_follow(gateway->pools, config, false);
	if (store_read(gateway->store, ANSWERS_FILE, &text, &error) ||
	    (text && pools_recall(gateway->pools, text, &error)))
		log_line("the stored DNS answers are lost: " ANSWERS_FILE ": %s", error.text);
	free(text);
	pools_take_offers(gateway->pools, config, judge, gateway);
}

/* A ring built before the next hops have answered would lack backends that it has now. */
static void resolve_backends(struct gateway *gateway, const struct config *config)
{
	struct error unused;
	struct config *served = pools_expand(gateway->pools, config, &unused);

	for (size_t i = 0; served && i < served->service_count; i++)
		for (size_t j = 0; j < served->services[i].backend_count; j++)
			net_next_hop(gateway->net, &served->services[i].backends[j].address);
	net_await_answers(gateway->net);
	config_free(served);
}

/* Takes the config. */
static int take_over(struct gateway *gateway, const struct gateway_options *options,
		     struct config *config, struct error *error)
{
	gateway->net = net_open(error);
	if (gateway->net)
		gateway->datapath = datapath_open(options->pin_dir, config, gateway->net,
						  options->verbose, error);
	if (!gateway->datapath || datapath_start_asking(gateway->datapath, error) ||
	    checks_start(gateway->checks, gateway->datapath, error)) {
		config_free(config);
		return -1;
	}
	datapath_set_yield(gateway->datapath, gateway->interlude, gateway->context);
	gateway->routes = exports_of(options->pin_dir);
	recall_answers(gateway, config);
	resolve_backends(gateway, config);
	return gateway_commit(gateway, gateway->file, config, error);
}

int gateway_read_file(struct gateway *gateway, const struct source *source, struct error *error)
{
	gateway->source = source;
	gateway->file = source_load(source, error);
	return gateway->file ? socket_find_group(gateway->file->group, &gateway->group, error) : -1;
}

int gateway_open(struct gateway *gateway, const struct gateway_options *options,
		 struct error *error)
{
	struct remarks dropped = { 0 };
	struct config *config;
	int result;

	gateway->store = store_open(options->state_dir, error);
	if (!gateway->store)
		return -1;
	config = store_restore(gateway->store, gateway->file, &dropped, error);
	result = config ? take_over(gateway, options, config, error) : -1;
	for (size_t i = 0; !result && i < dropped.count; i++)
		log_line("dropped: %s", dropped.lines[i]);
	remarks_free(&dropped);
	return result;
}

void gateway_close(struct gateway *gateway)
{
	checks_close(gateway->checks);
	datapath_close(gateway->datapath);
	net_close(gateway->net);
	free_refused(gateway);
	free(gateway->refused);
	free(gateway->routes.addresses);
	store_close(gateway->store);
	findings_free(&gateway->findings);
	config_free(gateway->served);
	config_free(gateway->config);
	config_free(gateway->file);
}
