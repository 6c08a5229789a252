// SPDX-License-Identifier: MIT
#include <bpf/bpf.h>
#include <errno.h>
#include <linux/pkt_cls.h>
#include <net/ethernet.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#include "config/file.h"
#include "counters.h"
#include "datapath/internal.h"

static struct net *net;
static struct datapath *datapath;
static struct config *config;
static struct error error;
static uint32_t skipped_seconds;
static bool asking;

const char *const way_names[WAY_COUNT] = { "xdp", "batched", "slow", "tc" };
enum way way;
static enum xdp_trial loaded_trial;

static struct report report;
static bool counters_are_fresh;

#define must(call) check((call) >= 0, "%s", error.text)

static cpu_set_t allowed_cpus;

/* The rate limits and the batches are per CPU. */
static void stay_on_cpu(int cpu)
{
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET(cpu, &cpus);
	check(!sched_setaffinity(0, sizeof(cpus), &cpus), "cannot keep to one CPU: %m");
}

void gateway_change_cpu(void)
{
	int cpu = sched_getcpu();

	do
		cpu = (cpu + 1) % CPU_SETSIZE;
	while (!CPU_ISSET(cpu, &allowed_cpus));
	stay_on_cpu(cpu);
}

static void open_datapath(const struct config *first)
{
	check(net = net_open(&error), "%s", error.text);
	datapath = datapath_open(PIN_DIRECTORY, first, net, false, &error);
	check(datapath, "%s", error.text);
	datapath_advance_clock(datapath, skipped_seconds);
	loaded_trial = TRIAL_NONE;
}

void gateway_choose_way(enum way next)
{
	way = next;
}

static void load_for_way(void)
{
	const enum xdp_trial trial = way == WAY_BATCHED ? TRIAL_BATCHED
				     : way == WAY_SLOW	? TRIAL_SLOW_PATH
							: TRIAL_NONE;

	if (trial != loaded_trial)
		must(datapath_set_trial(datapath, trial, &error));
	loaded_trial = trial;
}

static void close_datapath(void)
{
	datapath_close(datapath);
	net_close(net);
	datapath = NULL;
	asking = false;
}

static void publish(struct config *next)
{
	if (!config) {
		sched_getaffinity(0, sizeof(allowed_cpus), &allowed_cpus);
		stay_on_cpu(sched_getcpu());
		network_create();
	}
	if (!datapath)
		open_datapath(next);
	load_for_way();
	counters_are_fresh = false;
	net_receive(net);
	must(datapath_check(datapath, next, &error));
	must(datapath_publish(datapath, next, &error));
}

static struct config *parse(const char *config_text)
{
	struct config *parsed = config_parse(config_text, strlen(config_text), "config", &error);

