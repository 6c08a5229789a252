// SPDX-License-Identifier: MIT
/* The questions of drains and cuts, and what their answers do to a record. */
#include "abi/tokens.h"
#include "crowd.h"

static uint32_t token_number(uint32_t first_sequence, uint32_t token)
{
	return token_sequence(&(struct flow_details){ .syn_sequence = first_sequence }, token);
}

/* As a router sends it that takes the question for invalid. */
static struct packet refusal(struct packet first, uint32_t token)
{
	first.sequence = token_number(first.sequence, token);
	first.flags = RST;
	return first;
}

static void adopt(uint32_t client)
{
	expect_at('a', ack(client));
	if (setup.mode == MODE_NAT)
		expect_reply('a', reversed(ack(client), ACK));
}

SCENARIO(a_reset_that_echoes_a_question_is_silence, TRACKING)
{
	start("a");
	establish(1);
	adopt(2);
	change("Ab");
	gateway_wait(TCP_TIMEOUT / 2);
	for (uint32_t token = 0; token < TOKEN_WAS_OPEN; token++) {
		expect_at('a', refusal(syn(1), token));
		expect_at('a', refusal(ack(2), token));
	}
	gateway_wait(TCP_TIMEOUT / 2 - SLACK);
	assert_int_equal(open_flows('a'), 2);
	gateway_wait(2 * SLACK);
	assert_int_equal(open_flows('a'), 0);
	for (uint32_t client = 1; client <= 2; client++)
		expect_at('a', ack(client));
	adopt(2);
	expect_at('a', ack(2));
	assert_int_equal(gateway_report()->unconfirmed_flows, 0);
}

SCENARIO(a_blind_sender_cannot_confirm_a_flow_with_a_token, NAT)
{
	struct packet packet = ack(1);

	start("a");
	adopt(1);
	expect_at('a', refusal(packet, 0));
	packet.acknowledgement = token_number(packet.sequence, 0);
	expect_at('a', packet);
	assert_int_equal(gateway_report()->unconfirmed_flows, 1);
}

static uint32_t next_reset_to_backend(void)
{
	struct bytes frame;
	struct view view;

	do {
		wire_receive(BACK, &frame);
		view = check_frame(&frame);
	} while (view.protocol != IPPROTO_TCP || view.transport[13] != RST);
	return get32(view.transport + 4);
}

SCENARIO(a_forged_segment_does_not_spoil_the_number_of_a_cuts_reset, IPV4(NAT | DSR))
{
	static const uint32_t ahead[] = { 0x9e3779b9, 0, 1000, 0x12345678 };

	start("a");
	establish(1);
	change("Ab");
	cut('a');
	for (size_t i = 0; i < ARRAY_SIZE(ahead); i++) {
		struct packet packet = ack(1);

		packet.sequence += ahead[i];
		steer(packet);
	}
	/* A backend that has let go echoes a question. */
	if (setup.mode == MODE_NAT) {
		struct packet echo = from_backend(reversed(ack(1), RST), 'a');

		echo.sequence = syn(1).sequence;
		expect_drop(BACK, echo, flow_cut);
	}
	wire_clear();
	gateway_ask_for(1);
	assert_int_equal(next_reset_to_backend(), ack(1).sequence);
	gateway_restart(plan_text());
}

/* A round asks both ends of at most 10,000 such flows, in steps of 256 segments. */
SCENARIO(records_that_only_linger_do_not_hold_up_a_cut, IPV4(NAT))
{
	enum { DEAD = 13000 };

	/* It is slow, and the same for every way. */
	if (way != WAY_XDP)
		return;
	start("a", .flows = 4 * SMALL_TABLE);
	for (uint32_t client = 0; client < DEAD; client++)
		steer_handshake(client);
	gateway_wait(IDLE_MEMORY + SLACK);
	change("Ab");
	cut('a');
	assert_in_range(gateway_cut_steps(), 2 * 10000 / 256, 2 * 11000 / 256);
	gateway_restart(plan_text());
}
