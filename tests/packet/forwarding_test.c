// SPDX-License-Identifier: MIT
/* What each mode does to a packet, and the ways in and out. */
#include <string.h>

#include "scenario.h"

/* One exchange over TCP and one over UDP, with the replies if they come through the gateway. */
static void exchange(uint32_t client)
{
	char backend = establish(client);

	if (setup.mode == MODE_NAT)
		expect_reply(backend, reversed(tcp(client, PSH), PSH | ACK));
	backend = deliver(udp(client));
	if (setup.mode == MODE_NAT)
		expect_reply(backend, reversed(udp(client), 0));
	expect_at(backend, udp(client));
}

SCENARIO(dscp_and_ecn_carry_over, ALL)
{
	static const uint8_t classes[] = { 0x01, 0x02, 0x03, 0xb8, 0x2a, 0xff };

	start("a");
	for (size_t i = 0; i < ARRAY_SIZE(classes); i++) {
		struct packet packet = tcp(i, SYN | ECE | CWR);

		packet.traffic_class = classes[i];
		expect_at('a', packet);
		for (packet.flags = ACK | ECE; packet.sequence < 1003; packet.sequence++)
			expect_at('a', packet);
	}
}

SCENARIO(a_tag_is_left_behind, ALL)
{
	struct packet packet = udp(1);

	start("a");
	packet.tag = 0xa000 | 100;
	for (int i = 0; i < 3; i++) {
		expect_at('a', packet);
		if (setup.mode == MODE_NAT)
			expect_reply('a', reversed(packet, 0));
	}
	packet.to.port++;
	expect_pass(FRONT, packet);
}

SCENARIO(the_outer_header_forbids_fragmenting_if_the_inner_does, IPV4(TUNNELS))
{
	struct packet packet = udp(1);

	start("a");
	for (int i = 0; i < 4; i++) {
		packet.may_fragment = i % 2;
		expect_at('a', packet);
		if (!setup.backend_ipv6)
			assert_int_equal(check_frame(&last->frame).dont_fragment,
					 !packet.may_fragment);
	}
}

SCENARIO(the_source_port_is_steady_in_a_flow_and_varies_between_them, GUE)
{
	enum { FLOWS = 64 };
	uint16_t ports[FLOWS];
	int repeats = 0;

	start("a");
	for (int i = 0; i < FLOWS; i++) {
		struct view outer;

		expect_at('a', tcp(i << 16, SYN));
		outer = check_frame(&last->frame);
		ports[i] = outer.from.port;
		assert_int_equal(outer.to.port, GUE_PORT);
		assert_in_range(ports[i], 49152, 65535);
		expect_at('a', tcp(i << 16, ACK));
		expect_at('a', tcp(i << 16, PSH | ACK));
		assert_int_equal(check_frame(&last->frame).from.port, ports[i]);
		for (int j = 0; j < i; j++)
			repeats += ports[j] == ports[i];
	}
	assert_in_range(repeats, 0, 5);
}

SCENARIO(a_reply_routed_through_the_gateway_reaches_the_client, DIRECT)
{
	struct packet reply = reversed(tcp(1, PSH), PSH | ACK);
	struct bytes frame = frame_on(BACK, from_backend(reply, 'a'));

	start("a");
	establish(1);
	expect_pass(BACK, reply); /* from any other MAC it is spoofed */
	memcpy(frame.data + ETH_ALEN, host_mac(BACK, HOST_BACKEND).bytes, ETH_ALEN);
	last = gateway_receive(BACK, &frame);
	HERE(check_returned(reply, 'a'));
}

SCENARIO(two_armed, ALL)
{
	start("abc");
	for (uint32_t client = 0; client < 12; client++)
		exchange(client);
	assert_int_equal(gateway_report()->open_flows, 24);
	assert_true(open_flows('a') && open_flows('b') && open_flows('c'));
}

SCENARIO(one_armed, ALL)
{
	start("a", .segment = FRONT);
	exchange(1);
}

SCENARIO(backends_behind_a_router, NAT | TUNNELS)
{
	start("ab", .remote = true);
	exchange(1);
}

SCENARIO(a_way_out_that_is_not_attached_goes_through_the_kernel, DIRECT)
{
	start("a", .segment = SIDE);
	exchange(1);
}

SCENARIO(a_frame_from_the_wire_cannot_pose_as_punted, ONCE)
{
	struct bytes frame = frame_on(FRONT, udp(1));
	const enum way chosen = way;

	/* Only XDP punts. */
	gateway_choose_way(way == WAY_TC ? WAY_XDP : way);
	start("a", .segment = SIDE);
	assert_int_equal(gateway_run(FRONT, &frame), XDP_PASS);
	HERE(check_fate(gateway_receive(FRONT, &frame), DROPPED, DROP_forged_handover));
	gateway_choose_way(chosen);
}

SCENARIO(the_gue_port_is_a_setting, GUE)
{
	start("a", .settings = "gue-port: 7777");
	expect_at('a', udp(1));
	assert_int_equal(check_frame(&last->frame).to.port, 7777);
}

