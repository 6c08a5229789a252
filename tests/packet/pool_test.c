// SPDX-License-Identifier: MIT
/* Flows through changes of the pool, the config and the daemon. */
#include <string.h>
#include <unistd.h>

#include <bpf/bpf.h>

#include "abi/backend.h"
#include "scenario.h"

enum { CLIENTS = 200 };

static void open_all(char backends[static CLIENTS], uint32_t first)
{
	for (uint32_t i = 0; i < CLIENTS; i++)
		check(backends[i] = steer_handshake(first + i), "connection %u failed", i);
}

static void check_all_stay(const char backends[static CLIENTS], uint32_t first)
{
	for (uint32_t i = 0; i < CLIENTS; i++)
		check(steer(tcp(first + i, PSH | ACK)) == backends[i], "connection %u left %c", i,
		      backends[i]);
}

/* Any change here moves connections between two balancers of different releases. */
SCENARIO(flows_map_to_the_same_backends_in_every_release, NAT | DSR)
{
	static const char *const vectors[2][3] = {
		{ "bfbdegfhcedbhcbgbhedahhggdfeccdffgfcadgh",
		  "abebgcbbdgffhhagcbfcfeffafcbaadehdgdfdcd",
		  "gdcecbefbecehedefhdfaedgfggdegcddbfachdh" },
		{ "hahdhbdaaggghfcabhafefcgeddhgahaebggadeh",
		  "adbhfaheafebeddegfbadcgdgbhbabaeffdhadea",
		  "gdbbebdhhgbdgafgfahbhhbdfhafcggffgcdbahd" },
	};
	char got[3][41] = { 0 };

	start(setup.mode == MODE_NAT ? "abcdefgh" : "hgfedcba");
	for (uint32_t i = 0; i < 40; i++) {
		got[0][i] = steer(tcp(i * 0x10101, SYN));
		got[1][i] = steer(udp(i * 0x10101));
	}
	start(plan.pool, .settings = "affinity: client");
	for (uint32_t i = 0; i < 40; i++)
		got[2][i] = steer(tcp(i * 0x10101, SYN));
	for (size_t i = 0; i < ARRAY_SIZE(got); i++)
		assert_string_equal(got[i], vectors[setup.ipv6][i]);
}

SCENARIO(flows_spread_evenly_over_addresses_and_over_ports, DSR)
{
	start("abcd", .settings = "stateless: true");
	for (int shift = 0; shift <= 16; shift += 16) {
		unsigned int counts[UINT8_MAX] = { 0 };

		for (uint32_t i = 0; i < 8000; i++)
			counts[(uint8_t)steer(udp(i << shift))]++;
		for (int backend = 'a'; backend <= 'd'; backend++)
			assert_in_range(counts[backend], 1800, 2200);
	}
}

SCENARIO(connections_stay_through_any_changes, TRACKING)
{
	static const char *const pools[] = { "ab", "abcd", "Abcd", "cde", "aCDe", "f" };
	char backends[ARRAY_SIZE(pools)][CLIENTS];

	start(pools[0]);
	for (size_t i = 0; i < ARRAY_SIZE(pools); i++) {
		change(pools[i]);
		HERE(open_all(backends[i], i * CLIENTS));
		for (size_t j = 0; j < CLIENTS; j++)
			assert_non_null(strchr(pools[i], backends[i][j]));
		gateway_wait(2 * HANDSHAKE_TIMEOUT);
		for (size_t j = 0; j <= i; j++)
			HERE(check_all_stay(backends[j], j * CLIENTS));
	}
	assert_int_equal(gateway_report()->open_flows, sizeof(backends));
}

SCENARIO(the_last_backend_drains_like_any_other, TRACKING)
{
	start("a");
	establish(1);
	change("A");
	gateway_wait(2 * HANDSHAKE_TIMEOUT);
	expect_at('a', tcp(1, ACK));
	expect_rejection(tcp(2, SYN), no_active_backend);
}

SCENARIO(a_removed_backend_is_forgotten_with_its_last_flow, TRACKING)
{
	start("a");
	establish(1);
	change("b");
	gateway_wait(TCP_TIMEOUT / 2);
	expect_at('a', tcp(1, ACK));
	assert_null(find_backend("tcp", 'a')->backend);
	expect_at('a', tcp(1, RST));
	gateway_wait(CLOSED_MEMORY + SLACK);
	assert_null(find_backend("tcp", 'a'));
}

