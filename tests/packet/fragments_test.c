// SPDX-License-Identifier: MIT
/* Fragments that arrive, and packets that the gateway has to split. */
#include <string.h>

#include "scenario.h"

enum { PIECE = 1200, PIECES = 4 };

static struct packet piece(struct packet datagram, size_t index)
{
	datagram.payload_size = 4000;
	datagram.fragment.offset = index * PIECE;
	datagram.fragment.size = PIECE;
	return datagram;
}

SCENARIO(all_fragments_reach_the_backend_of_their_flow, ALL)
{
	start("abc", .backend_port = setup.mode == MODE_NAT ? 8080 : 0);
	for (uint32_t client = 0; client < 6; client++) {
		struct packet datagram = udp(client);
		char backend = deliver(datagram);

		datagram.options = client % 2 ? 24 : 0;
		datagram.no_checksum = client == 2 && !setup.ipv6;
		expect_at(backend, piece(datagram, 0));
		for (size_t i = PIECES - 1; i; i--)
			expect_at(backend, piece(datagram, i));
		for (size_t i = 0; i < PIECES && setup.mode == MODE_NAT; i++)
			expect_reply(backend, piece(reversed(datagram, 0), i));
	}
}

SCENARIO(datagrams_of_one_client_are_told_apart_by_their_id, TRACKING)
{
	enum { COUNT = 12 };
	struct packet datagrams[COUNT];
	char backends[COUNT];

	start("abc");
	for (uint32_t i = 0; i < COUNT; i++) {
		datagrams[i] = i % 2 ? udp(i << 16) : tcp(i << 16, SYN);
		datagrams[i].id = setup.ipv6 ? i / 2 << 16 : i / 2;
		/* The protocol is part of a datagram's name only in IPv4. */
		datagrams[i].id += setup.ipv6 && i % 2;
		backends[i] = deliver(piece(datagrams[i], 0));
	}
	for (uint32_t i = 0; i < COUNT; i++)
		expect_at(backends[i], piece(datagrams[i], 1));
}

SCENARIO(a_fragment_that_overtakes_the_first_is_counted, ALL)
{
	start("a");
	expect_at('a', udp(1));
	expect_drop(FRONT, piece(udp(1), 1), fragment_before_first);
	expect_at('a', piece(udp(1), 0));
	expect_at('a', piece(udp(1), 2));
}

SCENARIO(a_later_fragment_cut_short_is_dropped, ALL)
{
	struct bytes frame = frame_on(FRONT, piece(udp(1), 1));

	start("a");
	expect_at('a', piece(udp(1), 0));
	frame.size -= 8;
	HERE(check_fate(gateway_receive(FRONT, &frame), DROPPED, DROP_malformed));
}

SCENARIO(an_id_is_forgotten, TRACKING)
{
	start("a");
	expect_at('a', piece(udp(1), 0));
	gateway_neglect(60 + SLACK);
	expect_drop(FRONT, piece(udp(1), 1), fragment_before_first);
}

SCENARIO(an_id_that_comes_again_names_the_new_datagram, TRACKING)
{
	struct packet other_port = udp(1);

	start("a");
	expect_at('a', piece(udp(1), 0));
	change("Ab");
	expect_at('b', piece(udp(1 | 1 << 16), 0));
	expect_at('b', piece(udp(1 | 1 << 16), 1));
	other_port.to.port++;
	expect_pass(FRONT, piece(other_port, 0));
	expect_pass(FRONT, piece(other_port, 1));
}

SCENARIO(fragments_for_no_service_are_untouched, NAT | DSR)
{
	struct packet other_host = udp(1), other_port = udp(2);

	start("a");
	other_host.to.address = service_address(2, setup.ipv6);
	other_port.to.port++;
	expect_pass(FRONT, piece(other_host, 1));
	for (size_t i = 0; i < PIECES; i++) {
		expect_pass(FRONT, piece(other_host, i));
		expect_pass(FRONT, piece(other_port, i));
		expect_pass(BACK, piece(reversed(at_backend(other_host, 'a'), 0), i));
	}
}

SCENARIO(a_nat_backends_fragments_to_other_hosts_pass_in_any_order, NAT)
{
	const struct packet own = from_backend(reversed(udp(2), 0), 'a');

	start("a");
	make_steady(1);
	for (size_t i = PIECES; i--;)
		expect_pass(BACK, piece(own, i));
	expect_drop(BACK, piece(from_backend(reversed(udp(1), 0), 'a'), 1), fragment_before_first);
}

/* Among so many, some 17 pairs of client and backend want another's place. */
SCENARIO(no_early_fragment_of_a_reply_leaves_untranslated, NAT)
{
	enum { CLIENTS = 3000 };

	start("a");
	for (uint32_t client = 0; client < CLIENTS; client++)
		assert_int_equal(steer(udp(client)), 'a');
	for (uint32_t client = 0; client < CLIENTS; client++)
		expect_drop(BACK, piece(from_backend(reversed(udp(client), 0), 'a'), 1),
			    fragment_before_first);
}

SCENARIO(the_rest_of_a_refused_datagram_goes_nowhere, TRACKING)
{
	start("a", .settings = setup.ipv6 ? "deny: ['::/0']" : "deny: [0.0.0.0/0]");
	expect_drop(FRONT, piece(udp(1), 0), denied);
	assert_int_equal(receive(FRONT, piece(udp(1), 1))->fate, DROPPED);
	start("A");
	expect_rejection(piece(udp(1), 0), no_active_backend);
	assert_int_equal(receive(FRONT, piece(udp(1), 1))->fate, DROPPED);
}

