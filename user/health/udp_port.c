// SPDX-License-Identifier: MIT
/*
 * The `udp-port` probe: an empty datagram, which fails only by ICMP port unreachable.
 *
 * After a short burst, a Linux host sends us one such error a second, for all its ports together.
 * So a silence just after a refusal proves nothing, and a host's closed ports are probed in turn,
 * slowly enough to leave it an error for the next one that closes.
 *
 * One refusal may be forged, so it takes two. And one at the backend's own address may not be what
 * its clients get: the server may listen on the service address alone, or a firewall may refuse us.
 */
#include <errno.h>
#include <string.h>
#include <sys/param.h>
#include <xxhash.h>

#include "base/clock.h"
#include "health/internal.h"

enum { ICMP_LIMIT_US = 1000000, CLOSED_SPACING_US = 1500000, BURST_US = 100000 };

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
	struct refusals *host = refusals_of(probe);
	const uint64_t now = clock_microseconds();

	host->last_heard = now;
	probe->confirmed = probe->refused_since;
	if (probe->confirmed) {
		wait_for_turn(probe);
	} else {
		if (now - host->last_first < ICMP_LIMIT_US)
			host->last_pair = now;
		probe->refused_since = host->last_first = now;
		probe->next_turn = MIN(probe->next_turn, now + ICMP_LIMIT_US);
	}
	probe_finish(probe, OUTCOME_REFUSED, "the port is closed");
}

static void pass(struct probe *probe)
{
	probe->refused_since = 0;
	probe->confirmed = false;
	probe_finish(probe, OUTCOME_PASSED, "the port is not closed");
}

/* Whether a nat backend's clients were served between two refusals, or may yet be. */
static bool may_serve_clients(struct watch *watch, struct client_traffic before)
{
	const struct client_traffic *now = &watch->traffic;
	const bool refused = now->errors > before.errors;
	const bool answered = !refused && now->replies > before.replies;

	if (watch->verdict.health != HEALTH_unchecked)
		return answered;
	/* It has never passed, so once down it might never come back. */
	watch->refuses_only_us |= answered;
	return watch->refuses_only_us || (!refused && now->packets);
}

/* Why a refusal says nothing of the port that clients reach, or NULL. */
static const char *excuse(struct watch *watch, struct client_traffic before)
{
	const struct probe *probe = watch->probe;
	const struct check *check = &watch->service->check;
	const struct port_range ports = watch->service->ports;
	const bool is_side_port =
		check->port && (check->port < ports.first || check->port > ports.last);

	if (!probe->asked_own_address || is_side_port)
		return NULL;
	if (!probe->heard && (watch->mode != MODE_NAT || !check->real_path))
		return "it has never answered there, and the real path is not probed";
	if (watch->mode == MODE_NAT && may_serve_clients(watch, before))
		return "it does not refuse its clients";
	return NULL;
}

static void udp_port_hear(struct watch *watch, enum outcome outcome, const char *reason)
{
	const struct health_owner *owner = &watch->probe->health->owner;
	const struct client_traffic before = watch->traffic;
	struct error text;

	if (outcome != OUTCOME_REFUSED) {
		watch_count(watch, outcome, reason);
		return;
	}
	watch->traffic = owner->traffic(owner->context, watch->id);
	if (!watch->probe->confirmed && watch->verdict.health != HEALTH_down)
		return;

	const char *why = watch->verdict.health == HEALTH_down ? NULL : excuse(watch, before);

	if (why) {
		fail(&text, "%s at its own address, but %s", reason, why);
		watch_count(watch, OUTCOME_UNABLE, text.text);
		return;
	}
	/* The host's ICMP limit may withhold further ones. */
	watch->verdict.streak = watch->service->check.fall;
	watch_count(watch, OUTCOME_FAILED, reason);
}

static void on_error(struct question *question, bool refused)
{
	(void)refused;
	hear_refusal(CONTAINER_OF(question, struct probe, question));
}

static void on_readable(int fd, short what, void *context)
{
	struct probe *probe = context;
	char byte;

	(void)what;
	if (recv(fd, &byte, sizeof(byte), 0) >= 0) {
		probe->heard = true;
		pass(probe);
	} else if (errno == ECONNREFUSED) {
		hear_refusal(probe);
	} else {
		probe_finish(probe, OUTCOME_UNABLE, "%s", strerror(errno));
	}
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
	probe->question = (struct question){ .peer = *peer,
					     .sender = source,
					     .port = probe->port,
					     .short_token = true,
					     .answered = on_error };
	wire_enrol(health, &probe->question);

	const struct packet packet =
		packet_of_datagram(&source, peer, port, probe->port, probe->question.token);

	return owner->path_send(owner->context, watch->id, packet.bytes, packet.size, error);
}

static void udp_port_start(struct probe *probe)
{
	struct error unused;

	probe->sent_at = clock_microseconds();
	probe->may_be_limited = probe->sent_at - refusals_of(probe)->last_heard < ICMP_LIMIT_US;
	probe->asked_own_address = !probe->by_path || send_by_path(probe, &unused);
	if (probe->asked_own_address && socket_ask(probe, on_readable))
		probe_finish(probe, OUTCOME_UNABLE, "%s", strerror(errno));
}

static void udp_port_stop(struct probe *probe)
{
	wire_forget(probe->health, &probe->question);
	socket_probes.stop(probe);
}

static void udp_port_time_out(struct probe *probe)
{
	const struct refusals *host = refusals_of(probe);

	if (!probe->socket && wire_losses(probe->health) != probe->question.losses) {
		probe_fail_by_errno(probe, ENOBUFS);
	} else if (!probe->may_be_limited && host->last_heard - probe->sent_at > BURST_US) {
		pass(probe);
	} else if (probe->refused_since && !probe->confirmed &&
		   host->last_pair >= probe->refused_since) {
		/* Ports that close together use up the errors, and so confirm each other. */
		probe->confirmed = true;
		wait_for_turn(probe);
		probe_finish(probe, OUTCOME_REFUSED, "the port is closed");
	} else {
		if (probe->confirmed || watch_of(probe)->verdict.health == HEALTH_down)
			wait_for_turn(probe);
		probe_abandon(probe);
	}
}

const struct probe_kind udp_port_probes = { udp_port_start, udp_port_stop, udp_port_time_out,
					    udp_port_hear };