static void expect_totals(struct backend_counters expected)
{
	assert_memory_equal(&gateway_report()->services[0].counters, &expected, sizeof(expected));
}

static void forget_all_backends(void)
{
	change("");
	gateway_wait(IDLE_MEMORY + SLACK);
	gateway_wait(TCP_TIMEOUT);
}

SCENARIO(a_service_keeps_the_counts_of_its_forgotten_backends, TRACKING)
{
	struct backend_counters counted;

	start(NULL);
	change("a");
	establish(1);
	change("b");
	expect_at('a', tcp(1, ACK));
	counted = find_backend("tcp", 'a')->counters;
	assert_int_equal(counted.new_flows, 1);
	gateway_wait(TCP_TIMEOUT + SLACK);
	assert_null(find_backend("tcp", 'a'));
	expect_totals(counted);

	forget_all_backends();
	gateway_restart(plan_text());
	change("c");
	assert_int_equal(find_backend("tcp", 'c')->counters.packets, 0);
	expect_totals(counted);

	forget_all_backends();
	plan.pool = NULL;
	gateway_restart(plan_text());
	change("a");
	expect_totals((struct backend_counters){ 0 });
}

SCENARIO(a_removed_service_keeps_its_flows_and_takes_no_more, TRACKING)
{
	start("a");
	establish(1);
	change(NULL);
	gateway_wait(TCP_TIMEOUT / 2);
	expect_at('a', tcp(1, ACK));
	if (setup.mode == MODE_NAT)
		expect_reply('a', reversed(tcp(1, 0), ACK));
	expect_pass(FRONT, tcp(2, SYN));
	expect_pass(FRONT, tcp(2, ACK));
	expect_pass(FRONT, udp(2));
	expect_at('a', tcp(1, RST));
	expect_pass(FRONT, tcp(1, SYN));
	gateway_wait(IDLE_MEMORY);
	assert_int_equal(gateway_report()->service_count, 0);
	expect_pass(FRONT, ping(1));
}

SCENARIO(a_service_that_returns_finds_its_flows, TRACKING)
{
	start("a");
	establish(1);
	change(NULL);
	gateway_wait(2 * HANDSHAKE_TIMEOUT);
	change("b");
	expect_at('a', tcp(1, ACK));
	assert_int_equal(establish(2), 'b');
}

SCENARIO(a_flow_keeps_its_mode_when_the_service_changes_its_own, NAT)
{
	start("a");
	establish(1);
	setup.mode = MODE_IPIP;
	change("a");
	establish(2);
	setup.mode = MODE_NAT;
	expect_at('a', tcp(1, ACK));
	expect_reply('a', reversed(tcp(1, 0), ACK));
}

#define SERVICE(name, port, backend_name, host)                                                    \
	"- {name: " name ", address: 192.0.2.1, port: " port                                       \
	", check: none, backends: [{name: " backend_name ", address: 203.0.113." host "}]}\n"

SCENARIO(a_flow_stays_when_its_port_passes_to_another_service, IPV4(NAT))
{
	start(NULL, .more = SERVICE("wide", "1-1000", "a", "10"));
	establish(1);
	plan.more = SERVICE("wide", "1-1000", "a", "10") SERVICE("narrow", "80", "b", "11");
	change(NULL);
	expect_at('a', tcp(1, ACK));
	assert_int_equal(establish(2), 'b');
	plan.more = SERVICE("wide", "1-2000", "c", "12");
	change(NULL);
	expect_at('a', tcp(1, ACK));
	expect_at('b', tcp(2, ACK));
	expect_reply('b', reversed(tcp(2, 0), ACK));
	assert_int_equal(establish(3), 'c');
}

#define DIRECT_SERVICE(name, port, backend_name, host)                                             \
	"- {name: " name ", address: 192.0.2.1, port: " port                                       \
	", check: none, mode: dsr, backends: [{name: " backend_name ", address: 203.0.113." host   \
	"}]}\n"

