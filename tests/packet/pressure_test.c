// SPDX-License-Identifier: MIT
/* A flow table that is full or flooded, and the previous owners that stand in for it. */
#include <time.h>

#include "crowd.h"

enum {
	FLOOD = 1 << 24 | 1 << 12, /* the first client of a flood */
	FLOOD_SIZE = 10 * SMALL_TABLE,
	FLOOD_RATE = 100000,
};

static void flood(struct packet (*packet)(uint32_t))
{
	for (uint32_t i = 0; i < FLOOD_SIZE; i++)
		steer(packet(FLOOD + i));
}

/* Leaves live connections in every place that their service may have. */
static void fill_table(void)
{
	for (uint32_t i = 0; i < FLOOD_SIZE; i++)
		steer_handshake(FLOOD + i);
}

static void expect_capacity(uint32_t capacity, char (*open)(uint32_t))
{
	struct event_counters before;
	const struct report *report;
	uint32_t opened = 0;

	/* Long enough for the slowest machine. */
	start("abcd", .flows = capacity, .timeouts = "tcp: 2h, handshake: 1h");
	before = gateway_report()->events;
	for (uint32_t client = 0; client < capacity; client++)
		opened += !!open(client);
	report = gateway_report();
	assert_int_equal(opened, capacity);
	assert_int_equal(report->open_flows, capacity);
	assert_int_equal(report->events.flows_unrecorded, before.flows_unrecorded);
	assert_int_equal(report->events.flows_evicted, before.flows_evicted);
}

SCENARIO(the_table_takes_its_stated_capacity, TRACKING)
{
	expect_capacity(SMALL_TABLE, steer_handshake);
}

SCENARIO(the_capacity_need_be_no_power_of_two, ONCE)
{
	expect_capacity(65001, steer_handshake);
}

static char steer_syn(uint32_t client)
{
	return steer(syn(client));
}

SCENARIO(the_default_table_takes_a_million_flows, IPV4(NAT))
{
	expect_capacity(DEFAULT_FLOWS, steer_syn);
}

SCENARIO(a_flood_evicts_no_live_flow, TRACKING)
{
	struct packet (*const floods[])(uint32_t) = { syn, ack, udp };

	start("a", .timeouts = "udp: 1h");
	HERE(open_at('a', 0));
	for (uint32_t client = 0; client < CLIENTS; client += 10) {
		expect_at('a', udp(client));
		if (setup.mode == MODE_NAT)
			expect_reply('a', reversed(udp(client), 0));
		expect_at('a', udp(client));
	}
	change("Ab");
	for (size_t i = 0; i < ARRAY_SIZE(floods); i++) {
		gateway_wait(2 * HANDSHAKE_TIMEOUT);
		flood(floods[i]);
		HERE(open_at('b', (i + 1) * CLIENTS));
	}
	assert_int_equal(open_flows('a'), CLIENTS + CLIENTS / 10);
	assert_int_equal(count_at('a', ack, 0), CLIENTS);
	for (uint32_t client = 0; client < CLIENTS && setup.mode == MODE_NAT; client += 10) {
		expect_reply('a', reversed(tcp(client, 0), ACK));
		expect_reply('a', reversed(udp(client), 0));
	}
}

/* A backend answers every SYN, so an answer alone proves nothing about the client. */
SCENARIO(an_answered_flood_is_still_a_flood, IPV4(NAT))
{
	start("a");
	for (uint32_t i = 0; i < FLOOD_SIZE; i++) {
		struct bytes reply =
			frame_on(BACK, from_backend(reversed(syn(FLOOD + i), SYN | ACK), 'a'));

		steer(syn(FLOOD + i));
		gateway_run(BACK, &reply);
		steer(syn(FLOOD + i));
	}
	HERE(open_at('a', 0));
}

SCENARIO(a_flood_during_a_change_leaves_room_for_every_handshake, TRACKING)
{
	start("a", .timeouts = "handshake: 5m");
	for (uint32_t client = 0; client < SMALL_TABLE / 4; client++)
		assert_int_equal(steer_handshake(client), 'a');
	change("Ab");

	const uint64_t drops = gateway_report()->drops[DROP_flow_table_full];

	flood(syn);
	for (uint32_t i = 0; i < CLIENTS; i++)
		check(steer_handshake(SMALL_TABLE + i), "connection %u failed", i);
	assert_int_equal(gateway_report()->open_flows - gateway_report()->unconfirmed_flows,
			 SMALL_TABLE / 4 + CLIENTS);
	assert_int_equal(gateway_report()->drops[DROP_flow_table_full], drops);
}

