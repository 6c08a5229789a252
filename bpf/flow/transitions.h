/* SPDX-License-Identifier: MIT */
/* How a packet changes the state of its flow. Pure: no table is touched here. */
#ifndef RINGLB_FLOW_TRANSITIONS_H
#define RINGLB_FLOW_TRANSITIONS_H

#include "abi/tokens.h"
#include "parse/parse.h"

enum flow_event {
	EVENT_REQUEST,	  /* any packet from the client but a SYN, a FIN or a reset */
	EVENT_PAST_FIN,	  /* the same, going past its FIN or reset, which was therefore forged */
	EVENT_DIRECT_FIN, /* the client's, in direct return */
	EVENT_CLIENT_FIN, /* in nat */
	EVENT_REPLY,
	EVENT_SERVER_FIN,
};

/*
 * The next state, or 0 to stay. Besides these:
 * - An unconfirmed TCP flow is TCP_ESTABLISHED before the event if the packet confirms_flow().
 *   Nothing else leads from such a flow to a live state.
 * - A reset from the client leads to state_after_reset(), as does one from the backend unless the
 *   flow is over. One that echoes_question() is no event.
 * - A packet that no record applies to starts in state_at_first().
 * - A SYN is no event. It keeps a half-open flow as it is, makes an established one REOPENING in
 *   direct return, and starts afresh in any other state; see select/request.h.
 * - The daemon makes a flow CUT, which no packet changes.
 * - A request leaves a half-open flow as it is if it has no ACK, or in nat the wrong one.
 * - In nat a request leads to TCP_UNANSWERED in place of TCP_ADOPTED.
 * - A mapped flow goes on from CLOSED; see state_when_mapped().
 * - With a second chance, TCP_ESTABLISHED is TCP_INHERITED.
 */
#define TO(request, past_fin, direct_fin, client_fin, reply, server_fin)                           \
	{                                                                                          \
		STATE_##request, STATE_##past_fin, STATE_##direct_fin, STATE_##client_fin,         \
			STATE_##reply, STATE_##server_fin                                          \
	}
#define STATE__ STATE_FREE

/* clang-format off */
static const __u8 transitions[FLOW_STATES][8] = {
	/*                           REQUEST          PAST_FIN         DIRECT_FIN  CLIENT_FIN  REPLY        SERVER_FIN */
	[STATE_SYN_UNANSWERED]  = TO(TCP_ADOPTED,     _,               CLOSED,     CLOSED,     SYN,         CLOSED),
	[STATE_SYN]             = TO(TCP_ADOPTED,     _,               CLOSED,     CLOSED,     _,           CLOSED),
	[STATE_SYN_PROTECTED]   = TO(TCP_ADOPTED,     _,               CLOSED,     CLOSED,     _,           CLOSED),
	[STATE_TCP_UNANSWERED]  = TO(_,               _,               CLOSED,     CLOSED,     TCP_ADOPTED, CLOSED),
	[STATE_TCP_ADOPTED]     = TO(_,               _,               CLOSED,     CLOSED,     _,           CLOSED),
	[STATE_TCP_ESTABLISHED] = TO(_,               _,               CLOSING,    CLIENT_FIN, _,           SERVER_FIN),
	[STATE_TCP_INHERITED]   = TO(TCP_ESTABLISHED, _,               CLOSING,    CLIENT_FIN, _,           SERVER_FIN),
	[STATE_REOPENING]       = TO(TCP_ESTABLISHED, _,               CLOSING,    CLIENT_FIN, _,           SERVER_FIN),
	[STATE_CLIENT_FIN]      = TO(_,               TCP_ESTABLISHED, CLOSING,    _,          _,           CLOSED),
	[STATE_SERVER_FIN]      = TO(_,               _,               CLOSING,    CLOSED,     _,           _),
	[STATE_CLOSING]         = TO(_,               TCP_ESTABLISHED, _,          _,          _,           _),
	[STATE_CLOSED]          = TO(_,               TCP_ADOPTED,     _,          _,          _,           _),
	[STATE_LAST_ACK]        = TO(_,               TCP_ADOPTED,     _,          _,          _,           _),
	[STATE_RESET]           = TO(_,               TCP_ESTABLISHED, _,          _,          _,           _),
	[STATE_ABORTED]         = TO(_,               TCP_ADOPTED,     _,          _,          _,           _),
	[STATE_UDP_UNANSWERED]  = TO(_,               _,               _,          _,          UDP_NEW,     _),
	[STATE_UDP_NEW]         = TO(UDP_ESTABLISHED, _,               _,          _,          _,           _),
};
/* clang-format on */

