/* SPDX-License-Identifier: MIT */
/* The part of internal.h that asks the ends of connections about them. */
#ifndef RINGLB_DATAPATH_ASKING_H
#define RINGLB_DATAPATH_ASKING_H

#include "abi/tokens.h"
#include "datapath/datapath.h"

/* A record, as a round finds it. */
struct connection {
	struct flow flow;
	struct flow seen; /* by its nat backend */
	struct flow_details details;
	enum flow_state state;
	uint16_t backend;
	int64_t age;
	bool open;
	bool lingering; /* only its backend's packets still find it */
	/* In the table, for the length of a visit. */
	struct flow_record *record;
	struct flow_details *stored;
	uint64_t word; /* as it was read */
};

/* One walk of the flow table, in steps. It starts wherever the last one ended. */
struct round {
	uint32_t number; /* of those that have ended */
	uint32_t position, positions_left;
	double next_at; /* in seconds */
};

struct round_kind {
	double interval;
	bool (*is_wanted)(struct datapath *datapath);
	void (*begin)(struct datapath *datapath);
	bool (*concerns)(const struct datapath *datapath, uint16_t backend);
	void (*visit)(struct datapath *datapath, const struct connection *connection);
	void (*end)(struct datapath *datapath);
};

/* How many questions a connection may leave unanswered before a drain stops waiting for them. */
enum { PATIENCE_ROUNDS = 5 };

struct asking {
	bool started;
	int sockets[2]; /* IPv4, IPv6 */
	uint32_t sent;	/* in this step */
	uint32_t now;	/* likewise, by the programs' clock */
	struct round cuts;
	uint32_t half_closed_asked; /* in that round */
	struct round drains;
	/* When that round began, and those that ended last, by their numbers. */
	uint32_t drain_began, drains_began[PATIENCE_ROUNDS];
};

/* questions.c */
int questions_open(struct datapath *datapath, struct error *error);
void questions_close(const struct datapath *datapath);
void question_client(struct datapath *datapath, const struct connection *connection,
		     uint32_t token);
void question_backend(struct datapath *datapath, const struct connection *connection,
		      uint32_t token);
void question_reset(struct datapath *datapath, const struct connection *connection,
		    uint32_t sequence);

/* cut.c */
extern const struct round_kind cut_rounds;
void cut_resume(struct datapath *datapath);

/* drain.c */
extern const struct round_kind drain_rounds;
/* Whether a record that is not open counts all the same. */
bool drain_awaits(const struct datapath *datapath, uint64_t record, uint32_t now);

/* flows.c */
/*
 * Visits the connections at `count` positions from `first`, until `most_sent` segments have gone in
 * this step. Returns how many positions it has passed, or -1.
 */
int flows_visit(struct datapath *datapath, const struct round_kind *kind, uint32_t first,
		uint32_t count, uint32_t most_sent, struct error *error);

#endif
