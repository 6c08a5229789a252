// SPDX-License-Identifier: MIT
#include "discovery/pools.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/log.h"
#include "base/memory.h"
#include "discovery/expand.h"

enum { LEAST_TTL = 1, MOST_TTL = 3600, RETRY_SECONDS = 2, MAX_LOOKUPS = 64 };

static const struct timeval at_once, gathering = { .tv_usec = 20000 };
static const struct timeval queueing = { .tv_usec = 100000 };

struct pools {
	struct event_base *base;
	struct pool **items; /* by host, then by service */
	size_t count, lookups;
	struct config *gateway; /* for its resolvers */
	struct event *news;
	pools_handler *handler;
	void *context;
};

static void on_news(int fd, short what, void *context)
{
	const struct pools *pools = context;

	(void)fd, (void)what;
	pools->handler(pools->context);
}

struct pools *pools_new(struct event_base *base, pools_handler *handler, void *context)
{
	struct pools *pools = memory_zeroed(1, sizeof(*pools));

	*pools = (struct pools){ .base = base, .handler = handler, .context = context };
	pools->news = evtimer_new(base, on_news, pools);
	return pools;
}

static void end_lookup(struct pool *pool)
{
	pool->pools->lookups -= !!pool->lookup;
	lookup_free(pool->lookup);
	pool->lookup = NULL;
}

static void pool_free(struct pool *pool)
{
	end_lookup(pool);
	event_free(pool->refresh);
	answer_clear(&pool->good);
	answer_clear(&pool->offer);
	free(pool);
}

void pools_free(struct pools *pools)
{
	if (!pools)
		return;
	for (size_t i = 0; i < pools->count; i++)
		pool_free(pools->items[i]);
	event_free(pools->news);
	config_free(pools->gateway);
	free(pools->items);
	free(pools);
}

/* Logs each trouble once. NULL: there is none. */
static void set_trouble(struct pool *pool, const struct error *trouble)
{
	if (trouble && strcmp(trouble->text, pool->trouble.text) != 0)
		log_line("dns %s/%s: %s; %s", pool->service, pool->host, trouble->text,
			 pool->good.count ? "keeping the last good pool" : "it has no backends");
	if (!trouble && *pool->trouble.text)
		log_line("dns %s/%s: the answer is good again", pool->service, pool->host);
	pool->trouble = trouble ? *trouble : (struct error){ "" };
}

static void on_outcome(void *context, struct outcome outcome)
{
	struct pool *pool = context;
	struct timeval pause = { .tv_sec = MIN(MAX(outcome.ttl, LEAST_TTL), MOST_TTL) };

	end_lookup(pool);
	pool->asked = true;
	answer_clear(&pool->offer);
	if (!outcome.answer.count) {
		set_trouble(pool, &outcome.failure);
		pause.tv_sec = RETRY_SECONDS;
	} else if (answer_equal(&outcome.answer, &pool->good)) {
		set_trouble(pool, NULL);
		answer_clear(&outcome.answer);
	} else {
		pool->offer = outcome.answer;
	}
	event_add(pool->refresh, &pause);
	if (!evtimer_pending(pool->pools->news, NULL))
		event_add(pool->pools->news, &gathering);
}

static void on_refresh(int fd, short what, void *context)
{
	struct pool *pool = context;
	struct pools *pools = pool->pools;
	const struct question question = { pool->host, pool->family, &pools->gateway->resolvers };

	(void)fd, (void)what;
	if (pools->lookups == MAX_LOOKUPS) {
		event_add(pool->refresh, &queueing);
		return;
	}
	pools->lookups++;
	pool->lookup = lookup_start(pools->base, &question, on_outcome, pool);
}

static int order(const struct pool *pool, const char *service, const char *host)
{
	return strcmp(pool->host, host) ?: strcmp(pool->service, service);
}

