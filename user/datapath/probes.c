// SPDX-License-Identifier: MIT
/* Puts the daemon's probes through the tc hook, which frames and encapsulates them as any packet.
 */
#include <string.h>

#include "datapath/eligibility.h"
#include "datapath/internal.h"
#include "net/host.h"

enum { MAX_PROBE_BYTES = 128 };

/* A backend may hold any service's address itself, and XDP may take what is sent to one. */
static bool is_service_address(const struct datapath *datapath, const struct ip_address *address)
{
	for (size_t i = 0; i < datapath->pool_count; i++)
		if (address_equal(&datapath->pools[i].key.address, address))
			return true;
	return false;
}

static bool can_be_answered(const struct datapath *datapath, const struct backend_entry *entry,
			    const struct ip_address *address)
{
	struct in6_addr ipv6;

	memcpy(&ipv6, address, sizeof(ipv6));
	return address_family(address) == address_family(&entry->service_address) &&
	       !IN6_IS_ADDR_LINKLOCAL(&ipv6) && !is_service_address(datapath, address);
}

int datapath_probe_source(const struct datapath *datapath, uint16_t id, struct ip_address *source,
			  struct error *error)
{
	const struct backend_entry *entry = &datapath->entries[id];
	size_t count;
	const struct host_address *own = host_addresses(datapath->net, &count);

	if (entry->flags & BACKEND_IS_UNREACHABLE)
		return fail(error, "it has no next hop");
	*source = entry->source;
	if (net_is_local(datapath->net, source) && can_be_answered(datapath, entry, source))
		return 0;
	/* Of this host's other addresses, a backend is likely to reach only those on its side. */
	for (; count--; own++) {
		*source = own->address;
		if (own->ifindex == (int)entry->route.ifindex && !own->tentative &&
		    can_be_answered(datapath, entry, source))
			return 0;
	}
	return fail(error, "this host has no %s address of its own on the link to it",
		    address_is_ipv4(&entry->service_address) ? "IPv4" : "IPv6");
}

/* Any attached interface will do: the backend's route decides where the probe leaves. */
static int find_entrance(const struct datapath *datapath)
{
	for (size_t i = 0; i < datapath->attachment_count; i++) {
		const struct link *link =
			net_link_by_index(datapath->net, datapath->attachments[i].ifindex);

		if (link && link->up)
			return link->ifindex;
	}
	return 0;
}

int datapath_send_probe(struct datapath *datapath, uint16_t id, const void *packet, size_t size,
			struct error *error)
{
	const bool ipv4 = address_is_ipv4(&datapath->entries[id].service_address);
	const struct __sk_buff context = { .ifindex = find_entrance(datapath) };
	struct {
		struct punt_header header;
		__be16 type;
		uint8_t packet[MAX_PROBE_BYTES];
	} frame = { .header.decision = id, .type = htons(ipv4 ? ETH_P_IP : ETH_P_IPV6) };
	LIBBPF_OPTS(bpf_test_run_opts, run, .data_in = &frame, .data_size_in = ETH_HLEN + size,
		    .ctx_in = &context, .ctx_size_in = sizeof(context));

	if (!context.ifindex)
		return fail(error, "no attached interface is up");
	if (size > sizeof(frame.packet))
		return fail(error, "a probe is at most %d bytes", MAX_PROBE_BYTES);
	memcpy(frame.packet, packet, size);
	if (bpf_prog_test_run_opts(bpf_program__fd(datapath->programs->progs.ringlb_probe), &run))
		return fail(error, "cannot send a probe: %m");
	if (!run.retval)
		return fail(error, "the kernel has no room for a probe");
	datapath->probes_injected++;
	return 0;
}

uint32_t datapath_probes_lost(const struct datapath *datapath)
{
	return datapath->probes_injected -
	       __atomic_load_n(&datapath->programs->bss->probes_sent, __ATOMIC_RELAXED);
}
