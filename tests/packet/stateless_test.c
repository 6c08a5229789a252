// SPDX-License-Identifier: MIT
/* Services that record flows only in slots that have moved. */
#include "crowd.h"

#define STATELESS "stateless: true"

SCENARIO(a_stateless_service_records_nothing_while_it_is_settled, ANY_DIRECT)
{
	start("a", .settings = STATELESS);
	HERE(open_at('a', 0));
	assert_int_equal(count_at('a', udp, 0), CLIENTS);
	assert_int_equal(gateway_report()->open_flows, 0);
}

SCENARIO(stateless_udp_follows_the_ring, ANY_DIRECT)
{
	start("a", .settings = STATELESS);
	expect_at('a', udp(1));
	change("Ab");
	expect_at('b', udp(1));
	assert_int_equal(gateway_report()->open_flows, 0);
	assert_int_equal(find_backend("udp", 'a')->unrecorded_wait, 0);
}

/* Each pool in turn gives all slots to one owner, on which some connections then open. */
static void move_all_slots(const char *const pools[static 3], const char *owners)
{
	start(pools[0], .settings = STATELESS);
	for (int i = 0; i < 3; i++) {
		change(pools[i]);
		HERE(open_at(owners[i], i * CLIENTS));
	}
	for (int round = 0; round < 5; round++) {
		gateway_wait(TCP_TIMEOUT - 8 * SLACK);
		for (int i = 0; i < 3; i++)
			assert_int_equal(count_at(owners[i], ack, i * CLIENTS), CLIENTS);
	}
}

SCENARIO(stateless_connections_survive_slots_that_move_twice, ANY_DIRECT)
{
	move_all_slots((const char *const[]){ "a", "Ab", "ABc" }, "abc");
}

SCENARIO(stateless_connections_survive_slots_that_move_back, ANY_DIRECT)
{
	move_all_slots((const char *const[]){ "a", "Ab", "aB" }, "aba");
}

SCENARIO(a_stateless_connection_replaces_the_record_of_its_ports_last_one, ANY_DIRECT)
{
	start("a", .settings = STATELESS);
	change("Ab");
	HERE(open_at('b', 0));
	for (uint32_t client = 0; client < CLIENTS; client++)
		steer(tcp(client, FIN | ACK));
	change("aB");
	HERE(open_at('a', 0));
}

SCENARIO(stateless_connections_survive_changes_far_apart, ANY_DIRECT)
{
	static const char *const pools[] = { "ab", "abc", "Abcd", "bCd", "e", "ae" };
	char backends[ARRAY_SIZE(pools) * CLIENTS];
	uint32_t count = 0;

	start(pools[0], .settings = STATELESS);
	for (size_t step = 0; step < 4 * ARRAY_SIZE(pools); step++) {
		change(pools[step / 4]);
		for (int i = 0; i < CLIENTS / 4; i++, count++)
			backends[count] = steer_handshake(count);
		gateway_wait(TCP_TIMEOUT / 3 + SLACK);
		for (uint32_t client = 0; client < count; client++)
			check(steer(ack(client)) == backends[client],
			      "connection %u moved in step %zu", client, step);
	}
}

SCENARIO(connections_survive_a_service_that_turns_stateless_and_back, ANY_DIRECT)
{
	start("a");
	HERE(open_at('a', 0));
	change("Ab");
	gateway_wait(2 * HANDSHAKE_TIMEOUT);
	plan.settings = STATELESS;
	change("Ab");
	gateway_wait(2 * HANDSHAKE_TIMEOUT);
	assert_int_equal(count_at('a', ack, 0), CLIENTS);
	HERE(open_at('b', CLIENTS));
	plan.settings = NULL;
	change("ABc");
	gateway_wait(TCP_TIMEOUT / 2);
	assert_int_equal(count_at('b', ack, CLIENTS), CLIENTS);
}

SCENARIO(a_stateless_drain_waits_out_the_idle_timeout, ANY_DIRECT)
{
	start("a", .settings = STATELESS);
	establish(1);
	change("Ab");
	assert_in_range(find_backend("tcp", 'a')->unrecorded_wait, TCP_TIMEOUT - 2 * SLACK,
			TCP_TIMEOUT + SLACK);
	gateway_wait(TCP_TIMEOUT + 2 * SLACK);
	assert_int_equal(find_backend("tcp", 'a')->unrecorded_wait, 0);
	expect_at('b', ack(1));
	HERE(open_at('b', CLIENTS));
	assert_int_equal(gateway_report()->open_flows, 0);
}

SCENARIO(a_backend_that_was_cut_is_no_previous_owner, ANY_DIRECT)
{
	start("a", .settings = STATELESS);
	establish(1);
	change("Ab");
	cut('a');
	assert_int_equal(find_backend("tcp", 'a')->unrecorded_wait, 0);
	assert_int_not_equal(receive(FRONT, ack(1))->backend[0], 'a');
}
