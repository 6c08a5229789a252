// SPDX-License-Identifier: MIT
/* Flows with one tag and one pair of buckets. Chance makes few, so these are searched for. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include <bpf/bpf.h>

#include "abi/flow_record.h"
#include "base/memory.h"
#include "crowd.h"

enum { LARGE_TABLE = 65000 };

typedef struct packet (*packet_of)(uint32_t client);

struct pair {
	uint32_t first, second;
};

static struct hash_key key;

static void read_secret(void)
{
	int fd = bpf_obj_get(PIN_DIRECTORY "/identity");
	struct identity identity;
	const __u32 only = 0;

	check(!bpf_map_lookup_elem(fd, &only, &identity), "cannot read the identity: %m");
	close(fd);
	key = hash_key_from_seed(identity.secret_seed);
}

/* The tag, and below it one of the buckets. */
static uint64_t name_of(struct packet packet, bool second_bucket, uint32_t capacity)
{
	const struct flow flow = gateway_flow(&packet);
	const uint64_t hash = flow_hash(&key, &flow);

	return record_make(hash, STATE_FREE, 0, 0) |
	       bucket_of(hash, second_bucket, capacity / BUCKET_FLOWS);
}

/*
 * A birthday search for a pair that collides in the small table and not in the large one. If
 * `crossed`, the first flow's second bucket is the other's first.
 */
static struct pair find_collision(packet_of first, packet_of second, bool crossed)
{
	enum { PLACES = 1 << 22 };
	uint32_t *seen = memory_zeroed(PLACES, sizeof(*seen));
	struct pair pair = {};

	read_secret();
	for (pair.second = 1;; pair.second++) {
		const uint64_t wanted = name_of(second(pair.second), false, SMALL_TABLE);

		pair.first = seen[hash_mix(wanted) % PLACES];
		if (pair.first && name_of(first(pair.first), crossed, SMALL_TABLE) == wanted &&
		    name_of(first(pair.first), crossed, LARGE_TABLE) !=
			    name_of(second(pair.second), false, LARGE_TABLE))
			break;
		seen[hash_mix(name_of(first(pair.second), crossed, SMALL_TABLE)) % PLACES] =
			pair.second;
	}
	free(seen);
	return pair;
}

static struct packet ack_at_a(uint32_t client)
{
	return at_backend(ack(client), 'a');
}

static struct packet ack_at_b(uint32_t client)
{
	return at_backend(ack(client), 'b');
}

/* Several rounds, so that both have every chance to turn steady. */
static void expect_apart(packet_of packet, struct pair pair)
{
	for (int round = 0; round < 4; round++) {
		expect_at('a', packet(pair.first));
		expect_at('b', packet(pair.second));
		if (setup.mode != MODE_NAT)
			continue;
		expect_reply('a', reversed(packet(pair.first), packet(0).flags));
		expect_reply('b', reversed(packet(pair.second), packet(0).flags));
	}
}

static void open_apart(struct pair pair)
{
	assert_int_equal(establish(pair.first), 'a');
	change("Ab");
	assert_int_equal(establish(pair.second), 'b');
	change("ABc");
	gateway_wait(HANDSHAKE_TIMEOUT + SLACK);
}

SCENARIO(flows_with_one_tag_keep_their_own_backends_and_outlive_each_other, TRACKING)
{
	for (int crossed = 0; crossed < 2; crossed++) {
		start("a");

		const struct pair pair = find_collision(ack, ack, crossed);

		open_apart(pair);
		HERE(expect_apart(ack, pair));
		deliver(tcp(crossed ? pair.first : pair.second, RST));
		gateway_wait(CLOSED_MEMORY + SLACK);
		expect_at(crossed ? 'b' : 'a', ack(crossed ? pair.second : pair.first));
	}
}

SCENARIO(a_new_udp_flow_does_not_follow_a_steady_one_with_its_tag, IPV4(NAT | DSR))
{
	start("a");

	const struct pair pair = find_collision(udp, udp, false);

	make_steady(pair.first);
	change("Ab");
	HERE(expect_apart(udp, pair));
}

SCENARIO(flows_that_a_resize_makes_collide_keep_their_backends, IPV4(NAT | DSR))
{
	start("a", .flows = LARGE_TABLE);

	const struct pair by_tcp = find_collision(ack, ack, true);
	const struct pair by_udp = find_collision(udp, udp, true);

	establish(by_tcp.first);
	make_steady(by_udp.first);
	change("Ab");
	establish(by_tcp.second);
	make_steady(by_udp.second);
	change("ABc");
	plan.flows = SMALL_TABLE;
	change("ABc");
	HERE(expect_apart(ack, by_tcp));
	HERE(expect_apart(udp, by_udp));
}

/* Enough for a publish to pause between their tables. It lasts until the next call. */
static const char *many_services(char backend)
{
	enum { SERVICES = 32, LINE_SIZE = 128 };
	static char text[SERVICES * LINE_SIZE];
	const struct ip_address address = backend_address(backend);

	for (int i = 1, length = 0; i <= SERVICES; i++)
		length += snprintf(text + length, LINE_SIZE,
				   "- {name: s%d, address: 192.0.2.2, port: %d, mode: dsr, "
				   "backends: [{address: %s}]}\n",
				   i, i, address_text(&address).text);
	return text;
}

struct glimpse {
	struct pair pair;
	char first, second; /* where their packets went */
};

static void take_glimpse(void *context)
{
	struct glimpse *glimpse = context;

	if (glimpse->first)
		return;
	glimpse->first = steer(ack(glimpse->pair.first));
	glimpse->second = steer(ack(glimpse->pair.second));
}

/* A daemon has died at the start of a resize, and packets come before the next moves the flows. */
SCENARIO(a_flow_that_a_resize_has_yet_to_move_follows_no_other_with_its_tag, ONCE)
{
	start("a", .more = many_services('a'));

	struct glimpse glimpse = { .pair = find_collision(ack, ack, false) };

	open_apart(glimpse.pair);
	network_command("mv " PIN_DIRECTORY "/flows " PIN_DIRECTORY "/old_flows");
	plan = (struct plan){ .pool = "ABd", .more = many_services('b') };
	gateway_restart_slowly(plan_text(), take_glimpse, &glimpse);
	assert_int_equal(glimpse.first, 'a');
	assert_int_equal(glimpse.second, 'b');
}

SCENARIO(flows_with_one_tag_on_two_nat_backends_get_their_replies, NAT)
{
	start("a");

	const struct pair pair = find_collision(ack_at_a, ack_at_b, false);

	open_apart(pair);
	HERE(expect_apart(ack, pair));
}

SCENARIO(a_quiet_connection_gets_replies_whatever_becomes_of_another_with_its_tag, NAT)
{
	start("a");

	const struct pair pair = find_collision(ack_at_a, ack_at_a, false);

	establish(pair.first);
	establish(pair.second);
	deliver(tcp(pair.second, RST));
	gateway_wait(CLOSED_MEMORY + SLACK);
	expect_reply('a', reversed(ack(pair.first), ACK));
}
