// SPDX-License-Identifier: MIT
/*
 * A member's name and weight follow from the answer and the config alone, not from the order of
 * the records or from what came before, so balancers that get one answer build one ring.
 */
#include "discovery/expand.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/memory.h"
#include "config/match.h"
#include "config/validate.h"

/* Over the members that a service can use. */
struct survey {
	uint32_t divisor, heaviest; /* of the weights */
	uint16_t priority;	    /* the lowest */
};

int service_backend_family(const struct service *service)
{
	return mode_is_tunnel(service->mode) ? AF_UNSPEC : address_family(&service->address);
}

static bool is_usable(const struct service *service, const struct member *member)
{
	const int family = service_backend_family(service);

	return family == AF_UNSPEC || family == address_family(&member->address);
}

/* In an SRV record, 0 asks for a very small share, not for none. */
static uint32_t weight_of(const struct member *member)
{
	return member->weight ?: 1;
}

static uint32_t common_divisor(uint32_t a, uint32_t b)
{
	return b ? common_divisor(b, a % b) : a;
}

static struct survey survey_of(const struct service *service, const struct answer *answer)
{
	struct survey survey = { .priority = UINT16_MAX };

	for (size_t i = 0; i < answer->count; i++) {
		const struct member *member = &answer->members[i];

		if (!is_usable(service, member))
			continue;
		survey.divisor = common_divisor(survey.divisor, weight_of(member));
		survey.heaviest = MAX(survey.heaviest, weight_of(member));
		survey.priority = MIN(survey.priority, member->priority);
	}
	return survey;
}

/* In lowest terms: Kubernetes gives each of n members 100/n, and the ring should not care. */
static uint32_t scaled_weight(const struct backend *entry, const struct member *member,
			      const struct survey *survey)
{
	const uint32_t weight = weight_of(member), heaviest = MAX(survey->heaviest, 1);
	const uint32_t divisor = MAX(survey->divisor, 1);

	if (entry->weight * heaviest <= MAX_WEIGHT * divisor)
		return entry->weight * weight / divisor;
	return MAX(1, (weight * MAX_WEIGHT + heaviest / 2) / heaviest);
}

static struct backend backend_of(const struct service *service, const struct backend *entry,
				 const struct member *member, const struct survey *survey)
{
	struct backend backend = *entry;

	memset(backend.host, 0, sizeof(backend.host));
	memcpy(backend.origin, entry->name, sizeof(backend.origin));
	backend.address = member->address;
	backend.port = member->port ?: entry->port;
	if (backend.port == service->ports.first && backend.port == service->ports.last)
		backend.port = 0;
	memcpy(backend.name,
	       endpoint_text(&backend.address, (struct port_range){ backend.port, backend.port })
		       .text,
	       sizeof(backend.name));
	backend.weight = scaled_weight(entry, member, survey);
	backend.backup |= member->priority > survey->priority;
	return backend;
}

/* `entries` are the service's own, by endpoint: among them are the drains of single members. */
static void add_members(struct service *service, const struct index *entries,
			const struct backend *entry, const struct answer *answer)
{
	const struct survey survey = survey_of(service, answer);

	for (size_t i = 0; i < answer->count; i++) {
		const struct backend *mark;
		struct backend backend;

		if (!is_usable(service, &answer->members[i]))
			continue;
		backend = backend_of(service, entry, &answer->members[i], &survey);
		mark = index_find(entries, &backend);
		if (mark && mark->discovered) {
			backend.drain = true;
			backend.deadline = MIN(mark->deadline ?: backend.deadline,
					       backend.deadline ?: mark->deadline);
		}
		*ARRAY_APPEND(service->backends, service->backend_count) = backend;
	}
}

/* Returns whether any name had an answer. */
static bool expand_service(struct service *service, answer_source *source, void *context)
{
	const struct entries entries = backends_of(service);
	const struct index index = index_build(entries, entries.by_endpoint);
	struct backend *const written = service->backends;
	bool answered = false;

	service->backends = NULL;
	service->backend_count = 0;
	for (size_t i = 0; i < entries.count; i++) {
		const struct backend *entry = &written[i];
		const struct answer *answer =
			*entry->host && source ? source(context, service, entry->host) : NULL;

		if (answer)
			add_members(service, &index, entry, answer);
		else if (!*entry->host && !entry->discovered)
			*ARRAY_APPEND(service->backends, service->backend_count) = *entry;
		answered |= !!answer;
	}
	free(index.sorted);
	free(written);
	return answered;
}

static bool is_plain(const struct config *config)
{
	for (size_t i = 0; i < config->service_count; i++)
		for (size_t j = 0; j < config->services[i].backend_count; j++)
			if (*config->services[i].backends[j].host ||
			    config->services[i].backends[j].discovered)
				return false;
	return true;
}

struct config *config_expand(const struct config *config, answer_source *source, void *context,
			     struct error *error)
{
	if (is_plain(config))
		return config_share(config);

	struct config *copy = config_copy(config);

	for (size_t i = 0; i < copy->service_count; i++) {
		struct service *service = &copy->services[i];
		struct fault fault;

		if (expand_service(service, source, context) &&
		    (service_settle(service, &fault, error) ||
		     config_check_service(copy, service, &fault, error))) {
			config_free(copy);
			return NULL;
		}
	}
	return copy;
}

void config_drop_names(struct config *config)
{
	for (size_t i = 0; i < config->service_count; i++)
		expand_service(&config->services[i], NULL, NULL);
}
