// SPDX-License-Identifier: MIT
/*
 * The `udp-port` probe: an empty datagram, which fails only by ICMP port unreachable.
 *
 * After a short burst, a Linux host sends us one such error a second, for all its ports together.
 * So a silence just after a refusal proves nothing, and a host's closed ports are probed in turn,
 * slowly enough to leave it an error for the next one that closes.
 */
#include <errno.h>
#include <string.h>
#include <sys/param.h>
#include <xxhash.h>

#include "base/clock.h"
#include "health/internal.h"

enum { ICMP_LIMIT_US = 1000000, CLOSED_SPACING_US = 1500000 };

/* Hosts that share an entry only wait for each other. */
static struct refusals *refusals_of(const struct probe *probe)
{
	struct health *health = probe->health;

	return &health->refusals[XXH3_64bits(&probe->key.address, sizeof(probe->key.address)) %
				 ARRAY_SIZE(health->refusals)];
}

static struct watch *watch_of(const struct probe *probe)
{
	return LIST_FIRST(&probe->watches);
}

static void wait_for_turn(struct probe *probe)
{
	struct refusals *host = refusals_of(probe);

	host->last_turn = MAX(host->last_turn, host->last_heard) + CLOSED_SPACING_US;
	host->last_turn = MAX(host->last_turn, clock_microseconds());
	probe->next_turn = MAX(probe->next_turn, host->last_turn);
}

static void hear_refusal(struct probe *probe)
{
	refusals_of(probe)->last_heard = clock_microseconds();
	wait_for_turn(probe);
	/* A server that was never seen at its own address may listen on the service's alone. */
	if (probe->by_path && probe->socket && watch_of(probe)->verdict.health == HEALTH_unchecked)
		probe_finish(probe, OUTCOME_UNABLE,
			     "closed at its own address, and this host cannot send to the "
			     "service's");
	else
		probe_finish(probe, OUTCOME_FAILED, "the port is closed");
}

static void on_error(struct question *question, bool refused)
{
	(void)refused;
	hear_refusal(CONTAINER_OF(question, struct probe, question));
}

static void on_readable(int fd, short what, void *probe)
{
	char byte;

	(void)what;
	if (recv(fd, &byte, sizeof(byte), 0) >= 0)
		probe_finish(probe, OUTCOME_PASSED, "the port is not closed");
	else if (errno == ECONNREFUSED)
		hear_refusal(probe);
	else
		probe_finish(probe, OUTCOME_UNABLE, "%s", strerror(errno));
}

static int send_by_path(struct probe *probe, struct error *error)
{
	struct health *health = probe->health;
	const struct health_owner *owner = &health->owner;
	const struct watch *watch = watch_of(probe);
	const struct ip_address *peer = &watch->service->address;
	const int port = wire_hold_port(health, peer, PROTOCOL_UDP, error);
	struct ip_address source;

	if (port < 0 || owner->path_source(owner->context, watch->id, &source, error))
		return -1;
	probe->question =
		(struct question){ .peer = *peer, .short_token = true, .answered = on_error };
	wire_enrol(health, &probe->question);

	const struct packet packet =
		packet_of_datagram(&source, peer, port, probe->port, probe->question.token);

	return owner->path_send(owner->context, watch->id, packet.bytes, packet.size, error);
}

static void udp_port_start(struct probe *probe)
{
	struct error unused;

	probe->may_be_limited =
		clock_microseconds() - refusals_of(probe)->last_heard < ICMP_LIMIT_US;
	if (probe->by_path && !send_by_path(probe, &unused))
		return;
	if (socket_ask(probe, on_readable))
		probe_finish(probe, OUTCOME_UNABLE, "%s", strerror(errno));
}

static void udp_port_stop(struct probe *probe)
{
	wire_forget(probe->health, &probe->question);
	socket_probes.stop(probe);
}

static void udp_port_time_out(struct probe *probe)
{
	const enum backend_health health = watch_of(probe)->verdict.health;

	if (!probe->socket && wire_losses(probe->health) != probe->question.losses) {
		probe_fail_by_errno(probe, ENOBUFS);
	} else if (probe->may_be_limited) {
		if (health == HEALTH_down)
			wait_for_turn(probe);
		probe_abandon(probe);
	} else {
		probe_finish(probe, OUTCOME_PASSED, "the port is not closed");
	}
}

const struct probe_kind udp_port_probes = { udp_port_start, udp_port_stop, udp_port_time_out };
