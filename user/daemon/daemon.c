// SPDX-License-Identifier: MIT
/* The daemon never changes its working directory, so relative paths keep their meaning. */
#include "daemon/daemon.h"

#include <cap-ng.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <systemd/sd-daemon.h>
#include <time.h>

#include "base/log.h"
#include "base/memory.h"
#include "control/control.h"
#include "control/exporter.h"
#include "daemon/fleet.h"
#include "daemon/replies.h"
#include "gateway/attract.h"
#include "gateway/cut.h"
#include "reports/events.h"
#include "reports/exposition.h"
#include "reports/flow_pages.h"
#include "reports/look.h"
#include "reports/problems.h"
#include "reports/sampler.h"
#include "reports/status.h"

static const struct timeval tick_interval = { .tv_usec = NET_TICK_MS * 1000L };
static const struct timeval tidy_interval = { .tv_sec = 1 };

struct daemon {
	struct gateway gateway;
	struct event_base *base;
	struct event **events;
	size_t event_count;
	struct control *control;
	struct events *history;
	bool starting;	     /* commands wait for the first verdicts */
	struct fleet *fleet; /* NULL without `fleet.etcd` */
	struct sampler *sampler;
	struct replies *replies;
	struct event *asking;
	clock_t next_interlude;
};

/* CAP_CHOWN hands the socket to another group on reload. */
static int drop_capabilities(struct error *error)
{
	const bool may_bound =
		!capng_get_caps_process() && capng_have_capability(CAPNG_EFFECTIVE, CAP_SETPCAP);
	static const unsigned int needed[] = { CAP_BPF, CAP_NET_ADMIN, CAP_PERFMON, CAP_CHOWN };
	bool held[ARRAY_SIZE(needed)];

	for (size_t i = 0; i < ARRAY_SIZE(needed); i++)
		held[i] = capng_have_capability(CAPNG_PERMITTED, needed[i]);
	capng_clear(CAPNG_SELECT_ALL);
	for (size_t i = 0; i < ARRAY_SIZE(needed); i++)
		if (held[i])
			capng_update(CAPNG_ADD, CAPNG_EFFECTIVE | CAPNG_PERMITTED, needed[i]);
	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
	    capng_apply(may_bound ? CAPNG_SELECT_BOTH : CAPNG_SELECT_CAPS))
		return fail(error, "cannot give up capabilities: %m");
	return 0;
}

static char *answer_while_busy(void *gateway, const struct request *request)
{
	return request->kind == REQUEST_STATUS ? status_while_busy(gateway, request->service)
					       : NULL;
}

/*
 * A publish is all or nothing, so the loop stands still during a long one. `status` and scrapes
 * need not. However often they come, the publish gets at least as much time as they take.
 */
static void on_interlude(void *context)
{
	struct daemon *daemon = context;
	const clock_t began = clock();

	if (began < daemon->next_interlude)
		return;
	control_attend(daemon->control, answer_while_busy, &daemon->gateway);
	exporter_attend(daemon->gateway.exporter);
	daemon->next_interlude = began + 2 * (clock() - began);
}

static int start_serving(struct daemon *daemon, const char *socket_path, struct error *error)
{
	struct gateway *gateway = &daemon->gateway;

	daemon->sampler = sampler_open(daemon->base, gateway);
	if (problems_log_at_start(gateway, error) || drop_capabilities(error))
		return -1;
	daemon->starting = checks_are_settling(gateway->checks);
	if (daemon->starting)
		control_hold(daemon->control, &replies_patience);
	log_line("ready, taking commands on %s", socket_path);
	sd_notify(false, "READY=1");
	return 0;
}

static void release_if_settled(struct daemon *daemon)
{
	if (gateway_is_settling(&daemon->gateway))
		return;
	if (daemon->starting)
		control_hold(daemon->control, &(struct timeval){ 0 });
	daemon->starting = false;
	replies_release(daemon->replies);
}

static void receive_news(struct daemon *daemon)
{
	gateway_hear_network(&daemon->gateway, net_receive(daemon->gateway.net));
}

static void conclude_change(void *context, struct client *client, struct change *change,
			    const struct error *refusal)
{
	struct daemon *daemon = context;
	struct error error;

	if (!change) {
		if (client)
			control_refuse(client, refusal);
		else
			log_line("reload refused, and nothing changed: %s", refusal->text);
		return;
	}
	if (control_set_group(daemon->control, daemon->gateway.group, &error))
		log_line("%s", error.text);
	replies_send(daemon->replies, client, change);
}

