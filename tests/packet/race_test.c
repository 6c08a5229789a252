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
	_Atomic bool over;
	_Atomic uint32_t rounds, failures;
};

/* New connections open and close, and old ones talk, on whichever CPU is free. */
static void send_until_over(struct race *race)
{
	cpu_set_t cpus;

	prctl(PR_SET_PDEATHSIG, SIGKILL);
	memset(&cpus, 0xff, sizeof(cpus));
	sched_setaffinity(0, sizeof(cpus), &cpus);
	for (; !race->over; race->rounds++) {
		uint32_t client = OLD_CLIENTS + race->rounds % OLD_CLIENTS;
		char backend = steer_handshake(client);

		race->failures += !backend || steer(tcp(client, RST)) != backend;
		race->failures += steer(tcp(race->rounds % OLD_CLIENTS, ACK)) != 'a';
	}
}

static void race_with_changes(void)
{
	static const char *const pools[] = { "Ab", "cd", "abef", "Cg", "h" };
	struct race *race = mmap(NULL, sizeof(*race), PROT_READ | PROT_WRITE,
				 MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	pid_t sender;

	assert_ptr_not_equal(race, MAP_FAILED);
	for (uint32_t client = 0; client < OLD_CLIENTS; client++)
		assert_int_equal(steer_handshake(client), 'a');
	sender = fork();
	if (!sender) {
		send_until_over(race);
		_exit(EXIT_SUCCESS);
	}
	assert_in_range(sender, 1, INT32_MAX);
	for (size_t i = 0; i < 20 || race->rounds < 10 * OLD_CLIENTS; i++) {
		assert_int_equal(waitpid(sender, NULL, WNOHANG), 0);
		change(pools[i % ARRAY_SIZE(pools)]);
	}
	race->over = true;
	waitpid(sender, NULL, 0);
	assert_int_equal(race->failures, 0);
	munmap(race, sizeof(*race));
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
