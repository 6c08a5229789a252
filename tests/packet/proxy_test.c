// SPDX-License-Identifier: MIT
/* The PROXY header: where it lies among the sequence numbers, and that no client can write it. */
#include <string.h>

#include "snat.h"

enum { FIRST_BYTE = 1001 };

static uint32_t header_size(void)
{
	return setup.ipv6 ? 52 : 28;
}

/* The TCP header of what the backend or the client gets. */
static const uint8_t *pass_on(enum segment segment, struct packet packet, size_t data_size)
{
	check_fate(receive(segment, packet), segment == FRONT ? FORWARDED : RETURNED, DROP_none);

	const struct view view = check_frame(&last->frame);

	check(view.transport_size == TCP_SIZE + data_size, "it has %zu bytes of data",
	      view.transport_size - TCP_SIZE);
	return view.transport;
}

static struct packet reply(uint8_t flags, uint32_t acknowledgement)
{
	struct packet packet = from_backend(reversed(tcp(1, 0), flags), 'a');

	packet.acknowledgement = acknowledgement;
	return packet;
}

static void open_to_last_ack(void)
{
	start(NULL,
	      .more = setup.ipv6
			      ? "- {name: tcp, address: '2001:db8:f::1', port: 80, proxy-protocol: "
				"true, backends: [{name: a, address: '2001:db8:1::a'}]}"
			      : "- {name: tcp, address: 192.0.2.1, port: 80, proxy-protocol: "
				"true, backends: [{name: a, address: 203.0.113.10}]}");
	/* With the data of Fast Open. */
	assert_int_equal(get32(pass_on(FRONT, tcp(1, SYN | PSH), 0) + 4),
			 FIRST_BYTE - 1 - header_size());
	assert_int_equal(get32(pass_on(BACK, reply(SYN | ACK, FIRST_BYTE - header_size()), 0) + 8),
			 FIRST_BYTE);
}

SCENARIO(the_header_fills_the_gap_until_it_is_acknowledged, NAT)
{
	const struct packet ack = tcp(1, ACK);
	const size_t size = address_size(&ack.from.address);
	uint8_t expected[52] = "\r\n\r\n\0\r\nQUIT\n\x21";

	expected[13] = setup.ipv6 ? 0x21 : 0x11;
	put16(expected + 14, 2 * size + 4);
	memcpy(expected + 16, address_bytes(&ack.from.address), size);
	memcpy(expected + 16 + size, address_bytes(&ack.to.address), size);
	put16(expected + 16 + 2 * size, ack.from.port);
	put16(expected + 18 + 2 * size, ack.to.port);
	HERE(open_to_last_ack());
	for (int i = 0; i < 2; i++) {
		const uint8_t *segment = HERE(pass_on(FRONT, ack, header_size()));

		assert_int_equal(get32(segment + 4), FIRST_BYTE - header_size());
		assert_memory_equal(segment + TCP_SIZE, expected, header_size());
		assert_int_equal(
			get32(pass_on(BACK, reply(ACK, FIRST_BYTE - header_size()), 0) + 8),
			FIRST_BYTE);
	}
	expect_reply('a', reversed(ack, ACK));
	expect_at('a', ack);
	expect_at('a', tcp(1, PSH | ACK));
}

SCENARIO(no_client_can_send_a_header_of_its_own, NAT)
{
	struct packet forged = tcp(1, PSH | ACK);

	forged.sequence -= header_size();
	HERE(open_to_last_ack());
	expect_drop(FRONT, forged, malformed);
	HERE(open_to_last_ack());

	/* Not by starting again while the backend still waits for the first header. */
	struct packet again = tcp(1, SYN);

	again.sequence = forged.sequence - 1;
	HERE(pass_on(FRONT, again, 0));
	expect_rejection(forged, no_mapping);
	HERE(pass_on(FRONT, tcp(1, RST), 0));
	HERE(pass_on(BACK, reply(ACK, FIRST_BYTE), 0));
	expect_rejection(forged, no_mapping);
	/* Nor without a record. */
	gateway_wait(CLOSED_MEMORY + SLACK);
	expect_rejection(forged, no_mapping);
}

SCENARIO(a_syn_on_a_proxied_connection_opens_no_other, NAT)
{
	struct packet syn = tcp(1, SYN);

	HERE(open_to_last_ack());
	HERE(pass_on(FRONT, tcp(1, ACK), header_size()));
	expect_reply('a', reversed(syn, ACK));
	syn.sequence = 9000;
	assert_int_equal(HERE(pass_on(FRONT, syn, 0))[13], ACK);
	expect_at('a', tcp(1, PSH | ACK));
}
