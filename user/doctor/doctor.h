/* SPDX-License-Identifier: MIT */
/* Looks on this host for what would make a service's packets vanish. Changes and prints nothing. */
#ifndef RINGLB_DOCTOR_DOCTOR_H
#define RINGLB_DOCTOR_DOCTOR_H

#include "config/model.h"
#include "datapath/datapath.h"
#include "net/net.h"

enum finding_level {
	FINDING_OK,
	FINDING_WARNING, /* may be wrong, or cannot be known from this host */
	FINDING_FAILURE, /* packets are being lost, or will be */
};

struct finding {
	const char *check; /* a fixed word, such as "forwarding" */
	enum finding_level level;
	char what[768];
	char remedy[512]; /* a shell command that mends it on this host; "" when there is none */
	bool remedy_too_long;
	char service[NAME_SIZE]; /* whose commands show it, even as a warning; else "" */
};

struct findings {
	struct finding *items;
	size_t count;
};

/*
 * Each check that applies gives one FINDING_OK, or its warnings and failures. With a daemon's
 * report it never waits, and needs CAP_NET_ADMIN alone. With NULL, it waits for the next hops.
 */
struct findings doctor_examine(const struct config *config, struct net *net,
			       const struct report *report);
/* The one check that a running daemon cannot make, since entering a namespace needs root. */
struct findings doctor_examine_peers(const struct interface_list *interfaces, enum hook hook);
void findings_free(struct findings *findings);
/* "ok", "warning" or "failure". */
const char *finding_level_name(enum finding_level level);

struct shell_word {
	char text[320];
};

/* The text as one word of a command, quoted if it must be. */
struct shell_word shell_word(const char *text);

#endif
