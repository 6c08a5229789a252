// SPDX-License-Identifier: MIT
/*
 * Follows a real kernel: each test has a namespace of its own, with a veth to a second one that
 * plays every other host. The tests call the ticks, so seconds of silence take no time.
 */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#undef fail /* cmocka's, in the way of base/error.h */
#include "config/model.h"
#include "net/net.h"
#include "net/ports.h"

#define FAR_MAC "02:00:00:00:00:02"

enum { FAR_MAC_END = 2, HEALING_TICKS = 5000 / NET_TICK_MS, ANSWER_MS = 40 };

static const char *const neighbours[] = { "198.18.0.2", "2001:db8::2" };
static struct net *net;
static int far_namespace;

static void run_ip(const char *command, const char *lines)
{
	FILE *input = popen(command, "w");

	assert_non_null(input);
	fputs(lines, input);
	assert_int_equal(pclose(input), 0);
}

static void here(const char *lines)
{
	run_ip("ip -batch -", lines);
}

static void there(const char *lines)
{
	run_ip("nsenter --net=$FAR ip -batch -", lines);
}

static struct ip_address parsed(const char *text)
{
	struct ip_address address;

	assert_true(address_parse(text, &address));
	return address;
}

static struct next_hop hop_to(const char *text)
{
	const struct ip_address address = parsed(text);

	return net_next_hop(net, &address);
}

static void tick(void)
{
	net_tick(net);
	poll(&(struct pollfd){ .fd = net_fd(net), .events = POLLIN }, 1, ANSWER_MS);
	net_receive(net);
}

static struct next_hop await_state(const char *address, enum next_hop_state state)
{
	for (int i = 0; i < HEALING_TICKS && hop_to(address).state != state; i++)
		tick();
	assert_int_equal(hop_to(address).state, state);
	return hop_to(address);
}

static void await_neighbours(enum next_hop_state state)
{
	for (size_t i = 0; i < ARRAY_SIZE(neighbours); i++)
		hop_to(neighbours[i]);
	for (size_t i = 0; i < ARRAY_SIZE(neighbours); i++)
		await_state(neighbours[i], state);
}

/* They must be ready all along, and end with a MAC that ends in this byte. */
static void assert_neighbours_stay_ready(int ticks, uint8_t mac_end)
{
	while (ticks--) {
		tick();
		for (size_t i = 0; i < ARRAY_SIZE(neighbours); i++)
			assert_int_equal(hop_to(neighbours[i]).state, NEXT_HOP_READY);
	}
	for (size_t i = 0; i < ARRAY_SIZE(neighbours); i++)
		assert_int_equal(hop_to(neighbours[i]).mac[ETH_ALEN - 1], mac_end);
}

static int build_network(void **state)
{
	struct error error;
	char path[64];

	(void)state;
	assert_int_equal(unshare(CLONE_NEWNET), 0);
	far_namespace = open("/proc/self/ns/net", O_RDONLY | O_CLOEXEC);
	snprintf(path, sizeof(path), "/proc/%d/fd/%d", getpid(), far_namespace);
	setenv("FAR", path, 1);
	assert_int_equal(unshare(CLONE_NEWNET), 0);
	/* With equal indexes, the kernel would take up to a second to see the carrier. */
	run_ip("ip link add near index 10 up type veth peer far index 20 netns $FAR", "");
	there("link set lo up\n"
	      "link set far address " FAR_MAC " up\n"
	      "address add 198.18.0.2/15 dev far\n"
	      "address add 198.18.0.3/15 dev far\n"
	      "address add 2001:db8::2/64 dev far nodad\n"
	      "address add 2001:db8::3/64 dev far nodad\n");
	here("link set lo up\n"
	     "address add 198.18.0.1/15 dev near\n"
	     "address add 2001:db8::1/64 dev near nodad\n");
	net = net_open(&error);
	assert_non_null(net);
	await_neighbours(NEXT_HOP_READY);
	return 0;
}

static int remove_network(void **state)
{
	(void)state;
	net_close(net);
	return close(far_namespace);
}

#define TEST(name) static void name(__attribute__((unused)) void **state)

TEST(a_new_mac_is_learnt_without_a_gap)
{
	there("link set far address 02:00:00:00:00:77\n");
	assert_neighbours_stay_ready(HEALING_TICKS, 0x77);
}

