/* SPDX-License-Identifier: MIT */
/* The clients of the control socket: who gets in, and how none can stall or starve another. */
#ifndef RINGLB_CONTROL_CONTROL_H
#define RINGLB_CONTROL_CONTROL_H

#include <event2/event.h>

#include "control/protocol.h"
#include "control/socket.h"

struct control;
struct client;

/* Must lead to one control_reply() or control_refuse(), now or later; the request is gone later. */
typedef void control_handler(void *context, struct client *client, const struct request *request);

/* Lets in root alone, until control_set_group(). */
struct control *control_open(struct event_base *base, const char *path, control_handler *handler,
			     void *context, struct error *error);
void control_close(struct control *control);

/* Leaves new clients waiting for so long. A later call replaces an earlier one. */
void control_hold(struct control *control, const struct timeval *time);

/* Returns the reply as text, or NULL to leave the request for the handler. */
typedef char *control_stand_in(void *context, const struct request *request);
/* Takes a step for the clients, without waiting. Call it often while the loop cannot run. */
void control_attend(struct control *control, control_stand_in *stand_in, void *context);

/* Needs CAP_CHOWN. */
int control_set_group(struct control *control, gid_t group, struct error *error);

uid_t control_client_user(const struct client *client);
/* Takes the reply, and the client with it. */
void control_reply(struct client *client, json_t *reply);
/* Takes a reply that is JSON text already. */
void control_reply_text(struct client *client, char *line);
/* For text too bulky for JSON: it follows the reply, whose `attached` counts its bytes. */
void control_reply_with(struct client *client, json_t *reply, const char *attachment);
void control_refuse(struct client *client, const struct error *error);
/* Replies, or with NULL refuses. */
void control_conclude(struct client *client, json_t *reply, const struct error *error);

#endif