INLINE enum flow_state state_after(enum flow_state state, enum flow_event event)
{
	return transitions[state % FLOW_STATES][event] ?: state;
}

INLINE bool state_is_half_open(enum flow_state state)
{
	return state == STATE_SYN_UNANSWERED || state == STATE_SYN || state == STATE_SYN_PROTECTED;
}

INLINE bool state_is_unconfirmed(enum flow_state state)
{
	return state_is_half_open(state) || state == STATE_TCP_UNANSWERED ||
	       state == STATE_TCP_ADOPTED;
}

INLINE bool state_is_established(enum flow_state state)
{
	return state == STATE_TCP_ESTABLISHED || state == STATE_TCP_INHERITED ||
	       state == STATE_REOPENING;
}

INLINE bool state_is_closed(enum flow_state state)
{
	return state == STATE_CLOSED || state >= STATE_LAST_ACK;
}

INLINE bool state_is_over(enum flow_state state)
{
	return state_is_closed(state) || state == STATE_RESET || state == STATE_ABORTED ||
	       state == STATE_CUT;
}

INLINE bool state_has_fin(enum flow_state state)
{
	return transitions[state % FLOW_STATES][EVENT_PAST_FIN];
}

INLINE enum flow_state state_at_first(__u8 protocol, __u8 tcp_flags, bool nat)
{
	if (protocol == IPPROTO_UDP)
		return nat ? STATE_UDP_UNANSWERED : STATE_UDP_NEW;
	if (is_syn(tcp_flags))
		return nat ? STATE_SYN_UNANSWERED : STATE_SYN;
	if (tcp_flags & TCP_FIN)
		return STATE_CLOSED;
	return nat ? STATE_TCP_UNANSWERED : STATE_TCP_ADOPTED;
}

/* How far behind its FIN a client may still be retransmitting. */
enum { RETRANSMIT_REACH = 1 << 18 };
/* The same for a packet that waited in a batch, and may have come before the FIN. */
enum { BATCHED_REACH = 1 << 30 };

/* After a true FIN or reset a client only repeats itself or acknowledges. */
INLINE bool goes_past_fin(const struct packet *packet, __u32 fin_sequence, __u32 reach)
{
	if (!packet->data_length && packet->sequence == fin_sequence + 1)
		return false;
	return fin_sequence - (packet->sequence + packet->data_length) > reach;
}

/* How far from the watched number a packet may be, where it cannot be expected to be exact. */
enum { CONFIRMING_REACH = 1 << 16 };
/* A FIN may also have overtaken a whole batch of jumbo frames. */
enum { OVERTAKING_REACH = 10 << 16 };

/*
 * In nat the client must acknowledge what the backend sent, which a blind sender can only guess.
 * Direct return shows no more than whether the client's own numbers follow each other.
 */
INLINE bool confirms_flow(enum flow_state state, const struct packet *packet, bool nat,
			  __u32 watched)
{
	if ((packet->tcp_flags & (TCP_SYN | TCP_RST | TCP_ACK)) != TCP_ACK ||
	    state == STATE_TCP_UNANSWERED)
		return false;
	if (!nat)
		return packet->sequence - watched + CONFIRMING_REACH <
		       2 * CONFIRMING_REACH + (packet->tcp_flags & TCP_FIN) * OVERTAKING_REACH;
	return packet->acknowledgement - watched <
	       (state == STATE_TCP_ADOPTED ? CONFIRMING_REACH : 1);
}

