/* SPDX-License-Identifier: MIT */
/* What the parts of `top` share. */
#ifndef RINGLB_CLI_TOP_H
#define RINGLB_CLI_TOP_H

#include "control/json.h"

/* top_rates.c: adds to a status the rates since an earlier one, which may be NULL. */
void top_add_rates(json_t *status, const json_t *earlier, double seconds);

/* Of one member of each object in an array. */
double top_sum(const json_t *entries, const char *key);

struct top_view {
	json_t *status;	      /* with rates; the last that came */
	json_t *survey;	      /* of the heaviest clients, or NULL */
	struct error trouble; /* why the status is stale; else "" */
	bool by_load, hides_clients;
	int first_row; /* of those that scroll */
};

/* top_screen.c */
int top_screen_open(struct error *error);
void top_screen_close(void);
void top_screen_draw(struct top_view *view);
/* Acts on the keys that were typed. False for the one that quits. */
bool top_screen_take_keys(struct top_view *view);

#endif
