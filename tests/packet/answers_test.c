// SPDX-License-Identifier: MIT
/* What the gateway says by itself: resets, ICMP errors and echo replies, and how often. */
#include <string.h>
#include <time.h>

#include "scenario.h"

enum { ANSWERS_PER_SECOND = 1000 };

static void expect_echo(enum segment segment, struct packet request)
{
	struct view view = HERE(check_answer(segment, request, DROP_none));
	struct packet reply = reversed(request, 0);
	struct bytes frame;

	reply.message = ECHO_REPLY;
	reply.options = 0;
	frame = frame_on(segment, reply);
	assert_true(address_equal(&view.from.address, &request.to.address));
	assert_int_equal(view.transport_size, ICMP_SIZE + request.payload_size);
	assert_memory_equal(view.transport, check_frame(&frame).transport, view.transport_size);
	assert_int_equal(last->events.pings_answered, 1);
}

SCENARIO(the_service_address_answers_ping, ALL)
{
	struct packet request = ping(1);

	start("a");
	expect_echo(FRONT, request);
	expect_echo(FRONT, sized(request, 1500));
	expect_echo(WIDE, sized(request, 9000));
	request.ttl = 1;
	request.tag = 7;
	expect_echo(FRONT, request);
	request.payload_size = 0;
	request.padding = 18;
	expect_echo(FRONT, request);
	request.options = 8;
	expect_echo(FRONT, request);
	request.message = ECHO_REPLY;
	expect_pass(FRONT, request);
}

SCENARIO(nat_is_a_hop, NAT)
{
	struct packet packet = udp(1), reply = from_backend(reversed(udp(1), 0), 'a');

	start("a");
	make_steady(1);
	packet.ttl = 1;
	expect_error(FRONT, packet, ttl_expired, TIME_EXCEEDED, 0);
	packet.ttl = 2;
	expect_at('a', packet);
	packet.ttl = 255;
	expect_at('a', packet);
	reply.ttl = 1;
	expect_error(BACK, reply, ttl_expired, TIME_EXCEEDED, 0);
}

SCENARIO(direct_return_delivers_a_last_hop_and_no_more, DIRECT)
{
	struct packet packet = udp(1);

	start("a");
	make_steady(1);
	packet.ttl = 1;
	expect_at('a', packet);
	packet.ttl = ZERO_TTL;
	expect_error(FRONT, packet, ttl_expired, TIME_EXCEEDED, 0);
}

SCENARIO(a_packet_too_big_is_told_what_fits, ALL)
{
	size_t room = 1500 - mode_overhead(setup.mode, setup.backend_ipv6);
	struct packet tagged = sized(udp(1), room + 1);

	start("a");
	establish(1);
	expect_at('a', sized(tcp(1, ACK), room));
	expect_error(WIDE, sized(tcp(1, ACK), room + 1), too_big, TOO_BIG, room);
	expect_error(WIDE, sized(udp(1), 9000), too_big, TOO_BIG, room);
	tagged.tag = 7;
	tagged.options = 8;
	expect_error(WIDE, tagged, too_big, TOO_BIG, room);
}

SCENARIO(a_reply_too_big_is_told_what_fits, NAT)
{
	struct packet reply = reversed(tcp(1, 0), ACK);

	start("a", .segment = WIDE, .backend_port = 8080);
	establish(1);
	expect_reply('a', sized(reply, 1500));
	expect_error(WIDE, from_backend(sized(reply, 1501), 'a'), too_big, TOO_BIG, 1500);
	expect_error(WIDE, from_backend(sized(reply, 9000), 'a'), too_big, TOO_BIG, 1500);
}

SCENARIO(a_service_without_backends_rejects, ALL)
{
	struct packet syn = tcp(1, SYN), datagram = udp(1);

	start("A");
	expect_rejection(syn, no_active_backend);
	expect_rejection(tcp(1, SYN | PSH), no_active_backend);
	expect_rejection(tcp(1, PSH | ACK), no_active_backend);
	expect_rejection(sized(tcp(1, FIN), 1500), no_active_backend);
	expect_rejection(datagram, no_active_backend);
	expect_rejection(sized(datagram, 1500), no_active_backend);
	syn.tag = datagram.tag = 7;
	syn.options = datagram.options = 24;
	syn.padding = datagram.padding = 6;
	syn.sequence = UINT32_MAX;
	datagram.payload_size = 0;
	expect_rejection(syn, no_active_backend);
	expect_rejection(datagram, no_active_backend);
	assert_int_equal(gateway_report()->open_flows, 0);
}

