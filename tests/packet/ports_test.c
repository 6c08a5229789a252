// SPDX-License-Identifier: MIT
/* The ports of source NAT: how many are used, and when each may go to another flow. */
#include <unistd.h>

#include "snat.h"

enum { PORTS = 1 << 16, ROOMY_TABLE = 1 << 17 };

SCENARIO(nearly_every_port_is_used_and_none_twice, IPV4(NAT))
{
	const struct ip_address own = host_address(BACK, HOST_GATEWAY, false);
	const union socket_address bound = socket_address_of(&own, 5353);
	const int fd = socket(AF_INET, SOCK_DGRAM, 0);
	bool given[PORTS] = { [5353] = true };
	uint32_t client = 1;

	assert_int_equal(bind(fd, &bound.any, sizeof(struct sockaddr_in)), 0);
	start("a", .settings = SNAT_ALL_SETTING, .flows = ROOMY_TABLE, .timeouts = "udp: 15m");

	const struct endpoint first = map(udp(0));

	assert_false(given[first.port]);
	given[first.port] = true;
	for (uint16_t port; (port = steer_mapped(udp(client))); client++) {
		check(!given[port], "port %u is given twice", port);
		given[port] = true;
	}
	close(fd);
	assert_in_range(client, (PORTS - 1024) * 95 / 100, SNAT_PORTS);
	assert_true(find_backend("udp", 'a')->snat.exhausted);
	assert_int_equal(find_backend("udp", 'a')->snat.used, client);
	while (receive(FRONT, udp(++client))->fate == FORWARDED)
		;
	HERE(check_fate(last, ANSWERED, DROP_snat_ports_exhausted));
	expect_mapped(first, udp(0));
	expect_mapped_reply(first, reversed(udp(0), 0));
}

/* The same SYN tries the same ports in the same order. */
static uint16_t port_for_same_syn(uint32_t client)
{
	return map(tcp(client, SYN)).port;
}

static struct packet numbered(struct packet packet, uint32_t sequence, uint32_t acknowledgement)
{
	packet.sequence = sequence;
	packet.acknowledgement = acknowledgement;
	return packet;
}

SCENARIO(a_port_is_free_once_the_last_ack_has_passed, NAT)
{
	start("a", .settings = SNAT_ALL_SETTING);
	for (uint32_t finishes = 0; finishes < 2; finishes++) {
		const struct packet request = tcp(finishes, ACK);
		const struct endpoint source = establish_mapped(finishes);

		expect_mapped(source, tcp(finishes, FIN | ACK));
		expect_mapped_reply(source, numbered(reversed(request, FIN | ACK), 5001, 1002));
		expect_mapped(source, numbered(request, 1002, 5001 + finishes));
		assert_int_equal(port_for_same_syn(finishes) == source.port, finishes);
	}
}

SCENARIO(a_port_in_time_wait_rests_while_others_are_free, NAT)
{
	start("a", .settings = SNAT_ALL_SETTING, .timeouts = "closed-memory: 30s");
	for (uint32_t client = 0; client < 4; client++) {
		const bool rested = client % 2, fins_cross = client / 2;
		const struct packet request = tcp(client, ACK);
		const struct endpoint source = establish_mapped(client);

		if (fins_cross)
			expect_mapped(source, tcp(client, FIN | ACK));
		expect_mapped_reply(source, reversed(request, FIN | ACK));
		if (fins_cross)
			expect_mapped(source, numbered(request, 1002, 5002));
		else
			expect_mapped(source, numbered(tcp(client, FIN | ACK), 1001, 5002));
		expect_mapped_reply(source, numbered(reversed(request, ACK), 5002, 1002));
		gateway_neglect(rested ? 60 + SLACK : 60 - SLACK);
		assert_int_equal(port_for_same_syn(client) == source.port, rested);
	}
}

SCENARIO(a_new_service_on_the_source_leaves_a_mapping_its_port, NAT)
{
	char more[200];

	start("a", .settings = SNAT_ALL_SETTING);

	const struct endpoint source = establish_mapped(1);

	snprintf(more, sizeof(more), "- {name: late, address: '%s', port: %u}",
		 address_text(&source.address).text, source.port);
	plan.more = more;
	change("a");
	expect_mapped_reply(source, reversed(tcp(1, 0), ACK));
	expect_mapped_reply(source, reversed(tcp(1, 0), FIN | ACK));
}

/* Under a flood in a small table, either record of a flow may be evicted alone. */
SCENARIO(no_reply_reaches_another_client_whatever_is_evicted, IPV4(NAT))
{
	enum { CLIENTS = 4 * SMALL_TABLE };
	static uint16_t ports[CLIENTS];
	static uint32_t latest[PORTS];
	struct endpoint source = { host_address(BACK, HOST_GATEWAY, false), 0 };
	uint32_t returned = 0;

	start("a", .settings = SNAT_ALL_SETTING);
	for (uint32_t i = 0; i < 2 * CLIENTS; i++) {
		/* Each client is answered at once, and again when thousands have come after it. */
		const uint32_t client = i % 2 ? i / 4 : i / 2;

		if (i % 2 == 0)
			latest[ports[client] = steer_mapped(udp(client))] = client;
		source.port = ports[client];

		struct bytes frame = frame_on(BACK, mapped_reply(source, reversed(udp(client), 0)));

		if (gateway_run(BACK, &frame) != XDP_REDIRECT)
			continue;

		const struct view view = check_frame(&frame);
		const struct ip_address owner = udp(latest[source.port]).from.address;

		check(address_equal(&view.to.address, &owner), "port %u leads to %s", source.port,
		      address_text(&view.to.address).text);
		returned++;
	}
	assert_in_range(returned, CLIENTS / 2, 2 * CLIENTS - CLIENTS / 8);
}
