// SPDX-License-Identifier: MIT
/* Our tc programs on an interface. A filter needs no pin to outlive the process. */
#include <errno.h>

#include "datapath/internal.h"
#include "net/qdisc.h"

static enum bpf_tc_attach_point side_of(enum filter filter)
{
	return filter == FILTER_LOOP_GUARD ? BPF_TC_EGRESS : BPF_TC_INGRESS;
}

/*
 * At ingress first in line, so that no other filter meets a frame that is not yet as it should be.
 * At egress out of the way of the low numbers, which traffic shapers use.
 */
static uint32_t priority_of(enum filter filter)
{
	return filter == FILTER_LOOP_GUARD ? LOOP_GUARD_PRIORITY : 1;
}

/* 0 if the filter is not there. */
uint32_t filter_program_id(int ifindex, enum filter filter)
{
	LIBBPF_OPTS(bpf_tc_hook, hook, .ifindex = ifindex, .attach_point = side_of(filter));
	LIBBPF_OPTS(bpf_tc_opts, present, .handle = filter, .priority = priority_of(filter));

	return bpf_tc_query(&hook, &present) ? 0 : present.prog_id;
}

/* Does nothing if the program is there already, and replaces any other of that filter. */
int filter_install(const struct link *link, enum filter filter, int program, struct error *error)
{
	LIBBPF_OPTS(bpf_tc_hook, hook, .ifindex = link->ifindex, .attach_point = side_of(filter));
	LIBBPF_OPTS(bpf_tc_opts, ours, .handle = filter, .priority = priority_of(filter),
		    .prog_fd = program, .flags = BPF_TC_F_REPLACE);

	if (filter_program_id(link->ifindex, filter) == program_info(program).id)
		return 0;
	if (!bpf_tc_hook_create(&hook))
		qdisc_mark(link->ifindex);
	else if (errno != EEXIST)
		return fail(error, "cannot add a clsact qdisc to %s: %m", link->name);
	if (bpf_tc_attach(&hook, &ours))
		return fail(error,
			    "cannot add a tc filter to %s: %m; if `tc filter show dev %s %s` "
			    "has another kind at priority %u, move it back",
			    link->name, link->name,
			    side_of(filter) == BPF_TC_EGRESS ? "egress" : "ingress",
			    priority_of(filter));
	return 0;
}

/* The qdisc goes too, if ringlb made it and nobody else has come to use it. */
void filter_remove(int ifindex, enum filter filter)
{
	LIBBPF_OPTS(bpf_tc_hook, hook, .ifindex = ifindex, .attach_point = side_of(filter));
	LIBBPF_OPTS(bpf_tc_opts, ours, .handle = filter, .priority = priority_of(filter));

	bpf_tc_detach(&hook, &ours);
	hook.attach_point = BPF_TC_INGRESS | BPF_TC_EGRESS;
	if (qdisc_is_spent(ifindex))
		bpf_tc_hook_destroy(&hook);
}
