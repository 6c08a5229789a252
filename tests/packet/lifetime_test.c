// SPDX-License-Identifier: MIT
/*
 * The life of a flow: when it counts as open, and how long its record is honoured. Most scenarios
 * open it on backend a and then drain a, so that a packet that reaches a shows the record at work.
 */
#include "scenario.h"

static void establish_and_drain(uint32_t clients)
{
	start("a");
	for (uint32_t client = 1; client <= clients; client++)
		establish(client);
	change("Ab");
}

static struct packet new_syn(uint32_t client)
{
	struct packet syn = tcp(client, SYN);

	syn.sequence = 0x9e3779b9;
	return syn;
}

static void reply_if_seen(uint32_t client, uint8_t flags)
{
	if (setup.mode == MODE_NAT)
		check_reply('a', reversed(tcp(client, 0), flags));
}

static void close_both_ways(uint32_t client)
{
	expect_at('a', tcp(client, FIN | ACK));
	reply_if_seen(client, FIN | ACK);
	expect_at('a', tcp(client, ACK));
}

static void check_open_for(uint32_t seconds)
{
	gateway_wait(seconds - SLACK);
	check(open_flows('a') == 1, "the flow ended before %u s", seconds);
	gateway_wait(2 * SLACK);
	check(!open_flows('a'), "the flow is open after %u s", seconds);
}

#define expect_open_for(seconds) HERE(check_open_for(seconds))

/* A packet in mid-connection that finds no record. */
static void check_forgotten(uint32_t client)
{
	receive(FRONT, tcp(client, ACK));
	check(last->backend[0] != 'a', "the record is still honoured");
}

/* Takes two like flows, since the packet that finds one remembered also refreshes it. */
static void check_remembered_for(uint32_t seconds, void (*wait)(uint32_t))
{
	wait(seconds - 2 * SLACK);
	check_delivery(FRONT, tcp(1, ACK), 'a');
	wait(3 * SLACK);
	check_forgotten(2);
}

SCENARIO(a_flow_that_goes_on_talking_outlives_every_timeout, ALL)
{
	start("a");
	establish(1);
	expect_at('a', udp(1));
	change("Ab");
	assert_int_equal(establish(2), 'b');
	expect_at('b', udp(2));
	for (int i = 0; i < 4; i++) {
		gateway_wait(UDP_TIMEOUT - 2 * SLACK);
		expect_at('a', udp(1));
		expect_at('a', tcp(1, ACK));
	}
	for (int i = 0; i < 4; i++) {
		gateway_wait(2 * 3600);
		expect_at('a', tcp(1, ACK));
		assert_int_equal(open_flows('a'), 1);
	}
}

SCENARIO(replies_alone_keep_a_flow_open, NAT)
{
	start("a");
	establish(1);
	expect_at('a', udp(1));
	for (int i = 0; i < 12; i++) {
		gateway_wait(UDP_TIMEOUT - 2 * SLACK);
		expect_reply('a', reversed(tcp(1, PSH), PSH | ACK));
		expect_reply('a', reversed(udp(1), 0));
	}
	assert_int_equal(open_flows('a'), 2);
}

SCENARIO(an_idle_connection_is_open_until_its_timeout, TRACKING)
{
	start("a");
	establish(1);
	assert_int_equal(gateway_report()->unconfirmed_flows, 0);
	expect_open_for(TCP_TIMEOUT);
}

SCENARIO(a_half_open_connection_is_open_for_a_handshakes_time, TRACKING)
{
	start("a");
	expect_at('a', tcp(1, SYN));
	assert_int_equal(last->events.flows_recorded, 1);
	assert_int_equal(gateway_report()->unconfirmed_flows, 1);
	expect_open_for(HANDSHAKE_TIMEOUT);
}

SCENARIO(a_udp_flow_ends_with_its_timeout, TRACKING)
{
	start("a");
	expect_at('a', udp(1));
	change("Ab");
	expect_at('a', udp(1));
	expect_open_for(UDP_TIMEOUT);
	if (setup.mode == MODE_NAT)
		expect_pass(BACK, from_backend(reversed(udp(1), 0), 'a'));
	expect_at('b', udp(1));
}

SCENARIO(timeouts_are_settings, TRACKING)
{
	start("a", .timeouts = "tcp: 48h, udp: 1h, handshake: 5m, idle-memory: 48h");
	expect_at('a', tcp(1, SYN));
	expect_open_for(300);
	expect_at('a', udp(1));
	expect_open_for(3600);
	establish(2);
	expect_open_for(48 * 3600);
}