/* Joins or leaves, as the config says. Not from within a change, which the fleet may be making. */
static void follow_fleet(struct daemon *daemon)
{
	if (daemon->fleet && !fleet_is_current(daemon->fleet)) {
		fleet_close(daemon->fleet);
		daemon->fleet = NULL;
	}
	if (!daemon->fleet && daemon->gateway.config->fleet.etcd.count)
		daemon->fleet = fleet_open(daemon->base, &daemon->gateway, conclude_change, daemon);
}

/* A changing command, or `ringlb fleet`. */
static void submit(struct daemon *daemon, struct client *client, const struct request *request,
		   const char *author)
{
	struct change *change = NULL;
	struct error error;

	follow_fleet(daemon);
	if (daemon->fleet) {
		fleet_submit(daemon->fleet, client, request, author);
		return;
	}
	if (request->kind == REQUEST_FLEET)
		fail(&error, "this balancer is in no fleet; give `fleet.etcd` in its file");
	else
		change = change_make(&daemon->gateway, request, author, &error);
	conclude_change(daemon, client, change, &error);
}

/* For the requests whose reply is JSON, and made at once. NULL on failure. */
static json_t *reply_to(struct daemon *daemon, const struct request *request, const char *author,
			struct error *error)
{
	struct gateway *gateway = &daemon->gateway;

	switch (request->kind) {
	case REQUEST_PROGRESS:
		return status_progress(gateway, request->backends, error);
	case REQUEST_DOCTOR:
		return status_doctor(gateway, error);
	case REQUEST_CONFIG:
		return status_config(gateway, error);
	case REQUEST_READY:
		return attract_verdict(gateway, request->service, error);
	case REQUEST_LOOKUP:
		return look_at_flow(gateway, request, error);
	case REQUEST_RING:
		return look_at_ring(gateway, request, error);
	case REQUEST_PINS:
		return look_at_pins(gateway, request, error);
	case REQUEST_EVENTS:
		return events_reply(daemon->history, request);
	case REQUEST_WITHDRAW:
	case REQUEST_ANNOUNCE:
		return attract_command(gateway, request, author, error);
	default:
		fail(error, "the daemon has no reply to this command");
		return NULL;
	}
}

static void on_request(void *context, struct client *client, const struct request *request)
{
	struct daemon *daemon = context;
	struct error error;
	char author[32];

	/* A script that has just changed the network expects its command to see that. */
	receive_news(daemon);
	snprintf(author, sizeof(author), "uid %u", control_client_user(client));
	if (request_changes_config(request) || request->kind == REQUEST_FLEET)
		submit(daemon, client, request, author);
	else if (request->kind == REQUEST_CLIENTS)
		sampler_serve(daemon->sampler, client, request);
	else if (request->kind == REQUEST_STATUS)
		status_serve(&daemon->gateway, client, request->service);
	else if (request->kind == REQUEST_FLOWS)
		flow_pages_serve(&daemon->gateway, client, request);
	else
		control_conclude(client, reply_to(daemon, request, author, &error), &error);
}

static void on_hangup(int number, short what, void *context)
{
	const struct request request = { .kind = REQUEST_RELOAD, .deadline = NO_DEADLINE };

	(void)number, (void)what;
	receive_news(context);
	submit(context, NULL, &request, "SIGHUP");
}

static void on_stop(int number, short what, void *context)
{
	const struct daemon *daemon = context;

	(void)number, (void)what;
	log_line("stopping; forwarding goes on until `ringlb detach`");
	event_base_loopbreak(daemon->base);
}

static void on_network(int fd, short what, void *daemon)
{
	(void)fd, (void)what;
	receive_news(daemon);
	release_if_settled(daemon);
}

static void on_verdicts(void *context)
{
	struct daemon *daemon = context;

	gateway_follow_verdicts(&daemon->gateway);
	release_if_settled(daemon);
}

static void on_answers(void *context)
{
	struct daemon *daemon = context;

	gateway_follow_answers(&daemon->gateway);
	release_if_settled(daemon);
}