SCENARIO(a_smaller_table_takes_live_flows_before_a_floods_pins, ONCE)
{
	start("a", .flows = 4 * SMALL_TABLE, .timeouts = "handshake: 5m");
	HERE(open_at('a', 0));
	change("Ab");
	flood(syn);
	plan.flows = SMALL_TABLE;
	change("Ab");
	assert_int_equal(gateway_report()->open_flows - gateway_report()->unconfirmed_flows,
			 CLIENTS);
}

/* Per thousand handshakes that wait 100 ms for their answer, at this many forged SYNs a second. */
static uint32_t answers_lost_to(uint32_t rate)
{
	enum { WARM_UP = 30, TENTHS = 100, BATCH = 10 };
	uint32_t lost = 0, forged = FLOOD;

	start("a");
	for (uint32_t tenth = 0; tenth < WARM_UP + TENTHS; tenth++) {
		for (uint32_t i = 0; i < BATCH; i++)
			steer(syn(tenth * BATCH + i));
		for (uint32_t i = 0; i < rate / 10; i++)
			steer(syn(forged++));
		for (uint32_t i = 0; i < BATCH && tenth >= WARM_UP; i++) {
			struct packet answer = reversed(syn(tenth * BATCH + i), SYN | ACK);

			lost += receive(BACK, from_backend(answer, 'a'))->fate != RETURNED;
		}
		if (tenth % 10 == 9)
			gateway_neglect(1);
	}
	return lost;
}

/* The manual's limit, scaled down to the small table. */
SCENARIO(nat_withstands_as_many_syns_a_second_as_its_capacity, IPV4(NAT))
{
	assert_in_range(answers_lost_to(SMALL_TABLE), 0, 10);
}

/* Else the limit for nat would be set by the client's round trip, and not by the backend's. */
SCENARIO(an_answered_nat_handshake_outlives_its_record, NAT)
{
	start("a");
	for (uint32_t client = 0; client < CLIENTS; client++) {
		expect_at('a', syn(client));
		expect_reply('a', reversed(syn(client), SYN | ACK));
	}
	gateway_wait(SLACK);
	flood(syn);
	for (uint32_t client = 0; client < CLIENTS; client++) {
		expect_at('a', ack(client));
		assert_int_equal(last->events.flows_recorded, 1);
		expect_reply('a', reversed(ack(client), ACK));
	}
}

SCENARIO(a_flood_takes_no_client_from_its_backend, TRACKING)
{
	start("a", .settings = "affinity: client");
	HERE(open_at('a', 0));
	change("ab");
	gateway_wait(2 * HANDSHAKE_TIMEOUT);
	flood(syn);
	gateway_wait(SLACK);
	HERE(open_at('a', 1 << 16));
}

SCENARIO(a_flood_takes_reset_records_before_closed_ones, ONCE)
{
	start("a");
	HERE(open_at('a', 0));
	HERE(open_at('a', CLIENTS));
	change("Ab");
	gateway_wait(2 * HANDSHAKE_TIMEOUT);
	for (uint32_t i = 0; i < CLIENTS; i++)
		steer(tcp(i, FIN | ACK));
	gateway_wait(CLOSING_TIMEOUT + SLACK);
	for (uint32_t i = 0; i < CLIENTS; i++)
		steer(tcp(CLIENTS + i, RST));
	gateway_wait(SLACK);
	flood(udp);
	assert_int_equal(count_at('a', ack, 0), CLIENTS);
	assert_int_equal(count_at('a', ack, CLIENTS), 0);
}

SCENARIO(a_full_table_frees_itself_as_flows_lapse, TRACKING)
{
	start("a");
	fill_table();
	gateway_neglect(IDLE_MEMORY + SLACK);
	HERE(open_at('a', 0));
	assert_int_equal(gateway_report()->open_flows, CLIENTS);
}

SCENARIO(nat_drops_what_it_cannot_record, NAT)
{
	uint64_t before;
	uint32_t refused;

	start("a");
	establish(1);
	fill_table();
	before = gateway_report()->drops[DROP_flow_table_full];
	refused = count_at(0, syn, 2) + count_at(0, syn, 2 + CLIENTS);
	/* A flow needs room in two tables, so each keeps a few holes that a lucky one finds. */
	assert_in_range(refused, 2 * CLIENTS - 20, 2 * CLIENTS);
	assert_int_equal(gateway_report()->drops[DROP_flow_table_full] - before, refused);
	expect_at('a', ack(1));
	expect_reply('a', reversed(ack(1), ACK));
}

