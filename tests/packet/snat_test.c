// SPDX-License-Identifier: MIT
/* Source NAT: who gets a mapping, what it does to each kind of packet, and how long it lasts. */
#include <stdio.h>

#include "snat.h"

static bool is_host(struct endpoint source, enum segment segment, int host)
{
	const struct ip_address address = host_address(segment, host, setup.ipv6);

	return address_equal(&source.address, &address);
}

static void talk(struct endpoint source, struct packet request)
{
	/* The first of each may change a state, and the second is steady. */
	for (int i = 0; i < 2; i++) {
		check_mapped(source, request);
		check_mapped_reply(source, reversed(request, request.flags));
	}
}

SCENARIO(snat_translates_both_ends_both_ways, NAT)
{
	start("a", .settings = SNAT_ALL_SETTING, .backend_port = 8080);

	const struct endpoint stream = establish_mapped(1), datagrams = map(udp(1));
	struct packet unchecked = udp(1), with_options = tcp(1, PSH | ACK);

	assert_true(is_host(stream, BACK, HOST_GATEWAY) && is_host(datagrams, BACK, HOST_GATEWAY));
	unchecked.no_checksum = !setup.ipv6;
	with_options.options = 16;
	HERE(talk(stream, tcp(1, PSH | ACK)));
	HERE(talk(stream, with_options));
	HERE(talk(datagrams, udp(1)));
	HERE(talk(datagrams, unchecked));
	assert_int_equal(gateway_lookup((struct packet[]){ udp(1) }).record.seen.client_port,
			 htons(datagrams.port));
	assert_int_equal(find_backend("tcp", 'a')->snat.used, 1);
}

SCENARIO(snat_translates_the_quote_of_an_error, NAT)
{
	start("a", .settings = SNAT_ALL_SETTING, .backend_port = 8080);

	const struct endpoint source = establish_mapped(1);
	const struct packet request = tcp(1, PSH | ACK), reply = reversed(request, PSH | ACK);
	struct packet seen = mapped_reply(source, reply), expected;

	receive(FRONT,
		error_about(reply, TOO_BIG, host_address(FRONT, HOST_ROUTER, setup.ipv6), 200));
	seen.ttl = reply.ttl;
	expected = error_about(seen, TOO_BIG, source.address, 200);
	expected.ttl = DEFAULT_TTL - 1;
	HERE(check_forwarded(FRONT, expected, 'a'));

	seen = mapped(source, request);
	seen.ttl = request.ttl;
	receive(BACK, error_about(seen, TOO_BIG, host_address(BACK, HOST_ROUTER, setup.ipv6), 200));
	expected = error_about(request, TOO_BIG, request.to.address, 200);
	expected.ttl = DEFAULT_TTL - 1;
	HERE(check_returned(expected, 'a'));
}

static struct packet piece(struct packet datagram, size_t index)
{
	datagram.id = 7;
	datagram.payload_size = 3000;
	datagram.fragment.offset = index * 1200;
	datagram.fragment.size = 1200;
	return datagram;
}

SCENARIO(snat_keeps_the_fragments_of_two_clients_apart, NAT)
{
	struct endpoint sources[2];
	uint32_t ids[2];

	start("a", .settings = SNAT_ALL_SETTING);
	for (uint32_t client = 0; client < 2; client++)
		sources[client] = map(udp(client));
	for (size_t i = 0; i < 6; i++) {
		struct packet expected = mapped(sources[i % 2], piece(udp(i % 2), i / 2));

		receive(FRONT, piece(udp(i % 2), i / 2));
		if (i < 2)
			ids[i] = check_frame(&last->frame).id;
		expected.id = ids[i % 2];
		HERE(check_forwarded(FRONT, expected, 'a'));
	}
	assert_int_not_equal(ids[0], ids[1]);
	for (size_t i = 0; i < 6; i++)
		expect_mapped_reply(sources[i / 3], piece(reversed(udp(i / 3), 0), i % 3));
}

static struct packet udp_from(struct ip_address address)
{
	struct packet packet = udp(1);

	packet.from.address = address;
	return packet;
}

SCENARIO(only_a_client_on_the_backends_subnet_is_hairpinned, NAT)
{
	const struct packet neighbour = udp_from(host_address(BACK, HOST_ROUTER, setup.ipv6));

	start("a");
	expect_at('a', udp(1));
	expect_at('a', udp_from(host_address(WIDE, HOST_ROUTER, setup.ipv6)));

	const struct endpoint source = map(neighbour);

	assert_true(is_host(source, BACK, HOST_GATEWAY));
	receive(BACK, mapped_reply(source, reversed(neighbour, 0)));
	assert_int_equal(last->fate, RETURNED);

	const struct view reply = check_frame(&last->frame);

	HERE(check_bytes(reply.ip, reply.size, reversed(neighbour, 0)));
	start("a", .settings = "snat: none");
	expect_at('a', neighbour);
}

