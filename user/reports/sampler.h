/* SPDX-License-Identifier: MIT */
/* Answers REQUEST_CLIENTS: samples for a while, as the loop goes on, and then replies. */
#ifndef RINGLB_REPORTS_SAMPLER_H
#define RINGLB_REPORTS_SAMPLER_H

#include "control/control.h"
#include "gateway/gateway.h"

struct sampler;

struct sampler *sampler_open(struct event_base *base, struct gateway *gateway);
/* Refuses whoever still waits, so call it before control_close(). */
void sampler_close(struct sampler *sampler);
/* Takes the client. Any number may wait at once, and they share the samples. */
void sampler_serve(struct sampler *sampler, struct client *client, const struct request *request);

#endif