/* It may be from a router that took the question for invalid, so it says nothing of the flow. */
INLINE bool echoes_question(const struct packet *packet, const struct flow_details *details)
{
	return packet->tcp_flags & TCP_RST &&
	       packet->sequence - token_sequence(details, 0) < TOKEN_WAS_OPEN;
}

/* Only a flow that was live may be so again when its reset turns out to be forged. */
INLINE enum flow_state state_after_reset(enum flow_state state)
{
	return state_is_unconfirmed(state) || state_is_closed(state) || state == STATE_ABORTED
		       ? STATE_ABORTED
		       : STATE_RESET;
}

/* For any packet from the client but a SYN. */
INLINE enum flow_state state_after_request(enum flow_state state, const struct packet *packet,
					   bool nat, const struct flow_details *details,
					   __u32 reach)
{
	const __u32 watched = details->watched_sequence;

	if (packet->tcp_flags & TCP_RST)
		return state_after_reset(state);
	/* The backend's number is lost, and its next reply brings another. */
	if (nat && state_is_unconfirmed(state) && token_watched(details) < TOKEN_COUNT)
		state = STATE_TCP_UNANSWERED;
	if (state_is_unconfirmed(state) && confirms_flow(state, packet, nat, watched))
		state = STATE_TCP_ESTABLISHED;
	if (packet->tcp_flags & TCP_FIN)
		return nat ? state_after(state, EVENT_CLIENT_FIN)
			   : state_after(state, EVENT_DIRECT_FIN);
	if (state_is_half_open(state) &&
	    (!(packet->tcp_flags & TCP_ACK) || (nat && state != STATE_SYN_UNANSWERED)))
		return state;
	/* The watched reply is still on its way. Once the client is past it, the next is watched.
	 */
	if (state == STATE_TCP_ADOPTED && (__s32)(packet->acknowledgement - watched) < 0)
		return state;
	if (state_has_fin(state) && goes_past_fin(packet, watched, reach))
		state = state_after(state, EVENT_PAST_FIN);
	else
		state = state_after(state, EVENT_REQUEST);
	return nat && state == STATE_TCP_ADOPTED ? STATE_TCP_UNANSWERED : state;
}

INLINE __u32 reach_for(bool batched, __u64 word, __u32 now)
{
	return batched && !record_age(word, now) ? BATCHED_REACH : RETRANSMIT_REACH;
}

INLINE enum flow_state state_after_reply(enum flow_state state, __u8 tcp_flags)
{
	if (tcp_flags & TCP_RST)
		return state_is_over(state) ? state : state_after_reset(state);
	/* The backend is past a handshake that we did not see confirmed. */
	if ((state == STATE_SYN || state == STATE_SYN_PROTECTED) && !(tcp_flags & TCP_SYN))
		state = STATE_TCP_ADOPTED;
	return tcp_flags & TCP_FIN ? state_after(state, EVENT_SERVER_FIN)
				   : state_after(state, EVENT_REPLY);
}

/* What follows for a mapped flow from a packet that led from `before` to `state`. */
INLINE enum flow_state state_when_mapped(enum flow_state before, enum flow_state state,
					 const struct packet *packet, bool is_reply,
					 const struct flow_details *details)
{
	const __u8 flags = packet->tcp_flags & (TCP_EVENTS | TCP_ACK);
	const bool fin_is_acknowledged = packet->acknowledgement == details->watched_sequence + 1;

	/* FINs that cross leave the backend in TIME_WAIT, as if it had closed first. */
	if (before == STATE_CLIENT_FIN && state == STATE_CLOSED && fin_is_acknowledged)
		return STATE_LAST_ACK;
	if (flags != TCP_ACK || packet->data_length || state != before)
		return state;
	if (is_reply)
		return state == STATE_CLOSED && fin_is_acknowledged ? STATE_TIME_WAIT : state;
	return state == STATE_LAST_ACK && packet->acknowledgement == details->last_ack
		       ? STATE_FINISHED
		       : state;
}

#endif
