// SPDX-License-Identifier: MIT
/* Headers that are rare but right, and headers that are wrong. */
#include <string.h>

#include "scenario.h"

/* Three times, so that the flow is new, then confirmed, then steady. */
static void expect_both_ways(struct packet packet)
{
	for (int i = 0; i < 3; i++) {
		check_delivery(FRONT, packet, 'a');
		if (setup.mode == MODE_NAT)
			check_reply('a', reversed(packet, ACK));
	}
}

SCENARIO(options_and_extension_headers_are_carried, ALL)
{
	const size_t sizes[] = { 8, 16, 24, setup.ipv6 ? 256 : 40 };

	start("a");
	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		struct packet segment = tcp(i, PSH | ACK), datagram = udp(i);

		segment.options = datagram.options = sizes[i];
		HERE(expect_both_ways(segment));
		HERE(expect_both_ways(datagram));
		datagram.to.port++;
		expect_pass(FRONT, datagram);
	}
}

SCENARIO(a_packet_that_is_only_passing_the_service_address_is_untouched, IPV6(NAT | DSR))
{
	struct packet packet = udp(1);
	struct bytes frame;

	start("a");
	packet.options = 16;
	frame = frame_on(FRONT, packet);
	frame.data[ETHERNET_SIZE + IPV6_SIZE + 8 + 3] = 1; /* segments left */
	HERE(check_fate(gateway_receive(FRONT, &frame), PASSED, DROP_none));
}

SCENARIO(padding_is_no_part_of_the_packet, ALL)
{
	struct packet segment = tcp(1, ACK), datagram = udp(1);

	start("a");
	segment.padding = 6;
	HERE(expect_both_ways(segment));
	for (datagram.payload_size = 0; datagram.payload_size < 3; datagram.payload_size++) {
		datagram.padding = 18 - datagram.payload_size;
		HERE(expect_both_ways(datagram));
	}
}

SCENARIO(udp_without_a_checksum_stays_without, IPV4(ALL))
{
	struct packet packet = udp(1);

	start("a");
	packet.no_checksum = true;
	HERE(expect_both_ways(packet));
	HERE(expect_both_ways(sized(packet, 1400)));
}

/* Gives a packet the two bytes of payload that bring its checksum to 0. */
static struct packet summing_to_zero(struct packet packet, uint8_t payload[static 2])
{
	struct bytes frame;

	packet.payload = memset(payload, 0, 2);
	packet.payload_size = 2;
	frame = frame_on(FRONT, packet);
	memcpy(payload, check_frame(&frame).transport + (packet.protocol == IPPROTO_TCP ? 16 : 6),
	       2);
	return packet;
}

SCENARIO(a_udp_checksum_of_zero_is_sent_as_ones, ALL)
{
	uint8_t payload[2];
	struct packet packet;

	start("a");
	make_steady(1);
	packet = summing_to_zero(udp(1), payload);
	expect_at('a', packet);
	summing_to_zero(at_backend(udp(1), 'a'), payload);
	expect_at('a', packet);
	if (setup.mode == MODE_NAT)
		expect_reply('a', summing_to_zero(reversed(udp(1), 0), payload));
}

SCENARIO(a_tcp_checksum_of_zero_is_a_checksum, ALL)
{
	uint8_t payload[2];

	start("a");
	HERE(expect_both_ways(summing_to_zero(tcp(1, ACK), payload)));
}

SCENARIO(a_wrong_checksum_stays_wrong, NAT)
{
	struct bytes frame = frame_on(FRONT, udp(1));
	struct view view;

	start("a");
	frame.data[frame.size - 1] ^= 1;
	last = gateway_receive(FRONT, &frame);
	assert_null(decode_frame(&last->frame, &view));
	assert_false(view.checksums_right);
}

SCENARIO(a_packet_cut_short_is_dropped, NAT | DSR)
{
	struct packet packets[] = { tcp(1, ACK), udp(1), udp(1), tcp(2, SYN), udp(2) };

	start("a");
	make_steady(1);
	packets[2].options = 24;
	for (size_t i = 0; i < ARRAY_SIZE(packets); i++) {
		struct bytes frame = frame_on(FRONT, packets[i]);
		size_t ports_end = check_frame(&frame).transport + 4 - frame.data;

		/* Without its ports a packet is no service's, and the kernel may have it. */
		while (--frame.size >= ETHERNET_SIZE) {
			last = gateway_receive(FRONT, &frame);
			if (frame.size >= ports_end || last->fate != PASSED)
				HERE(check_fate(last, DROPPED, DROP_malformed));
		}
	}
	assert_int_equal(gateway_report()->open_flows, 2);
}

