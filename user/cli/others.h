/* SPDX-License-Identifier: MIT */
/* For `--wait` in a fleet: what the other balancers still have on the backends that drain. */
#ifndef RINGLB_CLI_OTHERS_H
#define RINGLB_CLI_OTHERS_H

#include "cli/call.h"

struct others {
	json_t *selection; /* from the command's reply; NULL outside a fleet */
	json_t *notes;	   /* gets a line for each member that cannot be heard */
	json_t *states;	   /* of each member by id, as last seen */
	json_int_t flows, unrecorded_wait;
	size_t busy;	   /* members that have flows, or have yet to report on the change */
	bool unheard;	   /* the last poll failed */
	struct error loss; /* why the count will not be the whole truth; else "" */
};

/* Fails when etcd or the daemon cannot be heard, which may pass. */
int others_poll(struct others *others, struct call *call, struct error *error);

#endif