SCENARIO(a_flow_stays_when_its_port_passes_to_a_settled_service, ONCE)
{
	const char *const wide = DIRECT_SERVICE("wide", "1-1000", "a", "10");
	const char *const both = DIRECT_SERVICE("wide", "1-1000", "a", "10")
		DIRECT_SERVICE("narrow", "80", "b", "11");

	start(NULL, .more = both);
	for (uint32_t round = 0; round < 4; round++) {
		gateway_wait(HANDSHAKE_TIMEOUT + SLACK);
		gateway_wait(1);
		assert_int_equal(establish(round), round % 2 ? 'a' : 'b');
		plan.more = round % 2 ? both : wide;
		if (round < 2)
			change(NULL);
		else
			gateway_restart(plan_text());
		for (uint32_t i = 0; i < 8 * (round + 1); i++)
			assert_int_equal(steer(tcp(i / 8, ACK)), i / 8 % 2 ? 'a' : 'b');
	}
}

SCENARIO(renaming_keeps_flows_and_counters, IPV4(NAT))
{
	const struct backend_report *renamed;

	start(NULL, .more = SERVICE("old", "80", "a", "10"));
	establish(1);
	plan.more = SERVICE("new", "80", "z", "10");
	change(NULL);
	renamed = find_backend("new", 'z');
	assert_int_equal(renamed->flows, 1);
	assert_in_range(renamed->counters.packets, 3, UINT64_MAX);
	assert_null(find_backend("old", 'a'));
}

/* Idle past its timeout, the flow is not open, but its record still names the id. */
SCENARIO(an_id_is_not_reused_while_a_record_names_it, TRACKING)
{
	static const char *const pools[] = { "c", "de", "fgh" };

	start("a");
	establish(1);
	change("b");
	for (size_t i = 0; i < ARRAY_SIZE(pools); i++) {
		gateway_wait(TCP_TIMEOUT + SLACK);
		change(pools[i]);
	}
	assert_int_equal(steer(tcp(1, ACK)), 'a');
	assert_int_equal(find_backend("tcp", 'h')->counters.packets, 0);
}

SCENARIO(a_new_backend_counts_from_zero, ONCE)
{
	start("abcd");
	for (uint32_t client = 0; client < CLIENTS; client++)
		steer(udp(client));
	start("");
	change("efgh");
	for (int backend = 'e'; backend <= 'h'; backend++)
		assert_int_equal(find_backend("tcp", backend)->counters.packets +
					 find_backend("udp", backend)->counters.packets,
				 0);
}

SCENARIO(a_new_daemon_finds_flows_counters_and_previous_owners, ONCE)
{
	uint64_t packets;

	start("a");
	establish(1);
	change("b");
	packets = find_backend("tcp", 'a')->counters.packets;
	gateway_restart(plan_text());
	assert_int_equal(find_backend("tcp", 'a')->counters.packets, packets);
	assert_int_equal(open_flows('a'), 1);
	expect_at('a', tcp(1, ACK));
	assert_int_equal(establish(2), 'b');
}

static uint32_t on_port(uint32_t client, uint32_t port)
{
	return client | port << 16;
}

SCENARIO(resizing_keeps_flows_replies_and_affinity, NAT)
{
	static const uint32_t sizes[] = { 4 * SMALL_TABLE, SMALL_TABLE };
	char backends[CLIENTS];

	start("ab", .settings = "affinity: client");
	HERE(open_all(backends, 0));
	change("abcdefgh");
	gateway_wait(2 * HANDSHAKE_TIMEOUT);
	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		plan.flows = sizes[i];
		change(plan.pool);
		assert_int_equal(gateway_report()->flow_capacity, sizes[i]);
		assert_int_equal(gateway_report()->open_flows, CLIENTS);
		for (uint32_t client = 0; client < CLIENTS; client += 4) {
			expect_reply(backends[client], reversed(tcp(client, 0), ACK));
			expect_at(backends[client], tcp(on_port(client, 1 + i), SYN));
			expect_at(backends[client], tcp(on_port(client, 1 + i), RST));
		}
		HERE(check_all_stay(backends, 0));
	}
}

/* How many of the clients send a new connection, from this port, to backend a. */
static uint32_t count_at_a(uint32_t port)
{
	uint32_t count = 0;

	for (uint32_t client = 0; client < CLIENTS; client++)
		count += steer_handshake(on_port(client, port)) == 'a';
	return count;
}