TEST(a_host_that_stops_answering_is_silent_until_it_returns)
{
	there("address flush dev far scope global\n");
	await_neighbours(NEXT_HOP_SILENT);
	there("address add 198.18.0.2/15 dev far\n"
	      "address add 2001:db8::2/64 dev far nodad\n");
	await_neighbours(NEXT_HOP_READY);
}

TEST(a_permanent_entry_wins_until_it_is_deleted)
{
	here("neighbour replace 198.18.0.2 dev near lladdr 02:00:00:00:00:55\n"
	     "neighbour replace 2001:db8::2 dev near lladdr 02:00:00:00:00:55\n");
	assert_neighbours_stay_ready(HEALING_TICKS + 1, 0x55);
	here("neighbour flush dev near nud all\n");
	assert_neighbours_stay_ready(HEALING_TICKS, FAR_MAC_END);
}

TEST(a_stale_entry_is_used_at_once_and_then_checked)
{
	here("neighbour add 198.18.0.9 dev near lladdr 02:00:00:00:00:09 nud stale\n");
	assert_int_equal(hop_to("198.18.0.9").state, NEXT_HOP_READY);
	assert_int_equal(hop_to("198.18.0.9").mac[ETH_ALEN - 1], 9);
	await_state("198.18.0.9", NEXT_HOP_SILENT);
}

TEST(a_link_without_arp_needs_no_answer)
{
	here("link set near arp off\n");
	net_receive(net);
	assert_int_equal(hop_to("198.18.0.9").state, NEXT_HOP_READY);
}

TEST(a_lost_carrier_is_told_from_silence)
{
	there("link set far down\n");
	await_neighbours(NEXT_HOP_LINK_DOWN);
	there("link set far up\n");
	await_state(neighbours[0], NEXT_HOP_READY);
}

TEST(routes_and_rules_are_followed)
{
	struct next_hop hop;

	assert_int_equal(hop_to("198.18.0.1").state, NEXT_HOP_LOCAL);
	assert_int_equal(hop_to("192.0.2.1").state, NEXT_HOP_NO_ROUTE);
	here("route add 192.0.2.0/24 via inet6 2001:db8::3 dev near mtu 1300\n");
	hop = await_state("192.0.2.1", NEXT_HOP_READY);
	assert_string_equal(address_text(&hop.via).text, "2001:db8::3");
	assert_string_equal(address_text(&hop.source).text, "198.18.0.1");
	assert_int_equal(hop.mtu, 1300);
	here("route add blackhole default table 7\n");
	tick();
	here("rule add to 192.0.2.1 table 7\n");
	await_state("192.0.2.1", NEXT_HOP_NO_ROUTE);
}

TEST(the_old_router_stands_until_the_new_one_answers)
{
	struct next_hop hop;

	here("route add 192.0.2.0/24 via 198.18.0.2\n");
	await_state("192.0.2.1", NEXT_HOP_READY);
	here("route replace 192.0.2.0/24 via 198.18.0.9\n");
	tick();
	hop = hop_to("192.0.2.1");
	assert_int_equal(hop.state, NEXT_HOP_READY);
	assert_string_equal(address_text(&hop.via).text, "198.18.0.2");
	await_state("192.0.2.1", NEXT_HOP_SILENT);
}

TEST(a_silent_path_of_several_is_avoided)
{
	struct next_hop hop;

	here("route add 192.0.2.0/24 nexthop via 198.18.0.9 weight 256 nexthop via 198.18.0.3\n"
	     "route add 2001:db8:1::/64 nexthop via 2001:db8::9 weight 256 "
	     "nexthop via 2001:db8::3\n");
	hop = await_state("192.0.2.1", NEXT_HOP_READY);
	assert_string_equal(address_text(&hop.via).text, "198.18.0.3");
	hop = await_state("2001:db8:1::1", NEXT_HOP_READY);
	assert_string_equal(address_text(&hop.via).text, "2001:db8::3");
}

TEST(changes_whose_events_were_lost_are_seen)
{
	const struct ip_address added = parsed("203.0.113.1");

	hop_to("192.0.2.1");
	run_ip("seq 2000 7000 | sed 's/.*/route add blackhole 2001:db8:f::&\\nlink set lo mtu &/' "
	       "| "
	       "ip -batch -",
	       "");
	here("address add 203.0.113.1/32 dev lo\n"
	     "route add 192.0.2.0/24 via 198.18.0.2\n"
	     "neighbour replace 198.18.0.2 dev near lladdr 02:00:00:00:00:55\n");
	net_receive(net);
	assert_true(net_is_local(net, &added));
	assert_int_equal(hop_to("192.0.2.1").mac[ETH_ALEN - 1], 0x55);
}

