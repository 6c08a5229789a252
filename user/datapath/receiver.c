// SPDX-License-Identifier: MIT
#include "datapath/receiver.h"

#include "abi/receiver.h"
#include "datapath/internal.h"

#include "receiver.skel.h"

static int fill_maps(const struct receiver_bpf *program, const struct receiver_spec *spec)
{
	const __u8 present = 1;
	int failure = 0;

	for (size_t i = 0; i < spec->address_count && !failure; i++)
		failure = bpf_map_update_elem(bpf_map__fd(program->maps.addresses),
					      &spec->addresses[i], &present, BPF_ANY);
	for (size_t i = 0; i < spec->trusted.count && !failure; i++) {
		const struct prefix *prefix = &spec->trusted.items[i];
		const struct trusted_prefix key = { rules_mapped_length(prefix), prefix->address };

		failure = bpf_map_update_elem(bpf_map__fd(program->maps.trusted), &key, &present,
					      BPF_ANY);
	}
	return failure;
}

int receiver_attach(const struct receiver_spec *spec, struct error *error)
{
	programs_set_verbose(false);

	struct receiver_bpf *program = receiver_bpf__open();
	int result = 0;

	if (!program)
		return fail(error, "cannot open the BPF program: %m");
	program->rodata->gue_port = htons(spec->gue_port);
	bpf_map__set_max_entries(program->maps.addresses, spec->address_count);
	bpf_map__set_max_entries(program->maps.trusted, spec->trusted.count);
	if (receiver_bpf__load(program) || fill_maps(program, spec))
		result = fail(error,
			      "cannot load the BPF program: %m; Linux 6.1 or later is needed");
	for (size_t i = 0; i < spec->link_count && !result; i++)
		result = filter_install(spec->links[i], FILTER_RECEIVER,
					bpf_program__fd(program->progs.ringlb_receive), error);
	receiver_bpf__destroy(program);
	return result;
}

bool receiver_is_on(const struct link *link)
{
	programs_set_verbose(false);
	return filter_program_id(link->ifindex, FILTER_RECEIVER);
}

void receiver_detach(const struct link *link)
{
	filter_remove(link->ifindex, FILTER_RECEIVER);
}