	check(parsed, "%s", error.text);
	/* No file is read here, so its name stands in for the key. */
	parsed->hash_key = strlen(parsed->hash_key_file);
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

void gateway_restart_slowly(const char *config_text, void (*yield)(void *context), void *context)
{
	struct config *next = parse(config_text);

	close_datapath();
	open_datapath(next);
	datapath_set_yield(datapath, yield, context);
	gateway_publish(config_text);
	datapath_set_yield(datapath, NULL, NULL);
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
	must(datapath_collect_garbage(datapath, &error));
	gateway_neglect(seconds);
	must(datapath_collect_garbage(datapath, &error));
}

void gateway_ask_for(uint32_t seconds)
{
	if (!asking)
		must(datapath_start_asking(datapath, &error));
	asking = true;
	for (uint32_t pause_ms = 0; seconds--; gateway_neglect(1))
		must(datapath_ask_ends(datapath, &pause_ms, &error));
}

uint32_t gateway_cut_steps(void)
{
	uint32_t steps = 0;

	must(datapath_start_asking(datapath, &error));
	asking = true;
	do
		must(datapath_ask_ends(datapath, &(uint32_t){ 0 }, &error));
	while (++steps && !datapath->asking.cuts.number);
	return steps;
}

void gateway_clear_lingering(void)
{
	const int fd = bpf_obj_get(PIN_DIRECTORY "/flows");
	const size_t count = 2 * (size_t)datapath_flow_positions(datapath);
	struct flow_record *records =
		mmap(NULL, count * sizeof(*records), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	check(records != MAP_FAILED, "cannot map the flow table: %m");
	for (size_t i = 0; i < count; i++)
		if (state_lingers(record_state(records[i].word)))
			records[i].word = 0;
	munmap(records, count * sizeof(*records));
	close(fd);
}

struct flow gateway_flow(const struct packet *packet)
{
	return (struct flow){ .client = packet->from.address,
			      .server = packet->to.address,
			      .client_port = htons(packet->from.port),
			      .server_port = htons(packet->to.port),
			      .protocol = packet->protocol,
			      .ipv6 = !address_is_ipv4(&packet->to.address) };
}

struct lookup gateway_lookup(const struct packet *packet)
{
	const struct flow flow = gateway_flow(packet);
	const struct service *service = config->services;
	struct lookup lookup;

	while (service->protocol != packet->protocol)
		service++;
	must(datapath_lookup(datapath, service, &flow, &lookup, &error));
	return lookup;
}

void gateway_walk_flows(void (*visit)(void *context, const struct open_flow *flow), void *context)
{
	must(datapath_walk_flows(datapath, 0, datapath_flow_positions(datapath), visit, context,
				 &error));
}

const struct report *gateway_report(void)
{
	report_free(&report);
	must(datapath_report(datapath, &report, &error));
	return &report;
}

/* Returns the verdict, or a negative errno less one, since tc has a verdict of -1. */
static int try_run(int program, void *context, size_t context_size, struct bytes *frame)
{
	LIBBPF_OPTS(bpf_test_run_opts, options, .data_in = frame->data, .data_size_in = frame->size,
		    .data_out = frame->data, .data_size_out = sizeof(frame->data),
		    .ctx_in = context, .ctx_size_in = context_size);

	counters_are_fresh = false;
	if (bpf_prog_test_run_opts(program, &options))
		return -errno - 1;
	frame->size = options.data_size_out;
	return options.retval;
}

static size_t first_buffer = SIZE_MAX;

bool gateway_split_frames(size_t size)
{
	struct bytes frame = { .size = ETH_ZLEN };
	struct xdp_md context = { .data_end = MIN(size, frame.size) };
	const bool able =
		try_run(datapath_xdp_program(datapath), &context, sizeof(context), &frame) >= 0;

	first_buffer = able ? size : SIZE_MAX;
	return able;
}

uint32_t gateway_punt_mark(void)
{
	return datapath->identity.punt_mark;
}

static int run_xdp(enum segment segment, struct bytes *frame)
{
	struct xdp_md context = { .data_end = MIN(frame->size, first_buffer),
				  .ingress_ifindex = segment_ifindex(segment) };
	const int verdict =
		try_run(datapath_xdp_program(datapath), &context, sizeof(context), frame);

	check(verdict >= 0, "test run of %zu bytes: %m", frame->size);
	return verdict;
}

static void move_ethertype(struct bytes *frame, size_t from, size_t to)
{
	memmove(frame->data + to, frame->data + from, frame->size - from);
	frame->size += to - from;
}

/* The kernel keeps a tag beside the frame for tc, and puts it back on what is passed or answered.
 */
static int try_tc(enum segment segment, struct bytes *frame)
{
	enum { TYPE = 2 * ETH_ALEN };
	struct __sk_buff context = { .ifindex = segment_ifindex(segment),
				     .ingress_ifindex = segment_ifindex(segment) };
	const bool tagged = frame->size >= ETHERNET_SIZE + TAG_SIZE &&
			    get16(frame->data + TYPE) == ETHERTYPE_VLAN;
	const uint32_t tag = tagged ? get32(frame->data + TYPE) : 0;
	const uint64_t answers = tagged ? counters_answers() : 0;

	if (tagged)
		move_ethertype(frame, TYPE + TAG_SIZE, TYPE);

	const int verdict =
		try_run(datapath_tc_program(datapath), &context, sizeof(context), frame);

	if (tagged && (verdict <= TC_ACT_UNSPEC || counters_answers() != answers)) {
		move_ethertype(frame, TYPE, TYPE + TAG_SIZE);
		put32(frame->data + TYPE, tag);
	}
	return verdict;
}

/*
 * A test run of tc takes no frame that ends within its IP header, nor in Linux 6.1 one of more than
 * a page. Such a frame goes through XDP.
 */
static int run_first_hook(enum segment segment, struct bytes *frame, bool *by_tc)
{
	uint8_t own_mac[ETH_ALEN];

	memcpy(own_mac, frame->data, ETH_ALEN);

	const int verdict = way == WAY_TC ? try_tc(segment, frame) : -EINVAL - 1;

	*by_tc = verdict != -EINVAL - 1;
	if (!*by_tc)
		return run_xdp(segment, frame);
	check(verdict >= TC_ACT_UNSPEC, "test run of %zu bytes: %m", frame->size);
	if (verdict == TC_ACT_UNSPEC || verdict == TC_ACT_SHOT)
		return verdict == TC_ACT_SHOT ? XDP_DROP : XDP_PASS;
	return memcmp(frame->data + ETH_ALEN, own_mac, ETH_ALEN) ? XDP_REDIRECT : XDP_TX;
}

int gateway_run(enum segment segment, struct bytes *frame)
{
	bool by_tc;

	return run_first_hook(segment, frame, &by_tc);
}

/* Until the next publish, which puts ringlb back. */
static void let_xdp_pass(enum segment segment)
{
	static const struct bpf_insn pass[] = {
		{ .code = BPF_ALU64 | BPF_MOV | BPF_K, .imm = XDP_PASS },
		{ .code = BPF_JMP | BPF_EXIT },
	};
	LIBBPF_OPTS(bpf_prog_load_opts, options, .expected_attach_type = BPF_XDP,
		    .prog_flags = BPF_F_XDP_HAS_FRAGS);
	const int program =
		bpf_prog_load(BPF_PROG_TYPE_XDP, "pass", "GPL", pass, ARRAY_SIZE(pass), &options);
	char path[64];

	snprintf(path, sizeof(path), PIN_DIRECTORY "/link_%d", segment_ifindex(segment));

	const int link = bpf_obj_get(path);

	check(!bpf_link_update(link, program, NULL), "cannot take XDP out of the way: %m");
	close(link);
	close(program);
}

void gateway_send(enum segment segment, const struct bytes *frame)
{
	if (way == WAY_TC)
		let_xdp_pass(segment);
	wire_send(segment, frame);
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
		 reasons[outcome->reason], outcome->punted ? " through tc" : "");
	return text;
}

static bool verdict_fits(const struct outcome *outcome, int tc_verdict)
{
	if (outcome->fate == PASSED)
		return outcome->verdict == XDP_PASS && !outcome->punted &&
		       tc_verdict == TC_ACT_UNSPEC;
	if (outcome->punted && outcome->verdict == XDP_PASS)
		return (tc_verdict == TC_ACT_SHOT) == (outcome->fate == DROPPED) &&
		       tc_verdict != TC_ACT_OK && tc_verdict != TC_ACT_UNSPEC;
	if (outcome->fate == DROPPED)
		return outcome->verdict == XDP_DROP;
	return outcome->verdict == XDP_TX ||
	       (outcome->verdict == XDP_REDIRECT && outcome->fate != ANSWERED);
}

static bool frames_equal(const struct bytes *a, const struct bytes *b)
{
	return a->size == b->size && !memcmp(a->data, b->data, a->size);
}

static uint64_t read_counters(struct outcome *outcome)
{
	static struct counters counters;

	datapath_commit_own_batch(datapath, sched_getcpu());
	counters_are_fresh = true;
	return counters_advance(&counters, outcome);
}

const struct outcome *gateway_receive(enum segment segment, const struct bytes *frame)
{
	static struct outcome outcome;
	int tc_verdict = TC_ACT_UNSPEC;
	bool by_tc;

	if (!counters_are_fresh)
		read_counters(&outcome);
	outcome = (struct outcome){ .frame = *frame };
	outcome.verdict = run_first_hook(segment, &outcome.frame, &by_tc);
	if (by_tc) {
		outcome.punted = outcome.verdict == XDP_REDIRECT &&
				 outcome.frame.data[2 * ETH_ALEN - 1] != HOST_GATEWAY;
	} else if (outcome.verdict == XDP_PASS) {
		/* tc sees all that XDP passes, and must leave alone what was not punted. */
		outcome.punted = !frames_equal(&outcome.frame, frame);
		tc_verdict = try_tc(segment, &outcome.frame);
		if (!outcome.punted && tc_verdict == -EINVAL - 1)
			tc_verdict = TC_ACT_UNSPEC;
	}

	const uint64_t count = read_counters(&outcome);

	check(count == (outcome.fate != PASSED), "%s, and counted %d times", outcome_text(&outcome),
	      (int)count);
	check(outcome.fate != PASSED || frames_equal(&outcome.frame, frame), "passed, but changed");
	check(outcome.new_flows <= 1, "counted as %d new flows", (int)outcome.new_flows);
	check(verdict_fits(&outcome, tc_verdict), "counted as %s, but XDP said %d and tc %d",
	      outcome_text(&outcome), outcome.verdict, tc_verdict);
	return &outcome;
}