static char steer_datagram(uint32_t client)
{
	const char backend = steer(udp(client));
	struct bytes reply = frame_on(BACK, from_backend(reversed(udp(client), 0), 'a'));

	if (backend && setup.mode == MODE_NAT)
		gateway_run(BACK, &reply);
	return backend;
}

/* In waves, each of whose handshakes is under way before the first is finished. */
static void expect_room_for_connections(void)
{
	enum { WAVE = CLIENTS / 5 };
	const struct event_counters before = gateway_report()->events;

	for (uint32_t first = 0; first < CLIENTS; first += WAVE) {
		for (uint32_t client = first; client < first + WAVE; client++)
			assert_int_equal(steer(syn(client)), 'a');
		for (uint32_t client = first; client < first + WAVE; client++) {
			if (setup.mode == MODE_NAT)
				expect_reply('a', reversed(syn(client), SYN | ACK));
			assert_int_equal(steer(ack(client)), 'a');
		}
	}
	assert_int_equal(gateway_report()->events.flows_recorded - before.flows_recorded, CLIENTS);
	assert_int_equal(gateway_report()->events.flows_unrecorded, before.flows_unrecorded);
}

SCENARIO(connections_leave_room_for_another_service, TRACKING)
{
	start("a");
	fill_table();
	assert_in_range(find_backend("tcp", 'a')->flows, SMALL_TABLE * 4 / 3, SMALL_TABLE * 7 / 4);
	for (uint32_t client = 0; client < CLIENTS; client++)
		assert_int_equal(steer_datagram(client), 'a');
	assert_in_range(find_backend("udp", 'a')->flows, CLIENTS - 10, CLIENTS);
}

SCENARIO(flows_that_are_confirmed_all_at_once_leave_room_too, TRACKING)
{
	start("a");
	for (int round = 0; round < 3; round++)
		for (uint32_t i = 0; i < 2 * SMALL_TABLE; i++)
			steer_datagram(FLOOD + i);
	assert_in_range(gateway_report()->open_flows - gateway_report()->unconfirmed_flows,
			SMALL_TABLE, SMALL_TABLE * 7 / 4);
	HERE(open_at('a', 0));
}

/* In a crowd of handshakes, chance decides which buckets fill with live flows. */
SCENARIO(no_bucket_is_left_to_one_service, IPV4(NAT))
{
	start("a");
	for (int round = 0; round < 2; round++)
		for (uint32_t i = 0; i < 2 * SMALL_TABLE; i++)
			steer(syn(FLOOD + i));
	for (uint32_t i = 0; i < 2 * SMALL_TABLE; i++)
		steer_handshake(FLOOD + 2 * SMALL_TABLE - i);
	for (uint32_t client = 0; client < 4 * SMALL_TABLE; client++)
		check(steer(udp(client)) == 'a', "flow %u found no room", client);
}

SCENARIO(idle_udp_flows_give_way_to_connections, TRACKING)
{
	start("a");
	for (uint32_t i = 0; i < 3 * SMALL_TABLE; i++) {
		steer_datagram(FLOOD + i);
		steer_datagram(FLOOD + i);
	}
	gateway_wait(SLACK);
	HERE(expect_room_for_connections());
	HERE(open_at('a', CLIENTS));
	for (uint32_t client = 2 * CLIENTS; client < SMALL_TABLE; client++)
		assert_int_equal(steer_handshake(client), 'a');
	assert_int_equal(find_backend("tcp", 'a')->flows, SMALL_TABLE);
}

static void fill_with_finished_connections(uint32_t first)
{
	for (uint32_t i = 0; i < 4 * SMALL_TABLE; i++) {
		steer_handshake(first + i);
		steer(tcp(first + i, FIN | ACK));
		if (i % SMALL_TABLE == SMALL_TABLE - 1)
			gateway_neglect(CLOSING_TIMEOUT + SLACK);
	}
}

SCENARIO(finished_connections_give_way_before_handshakes, ANY_DIRECT)
{
	start("a");
	fill_with_finished_connections(FLOOD);
	HERE(expect_room_for_connections());
}

SCENARIO(connections_that_finished_long_ago_give_way_before_idle_ones, ANY_DIRECT)
{
	start("a");
	HERE(open_at('a', 0));
	change("Ab");
	gateway_wait(TCP_TIMEOUT + SLACK);
	for (uint32_t i = 0; i < 4 * SMALL_TABLE; i++) {
		steer_handshake(FLOOD + i);
		steer(tcp(FLOOD + i, FIN | ACK));
		if (i % (SMALL_TABLE / 8) == 0)
			gateway_neglect(CLOSED_MEMORY + SLACK);
	}
	assert_int_equal(count_at('a', ack, 0), CLIENTS);
}

