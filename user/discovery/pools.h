/* SPDX-License-Identifier: MIT */
/*
 * The last good answer for each DNS name of each service, kept fresh by its TTL. A new answer is
 * only an offer until the owner has found that the config that it makes can be served.
 */
#ifndef RINGLB_DISCOVERY_POOLS_H
#define RINGLB_DISCOVERY_POOLS_H

#include "discovery/lookup.h"

struct pool {
	char service[NAME_SIZE], host[HOST_SIZE];
	struct answer good;
	struct error trouble; /* why the latest lookup gave no good answer; else "" */
	bool asked;	      /* a lookup has ended since the daemon started */

	struct pools *pools;
	struct answer offer;
	bool on_trial; /* the offer stands in for the good answer */
	bool wanted;
	int family;
	struct event *refresh;
	struct lookup *lookup;
};

struct pools;

/* Called from the loop when lookups have ended, once for all that end close together. */
typedef void pools_handler(void *context);
/* Whether a config could be served. */
typedef int pools_judge(void *context, const struct config *config, struct error *error);

struct pools *pools_new(struct event_base *base, pools_handler *handler, void *context);
void pools_free(struct pools *pools);

/* Keeps a pool for each name of the config, and no other. With `afresh`, asks about all again. */
void pools_follow(struct pools *pools, const struct config *config, bool afresh);
/* config_expand() with the good answers. */
struct config *pools_expand(const struct pools *pools, const struct config *config,
			    struct error *error);
/* Takes each offer with which the judge passes the config. Returns whether it took any. */
bool pools_take_offers(struct pools *pools, const struct config *config, pools_judge *judge,
		       void *context);
/* NULL if the config that is followed has no such name. */
const struct pool *pools_find(const struct pools *pools, const char *service, const char *host);
bool pools_await_first_answer(const struct pools *pools);

/* The good answers as text, which the caller frees. */
char *pools_format(const struct pools *pools);
/* Makes offers of what pools_format() wrote. */
int pools_recall(struct pools *pools, const char *text, struct error *error);

#endif