static void on_tick(int fd, short what, void *context)
{
	struct daemon *daemon = context;

	(void)fd, (void)what;
	gateway_hear_network(&daemon->gateway, net_tick(daemon->gateway.net));
	cut_overdue(&daemon->gateway);
	follow_fleet(daemon);
	release_if_settled(daemon);
}

static void on_asking(int fd, short what, void *context)
{
	struct daemon *daemon = context;
	uint32_t pause_ms = NET_TICK_MS;
	struct error error;

	(void)fd, (void)what;
	gateway_note_chore(&daemon->gateway, CHORE_QUESTIONS,
			   datapath_ask_ends(daemon->gateway.datapath, &pause_ms, &error), &error);
	event_add(daemon->asking, &(struct timeval){ .tv_usec = pause_ms * 1000L });
}

static void on_tidy(int fd, short what, void *gateway)
{
	(void)fd, (void)what;
	gateway_tidy(gateway);
}

static void watch(struct daemon *daemon, struct event *event, const struct timeval *interval)
{
	*ARRAY_APPEND(daemon->events, daemon->event_count) = event;
	event_add(event, interval);
}

static int serve(struct daemon *daemon, const struct gateway_options *options,
		 const char *socket_path, struct error *error)
{
	struct event_base *base = daemon->base;
	struct gateway *gateway = &daemon->gateway;
	int result;

	/* First, so that a signal during the start is held over instead of ending it halfway. */
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	watch(daemon, evsignal_new(base, SIGHUP, on_hangup, daemon), NULL);
	watch(daemon, evsignal_new(base, SIGINT, on_stop, daemon), NULL);
	watch(daemon, evsignal_new(base, SIGTERM, on_stop, daemon), NULL);
	gateway->checks = checks_new(base, on_verdicts, daemon);
	gateway->interlude = on_interlude;
	gateway->context = daemon;
	/* The socket comes first, so that a command during the start waits for its answer. */
	daemon->control = control_open(base, socket_path, on_request, daemon, error);
	if (!daemon->control || gateway_read_file(gateway, &options->source, error) ||
	    control_set_group(daemon->control, gateway->group, error) ||
	    gateway_open(gateway, options, error))
		return -1;
	watch(daemon,
	      event_new(base, net_fd(gateway->net), EV_READ | EV_PERSIST, on_network, daemon),
	      NULL);
	watch(daemon, event_new(base, -1, EV_PERSIST, on_tick, daemon), &tick_interval);
	watch(daemon, event_new(base, -1, EV_PERSIST, on_tidy, gateway), &tidy_interval);
	daemon->asking = evtimer_new(base, on_asking, daemon);
	watch(daemon, daemon->asking, &tick_interval);
	cut_overdue(gateway);
	if (start_serving(daemon, socket_path, error))
		return -1;
	follow_fleet(daemon);
	result = event_base_dispatch(base) ? fail(error, "the event loop failed: %m") : 0;
	fleet_close(daemon->fleet);
	return result;
}

/* A publish can take long, and a time limit set after it must not count from before it. */
static struct event_base *new_event_base(void)
{
	struct event_config *config = event_config_new();
	struct event_base *base;

	event_config_set_flag(config, EVENT_BASE_FLAG_NO_CACHE_TIME);
	base = event_base_new_with_config(config);
	event_config_free(config);
	return base;
}

int daemon_run(const struct gateway_options *options, const char *socket_path, struct error *error)
{
	struct daemon daemon = { 0 };
	int result;

	memory_return_large_blocks();
	daemon.base = new_event_base();
	if (!daemon.base)
		return fail(error, "cannot make an event loop: %m");
	daemon.gateway.pools = pools_new(daemon.base, on_answers, &daemon);
	daemon.replies = replies_open(daemon.base, &daemon.gateway);
	daemon.history = events_open();
	daemon.gateway.exporter = exporter_open(daemon.base, exposition_write, &daemon.gateway);
	result = serve(&daemon, options, socket_path, error);
	replies_close(daemon.replies);
	sampler_close(daemon.sampler);
	exporter_close(daemon.gateway.exporter);
	control_close(daemon.control);
	gateway_close(&daemon.gateway);
	pools_free(daemon.gateway.pools);
	for (size_t i = 0; i < daemon.event_count; i++)
		event_free(daemon.events[i]);
	events_close(daemon.history);
	free(daemon.events);
	event_base_free(daemon.base);
	return result;
}
