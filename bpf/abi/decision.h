/* SPDX-License-Identifier: MIT */
/* What is to become of a packet, as one number that a BPF function can return. */
#ifndef RINGLB_ABI_DECISION_H
#define RINGLB_ABI_DECISION_H

#include "abi/flow_record.h"
#include "abi/metrics.h"

/* Above zero is a backend id, with REPLY_FROM if the packet goes from it to a client. */
enum {
	PASS = 0,
	REPLY_FROM = BACKEND_IDS,
	ANSWER_PING = 2 * BACKEND_IDS,
	UNDECIDED,
	NEEDS_MAPPING, /* a new flow has its backend, and is not yet committed */
	LOST_RACE,     /* another CPU changed a record between lookup and commit */
};

INLINE bool decision_forwards(int decision)
{
	return decision > PASS && decision < ANSWER_PING;
}

INLINE int drop(enum drop_reason reason)
{
	return -(int)reason;
}

INLINE enum drop_reason decision_reason(int decision)
{
	return (enum drop_reason)(-decision);
}

INLINE __u32 decision_backend(int decision)
{
	return decision & (BACKEND_IDS - 1);
}

#endif