SCENARIO(a_reset_is_never_answered, NAT | DSR)
{
	start("");
	expect_drop(FRONT, tcp(1, RST), no_active_backend);
	expect_drop(FRONT, tcp(1, RST | ACK), no_active_backend);
}

/* RFC 1122, section 3.2.2, and RFC 4443, section 2.4. */
SCENARIO(a_source_that_is_no_single_host_is_never_answered, DSR)
{
	static const char *const sources[][2] = { { "224.0.0.1", "ff02::1" }, { "0.0.0.0", "::" } };
	struct packet packets[] = { tcp(1, SYN), udp(1), ping(1) };

	start("");
	for (size_t i = 0; i < ARRAY_SIZE(sources); i++) {
		for (size_t j = 0; j < ARRAY_SIZE(packets); j++) {
			assert_true(
				address_parse(sources[i][setup.ipv6], &packets[j].from.address));
			assert_int_not_equal(receive(FRONT, packets[j])->fate, ANSWERED);
		}
	}
}

static time_t now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec;
}

/* Returns how many of a burst went unanswered. */
static uint64_t exceed_the_limit(struct packet packet)
{
	const struct bytes original = frame_on(FRONT, packet);
	const time_t began = now();
	uint64_t answered = 0, sent = 0;

	for (; sent == answered || sent < (uint64_t)3 * ANSWERS_PER_SECOND; sent++) {
		struct bytes frame = original;

		answered += gateway_run(FRONT, &frame) == XDP_TX;
		assert_in_range(answered, 0, ANSWERS_PER_SECOND * (now() - began + 2));
	}
	assert_in_range(answered, ANSWERS_PER_SECOND, sent);
	return sent - answered;
}

static void check_limited(struct packet packet)
{
	uint64_t before = gateway_report()->events.answers_rate_limited;
	uint64_t unanswered = exceed_the_limit(packet);

	assert_int_equal(gateway_report()->events.answers_rate_limited - before, unanswered);
}

SCENARIO(rejections_are_rate_limited, DSR)
{
	const struct packet packets[] = { tcp(1, SYN), udp(1) };

	start("");
	for (size_t i = 0; i < ARRAY_SIZE(packets); i++) {
		HERE(check_limited(packets[i]));
		expect_echo(FRONT, ping(1));
		gateway_neglect(2);
		expect_rejection(packets[i], no_active_backend);
		gateway_neglect(2);
	}
}

SCENARIO(another_cpu_adds_no_rejections_or_pings, ONCE)
{
	const struct packet packets[] = { tcp(1, SYN), ping(1) };

	start("");
	for (size_t i = 0; i < ARRAY_SIZE(packets); i++) {
		int answered = 0;

		/* A new second may begin in between, but not every time. */
		for (int turn = 0; turn < 4; turn++) {
			struct bytes frame = frame_on(FRONT, packets[i]), spare;

			gateway_neglect(2);
			do
				spare = frame;
			while (gateway_run(FRONT, &spare) == XDP_TX);
			gateway_change_cpu();
			answered += gateway_run(FRONT, &frame) == XDP_TX;
		}
		assert_in_range(answered, 0, 3);
	}
	gateway_neglect(2);
}

SCENARIO(too_big_has_a_limit_of_its_own, DSR)
{
	start("a", .segment = NARROW);
	establish(1);
	change("A");
	HERE(check_limited(tcp(2, SYN)));
	HERE(check_limited(sized(tcp(1, ACK), 1500)));
}

SCENARIO(pings_are_rate_limited, DSR)
{
	uint64_t before, unanswered;

	start("");
	before = gateway_report()->drops[DROP_ping_rate_limited];
	unanswered = exceed_the_limit(ping(1));
	assert_int_equal(gateway_report()->drops[DROP_ping_rate_limited] - before, unanswered);
	gateway_neglect(2);
	expect_echo(FRONT, ping(1));
}