SCENARIO(a_services_timeouts_go_over_the_gateways, TRACKING)
{
	start("a", .timeouts = "tcp: 1h, udp: 1h",
	      .settings = "timeouts: {udp: 20s, handshake: 5m}");
	expect_at('a', tcp(1, SYN));
	expect_open_for(300);
	expect_at('a', udp(1));
	expect_open_for(20);
	establish(2);
	expect_open_for(3600);
	expect_at('a', udp(1));
	plan.settings = NULL;
	change("a");
	expect_open_for(3600);
}

SCENARIO(an_idle_connection_is_remembered_for_keepalives, TRACKING)
{
	establish_and_drain(2);
	HERE(check_remembered_for(IDLE_MEMORY, gateway_wait));
}

SCENARIO(a_backend_may_speak_first_after_any_silence, NAT)
{
	struct packet direct = from_backend(reversed(tcp(3, 0), SYN | ACK), 'a');

	establish_and_drain(3);
	expect_at('a', tcp(2, FIN | ACK));
	for (int hours = 0; hours < 100; hours += 10)
		gateway_wait(10 * 3600);
	plan.flows = 2 * SMALL_TABLE;
	change("Ab");
	assert_int_equal(open_flows('a'), 0);
	for (uint32_t client = 1; client <= 2; client++) {
		expect_reply('a', reversed(tcp(client, PSH), PSH | ACK));
		expect_at('a', tcp(client, ACK));
	}
	assert_int_equal(open_flows('a'), 2);
	expect_pass(BACK, direct);
	direct.flags = ACK;
	expect_pass(BACK, direct);
}

SCENARIO(a_resize_does_not_bring_back_what_a_direct_connection_replaced, NAT)
{
	struct packet direct = from_backend(reversed(tcp(1, 0), SYN | ACK), 'a');

	establish_and_drain(1);
	gateway_wait(IDLE_MEMORY + SLACK);
	expect_pass(BACK, direct);
	plan.flows = 2 * SMALL_TABLE;
	change("Ab");
	direct.flags = ACK;
	expect_pass(BACK, direct);
}

SCENARIO(a_cut_reaches_a_connection_after_any_silence, NAT)
{
	establish_and_drain(1);
	gateway_wait(IDLE_MEMORY + SLACK);
	cut('a');
	assert_int_equal(receive(BACK, from_backend(reversed(tcp(1, 0), ACK), 'a'))->reason,
			 DROP_flow_cut);
}

SCENARIO(flows_age_without_the_daemon, TRACKING)
{
	start("a");
	establish(1);
	establish(2);
	expect_at('a', udp(1));
	change("Ab");
	gateway_wait(UDP_TIMEOUT / 2);
	gateway_neglect(UDP_TIMEOUT / 2 + SLACK);
	expect_at('b', udp(1));
	HERE(check_remembered_for(IDLE_MEMORY - UDP_TIMEOUT - SLACK, gateway_neglect));
}

SCENARIO(a_closed_connection_is_remembered_briefly, NAT)
{
	establish_and_drain(2);
	close_both_ways(1);
	close_both_ways(2);
	HERE(check_remembered_for(CLOSED_MEMORY, gateway_wait));
}

/* The gateway cannot tell it from one that is closed both ways. */
SCENARIO(a_half_closed_connection_is_remembered_as_an_idle_one_is, ANY_DIRECT)
{
	establish_and_drain(2);
	expect_at('a', tcp(1, FIN | ACK));
	expect_at('a', tcp(2, FIN | ACK));
	HERE(check_remembered_for(IDLE_MEMORY, gateway_wait));
}

/* The client has used the port again, through another gateway that has now failed. */
SCENARIO(an_old_half_closed_record_does_not_capture_another_connection, ANY_DIRECT)
{
	static const uint8_t flags[] = { ACK, FIN | ACK, RST };

	establish_and_drain(ARRAY_SIZE(flags));
	for (uint32_t i = 0; i < ARRAY_SIZE(flags); i++)
		expect_at('a', tcp(1 + i, FIN | ACK));
	gateway_wait(CLOSED_MEMORY + SLACK);
	for (uint32_t i = 0; i < ARRAY_SIZE(flags); i++) {
		struct packet other = new_syn(1 + i);

		other.flags = flags[i];
		expect_at('b', other);
	}
}

