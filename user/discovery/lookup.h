/* SPDX-License-Identifier: MIT */
/* One name's way to its addresses, through as many queries as that takes, on the event loop. */
#ifndef RINGLB_DISCOVERY_LOOKUP_H
#define RINGLB_DISCOVERY_LOOKUP_H

#include <event2/event.h>

#include "discovery/answer.h"

struct question {
	const char *host;
	int family;			       /* AF_UNSPEC: both */
	const struct resolver_list *resolvers; /* none: those of /etc/resolv.conf */
};

struct outcome {
	struct answer answer; /* settled; empty after a failure */
	uint32_t ttl;	      /* the shortest of all its records */
	struct error failure;
};

/* Called once, from the loop. It owns the answer, and frees the lookup. */
typedef void lookup_handler(void *context, struct outcome outcome);

struct lookup *lookup_start(struct event_base *base, const struct question *question,
			    lookup_handler *handler, void *context);
/* Also cancels. */
void lookup_free(struct lookup *lookup);

#endif