/* The position of the first pool that does not sort before this one. */
static size_t position_of(const struct pools *pools, const char *service, const char *host)
{
	size_t low = 0, high = pools->count;

	while (low < high) {
		const size_t middle = (low + high) / 2;

		if (order(pools->items[middle], service, host) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static struct pool *find(const struct pools *pools, const char *service, const char *host)
{
	const size_t at = position_of(pools, service, host);

	return at < pools->count && !order(pools->items[at], service, host) ? pools->items[at]
									    : NULL;
}

const struct pool *pools_find(const struct pools *pools, const char *service, const char *host)
{
	return find(pools, service, host);
}

/* A service that is renamed inherits from the one that the config no longer has. */
static const struct pool *find_or_inherit(const struct pools *pools, const struct config *config,
					  const char *service, const char *host)
{
	const struct pool *pool = find(pools, service, host);
	struct error unused;

	for (size_t i = position_of(pools, "", host);
	     !pool && i < pools->count && !strcmp(pools->items[i]->host, host); i++)
		if (!config_find_service(config, pools->items[i]->service, &unused))
			pool = pools->items[i];
	return pool;
}

static struct pool *add_pool(struct pools *pools, const struct config *config, const char *service,
			     const char *host)
{
	const struct pool *elder = find_or_inherit(pools, config, service, host);
	const size_t at = position_of(pools, service, host);
	struct pool *pool = memory_zeroed(1, sizeof(*pool));

	snprintf(pool->service, sizeof(pool->service), "%s", service);
	snprintf(pool->host, sizeof(pool->host), "%s", host);
	pool->pools = pools;
	pool->refresh = evtimer_new(pools->base, on_refresh, pool);
	event_add(pool->refresh, &at_once);
	if (elder)
		pool->good = (struct answer){ memory_copy(elder->good.members, elder->good.count,
							  sizeof(struct member)),
					      elder->good.count };
	pools->items = memory_extend(pools->items, pools->count, sizeof(struct pool *));
	memmove(&pools->items[at + 1], &pools->items[at],
		(pools->count++ - at) * sizeof(struct pool *));
	return pools->items[at] = pool;
}

/* The change that has just been made may be what a troubled pool was waiting for. */
static void want(struct pool *pool, const struct service *service, bool afresh)
{
	const int family = service_backend_family(service);

	if (afresh || family != pool->family || (*pool->trouble.text && !pool->lookup)) {
		end_lookup(pool);
		event_add(pool->refresh, &at_once);
	}
	pool->family = family;
	pool->wanted = true;
}

void pools_follow(struct pools *pools, const struct config *config, bool afresh)
{
	size_t kept = 0;

	config_free(pools->gateway);
	pools->gateway = config_copy_gateway(config);
	for (size_t i = 0; i < pools->count; i++)
		pools->items[i]->wanted = false;
	for (size_t i = 0; i < config->service_count; i++) {
		const struct service *service = &config->services[i];

		for (size_t j = 0; j < service->backend_count; j++) {
			const char *host = service->backends[j].host;

			if (*host)
				want(find(pools, service->name, host)
					     ?: add_pool(pools, config, service->name, host),
				     service, afresh);
		}
	}
	for (size_t i = 0; i < pools->count; i++) {
		if (pools->items[i]->wanted)
			pools->items[kept++] = pools->items[i];
		else
			pool_free(pools->items[i]);
	}
	pools->count = kept;
}

struct expansion {
	const struct pools *pools;
	const struct config *config;
};

static const struct answer *answer_for(void *context, const struct service *service,
				       const char *host)
{
	const struct expansion *expansion = context;
	const struct pool *pool =
		find_or_inherit(expansion->pools, expansion->config, service->name, host);

	if (!pool)
		return NULL;
	return pool->on_trial ? &pool->offer : &pool->good;
}

struct config *pools_expand(const struct pools *pools, const struct config *config,
			    struct error *error)
{
	struct expansion expansion = { pools, config };

	return config_expand(config, answer_for, &expansion, error);
}

static void accept_offer(struct pool *pool)
{
	answer_clear(&pool->good);
	pool->good = pool->offer;
	pool->offer = (struct answer){ 0 };
	set_trouble(pool, NULL);
}

struct trial {
	const struct config *config;
	pools_judge *judge;
	void *context;
};

/* Tries these offers together, and halves them when that fails, down to the ones at fault. */
static bool try_offers(const struct trial *trial, struct pool **offers, size_t count)
{
	struct error error;
	bool taken;

	for (size_t i = 0; i < count; i++)
		offers[i]->on_trial = true;
	taken = !trial->judge(trial->context, trial->config, &error);
	for (size_t i = 0; i < count; i++) {
		offers[i]->on_trial = false;
		if (taken)
			accept_offer(offers[i]);
	}
	if (!taken && count > 1) {
		taken = try_offers(trial, offers, count / 2);
		taken |= try_offers(trial, offers + count / 2, count - count / 2);
	} else if (!taken) {
		fail_within(&error, "the answer is refused");
		set_trouble(offers[0], &error);
		answer_clear(&offers[0]->offer);
	}
	return taken;
}

bool pools_take_offers(struct pools *pools, const struct config *config, pools_judge *judge,
		       void *context)
{
	const struct trial trial = { config, judge, context };
	struct pool **offers = NULL;
	size_t count = 0;
	bool taken;

	for (size_t i = 0; i < pools->count; i++)
		if (pools->items[i]->offer.count)
			*ARRAY_APPEND(offers, count) = pools->items[i];
	taken = count && try_offers(&trial, offers, count);
	free(offers);
	return taken;
}

bool pools_await_first_answer(const struct pools *pools)
{
	for (size_t i = 0; i < pools->count; i++)
		if (!pools->items[i]->asked || pools->items[i]->offer.count)
			return true;
	return false;
}

char *pools_format(const struct pools *pools)
{
	json_t *array = json_array();
	char *text;

	for (size_t i = 0; i < pools->count; i++) {
		const struct pool *pool = pools->items[i];

		if (pool->good.count)
			json_array_append_new(array,
					      json_pack("{ss ss so}", "service", pool->service,
							"name", pool->host, "members",
							answer_to_json(&pool->good)));
	}
	text = json_dumps(array, 0);
	json_decref(array);
	return text;
}

int pools_recall(struct pools *pools, const char *text, struct error *error)
{
	json_error_t cause;
	json_t *array = json_loads(text, 0, &cause), *item;
	size_t i;

	if (!array)
		return fail(error, "%s", cause.text);
	json_array_foreach(array, i, item) {
		const char *service = json_string_value(json_object_get(item, "service"));
		const char *host = json_string_value(json_object_get(item, "name"));
		struct pool *pool = service && host ? find(pools, service, host) : NULL;

		if (!pool)
			continue;
		answer_clear(&pool->offer);
		pool->offer = answer_from_json(json_object_get(item, "members"));
	}
	json_decref(array);
	return 0;
}
