// SPDX-License-Identifier: MIT
/* ICMP errors from elsewhere, about a service's flows and about the tunnels. */
#include "scenario.h"

enum { WHOLE = 500, PATH_MTU = 1400 };

static size_t shortest_quote(void)
{
	return (setup.ipv6 ? IPV6_SIZE : IPV4_SIZE) + 8;
}

/* A router on the way to the client complains about a reply. */
static void expect_error_at(char backend, struct packet request, enum message message, size_t size)
{
	struct ip_address router = client_address(0xff00, setup.ipv6);
	struct packet reply = reversed(request, ACK), expected;

	receive(FRONT, error_about(reply, message, router, size));
	reply = from_backend(reply, backend);
	reply.ttl = 0;
	expected = error_about(reply, message, router, size);
	expected.ttl = DEFAULT_TTL - 1;
	check_forwarded(FRONT, expected, backend);
}

static void expect_errors_at(char backend, uint32_t client)
{
	struct packet with_options = udp(client), bare = udp(client);

	with_options.options = 8;
	bare.no_checksum = !setup.ipv6;
	for (enum message message = PORT_UNREACHABLE; message < MESSAGE_COUNT; message++) {
		HERE(expect_error_at(backend, tcp(client, PSH), message, WHOLE));
		HERE(expect_error_at(backend, udp(client), message, WHOLE));
	}
	HERE(expect_error_at(backend, sized(tcp(client, 0), 1500), TOO_BIG, WHOLE + 1));
	HERE(expect_error_at(backend, tcp(client, 0), TOO_BIG, shortest_quote()));
	HERE(expect_error_at(backend, udp(client), TOO_BIG, shortest_quote()));
	HERE(expect_error_at(backend, with_options, TOO_BIG, WHOLE));
	HERE(expect_error_at(backend, bare, TOO_BIG, WHOLE));
}

SCENARIO(an_error_about_another_flow_is_untouched, ALL)
{
	struct packet other_port = reversed(udp(1), 0), other_host = other_port;

	start("a");
	other_port.from.port++;
	other_host.from.address = host_address(FRONT, HOST_GATEWAY, setup.ipv6);
	expect_pass(FRONT, error_about(other_port, TOO_BIG, other_port.to.address, WHOLE));
	expect_pass(FRONT, error_about(other_host, TOO_BIG, other_host.to.address, WHOLE));
}

SCENARIO(an_error_opens_no_flow_and_keeps_none_open, TRACKING)
{
	struct packet reply = reversed(udp(1), 0);

	start("a");
	receive(FRONT, error_about(reply, PORT_UNREACHABLE, reply.to.address, WHOLE));
	assert_int_equal(gateway_report()->open_flows, 0);
	expect_at('a', udp(1));
	gateway_wait(UDP_TIMEOUT / 2);
	HERE(expect_error_at('a', udp(1), PORT_UNREACHABLE, WHOLE));
	gateway_wait(UDP_TIMEOUT / 2 + SLACK);
	assert_int_equal(gateway_report()->open_flows, 0);
}

SCENARIO(an_error_reaches_the_flows_backend_while_it_drains, ALL)
{
	start("a", .backend_port = setup.mode == MODE_NAT ? 8080 : 0);
	establish(1);
	expect_at('a', udp(1));
	expect_errors_at('a', 1);
	change("Ab");
	gateway_wait(HANDSHAKE_TIMEOUT * 2);
	expect_errors_at('a', 1);
}

SCENARIO(an_error_follows_the_ring_when_nothing_is_recorded, ANY_DIRECT)
{
	start("abcd", .settings = "stateless: true");
	for (uint32_t client = 0; client < 12; client++) {
		char backend = establish(client);

		HERE(expect_error_at(backend, tcp(client, 0), TOO_BIG, WHOLE));
	}
}

SCENARIO(an_error_is_never_answered_with_another, DSR)
{
	struct packet reply = reversed(udp(1), 0);

	start("");
	assert_int_not_equal(
		receive(FRONT, error_about(reply, TOO_BIG, reply.to.address, WHOLE))->fate,
		ANSWERED);
}

/* The backend complains about a request. The client must see the service in its place. */
static void expect_error_from_backend(struct packet request, size_t size)
{
	struct packet arrived = at_backend(request, 'a'), expected;

	receive(BACK, error_about(arrived, PORT_UNREACHABLE, arrived.to.address, size));
	request.ttl = arrived.ttl;
	expected = error_about(request, PORT_UNREACHABLE, request.to.address, size);
	expected.ttl = DEFAULT_TTL - 1;
	check_returned(expected, 'a');
}

SCENARIO(an_error_on_its_way_to_the_client_is_translated, NAT)
{
	struct packet bare = udp(1);

	start("a", .backend_port = 8080);
	establish(1);
	expect_at('a', udp(1));
	bare.no_checksum = !setup.ipv6;
	HERE(expect_error_from_backend(udp(1), WHOLE));
	HERE(expect_error_from_backend(bare, WHOLE));
	HERE(expect_error_from_backend(tcp(1, PSH | ACK), WHOLE));
	HERE(expect_error_from_backend(tcp(1, PSH | ACK), shortest_quote()));
	expect_pass(BACK, error_about(at_backend(udp(2), 'a'), PORT_UNREACHABLE,
				      backend_address('a'), WHOLE));
}

/* A router on the way to the backend complains about the tunnel packet that just went out. */
static struct packet too_big_for_tunnel(void)
{
	static struct bytes sent;

	sent = last->frame;
	return (struct packet){
		.from.address = host_address(BACK, HOST_ROUTER, setup.backend_ipv6),
		.to.address = host_address(BACK, HOST_GATEWAY, setup.backend_ipv6),
		.protocol = IPPROTO_ICMP,
		.message = TOO_BIG,
		.word = PATH_MTU,
		.payload = sent.data + ETHERNET_SIZE,
		.payload_size = WHOLE,
	};
}

SCENARIO(a_narrow_hop_in_the_tunnel_is_learnt_for_a_while, TUNNELS)
{
	size_t overhead = mode_overhead(setup.mode, setup.backend_ipv6);
	struct packet big = sized(tcp(1, ACK), 1500 - overhead);

	start("a", .remote = true);
	establish(1);
	expect_at('a', big);
	assert_int_equal(receive(BACK, too_big_for_tunnel())->events.path_mtus_learnt, 1);
	expect_error(FRONT, big, too_big, TOO_BIG, PATH_MTU - overhead);
	expect_at('a', sized(big, PATH_MTU - overhead));

	change("Ab");
	expect_error(FRONT, big, too_big, TOO_BIG, PATH_MTU - overhead);
	expect_at('b', sized(tcp(2, SYN), 1500 - overhead));
	gateway_wait(TCP_TIMEOUT - SLACK);
	expect_at('a', big);
}

SCENARIO(an_absurd_path_mtu_is_not_believed, TUNNELS)
{
	static const uint32_t mtus[] = { 9000, 0, 68 };
	size_t room = 1500 - mode_overhead(setup.mode, setup.backend_ipv6);
	struct packet complaint;

	start("a", .remote = true);
	establish(1);
	expect_at('a', sized(tcp(1, ACK), room));
	complaint = too_big_for_tunnel();
	for (size_t i = 0; i < ARRAY_SIZE(mtus); i++) {
		complaint.word = mtus[i];
		receive(BACK, complaint);
		expect_at('a', sized(tcp(1, ACK), WHOLE));
		check_fate(receive(WIDE, sized(tcp(1, ACK), room + 1)), ANSWERED, DROP_too_big);
	}
}
