// SPDX-License-Identifier: MIT
/* A reply takes the way that the kernel's routes give that very flow. */
#include <stdlib.h>

#include "scenario.h"

enum { ROUTES = 24, CLIENTS = 32 };

/* The scenarios' own routes and rules carry this protocol. */
#define OURS "protocol 77"

static bool forwarding = true;

/* 17 bits of a client's address, which in IPv6 straddle its two halves. */
static struct ip_address client_at(uint32_t bits)
{
	struct ip_address address = client_address(setup.ipv6 ? 0 : bits, setup.ipv6);

	if (setup.ipv6) {
		address.words[1] |= htonl(bits >> 4);
		address.words[2] = htonl(bits << 28);
	}
	return address;
}

/* Of a prefix that leaves so many of those bits free. */
static int length_leaving(int free_bits)
{
	return (setup.ipv6 ? 68 : 32) - free_bits;
}

static struct address_text neighbour(int host)
{
	const struct ip_address address = host_address(FRONT, host, setup.ipv6);

	return address_text(&address);
}

static void add_route(uint32_t bits, int free_bits, int host)
{
	const struct ip_address first = client_at(bits);

	network_command("ip route replace %s/%d via %s " OURS, address_text(&first).text,
			length_leaving(free_bits), neighbour(host).text);
}

static void remove_routes(void)
{
	gateway_rewire(setup.ipv6 ? "ip -6 route flush table all " OURS
				  : "ip route flush table all " OURS);
}

/* The neighbour that gets this client's reply. */
static int way_to(struct ip_address client)
{
	struct packet syn = tcp(0, SYN);

	syn.from.address = client;
	assert_int_equal(steer(syn), 'a');
	check_fate(receive(plan.segment, from_backend(reversed(syn, SYN | ACK), 'a')), RETURNED,
		   DROP_none);
	check(!last->punted, "the reply to %s left XDP", address_text(&client).text);
	return last->frame.data[5];
}

struct route_made {
	uint32_t first, size;
	int host;
};

/* Of two equal prefixes the later has replaced the earlier. */
static int longest_match(const struct route_made routes[static ROUTES], uint32_t bits)
{
	struct route_made best = { .size = UINT32_MAX, .host = HOST_ROUTER };

	for (int i = 0; i < ROUTES; i++)
		if (bits - routes[i].first < routes[i].size && routes[i].size <= best.size)
			best = routes[i];
	return best.host;
}

SCENARIO(replies_follow_nested_routes_to_their_very_edges, NAT)
{
	struct route_made routes[ROUTES];

	start("a");
	srandom(1);
	for (int i = 0; i < ROUTES; i++) {
		const int free_bits = (int)(random() % 16);
		const uint32_t within = i % 2 ? routes[i - 1].first + random() % 512 : random();

		routes[i] =
			(struct route_made){ within % (1 << 16) >> free_bits << free_bits,
					     1U << free_bits, HOST_BACKEND + i % BACKEND_COUNT };
		add_route(routes[i].first, free_bits, routes[i].host);
	}
	gateway_rewire("true");
	for (int i = 0; i < ROUTES; i++) {
		const uint32_t first = routes[i].first, end = first + routes[i].size;
		const uint32_t edges[] = { first, end - 1, end, first ? first - 1 : 0 };

		gateway_wait(0);
		for (size_t j = 0; j < ARRAY_SIZE(edges); j++)
			assert_int_equal(way_to(client_at(edges[j])),
					 longest_match(routes, edges[j]));
	}
	remove_routes();
}

/* The IPv4 subnet also has a route in reserve, through a router. */
SCENARIO(a_client_on_the_link_gets_its_own_replies, NAT)
{
	start("a");
	gateway_rewire("ip route add 198.51.100.0/26 via 203.0.113.2 metric 9 " OURS);
	for (int host = HOST_BACKEND; host < HOST_BACKEND + BACKEND_COUNT; host++)
		assert_int_equal(way_to(host_address(FRONT, host, setup.ipv6)), host);
	network_command("ip route flush " OURS);
}

SCENARIO(a_rule_divides_clients_as_a_route_does, IPV4(NAT))
{
	start("a");
	network_command("ip route add default via %s table 7 " OURS, neighbour(HOST_BACKEND).text);
	gateway_rewire("ip rule add to 198.18.5.0/24 table 7");
	assert_int_equal(way_to(client_at(0x4ff)), HOST_ROUTER);
	assert_int_equal(way_to(client_at(0x500)), HOST_BACKEND);
	assert_int_equal(way_to(client_at(0x600)), HOST_ROUTER);
	network_command("ip rule del table 7");
	remove_routes();
}