SCENARIO(jumbo_frames_span_several_buffers, ALL)
{
	const size_t sizes[] = { 3500, 4096, 9000 - mode_overhead(setup.mode, setup.backend_ipv6) };

	start("a", .segment = WIDE);
	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		HERE(check_delivery(WIDE, sized(tcp(i, SYN), sizes[i]), 'a'));
		for (int j = 0; j < 3; j++)
			HERE(check_delivery(WIDE, sized(udp(i), sizes[i]), 'a'));
	}
}

/* By the wire, since Linux 6.1 refuses a tc test run of more than a page. */
SCENARIO(the_outer_checksum_covers_a_jumbo_packet_that_is_not_plain, GUE_OVER_IPV6)
{
	struct packet packet = udp(1);
	struct bytes frame;
	struct view view;

	start("a", .segment = WIDE);
	packet.options = 8;
	packet.no_checksum = !setup.ipv6;
	packet = sized(packet, 8947);
	frame = frame_on(WIDE, packet);
	gateway_send(WIDE, &frame);
	HERE(wire_receive(WIDE, &frame));
	view = check_frame(&frame);
	view = check_tunnel(&view, 'a');
	check_bytes(view.ip, view.size, at_backend(packet, 'a'));
}

SCENARIO(a_backend_has_a_port_of_its_own, NAT)
{
	struct packet from_service_port = from_backend(reversed(udp(1), 0), 'a');

	start("a", .backend_port = 8080);
	exchange(1);
	from_service_port.from = (struct endpoint){ backend_address('a'), SERVICE_PORT };
	expect_pass(BACK, from_service_port);
}

/* The client talks to the backend's own address, through the gateway. */
static void expect_left_alone(uint32_t client)
{
	expect_pass(FRONT, at_backend(tcp(client, SYN), 'a'));
	expect_pass(BACK, from_backend(reversed(tcp(client, 0), SYN | ACK), 'a'));
	expect_pass(FRONT, at_backend(tcp(client, ACK), 'a'));
	expect_pass(BACK, from_backend(reversed(tcp(client, PSH), PSH | ACK), 'a'));
}

SCENARIO(a_direct_connection_is_left_alone, NAT)
{
	start("a");
	establish(1);
	expect_left_alone(1 | 1 << 16);
	expect_left_alone(2);
	expect_pass(BACK, from_backend(reversed(udp(1), 0), 'a'));
}

SCENARIO(a_direct_connection_is_left_alone_on_the_port_of_a_closed_flow, NAT)
{
	start("a");
	establish(1);
	expect_at('a', tcp(1, FIN | ACK));
	expect_reply('a', reversed(tcp(1, 0), FIN | ACK));
	expect_at('a', tcp(1, ACK));
	expect_left_alone(1);

	establish(2);
	expect_at('a', tcp(2, RST));
	expect_left_alone(2);
}

SCENARIO(only_the_flows_backend_may_reply, NAT)
{
	start("a");
	establish(1);
	change("Ab");
	expect_pass(BACK, from_backend(reversed(tcp(1, 0), ACK), 'b'));
	expect_reply('a', reversed(tcp(1, 0), ACK));
}

SCENARIO(a_reply_to_an_unknown_neighbour_goes_through_the_kernel, NAT)
{
	struct packet packet = udp(1);
	struct view view;

	start("a");
	packet.from.address = host_address(FRONT, HOST_SILENT, setup.ipv6);
	expect_at('a', packet);
	receive(BACK, from_backend(reversed(packet, 0), 'a'));
	assert_true(last->fate == RETURNED && last->punted);
	view = check_frame(&last->frame);
	HERE(check_bytes(view.ip, view.size, reversed(packet, 0)));
}

SCENARIO(a_reply_needs_a_route, NAT)
{
	struct packet packet = udp(1);

	start("a");
	packet.from.address = service_address(200, setup.ipv6);
	expect_at('a', packet);
	expect_drop(BACK, from_backend(reversed(packet, 0), 'a'), no_route_to_client);
}

SCENARIO(a_backend_without_a_route_keeps_its_flows_and_gets_no_more, IPV4(NAT))
{
	start("a", .remote = true);
	establish(1);
	change("ab");
	gateway_rewire("ip route add unreachable 203.0.113.202");
	for (uint32_t client = 2; client < 10; client++)
		expect_at('b', tcp(client, SYN));
	expect_drop(FRONT, tcp(1, ACK), no_next_hop);
	gateway_rewire("ip route del unreachable 203.0.113.202");
	expect_at('a', tcp(1, ACK));
}

SCENARIO(a_udp_flow_waits_out_a_lost_route_unless_it_can_move, IPV4(NAT))
{
	start("a", .remote = true);
	make_steady(1);
	gateway_rewire("ip route add unreachable 203.0.113.202");
	expect_drop(FRONT, udp(1), no_next_hop);
	expect_rejection(udp(2), no_active_backend);
	gateway_rewire("ip route del unreachable 203.0.113.202");
	change("Ab");
	expect_at('a', udp(1));
	gateway_rewire("ip route add unreachable 203.0.113.202");
	expect_at('b', udp(1));
	gateway_rewire("ip route del unreachable 203.0.113.202");
}
