/* SPDX-License-Identifier: MIT */
/*
 * What a fleet shares: the changes made by command, who made the last, and the backends that
 * --force has cut. It is one value in etcd, so that every command is one compare-and-swap.
 */
#ifndef RINGLB_DAEMON_LEDGER_H
#define RINGLB_DAEMON_LEDGER_H

#include "config/changes.h"
#include "gateway/selection.h"

enum { LEDGER_FORMAT = 1 };

struct ledger {
	int64_t revision; /* at which etcd took it; 0 when etcd has none */
	uint64_t digest;  /* of its value, since a restored etcd uses its revisions again */
	struct changes changes;
	struct selection cuts; /* each key's value is the time of its cut */
	char author[128];
	struct error damage; /* why it cannot be read, which leaves it empty; else "" */
};

/* Its entry among those of etcd's reply, or NULL. */
const json_t *ledger_find(const json_t *entries, const char *key);
/* From its entry in etcd's reply, or NULL. */
struct ledger ledger_read(const json_t *entry);
/* Whether it was read from this very entry. */
bool ledger_is(const struct ledger *ledger, const json_t *entry);
void ledger_free(struct ledger *ledger);
/*
 * The value that follows `ledger`: these changes, which give `config` here, and any further `cuts`.
 * NULL when it is too large.
 */
json_t *ledger_next(const struct ledger *ledger, const struct changes *changes,
		    const struct config *config, const struct selection *cuts, const char *author,
		    struct error *error);
/* The transaction that writes that value, unless another has followed `ledger` first. */
json_t *ledger_swap(const struct ledger *ledger, const char *key, json_t *value);

#endif