/* As in two VRFs. The backend that drains is on another link than the one that follows it. */
SCENARIO(replies_from_two_links_follow_each_its_own_rule, IPV4(NAT))
{
	start("a");
	network_command("ip route add default via %s table 7 " OURS, neighbour(HOST_BACKEND).text);
	gateway_rewire("ip rule add iif wide table 7");
	establish(1);

	const struct packet reply = from_backend(reversed(tcp(1, ACK), ACK), 'a');

	plan.segment = WIDE;
	change("a");
	for (uint32_t client = 2; client < 5; client++) {
		gateway_wait(1);
		assert_int_equal(way_to(client_at(client)), HOST_BACKEND);
		assert_int_equal(receive(BACK, reply)->frame.data[5], HOST_ROUTER);
	}
	network_command("ip rule del table 7");
	remove_routes();
}

/* The neighbour that the kernel forwards that reply to, if it arrives already translated. */
static int kernels_way_to(struct ip_address client)
{
	struct packet reply = reversed(tcp(0, SYN), SYN | ACK);

	reply.to.address = client;

	struct bytes frame = frame_on(BACK, reply);

	wire_send(BACK, &frame);
	wire_receive(FRONT, &frame);
	return frame.data[5];
}

/* By addresses and ports, and then by addresses alone. */
SCENARIO(each_reply_takes_the_one_of_equal_paths_that_the_kernel_would, NAT)
{
	const struct ip_address first = client_address(0, setup.ipv6);

	start("a");
	network_command("ip route add %s/%d " OURS " nexthop via %s nexthop via %s",
			address_text(&first).text, setup.ipv6 ? 56 : 16,
			neighbour(HOST_ROUTER).text, neighbour(HOST_BACKEND).text);
	network_command("cd /proc/sys/net/ipv4/conf && echo 0 | tee all/rp_filter >back/rp_filter");
	for (int policy = 1; policy >= 0; policy--) {
		int by_router = 0;

		network_command("echo %d >/proc/sys/net/ipv%d/fib_multipath_hash_policy", policy,
				setup.ipv6 ? 6 : 4);
		gateway_neglect(1);
		for (int i = 0; i < CLIENTS; i++) {
			const struct ip_address client = client_address(i, setup.ipv6);
			const int host = way_to(client);

			assert_int_equal(host, kernels_way_to(client));
			by_router += host == HOST_ROUTER;
		}
		assert_in_range(by_router, 1, CLIENTS - 1);
	}
	remove_routes();
}

SCENARIO(a_new_route_is_obeyed_without_the_daemon, NAT)
{
	start("a");
	assert_int_equal(way_to(client_at(0x1234)), HOST_ROUTER);
	add_route(0x1200, 8, HOST_BACKEND);
	gateway_neglect(1);
	assert_int_equal(way_to(client_at(0x1234)), HOST_BACKEND);
	remove_routes();
}

SCENARIO(replies_follow_default_routes_nexthop_objects_and_ipv6_routers, IPV4(NAT))
{
	const struct ip_address router = host_address(FRONT, HOST_BACKEND + 1, true);
	const struct ip_address far = address_from_ipv4(htonl(0x64400001)); /* 100.64.0.1 */

	start("a");
	network_command("ip nexthop add id 7 via %s dev front", neighbour(HOST_BACKEND).text);
	network_command("ip route add 198.18.5.0/24 via inet6 %s " OURS,
			address_text(&router).text);
	gateway_rewire("ip route add default nhid 7 " OURS);
	assert_int_equal(way_to(far), HOST_BACKEND);
	assert_int_equal(way_to(client_at(0x500)), HOST_BACKEND + 1);
	assert_int_equal(way_to(client_at(0x600)), HOST_ROUTER);
	network_command("ip nexthop replace id 7 via %s dev front",
			neighbour(HOST_BACKEND + 2).text);
	if (!forwarding)
		gateway_rewire("true");
	gateway_wait(1);
	assert_int_equal(way_to(far), HOST_BACKEND + 2);
	network_command("ip nexthop delete id 7");
	remove_routes();
}

SCENARIO(a_new_route_takes_no_other_clients, NAT)
{
	const struct ip_address client = client_at(0x1234);

	start("a");
	add_route(0, 16, HOST_ROUTER);
	gateway_rewire("true");
	add_route(0, 8, HOST_BACKEND);
	add_route(0xff00, 8, HOST_BACKEND);
	gateway_neglect(1);
	assert_int_equal(way_to(client), HOST_ROUTER);
	remove_routes();
}

static void set_forwarding(bool on)
{
	forwarding = on;
	network_command(
		"cd /proc/sys/net/ipv%d/conf && echo %d | tee back/forwarding >wide/forwarding",
		setup.ipv6 ? 6 : 4, on);
}