SCENARIO(silence_after_the_clients_fin_closes, ANY_DIRECT)
{
	establish_and_drain(1);
	close_both_ways(1);
	expect_open_for(CLOSING_TIMEOUT);
}

SCENARIO(it_takes_both_fins_to_close, NAT)
{
	establish_and_drain(2);
	expect_at('a', tcp(1, FIN | ACK));
	expect_reply('a', reversed(tcp(2, 0), FIN | ACK));
	gateway_wait(CLOSED_MEMORY - 2 * SLACK);
	assert_int_equal(open_flows('a'), 2);
	expect_reply('a', reversed(tcp(1, 0), FIN | ACK));
	expect_at('a', tcp(2, FIN | ACK));
	expect_at('a', tcp(1, ACK));
	expect_reply('a', reversed(tcp(2, 0), ACK));
	assert_int_equal(open_flows('a'), 0);
}

SCENARIO(a_half_closed_client_keeps_receiving, TRACKING)
{
	establish_and_drain(1);
	expect_at('a', tcp(1, FIN | ACK));
	for (int i = 0; i < 12; i++) {
		gateway_wait(CLOSED_MEMORY - 2 * SLACK);
		HERE(reply_if_seen(1, PSH | ACK));
		expect_at('a', tcp(1, ACK));
		assert_int_equal(open_flows('a'), 1);
	}
}

SCENARIO(a_reset_closes_at_once, TRACKING)
{
	establish_and_drain(1);
	expect_at('a', tcp(1, RST));
	assert_int_equal(open_flows('a'), 0);
	expect_at('b', tcp(2, SYN));
	expect_at('b', tcp(2, RST));
	assert_int_equal(open_flows('b'), 0);
}

SCENARIO(the_backends_reset_closes_too, NAT)
{
	establish_and_drain(1);
	expect_reply('a', reversed(tcp(1, 0), RST));
	expect_at('b', tcp(2, SYN));
	expect_reply('b', reversed(tcp(2, 0), RST | ACK));
	assert_int_equal(gateway_report()->open_flows, 0);
}

SCENARIO(a_stray_reset_opens_nothing, TRACKING)
{
	start("a");
	receive(FRONT, tcp(1, RST));
	assert_int_equal(gateway_report()->open_flows, 0);
}

SCENARIO(a_new_connection_on_a_reused_port_goes_to_the_new_owner, TRACKING)
{
	establish_and_drain(3);
	close_both_ways(1);
	expect_at('a', tcp(2, RST));
	for (uint32_t client = 1; client <= 3; client++) {
		if (client == 3)
			gateway_wait(TCP_TIMEOUT + SLACK);
		expect_at('b', new_syn(client));
		if (setup.mode == MODE_NAT)
			expect_reply('b', reversed(tcp(client, 0), SYN | ACK));
		expect_at('b', tcp(client, ACK));
		assert_int_not_equal(open_flows('b'), 0);
	}
	assert_int_equal(open_flows('a'), 0);
}

/* The gateway never saw the backend's reset, so it takes the old connection for open. */
SCENARIO(a_port_reused_after_an_unseen_reset_goes_to_the_new_owner, ANY_DIRECT)
{
	struct packet first = tcp(1, ACK);

	establish_and_drain(1);
	first.sequence = new_syn(1).sequence + 1;
	expect_at('b', new_syn(1));
	change("ABc");
	expect_at('b', new_syn(1));
	expect_at('b', first);
	first.sequence += 1 << 20;
	expect_at('b', first);
	assert_int_equal(open_flows('a'), 0);
}

SCENARIO(a_syn_that_was_delayed_does_not_move_its_connection, TRACKING)
{
	establish_and_drain(1);
	expect_at('a', tcp(1, SYN));
	expect_at('a', tcp(1, ACK));
}

SCENARIO(a_port_reused_on_the_same_backend_is_a_whole_new_connection, TRACKING)
{
	start("a");
	establish(1);
	close_both_ways(1);
	establish(1);
	expect_open_for(TCP_TIMEOUT);
}

