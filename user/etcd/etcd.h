/* SPDX-License-Identifier: MIT */
/* A client of etcd's v3 JSON gateway. It uses one endpoint until that fails, and never blocks. */
#ifndef RINGLB_ETCD_ETCD_H
#define RINGLB_ETCD_ETCD_H

#include <event2/event.h>
#include <jansson.h>

#include "config/model.h"

struct etcd;

/* `reply` is NULL on failure, and is gone after the call. It must not close the client. */
typedef void etcd_handler(void *context, const json_t *reply, const struct error *error);

/* `settings` must outlast the client. */
struct etcd *etcd_open(struct event_base *base, const struct fleet_settings *settings);
/* Abandons the calls under way, and tells none of their handlers. */
void etcd_close(struct etcd *etcd);
const char *etcd_endpoint(const struct etcd *etcd);

/* Posts to /v3/METHOD, at each endpoint in turn until one answers. Takes the request. */
void etcd_call(struct etcd *etcd, const char *method, json_t *request, etcd_handler *handler,
	       void *context);
/* The same at one endpoint alone, for what must not be done twice. */
void etcd_call_once(struct etcd *etcd, const char *method, json_t *request, etcd_handler *handler,
		    void *context);
/* From now on, calls `ring` whenever the key may have changed. One key for a client. */
void etcd_watch(struct etcd *etcd, const char *key, void (*ring)(void *context), void *context);

#endif
