// SPDX-License-Identifier: MIT
/* Loads the BPF programs onto the pinned maps, and puts questions to them. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "base/kernel.h"
#include "base/log.h"
#include "base/memory.h"
#include "datapath/internal.h"

static int log_libbpf(enum libbpf_print_level level, const char *format, va_list arguments)
	__attribute__((format(printf, 2, 0)));

static int log_libbpf(enum libbpf_print_level level, const char *format, va_list arguments)
{
	char *text, *rest;

	if (level == LIBBPF_DEBUG || vasprintf(&text, format, arguments) < 0)
		return 0;
	for (const char *line = strtok_r(text, "\n", &rest); line;
	     line = strtok_r(NULL, "\n", &rest))
		log_line("%s", line);
	free(text);
	return 0;
}

void programs_set_verbose(bool verbose)
{
	libbpf_set_print(verbose ? log_libbpf : NULL);
}

struct bpf_prog_info program_info(int program_fd)
{
	struct bpf_prog_info info = { 0 };
	__u32 size = sizeof(info);

	bpf_obj_get_info_by_fd(program_fd, &info, &size);
	return info;
}

uint32_t buckets_for(uint32_t flows)
{
	return (flows + BUCKET_FLOWS - 1) / BUCKET_FLOWS;
}

/* The coarse clocks advance once a jiffy. */
static uint64_t seconds_per_jiffy(void)
{
	struct timespec jiffy = { 0 };

	clock_getres(CLOCK_MONOTONIC_COARSE, &jiffy);
	return ((uint64_t)jiffy.tv_nsec << 32) / 1000000000;
}

static int store_first_values(const struct datapath *datapath, const struct balancer_bpf *programs,
			      struct error *error)
{
	struct drop_counters *zeroes = memory_zeroed(libbpf_num_possible_cpus(), sizeof(*zeroes));
	const __u32 only = 0;
	int failed = bpf_map_update_elem(bpf_map__fd(programs->maps.identity), &only,
					 &datapath->identity, BPF_ANY);

	for (enum drop_reason reason = DROP_none + 1; reason < DROP_REASON_COUNT && !failed;
	     reason++)
		failed = bpf_map_update_elem(bpf_map__fd(programs->maps.drop_stats), &reason,
					     zeroes, BPF_NOEXIST) &&
			 errno != EEXIST;
	if (failed)
		fail(error, "cannot write to the maps in %s: %m", datapath->pin_dir);
	free(zeroes);
	return failed ? -1 : 0;
}

static int explain_load_failure(uint32_t buckets, struct error *error)
{
	if (errno == EPERM)
		return fail(error, "not permitted to load BPF programs; run as root");
	if (errno == ENOMEM)
		return fail(error, "no memory for a flow table of %zu MiB; lower `flows`",
			    blocks_for(buckets) * sizeof(union flow_block) >> 20);
	fail(error, "cannot load the BPF programs: %m; Linux 6.1 or later is needed, and "
		    "`ringlb run --verbose` shows the verifier's log");
	/* The likelier cause, if it holds. */
	kernel_check_btf(error);
	return -1;
}

static int reuse_pin(struct bpf_map *map, const char *pin_dir, const char *name)
{
	const int fd = bpf_obj_get(pin_path(pin_dir, name).text);
	const int result = fd < 0 ? fd : bpf_map__reuse_fd(map, fd);

	if (fd >= 0)
		close(fd);
	return result;
}

/* `renewing` sets the pinned table aside for a new one, and so an old table becomes the older. */
static int assign_flow_tables(const char *pin_dir, struct balancer_bpf *programs, bool renewing,
			      uint32_t new_buckets, struct error *error)
{
	const char *old_name = renewing ? "flows" : "old_flows";
	const char *older_name = renewing && pins_flow_table(pin_dir, "old_flows").buckets
					 ? "old_flows"
					 : "older_flows";
	const struct pinned_table old = pins_flow_table(pin_dir, old_name);
	const struct pinned_table older = pins_flow_table(pin_dir, older_name);
	const uint32_t pinned = renewing ? 0 : pins_flow_table(pin_dir, "flows").buckets;
	struct constants *constants = (struct constants *)&programs->rodata->constants;

	/* An upgrade keeps the size, so that the clients' records can be copied as they lie. */
	constants->buckets = pinned ?: old.format2 ? old.buckets : new_buckets;
	constants->old_buckets = old.buckets;
	constants->older_buckets = older.buckets;
	constants->old_format2 = old.format2;
	if ((pinned ? reuse_pin(programs->maps.flows, pin_dir, "flows")
		    : bpf_map__set_max_entries(programs->maps.flows,
					       blocks_for(constants->buckets))) ||
	    (old.buckets && reuse_pin(programs->maps.old_flows, pin_dir, old_name)) ||
	    (older.buckets && reuse_pin(programs->maps.older_flows, pin_dir, older_name)))
		return fail(error, "cannot open the flow table in %s: %m", pin_dir);
	return 0;
}

/* Only once the programs have loaded, so that a failure leaves the pins to the release before. */
static int pin_flow_table(const char *pin_dir, const struct balancer_bpf *programs, bool renewing,
			  struct error *error)
{
	const struct pin_path path = pin_path(pin_dir, "flows"),
			      old = pin_path(pin_dir, "old_flows");