SCENARIO(a_retransmitted_syn_keeps_its_backend, TRACKING)
{
	start("a");
	expect_at('a', tcp(1, SYN));
	change("Ab");
	for (uint32_t pause = 1; pause <= 64; pause *= 2) {
		gateway_wait(pause);
		expect_at('a', tcp(1, SYN));
		HERE(reply_if_seen(1, SYN | ACK));
	}
	assert_int_equal(gateway_report()->unconfirmed_flows, 1);
	assert_int_equal(establish(1), 'a');
}

SCENARIO(a_forged_segment_does_not_move_a_connection_that_goes_on, TRACKING)
{
	static const uint8_t forgeries[] = { RST, RST | ACK, FIN | ACK, SYN, SYN | ACK, 0 };

	establish_and_drain(1);
	for (size_t i = 0; i < ARRAY_SIZE(forgeries); i++) {
		struct packet forged = new_syn(1);

		forged.flags = forgeries[i];
		deliver(forged);
		gateway_wait(CLOSED_MEMORY / 2);
		expect_at('a', tcp(1, PSH | ACK));
		HERE(reply_if_seen(1, ACK));
		/* It is an ordinary connection again, which may pause. */
		gateway_wait(TCP_TIMEOUT - 2 * SLACK);
		check(open_flows('a') == 1, "flags %02x closed it", forgeries[i]);
		expect_at('a', tcp(1, ACK));
	}
}

SCENARIO(a_cut_connection_is_reset, TRACKING)
{
	start("a");
	establish(1);
	establish(2);
	expect_at('a', udp(1));
	change("Ab");
	establish(3);
	cut('a');
	assert_int_equal(open_flows('a'), 0);
	assert_int_equal(find_backend("tcp", 'a')->unrecorded_wait, 0);
	expect_rejection(tcp(1, PSH | ACK), flow_cut);
	expect_at('b', udp(1));
	assert_int_equal(establish(2), 'b');
	expect_at('b', tcp(3, ACK));
	receive(FRONT, tcp(4, ACK));
	assert_int_not_equal(last->backend[0], 'a');
}

SCENARIO(a_reset_reaches_the_backend_of_a_cut_connection, TRACKING)
{
	establish_and_drain(1);
	cut('a');
	expect_at('a', tcp(1, RST));
	assert_int_equal(open_flows('a'), 0);
	expect_rejection(tcp(1, PSH | ACK), flow_cut);
}

SCENARIO(a_backend_that_was_cut_can_serve_again, TRACKING)
{
	establish_and_drain(2);
	cut('a');
	change("aB");
	assert_int_equal(establish(1), 'a');
	assert_int_equal(establish(3), 'a');
	assert_int_equal(open_flows('a'), 2);
}

SCENARIO(a_drain_waits_for_the_clients_that_answer, ONCE)
{
	establish_and_drain(2);
	gateway_wait(TCP_TIMEOUT + SLACK);
	gateway_ask_for(10);
	assert_int_equal(open_flows('a'), 2);

	/* The first answers, and its flow is open again. */
	wire_clear();
	expect_at('a', tcp(1, ACK));
	gateway_ask_for(20);
	assert_int_equal(open_flows('a'), 1);

	/* Its silence from now on proves nothing. */
	gateway_ask_for(60);
	assert_int_equal(open_flows('a'), 1);
	gateway_wait(TCP_TIMEOUT);
	gateway_ask_for(30);
	assert_int_equal(open_flows('a'), 0);
	gateway_restart(plan_text());
}

SCENARIO(a_drain_tells_udp_flows_that_go_on_from_those_that_rest, TRACKING)
{
	start("a");
	expect_at('a', udp(1));
	expect_at('a', udp(2));
	change("Ab");
	gateway_wait(SLACK);
	assert_int_equal(find_backend("udp", 'a')->sending, 0);
	expect_at('a', udp(1));
	gateway_wait(UDP_TIMEOUT / 2);
	assert_int_equal(find_backend("udp", 'a')->flows, 2);
	assert_int_equal(find_backend("udp", 'a')->sending, 1);
}

/* However few bits hold a record's time, it must not come round again. */
SCENARIO(a_lapsed_record_stays_lapsed, ONCE)
{
	establish_and_drain(1);
	gateway_wait(1 << 13);
	for (int bit = 13; bit < 22; bit++) {
		for (uint32_t passed = 0; passed < 1U << bit; passed += 1 << 13)
			gateway_wait(1 << 13);
		assert_int_equal(open_flows('a'), 0);
	}
	HERE(check_forgotten(1));
}
