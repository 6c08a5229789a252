/* SPDX-License-Identifier: MIT */
/*
 * What the command line asks of the daemon. A connection carries one line of JSON each way: a
 * request, and then either {"error": "..."} or the object that `--json` prints.
 */
#ifndef RINGLB_CONTROL_PROTOCOL_H
#define RINGLB_CONTROL_PROTOCOL_H

#include "control/json.h"

enum { MAX_REQUEST_BYTES = 512 << 10, NO_DEADLINE = -1 };

enum request_kind {
	REQUEST_STATUS,
	REQUEST_PROGRESS, /* the status of the backends with these ids, which is cheap to poll */
	REQUEST_DOCTOR,
	REQUEST_CONFIG,
	REQUEST_FLEET, /* its backends are selection keys, whose flows it counts */
	REQUEST_READY,
	REQUEST_WITHDRAW,
	REQUEST_ANNOUNCE,
	REQUEST_FLOWS,
	REQUEST_LOOKUP,
	REQUEST_RING,
	REQUEST_EVENTS,
	REQUEST_CLIENTS, /* the heaviest ones; the reply comes when they have been sampled */
	REQUEST_PINS,
	REQUEST_RELOAD, /* this one and the rest change the config */
	REQUEST_SERVICE_ADD,
	REQUEST_SERVICE_SET,
	REQUEST_SERVICE_REMOVE,
	REQUEST_BACKEND_ADD,
	REQUEST_BACKEND_SET,
	REQUEST_BACKEND_DRAIN,
	REQUEST_BACKEND_RESUME,
	REQUEST_BACKEND_REMOVE,
	REQUEST_PIN_ADD,
	REQUEST_PIN_REMOVE,
	REQUEST_REBALANCE, /* its settings are, by client address, "BACKEND SHARE" or "" to unpin */
	REQUEST_KIND_COUNT,
};

struct request {
	enum request_kind kind;
	const char *service;  /* NULL: every service */
	const char *endpoint; /* of the service or backend to add, or the client to look up */
	json_t *backends;     /* an array of names or addresses, or NULL */
	json_t *settings;     /* an object of texts, by their keys in the file, or NULL */
	json_int_t deadline;  /* in seconds from now, or NO_DEADLINE */
	bool force, reset, dry_run;
};

bool request_changes_config(const struct request *request);
/* The zone that a drain or a resume names in place of backends, or NULL. */
const char *request_zone(const struct request *request);
bool request_needs_endpoint(const struct request *request);
bool request_removes(const struct request *request);
json_t *request_to_json(const struct request *request);
/* Returns the document that the request points into, or NULL. */
json_t *request_parse(const char *line, size_t length, struct request *request,
		      struct error *error);
/* As request_parse(), for a request that must outlive its own document. */
json_t *request_copy(const struct request *request, struct request *copy);

#endif
