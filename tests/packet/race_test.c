// SPDX-License-Identifier: MIT
/* What happens only by chance: two flows with one tag, and packets that race with a publish. */
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <bpf/bpf.h>

#include "base/memory.h"
#include "flow_record.h"
#include "scenario.h"

static struct hash_key secret_key(void)
{
	int fd = bpf_obj_get(PIN_DIRECTORY "/identity");
	struct identity identity;
	const __u32 only = 0;

	check(!bpf_map_lookup_elem(fd, &only, &identity), "cannot read the identity: %m");
	close(fd);
	return hash_key_from_seed(identity.secret_seed);
}

static uint64_t tag_and_bucket(const struct hash_key *key, uint32_t client)
{
	const struct packet packet = tcp(client, SYN);
	const struct flow flow = {
		packet.from.address,   packet.to.address, htons(packet.from.port),
		htons(packet.to.port), IPPROTO_TCP,	  setup.ipv6
	};
	const uint64_t hash = flow_hash(key, &flow);

	return record_make(hash, STATE_FREE, 0, 0) |
	       bucket_line(TABLE_REQUESTS, hash, false, SMALL_TABLE / BUCKET_FLOWS);
}

/* With the host's secret, a birthday search finds two clients that the table cannot tell apart. */
static void find_twins(uint32_t twins[static 2])
{
	enum { PLACES = 1 << 22 };
	const struct hash_key key = secret_key();
	uint32_t *seen = memory_zeroed(PLACES, sizeof(*seen));

	for (twins[1] = 1;; twins[1]++) {
		const uint64_t wanted = tag_and_bucket(&key, twins[1]);
		uint32_t *earlier = &seen[hash_mix(wanted) % PLACES];

		twins[0] = *earlier;
		if (twins[0] && tag_and_bucket(&key, twins[0]) == wanted)
			break;
		*earlier = twins[1];
	}
	free(seen);
}

SCENARIO(a_flow_with_the_tag_of_another_disturbs_neither, TRACKING)
{
	uint32_t twins[2];

	start("a");
	find_twins(twins);
	establish(twins[0]);
	change("Ab");
	if (setup.mode == MODE_NAT) {
		expect_drop(FRONT, tcp(twins[1], SYN), flow_table_full);
	} else {
		establish(twins[1]);
		deliver(tcp(twins[1], RST));
	}
	gateway_wait(CLOSED_MEMORY + SLACK);
	expect_at('a', tcp(twins[0], ACK));
}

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