/* Runs a scenario again, on the daemon's copy of the routes. */
#define WITHOUT_FORWARDING(scenario, setups)                                                       \
	SCENARIO(without_forwarding_##scenario, setups)                                            \
	{                                                                                          \
		set_forwarding(false);                                                             \
		scenario();                                                                        \
		set_forwarding(true);                                                              \
	}

WITHOUT_FORWARDING(replies_follow_nested_routes_to_their_very_edges, NAT)
WITHOUT_FORWARDING(a_client_on_the_link_gets_its_own_replies, NAT)
WITHOUT_FORWARDING(a_rule_divides_clients_as_a_route_does, IPV4(NAT))
WITHOUT_FORWARDING(replies_from_two_links_follow_each_its_own_rule, IPV4(NAT))
WITHOUT_FORWARDING(replies_follow_default_routes_nexthop_objects_and_ipv6_routers, IPV4(NAT))

/* The neighbour that gets a reply, or 0. */
static int way_with_forwarding(bool on, struct ip_address client)
{
	struct packet syn = tcp(0, SYN);

	syn.from.address = client;
	set_forwarding(on);
	gateway_rewire("true");
	gateway_neglect(1);
	assert_int_equal(steer(syn), 'a');
	receive(BACK, from_backend(reversed(syn, SYN | ACK), 'a'));
	if (last->fate != RETURNED)
		check_fate(last, DROPPED, DROP_no_route_to_client);
	return last->fate == RETURNED ? last->frame.data[5] : 0;
}

/* The copy and the kernel must agree. */
static int way_either_way(struct ip_address client)
{
	const int by_copy = way_with_forwarding(false, client);

	assert_int_equal(way_with_forwarding(true, client), by_copy);
	return by_copy;
}

/* In IPv6, bpf_fib_lookup() honours neither `throw` nor suppress_prefixlength. */
static int way_as_in_ipv4(struct ip_address client)
{
	return setup.ipv6 ? way_with_forwarding(false, client) : way_either_way(client);
}

SCENARIO(without_forwarding_rules_and_routes_mean_what_they_do_to_the_kernel, NAT)
{
	const struct ip_address client = client_at(0x1234), ours = service_address(1, setup.ipv6),
				other = service_address(2, setup.ipv6);
	const struct ip_address first = client_at(0);
	const struct address_text to = address_text(&client);
	const char *ip = setup.ipv6 ? "ip -6" : "ip";

	start("a");
	network_command("ip route add %s/%d via %s table 7 " OURS, address_text(&first).text,
			length_leaving(16), neighbour(HOST_BACKEND).text);
	network_command("%s rule add from %s table 7 " OURS, ip, address_text(&other).text);
	network_command("%s rule add fwmark 1 table 7 " OURS, ip);
	network_command("%s rule add iif lo table 7 " OURS, ip);
	assert_int_equal(way_either_way(client), HOST_ROUTER);
	network_command("%s rule add from %s table 7 " OURS, ip, address_text(&ours).text);
	assert_int_equal(way_either_way(client), HOST_BACKEND);
	network_command("ip route add throw %s table 7 " OURS, to.text);
	assert_int_equal(way_as_in_ipv4(client), HOST_ROUTER);
	network_command("ip route replace unreachable %s table 7 " OURS, to.text);
	assert_int_equal(way_either_way(client), 0);
	network_command("%s rule add table main suppress_prefixlength %d " OURS, ip,
			setup.ipv6 ? 48 : 15);
	assert_int_equal(way_as_in_ipv4(client), 0);
	for (int i = 1; i <= 2; i++)
		network_command("ip route add %s via %s metric %d " OURS, to.text,
				neighbour(HOST_BACKEND + i).text, 9 - i);
	assert_int_equal(way_either_way(client), HOST_BACKEND + 2);
	network_command("%s rule add to %s prohibit " OURS, ip, to.text);
	assert_int_equal(way_either_way(client), 0);
	network_command("%s rule flush " OURS, ip);
	remove_routes();
	assert_int_equal(way_either_way(client), HOST_ROUTER);
}

SCENARIO(without_forwarding_a_reply_keeps_to_its_routes_mtu, NAT)
{
	struct packet reply = reversed(tcp(1, ACK), ACK);

	start("a");
	establish(1);
	set_forwarding(false);
	network_command("ip route add %s via %s mtu 1300 " OURS,
			address_text(&reply.to.address).text, neighbour(HOST_ROUTER).text);
	gateway_rewire("true");
	gateway_neglect(1);
	expect_reply('a', sized(reply, 1300));
	receive(BACK, from_backend(sized(reply, 1301), 'a'));
	set_forwarding(true);
	remove_routes();
	assert_int_equal(last->reason, DROP_too_big);
}
