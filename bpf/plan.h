/* SPDX-License-Identifier: MIT */
/*
 * What the stages have found out about a packet, and what commit is to write for it. It lives in a
 * per-CPU map, because Linux 6.1 gives a whole chain of BPF calls 512 bytes of stack.
 */
#ifndef RINGLB_PLAN_H
#define RINGLB_PLAN_H

#include "abi/batch.h"
#include "abi/decision.h"
#include "flow/mapping.h"
#include "match/ring.h"
#include "rewrite/nat.h"

enum action {
	ACTION_NONE,
	ACTION_UPDATE,
	ACTION_CREATE,
	ACTION_DELETE,
	ACTION_NOTE_ECHO, /* see echoes_question() */
	ACTION_NO_RECORD, /* the flow needs none */
	ACTION_NO_ROOM,	  /* it should have one, and goes without */
};

/* A flow on its way out of the old table; see commit/move.h. */
struct move {
	struct flow flow;
	struct flow_record record;
	struct flow_details details;
	__u32 position,
		new_position; /* of the record that was read, and of the request's new one */
	bool lost_race;
};

struct plan {
	/* parse */
	struct ethernet ethernet;
	struct packet packet;
	__u32 now;
	bool batched; /* it has been sent already, to `slot.owner` */
	bool from_host;

	/* match */
	struct service_entry service;
	struct flow flow; /* from the client to the service, or to a nat backend that replies */
	struct slot slot;

	/* look up */
	struct place request, reply, client;
	bool follows_record;
	__u32 mapping;	  /* or 0 */
	struct flow seen; /* with a mapping: the flow as its backend sees it */

	/* select */
	__u8 action;	/* enum action */
	__u8 state;	/* enum flow_state */
	__u8 reason;	/* enum reason */
	bool has_copy;	/* `reply` is to be written too */
	bool held_back; /* its service has spent its share, so the flow stays unconfirmed */
	__u16 backend;	/* for the record; a reopening SYN goes to another */
	__u16 second_chance;
	bool needs_source, needs_port; /* for a new mapping */
	struct bpf_sock_tuple socket;

	/* route */
	struct translated_end end;
	struct hop hop;
	struct route route;
	__s32 room; /* for the packet as it came; may be negative */
	struct bpf_fib_lookup fib;

	struct move move;
	/* The notes of a batch that need more than a refresh. */
	__u8 unfinished[BATCH_NOTES];
	__u32 unfinished_count, untracked_count;
};

/* A packet may interrupt a query. */
enum { PLAN_OF_PACKET, PLAN_OF_QUERY, PLAN_COUNT };

MAP(plans, PERCPU_ARRAY, __u32, struct plan, PLAN_COUNT, 0);

INLINE bool plan_is_syn(const struct plan *plan)
{
	return is_syn(plan->packet.tcp_flags);
}

INLINE bool plan_is_udp(const struct plan *plan)
{
	return plan->flow.protocol == IPPROTO_UDP;
}

/* Whether the packet is the first of a flow that has no record. */
INLINE bool plan_opens_flow(const struct plan *plan)
{
	return plan->action == ACTION_CREATE && (plan_is_syn(plan) || plan_is_udp(plan));
}

INLINE bool plan_is_error(const struct plan *plan)
{
	return plan->packet.kind == PACKET_ICMP_ERROR;
}

/* For a sound TCP or UDP packet that has not been through the parser: all that tracking reads. */
INLINE void plan_segment(struct plan *plan, __u8 tcp_flags, __u32 sequence, __u32 data_length)
{
	plan->from_host = false;
	plan->packet.kind = PACKET_TRANSPORT;
	plan->packet.ip.malformed = false;
	plan->packet.tcp_flags = tcp_flags;
	plan->packet.sequence = sequence;
	plan->packet.data_length = data_length;
}

#endif
