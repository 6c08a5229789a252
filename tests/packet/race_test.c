// SPDX-License-Identifier: MIT
/* Packets that race with a publish. */
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "scenario.h"

enum { OLD_CLIENTS = 200 };

/* Shared with the sender. */
struct race {
	pid_t sender;
	_Atomic bool over;
	_Atomic uint32_t rounds, failures;
};

/* The sender repeats `round`, which returns how many packets went wrong, on any free CPU. */
static struct race *race_start(uint32_t (*round)(uint32_t number))
{
	struct race *race = mmap(NULL, sizeof(*race), PROT_READ | PROT_WRITE,
				 MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	cpu_set_t cpus;

	assert_ptr_not_equal(race, MAP_FAILED);

	const pid_t sender = fork();

	if (!sender) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		memset(&cpus, 0xff, sizeof(cpus));
		sched_setaffinity(0, sizeof(cpus), &cpus);
		for (; !race->over; race->rounds++)
			race->failures += round(race->rounds);
		_exit(EXIT_SUCCESS);
	}
	assert_in_range(sender, 1, INT32_MAX);
	race->sender = sender;
	return race;
}

static void race_go_on(const struct race *race, uint32_t rounds)
{
	for (const uint32_t end = race->rounds + rounds; race->rounds < end; usleep(100))
		assert_int_equal(waitpid(race->sender, NULL, WNOHANG), 0);
}

static void race_finish(struct race *race)
{
	race->over = true;
	waitpid(race->sender, NULL, 0);
	assert_int_equal(race->failures, 0);
	munmap(race, sizeof(*race));
}

/* A new connection opens and closes, and an old one talks. */
static uint32_t talk(uint32_t round)
{
	const uint32_t client = OLD_CLIENTS + round % OLD_CLIENTS;
	const char backend = steer_handshake(client);

	return (!backend || steer(tcp(client, RST)) != backend) +
	       (steer(tcp(round % OLD_CLIENTS, ACK)) != 'a');
}

static void race_with_changes(void)
{
	static const char *const pools[] = { "Ab", "cd", "abef", "Cg", "h" };

	for (uint32_t client = 0; client < OLD_CLIENTS; client++)
		assert_int_equal(steer_handshake(client), 'a');

	struct race *race = race_start(talk);

	for (size_t i = 0; i < 20 || race->rounds < 10 * OLD_CLIENTS; i++) {
		change(pools[i % ARRAY_SIZE(pools)]);
		race_go_on(race, 1);
	}
	race_finish(race);
}

static char first_backends[OLD_CLIENTS];

static uint32_t stay(uint32_t round)
{
	return steer(tcp(round % OLD_CLIENTS, ACK)) != first_backends[round % OLD_CLIENTS];
}

SCENARIO(no_flow_moves_while_the_hash_key_or_the_affinity_changes, ONCE)
{
	static const struct plan steps[][2] = {
		{ { .pool = "abc" }, { "abc", .more = "hash-key-file: /key\n" } },
		{ { "abc", .settings = "affinity: client" }, { .pool = "abc" } },
	};

	for (size_t i = 0; i < ARRAY_SIZE(steps); i++) {
		HERE(plan_start(steps[i][0]));
		for (uint32_t client = 0; client < OLD_CLIENTS; client++)
			first_backends[client] = steer_handshake(client);

		struct race *race = race_start(stay);

		race_go_on(race, OLD_CLIENTS);
		plan = steps[i][1];
		change(plan.pool);
		race_go_on(race, OLD_CLIENTS);
		race_finish(race);
	}
}

static uint32_t knock(uint32_t round)
{
	const uint32_t client = 0x100 + round % OLD_CLIENTS;

	return steer(tcp(client, SYN)) || steer(tcp(client, ACK)) || steer(udp(client));
}

/* Every change that touches the rules, among them the service's removal and its return. */
SCENARIO(a_denied_client_reaches_no_backend_during_any_change, IPV4(NAT | DSR))
{
	static const struct plan steps[] = {
		{ .pool = NULL },
		{ "ab", .settings = "allow: [198.18.0.0/24]" },
		{ "b", .settings = "deny: [198.18.1.0/24, 198.18.7.0/24]" },
		{ .pool = NULL },
		{ "a", .settings = "deny: [198.18.1.0/24]" },
	};

	start("a", .settings = "deny: [198.18.1.0/24]");
	establish(1);

	struct race *race = race_start(knock);

	for (size_t i = 0; i < 4 * ARRAY_SIZE(steps); i++) {
		plan = steps[i % ARRAY_SIZE(steps)];
		change(plan.pool);
		race_go_on(race, 10);
	}
	race_finish(race);
}

SCENARIO(no_packet_is_lost_while_tables_swap, IPV4(NAT | DSR))
{
	start("a");
	race_with_changes();
}

SCENARIO(no_stateless_packet_is_lost_while_tables_swap, ONCE)
{
	start("a", .settings = "stateless: true");
	race_with_changes();
}
