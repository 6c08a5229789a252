// SPDX-License-Identifier: MIT
/*
 * Packets that were sent before their commit. steer() leaves its packet in the CPU's batch, if the
 * way has batches, and the results must be those of the ways that have none.
 */
#include "counters.h"
#include "crowd.h"

/* The first packet opens the batch, and the rest are too few to fill it. */
enum { FEW = 20 };

static void send_few(struct packet (*packet)(uint32_t))
{
	for (uint32_t client = 0; client < FEW; client++)
		assert_int_equal(steer(packet(client)), 'a');
}

static void expect_few_at(char backend, struct packet (*packet)(uint32_t))
{
	for (uint32_t client = 0; client < FEW; client++)
		expect_at(backend, packet(client));
}

SCENARIO(the_last_packets_before_a_lull_are_counted, ANY_DIRECT)
{
	start("a");
	send_few(udp);
	assert_int_equal(open_flows('a'), FEW);
}

SCENARIO(the_last_flows_before_a_change_stay_where_they_began, ANY_DIRECT)
{
	start("a");
	send_few(udp);
	change("Ab");
	HERE(expect_few_at('a', udp));
	assert_int_equal(open_flows('a'), FEW);
}

SCENARIO(the_last_flows_before_a_restart_stay_where_they_began, ANY_DIRECT)
{
	start("a");
	send_few(udp);
	plan.pool = "Ab";
	gateway_restart(plan_text());
	HERE(expect_few_at('a', udp));
}

SCENARIO(a_packet_before_a_lull_keeps_its_flow_open_for_exactly_the_timeout, ANY_DIRECT)
{
	start("a");
	for (uint32_t client = 0; client < FEW; client++)
		establish(client);
	gateway_neglect(TCP_TIMEOUT / 2);
	send_few(ack);
	gateway_neglect(TCP_TIMEOUT - SLACK);
	assert_int_equal(open_flows('a'), FEW);
	gateway_neglect(2 * SLACK);
	assert_int_equal(open_flows('a'), 0);
}

SCENARIO(later_traffic_records_what_is_left_without_the_daemon, ANY_DIRECT)
{
	start("a");

	const uint64_t before = counters_events().flows_recorded;

	send_few(udp);
	gateway_neglect(1);
	steer(udp(0));
	assert_int_equal(counters_events().flows_recorded - before, FEW);
}

static struct packet data(uint32_t client)
{
	return tcp(client, PSH | ACK);
}

/* A megabyte on, which is further than a retransmission can lie behind. */
static struct packet late_fin(uint32_t client)
{
	struct packet packet = tcp(client, FIN | ACK);

	packet.sequence += 1 << 20;
	return packet;
}

SCENARIO(data_that_is_committed_after_its_fin_does_not_reopen_the_flow, ANY_DIRECT)
{
	for (int cpus = 1; cpus <= 2; cpus++) {
		start("a");
		for (uint32_t client = 0; client < FEW; client++)
			establish(client);
		send_few(data);
		if (cpus == 2)
			gateway_change_cpu();
		send_few(late_fin);
		gateway_neglect(CLOSING_TIMEOUT + SLACK);
		assert_int_equal(open_flows('a'), 0);
	}
}

/* After as many jumbo frames as a batch holds. */
static struct packet fin_after_upload(uint32_t client)
{
	struct packet packet = tcp(client, FIN | ACK);

	packet.sequence += 64 * 9000;
	return packet;
}

SCENARIO(a_fin_that_overtakes_the_handshakes_ack_only_half_closes, ANY_DIRECT)
{
	for (int cpus = 1; cpus <= 2; cpus++) {
		start("a");
		send_few(syn);
		send_few(ack);
		if (cpus == 2)
			gateway_change_cpu();
		send_few(fin_after_upload);
		assert_int_equal(open_flows('a'), FEW);
	}
}

SCENARIO(a_fin_in_a_flood_does_not_overtake_the_ack_that_makes_the_record, ONCE)
{
	enum { FLOOD = 1 << 24 };
	uint32_t sent = 0;

	start("a");

	const uint64_t before = counters_events().syns_unrecorded;

	/* A machine may be too slow to make a flood, and then the SYNs are recorded. */
	while (sent < 300000 && counters_events().syns_unrecorded == before)
		for (int i = 0; i < 1000; i++, sent++)
			steer(syn(FLOOD));
	steer(tcp(FLOOD, RST));
	send_few(syn);
	send_few(ack);
	send_few(data);
	send_few(fin_after_upload);
	assert_int_equal(open_flows('a'), FEW);
}

static struct packet reset(uint32_t client)
{
	return tcp(client, RST);
}

/* The reset has the number of the data's first byte. At first the flows have no record. */
SCENARIO(data_that_came_before_a_reset_does_not_reopen_the_flow, ANY_DIRECT)
{
	start("a");
	for (int round = 0; round < 2; round++) {
		send_few(ack);
		send_few(data);
		send_few(reset);
		assert_int_equal(open_flows('a'), 0);
		send_few(syn);
	}
}

/* Enough for the service to count as busy, if they take less than two seconds. */
SCENARIO(what_a_burst_leaves_is_recorded_within_seconds, ONCE)
{
	enum { BURST = 70001 };

	start("a", .flows = 2 * BURST);

	const uint64_t before = counters_events().flows_recorded;

	for (uint32_t client = 0; client < BURST; client++)
		steer(udp(client));
	gateway_wait(3);
	if (way != WAY_BATCHED)
		assert_int_equal(counters_events().flows_recorded - before, BURST);
	assert_int_equal(open_flows('a'), BURST);
}

SCENARIO(a_handshake_is_finished_by_an_ack_that_another_cpu_holds, ANY_DIRECT)
{
	start("a");
	send_few(syn);
	send_few(ack);
	gateway_change_cpu();
	gateway_neglect(CLOSED_MEMORY + SLACK);
	change("Ab");
	gateway_wait(HANDSHAKE_TIMEOUT + SLACK);
	HERE(expect_few_at('a', ack));
}
