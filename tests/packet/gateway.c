// SPDX-License-Identifier: MIT
#include <bpf/bpf.h>
#include <linux/pkt_cls.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>

#include "config/file.h"
#include "counters.h"

static struct net *net;
static struct datapath *datapath;
static struct config *config;
static struct error error;
static uint32_t skipped_seconds;

static struct report report;
static bool counters_are_fresh;

#define must(call) check((call) >= 0, "%s", error.text)

/* The rate limits are per CPU. */
static void stay_on_this_cpu(void)
{
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET(sched_getcpu(), &cpus);
	check(!sched_setaffinity(0, sizeof(cpus), &cpus), "cannot keep to one CPU: %m");
}

static void open_datapath(const struct config *first)
{
	check(net = net_open(&error), "%s", error.text);
	datapath = datapath_open(PIN_DIRECTORY, first, net, false, &error);
	check(datapath, "%s", error.text);
	datapath_advance_clock(datapath, skipped_seconds);
}

static void close_datapath(void)
{
	datapath_close(datapath);
	net_close(net);
	datapath = NULL;
}

static void publish(struct config *next)
{
	if (!config) {
		stay_on_this_cpu();
		network_create();
	}
	if (!datapath)
		open_datapath(next);
	counters_are_fresh = false;
	net_receive(net);
	must(datapath_check(datapath, next, &error));
	must(datapath_publish(datapath, next, &error));
}

static struct config *parse(const char *config_text)
{
	struct config *parsed = config_parse(config_text, strlen(config_text), "config", &error);

	check(parsed, "%s", error.text);
	return parsed;
}

void gateway_publish(const char *config_text)
{
	struct config *next = parse(config_text);

	publish(next);
	config_free(config);
	config = next;
}

void gateway_restart(const char *config_text)
{
	close_datapath();
	gateway_publish(config_text);
}

void gateway_restart_slowly(const char *config_text, void (*interlude)(void *context),
			    void *context)
{
	struct config *next = parse(config_text);

	close_datapath();
	open_datapath(next);
	datapath_set_interlude(datapath, interlude, context);
	gateway_publish(config_text);
	datapath_set_interlude(datapath, NULL, NULL);
	config_free(next);
}

void gateway_rewire(const char *command)
{
	network_command("%s", command);
	publish(config);
}

void gateway_cut(uint16_t id)
{
	must(datapath_cut(datapath, &id, 1, &error));
}

void gateway_sample(const struct sampling_round *round)
{
	must(datapath_sample(datapath, round, &error));
}

void gateway_neglect(uint32_t seconds)
{
	counters_are_fresh = false;
	skipped_seconds += seconds;
	datapath_advance_clock(datapath, seconds);
}

void gateway_wait(uint32_t seconds)
{
	must(datapath_tidy(datapath, &error));
	gateway_neglect(seconds);
	must(datapath_tidy(datapath, &error));
}

struct lookup gateway_lookup(const struct packet *packet)
{
	const struct flow flow = {
		packet->from.address,	packet->to.address, htons(packet->from.port),
		htons(packet->to.port), packet->protocol,   !address_is_ipv4(&packet->to.address)
	};
	const struct service *service = config->services;
	struct lookup lookup;

	while (service->protocol != packet->protocol)
		service++;
	must(datapath_lookup(datapath, service, &flow, &lookup, &error));
	return lookup;
}

const struct report *gateway_report(void)
{
	report_free(&report);
	must(datapath_report(datapath, &report, &error));
	return &report;
}

static int run(int program, void *context, size_t context_size, struct bytes *frame)
{
	LIBBPF_OPTS(bpf_test_run_opts, options, .data_in = frame->data, .data_size_in = frame->size,
		    .data_out = frame->data, .data_size_out = sizeof(frame->data),
		    .ctx_in = context, .ctx_size_in = context_size);

	counters_are_fresh = false;
	check(!bpf_prog_test_run_opts(program, &options), "test run of %zu bytes: %m", frame->size);
	frame->size = options.data_size_out;
	return options.retval;
}

int gateway_run(enum segment segment, struct bytes *frame)
{
	struct xdp_md context = { .data_end = frame->size,
				  .ingress_ifindex = segment_ifindex(segment) };

	return run(datapath_xdp_program(datapath), &context, sizeof(context), frame);
}

static int run_tc(enum segment segment, struct bytes *frame)
{
	struct __sk_buff context = { .ifindex = segment_ifindex(segment),
				     .ingress_ifindex = segment_ifindex(segment) };

	return run(datapath_tc_program(datapath), &context, sizeof(context), frame);
}

const char *outcome_text(const struct outcome *outcome)
{
#define NAME(name) #name,
	static const char *const reasons[] = { "", DROP_REASONS(NAME) };
#undef NAME
	static const char *const fates[] = { "passed", "forwarded to ", "returned from ",
					     "dropped: ", "answered: " };
	static char text[128];

	snprintf(text, sizeof(text), "%s%s%s%s", fates[outcome->fate], outcome->backend,
		 reasons[outcome->reason], outcome->handed_over ? " through tc" : "");
	return text;
}

static bool verdict_fits(const struct outcome *outcome, int tc_verdict)
{
	if (outcome->fate == PASSED)
		return outcome->verdict == XDP_PASS && !outcome->handed_over;
	if (outcome->handed_over)
		return (tc_verdict == TC_ACT_SHOT) == (outcome->fate == DROPPED) &&
		       tc_verdict != TC_ACT_OK && tc_verdict != TC_ACT_UNSPEC;
	if (outcome->fate == DROPPED)
		return outcome->verdict == XDP_DROP;
	return outcome->verdict == XDP_TX ||
	       (outcome->verdict == XDP_REDIRECT && outcome->fate != ANSWERED);
}

const struct outcome *gateway_receive(enum segment segment, const struct bytes *frame)
{
	static struct outcome outcome;
	static struct counters counters;
	int tc_verdict = TC_ACT_UNSPEC;
	uint64_t count;

	if (!counters_are_fresh)
		counters_advance(&counters, &outcome);
	outcome = (struct outcome){ .frame = *frame };
	outcome.verdict = gateway_run(segment, &outcome.frame);
	outcome.handed_over = outcome.verdict == XDP_PASS &&
			      (outcome.frame.size != frame->size ||
			       memcmp(outcome.frame.data, frame->data, frame->size) != 0);
	if (outcome.handed_over)
		tc_verdict = run_tc(segment, &outcome.frame);

	count = counters_advance(&counters, &outcome);
	counters_are_fresh = true;
	check(count == (outcome.fate != PASSED), "%s, and counted %d times", outcome_text(&outcome),
	      (int)count);
	check(outcome.new_flows <= 1, "counted as %d new flows", (int)outcome.new_flows);
	check(verdict_fits(&outcome, tc_verdict), "counted as %s, but XDP said %d and tc %d",
	      outcome_text(&outcome), outcome.verdict, tc_verdict);
	return &outcome;
}
