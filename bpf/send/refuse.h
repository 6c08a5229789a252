/* SPDX-License-Identifier: MIT */
/* Packets that are not forwarded: counts each, and makes the answer that it may deserve. */
#ifndef RINGLB_SEND_REFUSE_H
#define RINGLB_SEND_REFUSE_H

#include "rewrite/answer.h"
#include "route/route.h"

/* For a drop or a ping. True if the frame is now an answer to go back the way that it came. */
INLINE bool refuse_or_answer(struct frame frame, const struct plan *plan, int decision)
{
	const struct packet *packet = &plan->packet;

	if (decision == ANSWER_PING &&
	    !shared_rate_allows(&ping_rate, ANSWERS_PER_SECOND, plan->now))
		decision = drop(DROP_ping_rate_limited);
	if (decision == ANSWER_PING) {
		COUNT_EVENT(pings_answered);
		if (!answer_ping(frame, &packet->ip))
			return false;
	} else {
		count_drop(decision_reason(decision));
		if (!answer_drop(frame, packet, decision_reason(decision),
				 route_mtu_to_report(plan)))
			return false;
	}
	return answer_address(frame, plan->ethernet.destination);
}

#endif
