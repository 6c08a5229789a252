/* SPDX-License-Identifier: MIT */
/*
 * Sequence numbers that no true packet of a flow bears, since they lie well before its SYN. The
 * daemon's questions carry them (user/datapath/questions.c), and `watched_sequence` may hold one.
 */
#ifndef RINGLB_ABI_TOKENS_H
#define RINGLB_ABI_TOKENS_H

#include "abi/flow_record.h"

enum {
	/* Bits of a question's token. A client that lacks the connection echoes it in a reset. */
	TOKEN_OTHER_HALF = 1,
	TOKEN_SECOND_OPINION = 2,
	/* What a flow was when it was cut, until an end is heard from. */
	TOKEN_WAS_OPEN = 4,
	TOKEN_WAS_HALF_CLOSED,
	TOKEN_WAS_NO_CONNECTION,
	TOKEN_UNKNOWN, /* in place of a number that was lost */
	TOKEN_COUNT,
};

enum { TOKEN_DISTANCE = 1 << 24 };

INLINE __u32 token_sequence(const struct flow_details *details, __u32 token)
{
	return details->syn_sequence - TOKEN_DISTANCE + token;
}

/* TOKEN_COUNT or more if the watched number is a true one. */
INLINE __u32 token_watched(const struct flow_details *details)
{
	return details->watched_sequence - token_sequence(details, 0);
}

#endif
