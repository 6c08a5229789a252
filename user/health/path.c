// SPDX-License-Identifier: MIT
/*
 * The probe of the real path: a packet from this host to the service address, sent through one
 * backend. For a TCP service it is a SYN, whose handshake is then reset; for UDP, an echo request.
 */
#include <errno.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "config/check.h"
#include "config/settings.h"
#include "health/internal.h"

static uint16_t port_to_ask(const struct service *service)
{
	const uint16_t port = service->check.port;

	return port >= service->ports.first && port <= service->ports.last ? port
									   : service->ports.first;
}

/* On a port that may rightly be closed, a reset proves the path as well. */
static bool must_accept(const struct service *service)
{
	return service->check.type != CHECK_ICMP && (service->ports.first == service->ports.last ||
						     service->check.port == port_to_ask(service));
}

static int send_packet(struct watch *watch, struct packet packet, struct error *error)
{
	const struct health_owner *owner = &watch->probe->health->owner;

	return owner->path_send(owner->context, watch->id, packet.bytes, packet.size, error);
}

static int send_segment(struct watch *watch, uint8_t flags, struct error *error)
{
	const struct ip_address *peer = &watch->question.peer;
	const int port = wire_hold_port(watch->probe->health, peer, PROTOCOL_TCP, error);
	const struct segment segment = { port, port_to_ask(watch->service),
					 watch->question.token + (flags == TH_RST), flags };

	return port < 0 ? -1
			: send_packet(watch, packet_of_segment(&watch->source, peer, segment),
				      error);
}

static void count_refusal(struct watch *watch)
{
	struct error reason;

	fail(&reason, "tcp port %u: %s", watch->probe->port, strerror(ECONNREFUSED));
	watch_count(watch, OUTCOME_FAILED, reason.text);
}

/* The probe of the backend's own address decides alone. */
static void count_untried(struct watch *watch, struct error *cause)
{
	fail_within(cause, "the real path is not probed");
	if (watch->refused)
		count_refusal(watch);
	else
		watch_count(watch, OUTCOME_PASSED, cause->text);
}

static void on_answer(struct question *question, bool refused)
{
	struct watch *watch = CONTAINER_OF(question, struct watch, question);
	const uint16_t port = port_to_ask(watch->service);
	struct error reason;

	if (watch->service->protocol == PROTOCOL_TCP && !refused)
		send_segment(watch, TH_RST, &reason);
	if (!evtimer_pending(watch->patience, NULL))
		return;
	event_del(watch->patience);
	if (refused && watch->refused) {
		count_refusal(watch);
	} else if (refused && must_accept(watch->service)) {
		fail(&reason,
		     "it refuses connections to the service address %s; have the server listen "
		     "there too",
		     endpoint_text(&question->peer, (struct port_range){ port, port }).text);
		watch_count(watch, OUTCOME_FAILED, reason.text);
	} else {
		watch_count(watch, OUTCOME_PASSED,
			    watch->refused ? "it answers at the service address alone"
					   : "it answers at its own address and at the service's");
	}
}

static int ask(struct watch *watch, struct error *error)
{
	const struct health_owner *owner = &watch->probe->health->owner;
	const struct question *question = &watch->question;

	if (owner->path_source(owner->context, watch->id, &watch->source, error))
		return -1;
	if (watch->service->protocol == PROTOCOL_TCP)
		return send_segment(watch, TH_SYN, error);
	return send_packet(watch, packet_of_echo(&watch->source, &question->peer, question->token),
			   error);
}

/* It goes twice in the timeout: two backends that are one host take one SYN at a time. */
static void attempt(struct watch *watch, bool last)
{
	const struct timeval patience =
		timeval_of(watch->service->check.timeout * UINT64_C(1000) / 2);
	struct error error;

	watch->last_attempt = last;
	if (ask(watch, &error))
		count_untried(watch, &error);
	else
		event_add(watch->patience, &patience);
}

static void on_silence(int fd, short what, void *context)
{
	struct watch *watch = context;
	const enum mode mode = watch->mode;
	struct error reason;

	(void)fd, (void)what;
	if (!watch->last_attempt) {
		attempt(watch, true);
		return;
	}
	if (wire_losses(watch->probe->health) != watch->question.losses) {
		fail(&reason, "this host is losing probes");
		count_untried(watch, &reason);
		return;
	}
	fail(&reason,
	     "it does not answer at the service address %s by %s: it lacks that address%s, or its "
	     "rp_filter drops the packet",
	     address_text(&watch->question.peer).text, mode_name(mode),
	     mode_is_tunnel(mode) ? " or the decapsulator" : "");
	watch_count(watch, OUTCOME_FAILED, reason.text);
}

/*
 * A watch keeps its token. Should a reset be lost, the backend then takes the next SYN for a
 * repeat of the last and answers it, where it would ignore one with another sequence number.
 */
static void path_start(struct watch *watch)
{
	struct health *health = watch->probe->health;

	if (!watch->patience) {
		watch->patience = evtimer_new(health->base, on_silence, watch);
		watch->question =
			(struct question){ .peer = watch->service->address, .answered = on_answer };
	}
	if (evtimer_pending(watch->patience, NULL))
		return;
	wire_enrol(health, &watch->question);
	attempt(watch, false);
}

void path_stop(struct watch *watch)
{
	if (!watch->patience)
		return;
	wire_forget(watch->probe->health, &watch->question);
	event_free(watch->patience);
	watch->patience = NULL;
}

/* A UDP server often listens on the service address alone, so `udp-port` asks nowhere else. */
bool path_is_sole_probe(const struct service *service, enum mode mode)
{
	return check_type_of(service) == CHECK_UDP_PORT && mode != MODE_NAT &&
	       service->check.real_path &&
	       (!service->check.port || service->check.port == port_to_ask(service));
}

/* Whether the real path asks what the probe does: that the service's own port accepts. */
static bool path_can_stand_in(const struct watch *watch)
{
	return watch->probe->type == CHECK_TCP && watch->service->protocol == PROTOCOL_TCP &&
	       !watch->service->check.port;
}

/*
 * The real path is tried only where the host has answered, so that its failure has one meaning.
 * A refusal may come from a server that listens on the service address alone.
 */
void path_hear_probe(struct watch *watch, enum outcome outcome, const char *reason)
{
	watch->refused = outcome == OUTCOME_REFUSED && path_can_stand_in(watch);
	if ((outcome == OUTCOME_PASSED || watch->refused) && watch->mode != MODE_NAT &&
	    watch->service->check.real_path) {
		path_start(watch);
	} else {
		path_stop(watch);
		watch_count(watch, outcome, reason);
	}
}
