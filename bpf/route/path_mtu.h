/* SPDX-License-Identifier: MIT */
/*
 * Narrow hops between this host and a tunnel's far end. Their ICMP too-big comes to us and not to
 * the client, and the kernel, which sent no such packet, would ignore it.
 */
#ifndef RINGLB_ROUTE_PATH_MTU_H
#define RINGLB_ROUTE_PATH_MTU_H

#include "count/counters.h"
#include "match/service.h"

enum { PATH_MTU_SECONDS = 600 };

struct path_mtu {
	__u32 mtu, until;
};

MAP(path_mtus, LRU_HASH, struct ip_address, struct path_mtu, 16384, 0);

/* When the last of them lapses. Until one is learnt, packets skip the map. */
__u32 path_mtus_until;

INLINE bool path_mtus_known(void)
{
	return UNLIKELY(path_mtus_until) && path_mtus_until >= clock_now();
}

/* The MTU of the route, or less if the path to this backend is known to be narrower. */
INLINE __u32 path_mtu(const struct backend_entry *backend)
{
	const __u32 mtu = backend->route.mtu;

	if (!path_mtus_known())
		return mtu;

	const struct path_mtu *path = bpf_map_lookup_elem(&path_mtus, &backend->address);

	return path && path->until >= clock_now() && path->mtu < mtu ? path->mtu : mtu;
}

VERIFIED_ONCE int path_mtu_learn(const struct packet *packet, __u32 now)
{
	if (!packet || !address_equal(&packet->quoted.source, &packet->ip.destination))
		return 0;

	const struct datagram *quoted = &packet->quoted;
	const struct ip_address backend = quoted->destination; /* a key must be on the stack */
	const struct host *host = match_host(match_service_table(), &backend, quoted->ipv6);
	const __u32 least = quoted->ipv6 ? IPV6_MINIMUM_MTU : IPV4_MINIMUM_MTU;
	const struct path_mtu path = { packet->reported_mtu > least ? packet->reported_mtu : least,
				       now + PATH_MTU_SECONDS };

	if (!host || !(host->roles & HOST_TUNNEL_BACKEND) || path.mtu >= quoted->length)
		return 0;

	/* tc sees again what XDP has passed. */
	const struct path_mtu *known = bpf_map_lookup_elem(&path_mtus, &backend);

	if (known && known->mtu == path.mtu && known->until + 1 >= path.until)
		return 0;
	bpf_map_update_elem(&path_mtus, &backend, &path, BPF_ANY);
	path_mtus_until = path.until;
	COUNT_EVENT(path_mtus_learnt);
	return 0;
}

#endif
