// SPDX-License-Identifier: MIT
/* What makes a connection live, and what a sender who sees no reply can make of one. */
#include "crowd.h"

static uint32_t confirmed_flows(void)
{
	const struct report *report = gateway_report();

	return report->open_flows - report->unconfirmed_flows;
}

static void answer(uint32_t client, uint8_t flags, uint32_t sequence)
{
	struct packet packet = reversed(tcp(client, 0), flags);
	struct bytes frame;

	packet.sequence = sequence;
	frame = frame_on(BACK, from_backend(packet, 'a'));
	gateway_run(BACK, &frame);
}

/* Each step is a segment from the client, or one from the backend with a number that it hides. */
SCENARIO(no_five_segments_confirm_a_blind_senders_flow, NAT)
{
	static const uint8_t flags[] = {
		SYN, 0, ACK, FIN | ACK, RST, SYN | FIN, SYN | ACK, RST, FIN
	};
	enum { FROM_CLIENT = 6, KINDS = ARRAY_SIZE(flags), STEPS = 5 };

	start("a", .flows = 16 * SMALL_TABLE);
	/* Only a SYN or an ACK comes first. */
	for (uint32_t client = 0; client < 2 * KINDS * KINDS * KINDS * KINDS; client++) {
		for (uint32_t step = 0, rest = client; step < STEPS; step++) {
			const uint32_t kind = step ? rest % KINDS : rest % 2 * 2;
			struct packet packet = tcp(client, flags[kind]);

			rest /= step ? KINDS : 2;
			/* It acknowledges the only numbers that it knows: its own. */
			packet.sequence = 1000 + (step > 2) * (1 << 20);
			packet.acknowledgement = 1000 + client / 2 % 2;
			if (kind < FROM_CLIENT)
				steer(packet);
			else
				answer(client, flags[kind], flags[kind] == RST ? 1000 : 0x9e3779b9);
		}
	}
	assert_int_equal(confirmed_flows(), 0);
}

SCENARIO(only_the_ack_of_the_backends_syn_confirms, NAT)
{
	struct packet wrong = ack(1);

	start("a");
	expect_at('a', syn(1));
	expect_reply('a', reversed(syn(1), SYN | ACK));
	wrong.flags = 0;
	expect_at('a', wrong);
	wrong.flags = ACK;
	for (wrong.acknowledgement = 5000; wrong.acknowledgement < 5004; wrong.acknowledgement += 2)
		expect_at('a', wrong);
	assert_int_equal(confirmed_flows(), 0);
	expect_at('a', ack(1));
	assert_int_equal(confirmed_flows(), 1);
}

/* Its acknowledgements lag a window behind the replies, and may leap over the one that is watched.
 */
SCENARIO(a_download_without_a_record_is_confirmed, NAT)
{
	enum { WINDOW = 1 << 20 };
	struct packet packet = ack(1);

	start("a");
	expect_at('a', packet);
	answer(1, ACK, packet.acknowledgement + WINDOW);
	packet.acknowledgement += 2 * WINDOW;
	for (int i = 0; i < 4; i++) {
		expect_at('a', packet);
		answer(1, ACK, packet.acknowledgement + WINDOW);
		assert_int_equal(confirmed_flows(), 0);
		packet.acknowledgement += WINDOW / 4 + 100;
	}
	expect_at('a', packet);
	assert_int_equal(confirmed_flows(), 1);
}

SCENARIO(direct_return_needs_an_ack_that_follows_on, ANY_DIRECT)
{
	static const uint8_t flags[] = { ACK, FIN | ACK, RST };
	struct packet stray;

	start("a");
	expect_at('a', syn(0));
	expect_at('a', tcp(0, 0));
	for (uint32_t i = 0; i < ARRAY_SIZE(flags); i++) {
		expect_at('a', syn(1 + i));
		stray = tcp(1 + i, flags[i]);
		stray.sequence += 1 << 20;
		expect_at('a', stray);
		stray.flags = ACK;
		stray.sequence += 1 << 20;
		expect_at('a', stray);
	}
	assert_int_equal(confirmed_flows(), 0);
	expect_at('a', ack(0));
	expect_at('a', stray);
	assert_int_equal(confirmed_flows(), 2);
}
