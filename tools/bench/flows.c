// SPDX-License-Identifier: MIT
#include "flows.h"

#include <err.h>
#include <math.h>
#include <netinet/ip.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/address.h"
#include "measure.h"

enum { NEW_FLOWS = 8192 };

struct spread {
	uint32_t flows[UINT16_MAX + 1]; /* by backend */
	uint32_t total;
};

static int require_outcome(const struct program *program, const struct packet *packet,
			   const struct outcome *outcome, int expected)
{
	const struct endpoint *client = &packet->client;
	struct error error;
	int backend = verify_outcome(program->workload, packet, outcome, &error);

	if (backend >= 0 && expected != ANY_BACKEND && backend != expected)
		backend = fail(&error, "moved from backend %d to %d", expected, backend);
	if (backend < 0)
		errx(EXIT_FAILURE, "%s: flow of %s port %u: %s", program->name,
		     address_text(&client->address).text, client->port, error.text);
	return backend;
}

static int require_delivery(const struct program *program, struct packet packet, int expected)
{
	struct outcome outcome;

	program_send(program, &packet, &outcome);
	return require_outcome(program, &packet, &outcome, expected);
}

static int send_flags(const struct program *program, struct client client, uint8_t tcp_flags,
		      int expected)
{
	return require_delivery(program, packet_to_service(program->workload, client, tcp_flags),
				expected);
}

/* Wide enough for any honest hash: a quarter for its table, and six deviations for chance. */
static void require_spread(const struct program *program, const struct spread *spread,
			   uint32_t pool_size)
{
	uint16_t first = address_number(&program->workload->first_backend);
	double mean = (double)spread->total / pool_size, margin = mean / 4 + 6 * sqrt(mean);
	uint32_t unused = 0, inside = 0;

	if (program->workload->no_service)
		return;
	for (uint32_t backend = first; backend < first + pool_size; backend++) {
		uint32_t flows = spread->flows[backend];

		if (fabs(flows - mean) > margin)
			errx(EXIT_FAILURE, "%s: uneven spread: backend %u has %u of %u flows",
			     program->name, backend, flows, spread->total);
		unused += !flows;
		inside += flows;
	}
	if (inside != spread->total)
		errx(EXIT_FAILURE, "%s: %u flows went outside the pool", program->name,
		     spread->total - inside);
	if (unused > pool_size / 20)
		errx(EXIT_FAILURE, "%s: uneven spread: %u backends have no flow", program->name,
		     unused);
}

static struct placement open_flow(const struct program *program, struct client client)
{
	const struct workload *workload = program->workload;
	const struct packet syn = packet_to_service(workload, client, TH_SYN);
	struct outcome outcome;

	program_send(program, &syn, &outcome);

	const uint16_t backend = require_outcome(program, &syn, &outcome, ANY_BACKEND);
	const struct placement placement = { backend, get16(outcome.frame.bytes + ETH_HLEN +
							    sizeof(struct iphdr)) };

	if (workload->mode == MODE_NAT) {
		struct packet answer = packet_to_service(workload, client, TH_SYN | TH_ACK);

		require_delivery(program, packet_from_backend(workload, answer, placement),
				 backend);
	}
	/* If the SYN went without a record, the first ACK makes one and the second confirms it. */
	send_flags(program, client, TH_ACK, backend);
	send_flags(program, client, TH_ACK, backend);
	return placement;
}

void flows_open(struct program *program)
{
	double start = clock_nanoseconds(CLOCK_MONOTONIC);
	struct spread spread = { .total = program->workload->flows };

	for (uint32_t flow = 0; flow < spread.total; flow++) {
		while (flow * 1e9 / OPENINGS_PER_SECOND >
		       clock_nanoseconds(CLOCK_MONOTONIC) - start)
			usleep(10000);
		program->placements[flow] = open_flow(program, flow_client(flow));
		spread.flows[program->placements[flow].backend]++;
	}
	require_spread(program, &spread,
		       program->workload->services * program->workload->pool_size);
}

void flows_require_fed(const struct program *program, const struct packet *last,
		       const struct outcome *outcome, int backend)
{
	require_outcome(program, last, outcome, backend);
	if (program->feed->untouched && !program->workload->no_service)
		errx(EXIT_FAILURE, "%s: %u timed packets were not forwarded", program->name,
		     program->feed->untouched);
}

double flows_time(struct program *program, uint32_t packets)
{
	const struct workload *workload = program->workload;
	const struct feed *feed = program->feed;
	struct outcome outcome;
	double nanoseconds = program_feed(program, packets, &outcome);
	uint32_t flow = feed_flow(feed->sequence - 1, feed->flow_mask);
	struct placement placement =
		workload->flood ? (struct placement){ 0 } : program->placements[flow];
	struct packet last = program_timed_packet(program, flow_client(flow), placement);

	flows_require_fed(program, &last, &outcome,
			  workload->flood ? ANY_BACKEND : placement.backend);
	return nanoseconds;
}

void flows_require_kept(const struct program *program)
{
	for (uint32_t flow = 0; flow < program->workload->flows; flow++)
		send_flags(program, flow_client(flow), TH_ACK, program->placements[flow].backend);
}

static void require_affinity(const struct program *program)
{
	for (uint32_t flow = 0; flow < program->workload->flows; flow++) {
		struct client client = flow_client(flow);

		client.port = ~client.port;
		send_flags(program, client, TH_SYN, program->placements[flow].backend);
	}
}

void flows_require_growth(const struct program *program)
{
	struct spread spread = { .total = NEW_FLOWS };

	flows_require_kept(program);
	if (program->workload->client_affinity)
		require_affinity(program);
	for (uint32_t i = 0; i < NEW_FLOWS; i++)
		spread.flows[open_flow(program, flow_client(program->workload->flows + i))
				     .backend]++;
	require_spread(program, &spread, program->workload->pool_size + POOL_GROWTH);
}