SCENARIO(affinity_sends_every_port_of_a_client_one_way, TRACKING)
{
	char backends[CLIENTS], again[CLIENTS];

	start("abcd", .settings = "affinity: client");
	HERE(open_all(backends, 0));
	HERE(open_all(again, on_port(0, 1)));
	assert_memory_equal(backends, again, CLIENTS);
	assert_true(open_flows('a') && open_flows('d'));
	assert_int_equal(gateway_report()->open_flows, 2 * CLIENTS);
}

SCENARIO(affinity_holds_until_its_timeout_after_the_last_packet, TRACKING)
{
	start("a", .settings = "affinity: client");
	assert_int_equal(count_at_a(0), CLIENTS);
	change("ab");
	gateway_wait(AFFINITY_TIMEOUT - 4 * SLACK);
	for (uint32_t client = 0; client < CLIENTS; client++)
		steer(tcp(client, ACK));
	gateway_wait(AFFINITY_TIMEOUT - 4 * SLACK);
	assert_int_equal(count_at_a(1), CLIENTS);
	gateway_wait(AFFINITY_TIMEOUT + SLACK);
	assert_in_range(count_at_a(2), CLIENTS / 3, 2 * CLIENTS / 3);
}

SCENARIO(a_stateless_service_binds_a_client_by_its_syns, ANY_DIRECT)
{
	start("a", .settings = "affinity: client, stateless: true");
	assert_int_equal(count_at_a(0), CLIENTS);
	change("ab");
	gateway_wait(AFFINITY_TIMEOUT - 4 * SLACK);
	assert_int_equal(count_at_a(1), CLIENTS);
	gateway_wait(AFFINITY_TIMEOUT + SLACK);
	assert_in_range(count_at_a(2), CLIENTS / 3, 2 * CLIENTS / 3);
}

SCENARIO(the_affinity_timeout_is_a_setting, TRACKING)
{
	start("a", .settings = "affinity: client, affinity-timeout: 6h");
	assert_int_equal(count_at_a(0), CLIENTS);
	change("ab");
	gateway_wait(6 * 3600 - 4 * SLACK);
	assert_int_equal(count_at_a(1), CLIENTS);
}

SCENARIO(connections_stay_when_affinity_is_turned_on_and_off, TRACKING)
{
	char backends[2][CLIENTS];

	start("abcd");
	for (uint32_t i = 0; i < 2; i++) {
		HERE(open_all(backends[i], i * CLIENTS));
		plan.settings = i ? NULL : "affinity: client";
		change("abcd");
		gateway_wait(2 * HANDSHAKE_TIMEOUT);
		for (uint32_t j = 0; j <= i; j++)
			HERE(check_all_stay(backends[j], j * CLIENTS));
	}
}

SCENARIO(affinity_ends_when_the_backend_drains, TRACKING)
{
	start("a", .settings = "affinity: client");
	assert_int_equal(count_at_a(0), CLIENTS);
	change("Ab");
	assert_int_equal(count_at_a(1), 0);

	/* The old connections go on, but do not win their clients back. */
	change("ab");
	gateway_wait(SLACK);
	for (uint32_t client = 0; client < CLIENTS; client++)
		assert_int_equal(steer(tcp(client, ACK)), 'a');
	assert_int_equal(count_at_a(2), 0);
}

static int count_tables(void)
{
	const int tables = bpf_obj_get(PIN_DIRECTORY "/tables");
	__u32 map_id;
	int count = 0;

	check(tables >= 0, "cannot open the tables: %m");
	for (__u32 id = 1; id < UNUSED_TABLE; id++)
		count += !bpf_map_lookup_elem(tables, &id, &map_id);
	close(tables);
	return count;
}

SCENARIO(a_removed_service_gives_its_table_back, ONCE)
{
	start("ab");
	/* Those of earlier scenarios go a few at a time. */
	for (int i = 0; i < SERVICE_IDS && (i % 32 || count_tables() > 2); i++)
		gateway_wait(1);
	assert_int_equal(count_tables(), 2);
	start(NULL);
	assert_int_equal(count_tables(), 0);
}
