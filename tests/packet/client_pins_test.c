// SPDX-License-Identifier: MIT
/* Client pins: whom they steer, what they outrank, and that no connection is lost to them. */
#include <linux/if_ether.h>
#include <stdio.h>
#include <string.h>

#include "scenario.h"

enum { CLIENTS = 60, PORT = 1 << 16, FLOOD_RATE = 100000, SETTLING = 60 };

static char settings[1024];

static void unpin_all(const char *others)
{
	snprintf(settings, sizeof(settings), "%s pins: []", others);
	plan.settings = settings;
}

/* Takes effect with the next change(). */
static void pin(uint32_t first, uint32_t final, const char *aim)
{
	const struct ip_address from = client_address(first, setup.ipv6);
	const struct ip_address to = client_address(final, setup.ipv6);
	const size_t end = strlen(settings) - 1;

	snprintf(settings + end, sizeof(settings) - end, "{clients: '%s-%s', %s}, ]",
		 address_text(&from).text, address_text(&to).text, aim);
}

static void begin(const char *pool, const char *others)
{
	unpin_all(others);
	start(pool, .settings = settings);
}

/* The backends that get a client's new flows, in order and once each. */
static const char *reached(uint32_t client, uint32_t first_port)
{
	static char letters[32];
	bool seen[UINT8_MAX] = { 0 };
	size_t count = 0;

	for (uint32_t port = first_port; port < first_port + 100; port++)
		seen[(uint8_t)steer_handshake(client + port * PORT)] = true;
	assert_false(seen[0]);
	for (int letter = 'a'; letter <= 'z'; letter++)
		if (seen[letter])
			letters[count++] = (char)letter;
	letters[count] = '\0';
	return letters;
}

SCENARIO(the_narrowest_pin_decides_and_the_ring_has_the_rest, TRACKING)
{
	char by_ring[CLIENTS];

	begin("abcd", "");
	for (uint32_t client = 0; client < CLIENTS; client++)
		by_ring[client] = steer(tcp(client, SYN));
	begin("abcd", "");
	pin(8, 15, "backend: b");
	pin(3, 41, "backend: a");
	pin(12, 12, "backend: c");
	pin(41, 41, "backend: d");
	change("abcd");
	for (uint32_t client = 0; client < CLIENTS; client++) {
		static const char pinned[] = "   aaaaabbbbcbbbaaaaaaaaaaaaaaaaaaaaaaaaad";
		const bool is_pinned = client >= 3 && client <= 41;

		assert_int_equal(establish(client), is_pinned ? pinned[client] : by_ring[client]);
		if (is_pinned)
			expect_at(pinned[client], udp(client));
	}
}

SCENARIO(a_pin_outranks_affinity_and_yields_while_its_backend_drains, TRACKING)
{
	begin("a", "affinity: client,");
	assert_int_equal(establish(1), 'a');
	change("abc");
	assert_string_equal(reached(1, 1), "a");
	pin(1, 1, "backend: b");
	change("abc");
	assert_string_equal(reached(1, 101), "b");
	change("aBc");
	assert_string_equal(reached(1, 201), "a");
	change("abc");
	assert_string_equal(reached(1, 301), "b");
	expect_at('a', tcp(1, ACK));
	expect_at('a', tcp(1 + 201 * PORT, ACK));
}

SCENARIO(a_spread_takes_the_owner_and_those_who_would_inherit, TRACKING)
{
	char pool[] = "abcdefgh", expected[sizeof(pool)] = "";

	begin(pool, "affinity: client, balance: off,");
	for (uint32_t i = 0; i < 3; i++) {
		pool[steer(tcp(7 + i * PORT, SYN)) - 'a'] -= 'a' - 'A';
		change(pool);
	}
	for (size_t i = 0; pool[i]; i++)
		if (pool[i] < 'a')
			expected[strlen(expected)] = (char)('a' + i);
	pin(7, 7, "spread: 3");
	change("abcdefgh");
	assert_string_equal(reached(7, 100), expected);
	assert_int_equal(strlen(reached(8, 100)), 1);

	/* Another takes the place of one that drains, and a small pool is all there is. */
	strcpy(pool, "abcdefgh");
	pool[expected[0] - 'a'] -= 'a' - 'A';
	change(pool);
	assert_int_equal(strlen(reached(7, 200)), 3);
	assert_null(strchr(reached(7, 300), expected[0]));
	change("ab");
	assert_string_equal(reached(7, 400), "ab");
}

