/* SPDX-License-Identifier: MIT */
/* How a packet changes the state of its flow. Pure: no table is touched here. */
#ifndef RINGLB_FLOW_STATES_H
#define RINGLB_FLOW_STATES_H

#include "parse.h"

/* How far behind its FIN a client may still be retransmitting. */
enum { RETRANSMIT_REACH = 1 << 18 };

INLINE bool state_is_half_open(enum flow_state state)
{
	return state == STATE_SYN_UNANSWERED || state == STATE_SYN || state == STATE_SYN_PINNED;
}

/* Nothing yet shows that its client is real. */
INLINE bool state_is_unconfirmed(enum flow_state state)
{
	return state == STATE_SYN_PINNED ||
	       state_traits[state % RECORD_STATES].when_open == WORTH_ONE_PACKET;
}

INLINE bool state_is_established(enum flow_state state)
{
	return state == STATE_TCP_ESTABLISHED || state == STATE_TCP_WATCHED ||
	       state == STATE_REOPENING;
}

INLINE bool state_is_over(enum flow_state state)
{
	return state == STATE_CLOSED || state == STATE_RESET || state == STATE_CUT;
}

/* In nat a flow is confirmed only by a reply and then another packet from the client. */
INLINE enum flow_state state_at_first(const struct packet *packet, bool nat)
{
	if (packet->ip.protocol == IPPROTO_UDP)
		return nat ? STATE_UDP_UNANSWERED : STATE_UDP_NEW;
	if (packet_is_syn(packet))
		return nat ? STATE_SYN_UNANSWERED : STATE_SYN;
	if (packet->tcp_flags & TCP_FIN)
		return STATE_CLOSED;
	return nat ? STATE_TCP_UNANSWERED : STATE_TCP_ADOPTED;
}

/* After a true FIN a client only repeats itself or acknowledges; else that FIN was forged. */
INLINE bool goes_on_after_fin(const struct packet *packet, __u32 fin_sequence)
{
	if (!packet->data_length && packet->sequence == fin_sequence + 1)
		return false;
	return fin_sequence - (packet->sequence + packet->data_length) > RETRANSMIT_REACH;
}

INLINE enum flow_state state_after_client_fin(enum flow_state state, bool nat)
{
	if (state_is_over(state))
		return state;
	if (!nat)
		return STATE_CLOSING;
	if (state == STATE_SERVER_FIN || state == STATE_SYN_UNANSWERED ||
	    state == STATE_TCP_UNANSWERED)
		return STATE_CLOSED;
	return STATE_CLIENT_FIN;
}

/* For any packet from the client but a SYN. */
INLINE enum flow_state state_after_request(enum flow_state state, const struct packet *packet,
					   bool nat, __u32 fin_sequence)
{
	if (packet->tcp_flags & TCP_RST)
		return STATE_RESET;
	if (packet->tcp_flags & TCP_FIN)
		return state_after_client_fin(state, nat);

	switch (state) {
	case STATE_UDP_NEW:
	case STATE_UDP_WATCHED:
		return STATE_UDP_ESTABLISHED;
	case STATE_SYN_UNANSWERED:
		return STATE_TCP_UNANSWERED;
	case STATE_SYN:
	case STATE_SYN_PINNED:
	case STATE_TCP_ADOPTED:
	case STATE_TCP_WATCHED:
	case STATE_REOPENING:
	case STATE_RESET:
		return STATE_TCP_ESTABLISHED;
	case STATE_CLIENT_FIN:
	case STATE_CLOSING:
		return goes_on_after_fin(packet, fin_sequence) ? STATE_TCP_ESTABLISHED : state;
	case STATE_CLOSED:
		return goes_on_after_fin(packet, fin_sequence) ? state_at_first(packet, nat)
							       : state;
	default:
		return state;
	}
}

INLINE enum flow_state state_after_reply(enum flow_state state, const struct packet *packet)
{
	if (state_is_over(state))
		return state;
	if (packet->tcp_flags & TCP_RST)
		return STATE_RESET;
	if (packet->tcp_flags & TCP_FIN)
		return state == STATE_CLIENT_FIN ? STATE_CLOSED : STATE_SERVER_FIN;

	switch (state) {
	case STATE_UDP_UNANSWERED:
		return STATE_UDP_NEW;
	case STATE_SYN_UNANSWERED:
		return STATE_SYN;
	case STATE_TCP_UNANSWERED:
		return STATE_TCP_ADOPTED;
	default:
		return state;
	}
}

#endif
