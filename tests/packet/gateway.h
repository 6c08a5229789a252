/* SPDX-License-Identifier: MIT */
/* The real data path, driven as the daemon drives it, and fed by BPF test runs. */
#ifndef RINGLB_TESTS_GATEWAY_H
#define RINGLB_TESTS_GATEWAY_H

#include <linux/bpf.h>

#include "check.h"
#include "datapath/lookup.h"
#include "datapath/sampling.h"
#include "datapath/walk.h"
#include "network.h"

/* The ways through the programs. Every scenario must come out the same on each. */
enum way {
	WAY_XDP,
	WAY_BATCHED, /* XDP, as on a busy CPU */
	WAY_SLOW,    /* XDP with the fast path off */
	WAY_TC,	     /* tc alone */
	WAY_COUNT,
};

extern const char *const way_names[WAY_COUNT];
extern enum way way;

/* Takes effect with the next publish. */
void gateway_choose_way(enum way next);

enum fate {
	PASSED,	   /* to the kernel, byte for byte, and counted nowhere */
	FORWARDED, /* to a backend */
	RETURNED,  /* from a backend to its client */
	DROPPED,
	ANSWERED, /* dropped with a word to the sender, or a ping */
};

/* What became of one frame. It lasts until the next. */
struct outcome {
	enum fate fate;
	enum drop_reason reason;
	char backend[NAME_SIZE]; /* whose counters rose */
	char service[NAME_SIZE];
	uint64_t bytes, new_flows;
	struct event_counters events;
	int verdict; /* XDP's, or the one that says what tc alone did */
	bool punted; /* left to tc, or by tc alone to the neighbour table; `frame` may lack its MACs
		      */
	struct bytes frame;
};

/* Opens the data path the first time. The same text again is a publish with nothing to do. */
void gateway_publish(const char *config_text);
/* Closes the data path and opens it again on the same pins, as a new daemon does. */
void gateway_restart(const char *config_text);
/* The same, with a call between the tables of a long publish. It may use gateway_run(). */
void gateway_restart_slowly(const char *config_text, void (*yield)(void *context), void *context);
/* Runs a command that changes the network, and lets the data path follow. */
void gateway_rewire(const char *command);
void gateway_cut(uint16_t id);
/* Lets time pass while a drain asks, and nobody answers. It goes on asking until a restart. */
void gateway_ask_for(uint32_t seconds);
/* Lets a cut's first round of questions run, and returns how many steps of 10 ms it took. */
uint32_t gateway_cut_steps(void);
void gateway_sample(const struct sampling_round *round);

/* Time passes with the daemon at work. */
void gateway_wait(uint32_t seconds);
/* Time passes with the daemon dead. */
void gateway_neglect(uint32_t seconds);
/* Clears the records that outlast any wait. */
void gateway_clear_lingering(void);

struct flow gateway_flow(const struct packet *packet);
/* What the data path says that it would do with a packet to the first service of its protocol. */
struct lookup gateway_lookup(const struct packet *packet);

void gateway_walk_flows(void (*visit)(void *context, const struct open_flow *flow), void *context);
/* Later packets arrive on another CPU, if the machine has one. */
void gateway_change_cpu(void);

/* Lasts until the next call into this module. */
const struct report *gateway_report(void);

/* Runs a frame through, and requires that exactly one counter accounts for it, or none if passed.
 */
const struct outcome *gateway_receive(enum segment segment, const struct bytes *frame);
/* For packets by the thousand: one hook, in place, with no accounting. Returns the verdict. */
int gateway_run(enum segment segment, struct bytes *frame);

/*
 * From now on XDP gets only so many bytes in a frame's first buffer; SIZE_MAX ends that. False if
 * this kernel's test runs cannot do it.
 */
bool gateway_split_frames(size_t size);

uint32_t gateway_punt_mark(void);

/* Really sends a frame. */
void gateway_send(enum segment segment, const struct bytes *frame);

const char *outcome_text(const struct outcome *outcome);

#endif
