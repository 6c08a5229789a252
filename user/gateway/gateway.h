/* SPDX-License-Identifier: MIT */
/* The running balancer, and the one road that every change takes: validate, store, publish. */
#ifndef RINGLB_GATEWAY_GATEWAY_H
#define RINGLB_GATEWAY_GATEWAY_H

#include "discovery/pools.h"
#include "doctor/doctor.h"
#include "gateway/checks.h"
#include "gateway/selection.h"
#include "gateway/source.h"
#include "gateway/store.h"
#include "net/export.h"

struct gateway_options {
	struct source source;
	const char *state_dir, *pin_dir;
	bool verbose;
};

/* Work that the daemon does by itself, and so has nobody to tell of a failure. */
enum chore {
	CHORE_PUBLISH,
	CHORE_ANNOUNCE,
	CHORE_ROUTES,
	CHORE_COPY_ROUTES,
	CHORE_ETCD,
	CHORE_FLEET,
	CHORE_TIDY,
	CHORE_DEADLINES,
	CHORE_QUESTIONS,
	CHORE_SERVE_ANSWERS,
	CHORE_STORE_ANSWERS,
	CHORE_METRICS,
	CHORE_COUNT
};

struct gateway {
	const struct source *source;
	struct net *net;
	struct store *store;
	struct datapath *datapath;
	struct checks *checks; /* made by the caller first, and closed with the gateway */
	struct config *file;   /* as last read */
	struct config *config; /* the file, with the changes made by command */
	struct config *served; /* as published: that, with DNS names replaced by their members */
	struct pools *pools;   /* the caller's, and set before gateway_open() */
	struct exporter *exporter; /* likewise */
	uint64_t generation;	   /* counts the configs published */
	gid_t group;		   /* that the config names */
	int64_t enforced;	   /* the time up to which deadlines have been dealt with */
	struct config **refused; /* whose publish failed: the data path may point into them still */
	size_t refused_count;
	struct exports routes;		  /* that are announced */
	struct findings findings;	  /* of the last examination */
	struct error faults[CHORE_COUNT]; /* "" while a chore succeeds */

	/* The caller's, set before gateway_open(). A long publish or dry run calls it often. */
	void (*interlude)(void *context);
	void *context;
	bool rehearsing; /* it is a dry run, so the gateway is whole meanwhile */
};

/* The first step of a start, after which `group` is known. */
int gateway_read_file(struct gateway *gateway, const struct source *source, struct error *error);
/* Takes over forwarding. Until the config has passed every check, it changes nothing. */
int gateway_open(struct gateway *gateway, const struct gateway_options *options,
		 struct error *error);
/* Leaves forwarding as it is. Also for a gateway that failed to open. */
void gateway_close(struct gateway *gateway);

int gateway_validate(struct gateway *gateway, const struct config *config, struct error *error);
/* Validates, stores and publishes, or changes nothing. Takes `config`, and on success `file`. */
int gateway_commit(struct gateway *gateway, struct config *file, struct config *config,
		   struct error *error);
/* Whether a next hop, a DNS name or a probe has yet to give its first answer. */
bool gateway_is_settling(const struct gateway *gateway);
/* Call when the network has changed. */
void gateway_follow_network(struct gateway *gateway);
/* Call with what net_receive() or net_tick() returned. */
void gateway_hear_network(struct gateway *gateway, bool changed);
/* Call when backends have gone up or down. */
void gateway_follow_verdicts(struct gateway *gateway);
/* Call when a DNS name has a new answer. */
void gateway_follow_answers(struct gateway *gateway);
/* Call once a second. Also tries again what failed. */
void gateway_tidy(struct gateway *gateway);
/* Logs a chore's failure once, and keeps it for `status` until the chore succeeds. */
void gateway_note_chore(struct gateway *gateway, enum chore chore, int result,
			const struct error *error);

#endif