SCENARIO(behind_a_router_only_a_fellow_backend_is_hairpinned, NAT)
{
	start("aB", .remote = true);
	assert_true(is_host(map(udp_from(backend_address('a'))), BACK, HOST_GATEWAY));
	assert_true(is_host(map(udp_from(backend_address('b'))), BACK, HOST_GATEWAY));
	expect_at('a', udp_from(backend_address('c')));
}

static const char *with_sources(int first, int second)
{
	static char text[200];
	const struct ip_address a = host_address(BACK, first, setup.ipv6);
	const struct ip_address b = host_address(BACK, second, setup.ipv6);

	snprintf(text, sizeof(text), SNAT_ALL_SETTING ", snat-addresses: ['%s', '%s']",
		 address_text(&a).text, address_text(&b).text);
	return text;
}

SCENARIO(mappings_outlive_new_settings_a_restart_and_a_resize, NAT)
{
	enum { CLIENTS = 16 };
	struct endpoint sources[CLIENTS];
	int on_first = 0;

	start("a", .settings = with_sources(40, 41));
	for (uint32_t i = 0; i < CLIENTS; i++) {
		sources[i] = establish_mapped(i);
		on_first += is_host(sources[i], BACK, 40);
		assert_true(is_host(sources[i], BACK, 40) || is_host(sources[i], BACK, 41));
	}
	assert_in_range(on_first, 1, CLIENTS - 1);
	plan.settings = "snat: none";
	change("Ab");
	/* Long enough for the sweeps that release a source which no flow has. */
	gateway_wait(TCP_TIMEOUT);
	gateway_wait(TCP_TIMEOUT);
	plan.settings = with_sources(42, 43);
	gateway_restart(plan_text());
	plan.flows = 2 * SMALL_TABLE;
	change("Ab");
	for (uint32_t i = 0; i < CLIENTS; i++) {
		expect_mapped_reply(sources[i], reversed(tcp(i, 0), ACK));
		HERE(talk(sources[i], tcp(i, PSH | ACK)));
	}
}

SCENARIO(a_connection_without_its_mapping_is_reset, NAT)
{
	start("a", .settings = SNAT_ALL_SETTING);
	expect_rejection(tcp(1, ACK), no_mapping);
	expect_drop(FRONT, tcp(1, RST), no_mapping);
	/* What no mapping claims is this host's own. */
	expect_pass(BACK,
		    mapped_reply(
			    (struct endpoint){ host_address(BACK, HOST_GATEWAY, setup.ipv6), 5555 },
			    reversed(tcp(1, 0), ACK)));
}

SCENARIO(a_new_mapping_hears_nothing_of_the_ports_last_connection, NAT)
{
	start("a", .settings = SNAT_ALL_SETTING);

	const struct endpoint source = map(tcp(1, SYN));
	struct packet stale = reversed(tcp(1, PSH), PSH | ACK);

	receive(BACK, mapped_reply(source, stale));
	HERE(check_fate(last, ANSWERED, DROP_no_mapping));
	stale = reversed(tcp(1, 0), SYN | ACK);
	stale.acknowledgement = 1 << 30;
	expect_mapped_reply(source, stale);
	expect_rejection(tcp(1, PSH | ACK), no_mapping);
	expect_mapped(source, tcp(1, SYN));
	expect_mapped_reply(source, reversed(tcp(1, 0), SYN | ACK));
	expect_mapped(source, tcp(1, PSH | ACK));
}

SCENARIO(a_taken_reply_tuple_gets_another_port, NAT)
{
	struct packet rival = tcp(1, SYN);

	rival.to.port = 81;
	start("a",
	      .more = setup.ipv6 ? "- {name: rival, address: '2001:db8:f::1', port: 81, backends: "
				   "[{name: a, address: '2001:db8:1::a', port: 80}]}"
				 : "- {name: rival, address: 192.0.2.1, port: 81, backends: "
				   "[{name: a, address: 203.0.113.10, port: 80}]}",
	      .backend_port = 80);
	establish(1);
	establish(2);

	const struct endpoint source = map(rival);

	assert_true(address_equal(&source.address, &rival.from.address));
	assert_int_not_equal(source.port, rival.from.port);
	expect_mapped_reply(source, reversed(rival, SYN | ACK));
	rival = tcp(1, PSH | ACK);
	rival.to.port = 81;
	HERE(talk(source, rival));
	expect_reply('a', reversed(tcp(1, 0), ACK));

	/* The backend knows a connection that is under way by its port. */
	rival.from = tcp(2, 0).from;
	expect_drop(FRONT, rival, reply_tuple_taken);
	/* Once the first is over, the tuple is free. */
	expect_at('a', tcp(2, RST));
	rival.flags = SYN;
	expect_at('a', rival);
}
