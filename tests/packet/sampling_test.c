// SPDX-License-Identifier: MIT
/* Sampling: exact while traffic is light, fair and bounded when it is heavy, and off otherwise. */
#include <string.h>

#include "scenario.h"

enum { CLIENTS = 16 };

static struct seen {
	double packets[CLIENTS], bytes[CLIENTS];
	uint32_t samples;
} seen;

static bool wants(void *wanted, const char *service)
{
	return !strcmp(wanted, service);
}

static void take(void *wanted, const char *service, const struct client_load *load)
{
	const uint32_t client = ntohl(load->client.words[3]) % CLIENTS;
	const struct ip_address address = client_address(client, setup.ipv6);

	(void)wanted;
	assert_string_equal(service, "udp");
	assert_true(address_equal(&load->client, &address));
	seen.packets[client] += load->packets;
	seen.bytes[client] += load->bytes;
	seen.samples += load->samples;
}

/* Leaves in `seen` what came since the last round. */
static void next_round(const char *wanted)
{
	seen = (struct seen){ 0 };
	gateway_sample(&(struct sampling_round){ wants, take, (void *)wanted });
}

static void begin(enum segment segment)
{
	start("abc", .segment = segment, .settings = "affinity: client");
	next_round("udp");
	next_round("udp");
}

static void check_light_traffic(enum segment segment)
{
	struct packet large = udp(2);
	uint64_t bytes[2];

	begin(segment);
	large.payload_size = 1000;
	for (int i = 0; i < 3; i++) {
		deliver(udp(1));
		bytes[0] = last->bytes;
	}
	deliver(large);
	bytes[1] = last->bytes;
	deliver(tcp(3, SYN));
	next_round("");
	assert_int_equal(seen.samples, 4);
	assert_true(seen.packets[1] == 3 && seen.bytes[1] == 3.0 * (double)bytes[0]);
	assert_true(seen.packets[2] == 1 && seen.bytes[2] == (double)bytes[1]);

	deliver(udp(1));
	next_round("");
	assert_int_equal(seen.samples, 0);
}

SCENARIO(light_traffic_is_sampled_whole_and_only_while_wanted, ALL)
{
	check_light_traffic(BACK);
}

SCENARIO(packets_that_go_through_the_kernel_are_sampled_too, ANY_DIRECT)
{
	check_light_traffic(SIDE);
	assert_true(last->punted);
}

/* A fixed stride would see only some of the clients that take turns on a backend. */
SCENARIO(clients_that_take_turns_are_sampled_fairly, ONCE)
{
	enum { TURNS = 1024 };

	begin(BACK);
	for (int round = 0; round < 2; round++) {
		for (uint32_t i = 0; i < TURNS * CLIENTS; i++)
			steer(udp(i % CLIENTS));
		next_round(round ? "" : "udp");
	}
	assert_in_range(seen.samples, 900, 1150);
	for (size_t i = 0; i < CLIENTS; i++)
		assert_in_range((uint64_t)seen.packets[i], TURNS * 85 / 100, TURNS * 115 / 100);
}

SCENARIO(packets_go_on_when_nobody_collects_the_samples, ONCE)
{
	begin(BACK);
	for (uint32_t i = 0; i < 40000; i++)
		assert_int_not_equal(steer(udp(1)), 0);
	next_round("");
	assert_in_range(seen.samples, 30000, 39000);
}
