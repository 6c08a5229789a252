// SPDX-License-Identifier: MIT
/* What `lookup` foretells, against what then becomes of the packet. */
#include <bpf/bpf.h>
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <xxhash.h>

#include "base/memory.h"
#include "scenario.h"

enum { CLIENTS = 48, PORTS = 3, STEPS = 1500, SMALLEST_TABLE = 1024, FILLER = 1 << 24 };

/* A bit for each that came up, so that a test cannot pass by meeting only the easy cases. */
static struct {
	uint32_t reasons, drops;
} met;

static uint32_t random_below(uint32_t limit)
{
	return (uint32_t)lrand48() % limit;
}

static const char *named_by(const struct lookup *lookup, enum reason reason)
{
	switch (reason) {
	case REASON_record:
		return lookup->record.backend;
	case REASON_affinity:
		return lookup->bound;
	case REASON_owner:
		return lookup->owner;
	default:
		return lookup->previous_owner ?: lookup->owner;
	}
}

/* Returns the backend that got the packet, or 0. */
static char foretell_and_send(struct packet packet)
{
	const struct lookup lookup = gateway_lookup(&packet);
	const struct outlook *outlook = packet.flags == SYN ? &lookup.opening : &lookup.ongoing;

	receive(FRONT, packet);
	check(outlook->dropped == last->reason && !strcmp(outlook->backend ?: "", last->backend),
	      "foretold '%s' and drop reason %d, but %s", outlook->backend ?: "", outlook->dropped,
	      outcome_text(last));
	met.drops |= 1U << outlook->dropped;
	if (!outlook->backend)
		return 0;
	met.reasons |= 1U << outlook->reason;
	check(named_by(&lookup, outlook->reason) == outlook->backend, "reason %d does not name %s",
	      outlook->reason, outlook->backend);
	return *outlook->backend;
}

static void open_connection(uint32_t client)
{
	struct packet syn = tcp(client, SYN);
	char backend;

	syn.sequence = (1U << 20) + random_below(1U << 30);
	backend = foretell_and_send(syn);
	if (backend && setup.mode == MODE_NAT)
		receive(BACK, from_backend(reversed(syn, SYN | ACK), backend));
}

static void change_pool(void)
{
	static const char *const pools[] = { "ab", "abcd", "Abcd", "cde", "aCDe", "AB", "bdf" };

	change(pools[random_below(ARRAY_SIZE(pools))]);
	for (const char *backend = plan.pool; *backend; backend++)
		if (isupper(*backend) && random_below(2))
			cut((char)tolower(*backend));
}

/* A wait never ends near a timeout, where the clock could tick between question and packet. */
static void take_step(void)
{
	const uint32_t client = random_below(CLIENTS) | random_below(PORTS) << 16;
	const uint32_t action = random_below(200);

	if (action < 60)
		open_connection(client);
	else if (action < 130)
		foretell_and_send(tcp(client, PSH | ACK));
	else if (action < 170)
		foretell_and_send(udp(client));
	else if (action < 196)
		steer(tcp(client, action % 2 ? RST : FIN | ACK));
	else if (action < 198)
		change_pool();
	else
		gateway_wait(1000);
}

#define LONG_TIMEOUTS                                                                              \
	"tcp: 2500, udp: 1500, handshake: 500, closing: 500, closed-memory: 1500, idle-memory: "   \
	"3500"

static void walk(const char *settings)
{
	srand48(setup.mode * 2 + setup.ipv6);
	memset(&met, 0, sizeof(met));
	start("abc", .settings = settings, .timeouts = LONG_TIMEOUTS);
	for (int step = 0; step < STEPS; step++)
		take_step();
}

#define assert_met(set, value) assert_true(met.set & 1U << (value))

SCENARIO(lookup_foretells_every_packet_through_changes, TRACKING)
{
	char deny[NAME_SIZE + 16];
	const struct ip_address denied = client_address(7, setup.ipv6);

	snprintf(deny, sizeof(deny), "deny: ['%s']", address_text(&denied).text);
	HERE(walk(deny));
	assert_met(reasons, REASON_record);
	assert_met(reasons, REASON_owner);
	assert_met(reasons, REASON_previous_owner);
	assert_met(drops, DROP_denied);
	assert_met(drops, DROP_flow_cut);
}