static const struct lie {
	const char *what;
	bool ipv6;
	uint8_t protocol;
	size_t options;
	size_t offset; /* in the IP packet */
	uint16_t value;
} lies[] = {
	{ "version 5", false, IPPROTO_TCP, 0, 0, 0x5500 },
	{ "a header of 16 bytes", false, IPPROTO_TCP, 0, 0, 0x4400 },
	{ "a header beyond the packet", false, IPPROTO_TCP, 0, 0, 0x4f00 },
	{ "a length of 0", false, IPPROTO_TCP, 0, 2, 0 },
	{ "a length inside the IP header", false, IPPROTO_TCP, 0, 2, 19 },
	{ "a length inside the TCP header", false, IPPROTO_TCP, 0, 2, 39 },
	{ "a length inside the UDP header", false, IPPROTO_UDP, 0, 2, 27 },
	{ "a length beyond the frame", false, IPPROTO_TCP, 0, 2, 41 },
	{ "a TCP header of 16 bytes", false, IPPROTO_TCP, 0, 32, 0x4010 },
	{ "a TCP header beyond the packet", false, IPPROTO_TCP, 0, 32, 0x6010 },
	{ "a UDP length inside its header", false, IPPROTO_UDP, 0, 24, 7 },
	{ "a UDP length beyond the packet", false, IPPROTO_UDP, 0, 24, 42 },
	{ "version 4", true, IPPROTO_TCP, 0, 0, 0x4000 },
	{ "a length of 0", true, IPPROTO_TCP, 0, 4, 0 },
	{ "a length inside the TCP header", true, IPPROTO_TCP, 0, 4, 19 },
	{ "a length inside an extension header", true, IPPROTO_TCP, 8, 4, 4 },
	{ "a length beyond the frame", true, IPPROTO_TCP, 0, 4, 21 },
	{ "an extension header beyond the packet", true, IPPROTO_TCP, 8, 40, 0x06ff },
	{ "a TCP header of 16 bytes", true, IPPROTO_TCP, 0, 52, 0x4010 },
	{ "a TCP header beyond the packet", true, IPPROTO_TCP, 0, 52, 0x6010 },
	{ "a UDP length inside its header", true, IPPROTO_UDP, 0, 44, 7 },
	{ "a UDP length beyond the packet", true, IPPROTO_UDP, 0, 44, 42 },
};

static void expect_lie(const struct lie *lie, int address, enum drop_reason reason)
{
	struct packet packet = lie->protocol == IPPROTO_TCP ? tcp(1, ACK) : udp(1);
	struct bytes frame;

	packet.to.address = service_address(address, setup.ipv6);
	packet.options = lie->options;
	frame = frame_on(FRONT, packet);
	put16(frame.data + ETHERNET_SIZE + lie->offset, lie->value);
	last = gateway_receive(FRONT, &frame);
	check(last->reason == reason && last->fate == (reason ? DROPPED : PASSED), "%s: %s",
	      lie->what, outcome_text(last));
}

SCENARIO(a_lying_header_is_dropped_if_it_is_for_a_service, NAT | DSR)
{
	start("a");
	make_steady(1);
	for (const struct lie *lie = lies; lie < lies + ARRAY_SIZE(lies); lie++) {
		if (lie->ipv6 != setup.ipv6)
			continue;
		HERE(expect_lie(lie, 1, DROP_malformed));
		HERE(expect_lie(lie, 2, DROP_none));
	}
}

SCENARIO(headers_beyond_the_first_buffer_are_left_to_tc, NAT | DSR)
{
	static const size_t sizes[] = { 0, 14, 18, 34, 40, 54 };
	struct packet packet = tcp(1, ACK);
	struct bytes original;

	start("a");
	make_steady(1);
	packet.options = 24;
	original = frame_on(FRONT, packet);
	for (size_t i = 0; way != WAY_TC && i < ARRAY_SIZE(sizes); i++) {
		struct bytes frame = original, forged = original;

		if (!gateway_split_frames(sizes[i]))
			continue;
		memcpy(forged.data, &(uint32_t){ gateway_punt_mark() }, sizeof(uint32_t));

		const int verdict = gateway_run(FRONT, &frame),
			  of_forged = gateway_run(FRONT, &forged);

		gateway_split_frames(SIZE_MAX);
		check(verdict == XDP_PASS && !memcmp(frame.data, original.data, original.size),
		      "with %zu bytes in the first buffer, XDP said %d", sizes[i], verdict);
		check(of_forged == XDP_DROP, "a forged punt passed with %zu bytes", sizes[i]);
	}
}