static void let_slots_settle(void)
{
	for (int i = 0; i < 4; i++)
		gateway_wait(SETTLING);
}

static void check_all_stay(const char *backends, uint32_t count)
{
	for (uint32_t i = 0; i < count; i++)
		check(steer(tcp(i % CLIENTS + i / CLIENTS * PORT, PSH | ACK)) == backends[i],
		      "connection %u left %c", i, backends[i]);
}

/* Opens connections before, under and after a pin, with a new daemon and time in between. */
static void check_connections_outlast_a_pin(const char *others)
{
	char backends[3 * CLIENTS];

	begin("abc", others);
	for (uint32_t stage = 0; stage < 3; stage++) {
		unpin_all(others);
		if (stage == 1)
			pin(0, CLIENTS, "backend: b");
		change("abc");
		let_slots_settle();
		for (uint32_t i = 0; i < CLIENTS; i++) {
			backends[stage * CLIENTS + i] = steer_handshake(i + stage * PORT);
			assert_in_range(backends[stage * CLIENTS + i], stage == 1 ? 'b' : 'a',
					stage == 1 ? 'b' : 'c');
		}
		if (stage == 1)
			gateway_restart(plan_text());
		let_slots_settle();
		HERE(check_all_stay(backends, (stage + 1) * CLIENTS));
	}
}

SCENARIO(connections_stay_as_a_pin_comes_and_goes, IPV4(NAT))
{
	check_connections_outlast_a_pin("");
}

SCENARIO(stateless_connections_stay_as_a_pin_comes_and_goes, IPV4(DSR))
{
	check_connections_outlast_a_pin("stateless: true,");
}

SCENARIO(stateless_clients_stay_as_a_pin_comes_and_goes, IPV6(DSR))
{
	check_connections_outlast_a_pin("stateless: true, affinity: client,");
}

SCENARIO(stateless_udp_follows_a_pin_with_its_errors_and_replies, ANY_DIRECT)
{
	begin("abc", "stateless: true,");
	pin(0, CLIENTS, "backend: c");
	change("abc");
	for (uint32_t client = 0; client < CLIENTS; client++) {
		const struct packet reply = reversed(udp(client), 0);
		struct bytes frame = frame_on(BACK, from_backend(reply, 'c'));

		expect_at('c', udp(client));
		assert_int_equal(steer(error_about(reply, TOO_BIG, reply.to.address, 64)), 'c');
		memcpy(frame.data + ETH_ALEN, host_mac(BACK, HOST_BACKEND + 2).bytes, ETH_ALEN);
		last = gateway_receive(BACK, &frame);
		HERE(check_returned(reply, 'c'));
	}
}

SCENARIO(a_pin_holds_in_a_flood, ONCE)
{
	begin("abc", "");
	pin(1, 1, "backend: c");
	change("abc");
	let_slots_settle();
	for (uint32_t i = 0; i < 2 * FLOOD_RATE; i++) {
		steer(tcp((1 << 24) + 2 * i, SYN));
		if (i % 1000 == 0)
			assert_int_equal(steer_handshake(1 + i / 1000 * PORT), 'c');
	}
}

SCENARIO(a_pin_follows_its_backend_to_a_new_id, IPV4(NAT))
{
	begin("ab", "");
	pin(1, 1, "backend: b");
	change("ab");
	plan.backend_port = 8080;
	change("ab");
	for (int i = 0; i < 3; i++)
		gateway_wait(IDLE_MEMORY);
	change("abcd");
	for (uint32_t port = 0; port < 20; port++)
		expect_at('b', tcp(1 + port * PORT, SYN));
}
