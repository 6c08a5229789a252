/* SPDX-License-Identifier: MIT */
/* A service's pins: their rules, and how they follow its backends and the file. */
#ifndef RINGLB_CONFIG_CLIENT_PINS_H
#define RINGLB_CONFIG_CLIENT_PINS_H

#include "base/remarks.h"
#include "config/client_range.h"
#include "config/settings.h"

extern const struct setting_table client_pin_settings; /* struct client_pin */
extern const struct setting_table client_pin_flags;    /* those of them that are no operands */

/* The pin of exactly these clients, or NULL. `service` may be NULL. */
struct client_pin *client_pin_find(const struct service *service,
				   const struct client_range *clients);
/* The narrowest pin that holds this client, or NULL. */
const struct client_pin *client_pin_of(const struct service *service,
				       const struct ip_address *client);
/* Adds a pin unless it breaks a rule. Its backend may be given by address. */
int client_pin_add(struct service *service, struct client_pin pin, struct error *error);
void client_pin_remove(struct service *service, struct client_pin *pin);

/* By their clients. */
int order_client_pins(const void *a, const void *b);
/* Whether the pins still suit a service whose own settings may have changed. */
int client_pins_check(const struct service *service, struct error *error);
/* In any order. */
bool client_pins_equal(const struct service *a, const struct service *b);
/* Renames or drops the pins whose backends an edit has renamed or removed. */
void client_pins_follow(struct service *service, const struct service *before);
/*
 * Gives a merged service, which has its backends, its pins: the new file's, with the changes made
 * by command on top. With a NULL `old_file`, every pin of `effective` is such a change.
 */
void client_pins_merge(struct service *service, const struct service *old_file,
		       const struct service *effective, const struct service *new_file,
		       struct remarks *dropped);

struct client_pin_text {
	char text[5 * NAME_SIZE];
};

/* "pin web/198.51.100.0/24" */
struct client_pin_text client_pin_subject(const struct service *service,
					  const struct client_pin *pin);
/* "to a", "spread over 3" */
struct client_pin_text client_pin_aim(const struct client_pin *pin);

#endif
