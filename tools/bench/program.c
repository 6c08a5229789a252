// SPDX-License-Identifier: MIT
#include "program.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <err.h>
#include <netinet/ip.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/memory.h"
#include "feed.skel.h"
#include "measure.h"
#include "script.h"

/* Returns whether a feeder with these flags may tail-call the program. */
static bool load_feeder(struct program *program, uint32_t flags)
{
	struct feed_bpf *feeder = feed_bpf__open();
	uint32_t first = 0;
	int fd;

	if (!feeder || bpf_program__set_flags(feeder->progs.feed_packet, flags) ||
	    bpf_program__set_flags(feeder->progs.feed_connection, flags) ||
	    bpf_program__set_flags(feeder->progs.bounce, flags) || feed_bpf__load(feeder))
		err(EXIT_FAILURE, "cannot load the feeder");
	fd = program->fd < 0 ? bpf_program__fd(feeder->progs.bounce) : program->fd;
	if (bpf_map_update_elem(bpf_map__fd(feeder->maps.target), &first, &fd, BPF_ANY)) {
		feed_bpf__destroy(feeder);
		return false;
	}
	program->feeder = feeder;
	program->feed = &feeder->bss->feed;
	program->life = &feeder->bss->life;
	return true;
}

struct packet program_timed_packet(const struct program *program, struct client client,
				   struct placement placement)
{
	const struct workload *workload = program->workload;
	struct packet packet =
		packet_to_service(workload, client, workload->flood ? TH_SYN : TH_ACK);

	return workload->replies ? packet_from_backend(workload, packet, placement) : packet;
}

static void set_template(struct program *program)
{
	const struct workload *workload = program->workload;
	struct packet packet =
		program_timed_packet(program, (struct client){ 0 }, (struct placement){ 0 });
	struct frame frame;

	program->feed->fields = frame_write(&frame, &packet);
	memcpy(program->feed->template, frame.bytes, FRAME_BYTES);
	program->feed->zero_checksum = workload->udp ? UINT16_MAX : 0;
	program->feed->service_mask = workload->services - 1;
	program->feed->snat = workload->snat;
	program->feed->replies = workload->replies;
	program->feed->flow_mask = workload->flood ? FLOW_NUMBER_MASK : workload->flows - 1;
}

static void set_phases(struct program *program)
{
	const struct workload *workload = program->workload;
	struct life_feed *life = program->life;
	struct frame frame;

	life->bits = __builtin_ctz(workload->life);
	life->backend_offset = workload->mode == MODE_DSR
				       ? ETH_ALEN - 2
				       : ETH_HLEN + offsetof(struct iphdr, daddr) + 2;
	for (uint32_t i = 0; i < workload->life; i++) {
		const struct packet packet =
			script_packet(workload, i, (struct client){ 0 }, (struct placement){ 0 });

		life->phases[i].fields = frame_write(&frame, &packet);
		life->phases[i].reply = packet.reply;
		memcpy(life->phases[i].template, frame.bytes, FRAME_BYTES);
	}
	program->last_output.size = FRAME_BYTES;
}

void program_open(struct program *program, const char *name, uint32_t id,
		  const struct workload *workload)
{
	*program = (struct program){ .name = name, .fd = -1, .workload = workload };
	if (id && (program->fd = bpf_prog_get_fd_by_id(id)) < 0)
		err(EXIT_FAILURE, "%s: cannot open program %u", name, id);
	/* Both ends of a tail call must agree about xdp.frags, and the kernel does not say which.
	 */
	if (!load_feeder(program, BPF_F_XDP_HAS_FRAGS) && !load_feeder(program, 0))
		errx(EXIT_FAILURE, "%s: program %u is not an XDP program that can be tail-called",
		     name, id);
	program->placements = memory_zeroed(workload->flows, sizeof(*program->placements));
	set_template(program);
	if (workload->life)
		set_phases(program);
}

void program_close(struct program *program)
{
	free(program->placements);
	feed_bpf__destroy(program->feeder);
	if (program->fd >= 0)
		close(program->fd);
}

static void test_run(const struct program *program, int fd, const struct frame *frame,
		     uint32_t repeat, struct outcome *outcome)
{
	struct xdp_md context = { .data_end = frame->size,
				  .ingress_ifindex = program->workload->ifindex };
	LIBBPF_OPTS(bpf_test_run_opts, run, .data_in = frame->bytes, .data_size_in = frame->size,
		    .data_out = outcome->frame.bytes, .data_size_out = sizeof(outcome->frame.bytes),
		    .ctx_in = &context, .ctx_size_in = sizeof(context), .repeat = repeat);

	memset(outcome, 0, sizeof(*outcome));
	if (bpf_prog_test_run_opts(fd, &run))
		err(EXIT_FAILURE, "%s: cannot run it", program->name);
	outcome->verdict = run.retval;
	outcome->frame.size = run.data_size_out;
}

void program_send(const struct program *program, const struct packet *packet,
		  struct outcome *outcome)
{
	struct frame frame;

	frame_write(&frame, packet);
	test_run(program, program->fd, &frame, 1, outcome);
}

double program_feed(struct program *program, uint32_t packets, struct outcome *outcome)
{
	const struct workload *workload = program->workload;
	const struct frame blank = { .size = FRAME_BYTES };
	const int fd = bpf_program__fd(workload->life ? program->feeder->progs.feed_connection
						      : program->feeder->progs.feed_packet);
	double start, elapsed;

	if (workload->replies)
		memcpy(program->feed->placements, program->placements,
		       workload->flows * sizeof(*program->placements));
	start = clock_nanoseconds(CLOCK_THREAD_CPUTIME_ID);
	/* The feeder of connections reads each output frame when it writes the next packet. */
	test_run(program, fd, workload->life ? &program->last_output : &blank, packets, outcome);
	elapsed = clock_nanoseconds(CLOCK_THREAD_CPUTIME_ID) - start;
	program->last_output = outcome->frame;
	return elapsed / packets;
}