	if (renewing &&
	    ((rename(old.text, pin_path(pin_dir, "older_flows").text) && errno != ENOENT) ||
	     rename(path.text, old.text)))
		return fail(error, "cannot set the flow table aside: %m");
	if (bpf_obj_pin(bpf_map__fd(programs->maps.flows), path.text) && errno != EEXIST)
		return fail(error, "cannot pin the flow table: %m");
	return 0;
}

static int load(const struct datapath *datapath, struct balancer_bpf *programs,
		uint32_t new_buckets, bool resize, struct error *error)
{
	const char *pin_dir = datapath->pin_dir;
	const bool renewing = resize || pins_flow_table(pin_dir, "flows").format2;

	programs->rodata->constants = (struct constants){
		.seconds_per_jiffy = seconds_per_jiffy(),
		.punt_mark = datapath->identity.punt_mark,
		.slow_path_only = datapath->trial == TRIAL_SLOW_PATH,
	};
	pins_assign(pin_dir, programs);
	if (assign_flow_tables(pin_dir, programs, renewing, new_buckets, error))
		return -1;
	if (balancer_bpf__load(programs))
		return explain_load_failure(programs->rodata->constants.buckets, error);
	return store_first_values(datapath, programs, error)
		       ?: pin_flow_table(pin_dir, programs, renewing, error);
}

/*
 * A pinned flow table is kept, unless it is of an older format or `resize` is asked for. It then
 * becomes the old table, which resize.c empties. The programs start with an empty service table and
 * are attached nowhere; those loaded before live on in their links.
 */
int programs_load(struct datapath *datapath, uint32_t new_buckets, bool resize, struct error *error)
{
	struct balancer_bpf *programs = balancer_bpf__open();

	if (!programs)
		return fail(error, "cannot open the BPF programs: %m");
	if (load(datapath, programs, new_buckets, resize, error)) {
		balancer_bpf__destroy(programs);
		return -1;
	}
	programs->bss->settings.clock_offset = datapath->clock_offset;
	if (datapath->trial == TRIAL_BATCHED)
		memset(programs->bss->busy_until, 0xff, sizeof(programs->bss->busy_until));
	rules_forget(datapath);
	balancer_bpf__destroy(datapath->programs);
	datapath->programs = programs;
	datapath->routing_version = 0;
	rules_adopt(datapath);
	return 0;
}

/*
 * For memory that packets are reading. Unlike an assignment it never passes through other values,
 * and it leaves the cache lines that do not change in every CPU's cache.
 */
void programs_share(void *place, const void *value, size_t size)
{
	for (size_t i = 0; i < size / sizeof(__u32); i++) {
		__u32 *shared = (__u32 *)place + i, word;

		memcpy(&word, (const char *)value + i * sizeof(word), sizeof(word));
		if (*shared != word)
			__atomic_store_n(shared, word, __ATOMIC_RELEASE);
	}
}

/* The answer, or a negative errno. */
int programs_ask(struct datapath *datapath, enum question question, uint32_t argument)
{
	const char frame[ETH_ZLEN] = { 0 };
	LIBBPF_OPTS(bpf_test_run_opts, run, .data_in = frame, .data_size_in = sizeof(frame));

	datapath->programs->bss->query = (struct query){ question, argument };

	const int failure = bpf_prog_test_run_opts(
		bpf_program__fd(datapath->programs->progs.ringlb_query), &run);

	return failure ? failure : (int)run.retval;
}

/* Not by a lookup from here, which in Linux 6.1 waits for an RCU grace period each time. */
bool programs_find_table(struct datapath *datapath, uint32_t table_id)
{
	return programs_ask(datapath, QUERY_COPY_TABLE, table_id) > 0;
}

/* The programs count seconds by jiffies, which user space cannot read. */
int programs_clock(struct datapath *datapath, uint32_t *now, struct error *error)
{
	const int answer = programs_ask(datapath, QUERY_CLOCK, 0);

	*now = (uint32_t)answer;
	return answer < 0 ? fail(error, "cannot read the data path's clock: %m") : 0;
}

/* Returns when every packet that was under way is done, as any update of a map of maps does. */
int programs_wait_for_packets(struct datapath *datapath, struct error *error)
{
	const int any_table = bpf_map__fd(datapath->programs->maps.table_copy);
	const __u32 unused_id = UNUSED_TABLE;

	if (bpf_map_update_elem(bpf_map__fd(datapath->programs->maps.tables), &unused_id,
				&any_table, BPF_ANY))
		return fail(error, "cannot wait for the packets under way: %m");
	datapath->grace_owed = false;
	return 0;
}

int datapath_xdp_program(const struct datapath *datapath)
{
	return bpf_program__fd(datapath->programs->progs.ringlb);
}

int datapath_tc_program(const struct datapath *datapath)
{
	return bpf_program__fd(datapath->programs->progs.ringlb_tc);
}

int datapath_set_trial(struct datapath *datapath, enum xdp_trial trial, struct error *error)
{
	datapath->trial = trial;
	return programs_load(datapath, 0, false, error);
}

void datapath_advance_clock(struct datapath *datapath, uint32_t seconds)
{
	datapath->clock_offset += seconds;
	datapath->programs->bss->settings.clock_offset = datapath->clock_offset;
}