SCENARIO(a_fragment_header_on_a_whole_packet_changes_nothing, IPV6(ALL))
{
	struct packet atomic = udp(1);

	start("a");
	atomic.fragment.size = PIECE;
	expect_at('a', atomic);
}

/* Gathers `size` bytes of fragments from a link, and returns the last one's headers. */
static struct view reassemble(enum segment way_out, bool in_tunnel, size_t size, uint8_t *datagram)
{
	static struct bytes frame;
	struct view view = { 0 };

	for (size_t total = 0; total < size; total += view.transport_size) {
		uint32_t id = view.id;

		wire_receive(way_out, &frame);
		view = check_frame(&frame);
		check(view.size <= segment_mtu(way_out), "a piece has %zu bytes", view.size);
		if (in_tunnel)
			view = check_tunnel(&view, 'a');
		check(view.is_fragment && view.checksums_right && !view.dont_fragment &&
			      (!total || view.id == id),
		      "a piece is no fragment of this datagram");
		check(view.more_fragments == (view.fragment_offset + view.transport_size < size),
		      "the piece at %zu is wrong about what follows", view.fragment_offset);
		memcpy(datagram + view.fragment_offset, view.transport, view.transport_size);
	}
	return view;
}

/* The pieces leave as clones, which a test run does not show: these frames go by the wire. */
static void send_by_wire(enum segment arrival, struct packet packet)
{
	struct bytes frame = frame_on(arrival, packet);

	gateway_send(arrival, &frame);
}

static void expect_pieces(enum segment way_out, struct packet expected)
{
	struct bytes frame = frame_on(way_out, expected);
	struct view whole = check_frame(&frame), view;
	uint8_t datagram[MAX_FRAME];

	view = reassemble(way_out, mode_is_tunnel(setup.mode), whole.transport_size, datagram);
	assert_memory_equal(datagram, whole.transport, whole.transport_size);
	assert_memory_equal(&view.from.address, &whole.from.address, sizeof(struct ip_address));
	assert_memory_equal(&view.to.address, &whole.to.address, sizeof(struct ip_address));
	assert_true(view.id == whole.id && view.ttl == whole.ttl &&
		    view.protocol == whole.protocol);
}

SCENARIO(ipv4_without_df_is_split_to_fit, IPV4(ALL))
{
	const size_t sizes[] = { 1281 - mode_overhead(setup.mode, setup.backend_ipv6), 1500, 9000 };
	struct packet datagram = udp(1);
	struct report before;

	start("a", .segment = NARROW);
	before = *gateway_report();
	datagram.may_fragment = true;
	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		datagram.options = i == 1 ? 8 : 0;
		send_by_wire(WIDE, sized(datagram, sizes[i]));
		HERE(expect_pieces(NARROW, at_backend(sized(datagram, sizes[i]), 'a')));
	}
	assert_int_equal(gateway_report()->events.packets_fragmented -
				 before.events.packets_fragmented,
			 ARRAY_SIZE(sizes));
}

SCENARIO(fragments_are_split_again, IPV4(ALL))
{
	enum { SIZE = 1480, TOTAL = 3 * SIZE };
	struct packet whole = sized(udp(1), IPV4_SIZE + TOTAL), part = whole;

	start("a", .segment = NARROW);
	for (part.fragment.size = SIZE; part.fragment.offset < TOTAL; part.fragment.offset += SIZE)
		send_by_wire(FRONT, part);
	HERE(expect_pieces(NARROW, at_backend(whole, 'a')));
}

SCENARIO(a_reply_without_df_is_split_to_fit, IPV4(NAT))
{
	struct packet reply = sized(reversed(udp(1), 0), 4000);

	start("a", .segment = WIDE, .backend_port = 8080);
	expect_at('a', udp(1));
	reply.may_fragment = true;
	send_by_wire(WIDE, from_backend(reply, 'a'));
	HERE(expect_pieces(FRONT, reply));
}

/* No IPv6 sender goes below 1280 bytes, so the tunnel has to make room (RFC 2473, section 7.1). */
SCENARIO(the_least_ipv6_mtu_fits_through_any_tunnel, IPV6(TUNNELS))
{
	size_t header_size = setup.mode == MODE_GUE ? UDP_SIZE + GUE_SIZE : 0;
	struct packet packet = sized(udp(1), 1280);
	uint8_t datagram[MAX_FRAME];
	struct view outer;

	start("a", .segment = NARROW);
	expect_error(FRONT, sized(packet, 1281), too_big, TOO_BIG, 1280);
	send_by_wire(FRONT, packet);
	outer = HERE(reassemble(NARROW, false, header_size + 1280, datagram));
	outer.transport = datagram;
	outer.transport_size = header_size + 1280;
	if (header_size && (setup.backend_ipv6 || get16(datagram + 6)))
		assert_false(transport_checksum(&outer.from.address, &outer.to.address, IPPROTO_UDP,
						datagram, outer.transport_size));
	outer = check_tunnel(&outer, 'a');
	check_bytes(outer.ip, outer.size, at_backend(packet, 'a'));
}