static int count_ready(void)
{
	int ready = 0;

	for (uint32_t i = 0; i < MAX_BACKENDS; i++) {
		const struct ip_address address = address_from_ipv4(htonl(0xc6130000 + i));

		ready += net_next_hop(net, &address).state == NEXT_HOP_READY;
	}
	return ready;
}

TEST(the_largest_pool_stays_ready)
{
	there("route add local 198.19.0.0/16 dev lo\n");
	count_ready();
	net_await_answers(net);
	for (int i = 0; i <= HEALING_TICKS; i++) {
		assert_int_equal(count_ready(), MAX_BACKENDS);
		tick();
	}
}

static int open_server(int type, const char *text, uint16_t port, int v6_only)
{
	const struct ip_address address = parsed(text);
	const struct sockaddr_in ipv4 = { .sin_family = AF_INET,
					  .sin_port = htons(port),
					  .sin_addr = { address.words[3] } };
	const struct sockaddr_in6 ipv6 = { .sin6_family = AF_INET6, .sin6_port = htons(port) };
	const int fd = socket(address_family(&address), type, 0);

	if (address_is_ipv4(&address)) {
		assert_int_equal(bind(fd, (const void *)&ipv4, sizeof(ipv4)), 0);
	} else {
		setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &v6_only, sizeof(v6_only));
		assert_int_equal(bind(fd, (const void *)&ipv6, sizeof(ipv6)), 0);
	}
	if (type == SOCK_STREAM)
		assert_int_equal(listen(fd, 1), 0);
	return fd;
}

TEST(listeners_are_found_through_wildcards)
{
	const int servers[] = {
		open_server(SOCK_STREAM, "0.0.0.0", 22, 0),
		open_server(SOCK_STREAM, "127.0.0.1", 25, 0),
		open_server(SOCK_DGRAM, "198.18.0.1", 53, 0),
		open_server(SOCK_STREAM, "::", 80, 1),
		open_server(SOCK_STREAM, "::", 443, 0),
	};
	static const struct {
		const char *address;
		int protocol;
		uint16_t from, found;
	} cases[] = {
		{ "198.18.0.1", IPPROTO_TCP, 1, 22 },  { "198.18.0.1", IPPROTO_TCP, 23, 443 },
		{ "198.18.0.1", IPPROTO_TCP, 444, 0 }, { "198.18.0.1", IPPROTO_UDP, 1, 53 },
		{ "2001:db8::1", IPPROTO_TCP, 1, 80 }, { "2001:db8::1", IPPROTO_UDP, 1, 0 },
	};
	struct error error;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		const struct ip_address address = parsed(cases[i].address);
		const struct port_range ports = { cases[i].from, UINT16_MAX };

		assert_int_equal(ports_find_listener(&address, cases[i].protocol, ports, &error),
				 cases[i].found);
	}
	for (size_t i = 0; i < ARRAY_SIZE(servers); i++)
		close(servers[i]);
}

#define IN_NETWORK(test) cmocka_unit_test_setup_teardown(test, build_network, remove_network)

int main(void)
{
	const struct CMUnitTest tests[] = {
		IN_NETWORK(a_new_mac_is_learnt_without_a_gap),
		IN_NETWORK(a_host_that_stops_answering_is_silent_until_it_returns),
		IN_NETWORK(a_permanent_entry_wins_until_it_is_deleted),
		IN_NETWORK(a_stale_entry_is_used_at_once_and_then_checked),
		IN_NETWORK(a_link_without_arp_needs_no_answer),
		IN_NETWORK(a_lost_carrier_is_told_from_silence),
		IN_NETWORK(routes_and_rules_are_followed),
		IN_NETWORK(the_old_router_stands_until_the_new_one_answers),
		IN_NETWORK(a_silent_path_of_several_is_avoided),
		IN_NETWORK(changes_whose_events_were_lost_are_seen),
		IN_NETWORK(the_largest_pool_stays_ready),
		IN_NETWORK(listeners_are_found_through_wildcards),
	};

	if (geteuid()) {
		puts("1..0 # SKIP the net tests need root, for network namespaces");
		return 0;
	}
	return cmocka_run_group_tests_name("net", tests, NULL, NULL);
}