SCENARIO(a_full_table_breaks_no_connection, ANY_DIRECT)
{
	start("a");
	fill_table();
	HERE(open_at('a', 0));
	expect_at('a', ack(1));
	assert_int_equal(last->events.flows_unrecorded, 1);
	change("Ab");
	for (int i = 0; i < 3; i++) {
		gateway_wait(TCP_TIMEOUT / 3);
		assert_int_equal(count_at('a', ack, 0), CLIENTS);
		assert_in_range(find_backend("tcp", 'a')->unrecorded_wait, 1, IDLE_MEMORY);
	}
}

SCENARIO(a_syn_that_cannot_be_recorded_goes_where_its_ack_will, ANY_DIRECT)
{
	start("a");
	fill_table();
	change("Ab");
	expect_at('a', syn(1));
	assert_int_equal(last->events.sent_to_previous, 1);
	expect_at('a', ack(1));
}

SCENARIO(a_flood_takes_no_handshake_from_a_moved_slot, TRACKING)
{
	char backends[CLIENTS];

	start("a", .timeouts = "handshake: 5m");
	flood(syn);
	change("Ab");
	for (uint32_t client = 0; client < CLIENTS; client++)
		backends[client] = steer(syn(client));
	flood(syn);
	flood(udp);
	for (uint32_t client = 0; client < CLIENTS; client++)
		assert_int_equal(steer(ack(client)), backends[client]);
	/* By chance a few met too many handshakes in their buckets, and went to a. */
	assert_in_range(count_at('b', ack, 0), CLIENTS - 10, CLIENTS);
}

SCENARIO(a_handshake_lost_to_a_flood_survives_a_change, ANY_DIRECT)
{
	start("a", .timeouts = "handshake: 5m");
	assert_int_equal(count_at('a', syn, 0), CLIENTS);
	gateway_wait(SLACK);
	flood(udp);
	change("Ab");
	assert_int_equal(count_at('a', ack, 0), CLIENTS);
}

static double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

/* An emulated CPU cannot send this fast, and must then record every SYN. */
SCENARIO(syns_go_unrecorded_only_above_the_flood_rate, ONCE)
{
	uint64_t before, unrecorded;
	double began, seconds;

	start("a");
	before = gateway_report()->events.syns_unrecorded;
	began = now();
	for (uint32_t i = 0; i < 3 * FLOOD_RATE; i++)
		assert_int_equal(steer(syn(FLOOD + i)), 'a');
	seconds = now() - began;
	unrecorded = gateway_report()->events.syns_unrecorded - before;
	assert_in_range(unrecorded, seconds < 0.9 ? FLOOD_RATE / 2 : 0, 2 * FLOOD_RATE);
	HERE(open_at('a', 0));
	change("Ab");
	gateway_wait(HANDSHAKE_TIMEOUT + SLACK);
	assert_int_equal(count_at('a', ack, 0), CLIENTS);
	expect_at('b', syn(CLIENTS));
	assert_int_equal(last->events.flows_recorded, 1);
}

/* Its ACK alone made its record, which the next flood may therefore take too. */
SCENARIO(a_quiet_connection_opened_in_a_flood_survives_a_change_and_another, ANY_DIRECT)
{
	start("a", .timeouts = "handshake: 2m");
	assert_int_equal(count_at('a', syn, 0), CLIENTS);
	gateway_wait(SLACK);
	flood(udp);
	gateway_wait(SLACK);
	assert_int_equal(count_at('a', ack, 0), CLIENTS);
	change("Ab");
	gateway_wait(TCP_TIMEOUT / 2);
	flood(udp);
	assert_int_equal(count_at('a', ack, 0), CLIENTS);
}

SCENARIO(a_previous_owner_lasts_a_handshakes_time_if_all_was_recorded, ANY_DIRECT)
{
	start("a");
	establish(1);
	change("Ab");
	assert_in_range(find_backend("tcp", 'a')->unrecorded_wait, 0, HANDSHAKE_TIMEOUT + SLACK);
	gateway_wait(HANDSHAKE_TIMEOUT + SLACK);
	assert_int_equal(find_backend("tcp", 'a')->unrecorded_wait, 0);
	expect_at('b', ack(2));
}