SCENARIO(lookup_foretells_client_affinity, IPV4(NAT) | IPV6(DSR))
{
	HERE(walk("affinity: client, affinity-timeout: 1500"));
	assert_met(reasons, REASON_affinity);
}

SCENARIO(lookup_foretells_a_stateless_service, ANY_DIRECT)
{
	HERE(walk("stateless: true"));
	assert_met(reasons, REASON_previous_owner);
}

SCENARIO(lookup_foretells_that_no_backend_can_be_reached, IPV4(NAT))
{
	start("a", .remote = true);
	establish(1);
	gateway_rewire("ip route add unreachable 203.0.113.202");
	memset(&met, 0, sizeof(met));
	HERE(foretell_and_send(tcp(1, ACK)));
	HERE(open_connection(2));
	gateway_rewire("ip route del unreachable 203.0.113.202");
	assert_met(drops, DROP_no_next_hop);
	assert_met(drops, DROP_no_active_backend);
}

static uint64_t digest_pin(const char *path)
{
	struct bpf_map_info info = { 0 };
	__u32 size = sizeof(info), position;
	const int fd = bpf_obj_get(path);

	check(fd >= 0 && !bpf_obj_get_info_by_fd(fd, &info, &size), "cannot open %s: %m", path);

	__u32 count = info.max_entries, *keys = memory_zeroed(count, sizeof(*keys));
	void *values = memory_zeroed(count, info.value_size);

	bpf_map_lookup_batch(fd, NULL, &position, keys, values, &count, NULL);
	assert_int_equal(count, info.max_entries);

	const uint64_t digest = XXH3_64bits(values, (size_t)count * info.value_size);

	free(values);
	free(keys);
	close(fd);
	return digest;
}

static void look_without_a_trace(uint32_t first)
{
	const uint64_t flows = digest_pin(PIN_DIRECTORY "/flows");
	const uint64_t targets = digest_pin(PIN_DIRECTORY "/targets");
	const struct event_counters events = gateway_report()->events;

	for (uint32_t client = first; client < first + 4 * CLIENTS; client++) {
		gateway_lookup((struct packet[]){ tcp(client, SYN) });
		gateway_lookup((struct packet[]){ udp(client) });
	}
	assert_int_equal(digest_pin(PIN_DIRECTORY "/flows"), flows);
	assert_int_equal(digest_pin(PIN_DIRECTORY "/targets"), targets);
	assert_memory_equal(&gateway_report()->events, &events, sizeof(events));
}

SCENARIO(lookup_changes_nothing, IPV4(NAT) | IPV6(DSR))
{
	start("a", .flows = SMALLEST_TABLE, .settings = "affinity: client");
	for (uint32_t client = 0; client < CLIENTS; client++)
		establish(client);
	change("Ab");
	gateway_neglect(SLACK);
	HERE(look_without_a_trace(0));
	/* Now each would evict a record. */
	for (uint32_t i = 0; i < 10 * SMALLEST_TABLE; i++)
		steer(udp(FILLER + i));
	HERE(look_without_a_trace(0));
}

SCENARIO(lookup_foretells_a_full_table, IPV4(NAT) | IPV6(DSR))
{
	memset(&met, 0, sizeof(met));
	start("a", .flows = SMALLEST_TABLE, .timeouts = LONG_TIMEOUTS);
	for (uint32_t i = 0; i < 10 * SMALLEST_TABLE; i++)
		steer_handshake(FILLER + i);
	change("ab");
	gateway_neglect(SLACK);
	HERE(look_without_a_trace(0));
	for (uint32_t client = 0; client < CLIENTS; client++)
		HERE(open_connection(client));
	if (setup.mode == MODE_NAT)
		assert_met(drops, DROP_flow_table_full);
	else
		assert_met(reasons, REASON_table_full);
}
