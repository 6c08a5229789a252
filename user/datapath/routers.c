// SPDX-License-Identifier: MIT
/* Has the routers that replies go through checked, as a backend's next hop is. */
#include <stdlib.h>
#include <sys/mman.h>

#include "base/memory.h"
#include "datapath/internal.h"

/* Long enough to find one silent, though its clients' retransmissions grow rare. */
enum { FOLLOWED_SECONDS = 30 };

/*
 * A dead router often brought the requests too, so the end of its replies does not mean that it is
 * out of use. Only a change of routes can mean that. Both times are cut to whole seconds.
 */
static bool is_in_use(const struct net *net, uint32_t used_at, uint32_t now)
{
	return used_at + FOLLOWED_SECONDS >= now ||
	       now - used_at + 1 < net_seconds_since_route_change(net);
}

static const size_t hops_size = RETURN_HOPS * sizeof(struct return_hop);

static struct return_hop *map_hops(const struct datapath *datapath, struct error *error)
{
	struct return_hop *hops = mmap(NULL, hops_size, PROT_READ | PROT_WRITE, MAP_SHARED,
				       bpf_map__fd(datapath->programs->maps.return_hops), 0);

	if (hops != MAP_FAILED)
		return hops;
	fail(error, "cannot read the next hops of replies: %m");
	return NULL;
}

/* Flows keep their routes for up to a second, and XDP must stop sending on this link sooner. */
int routers_leave_to_tc(struct datapath *datapath, int ifindex, struct error *error)
{
	struct return_hop *hops = map_hops(datapath, error);

	if (!hops)
		return -1;
	for (struct return_hop *kept = hops; kept < hops + RETURN_HOPS; kept++)
		if ((int)kept->hop.ifindex == ifindex)
			kept->hop.room = 0;
	munmap(hops, hops_size);
	return 0;
}

int routers_follow(struct datapath *datapath, struct error *error)
{
	struct next_hop *routers = NULL;
	size_t count = 0;
	uint32_t now;

	if (programs_clock(datapath, &now, error))
		return -1;

	struct return_hop *hops = map_hops(datapath, error);

	if (!hops)
		return -1;
	for (const struct return_hop *hop = hops; hop < hops + RETURN_HOPS; hop++) {
		const uint32_t used_at = __atomic_load_n(&hop->used_at, __ATOMIC_ACQUIRE);

		if (hop->is_router && used_at != RETURN_HOP_BUSY &&
		    is_in_use(datapath->net, used_at, now))
			*ARRAY_APPEND(routers, count) =
				(struct next_hop){ .via = hop->route.via,
						   .ifindex = (int)hop->route.ifindex };
	}
	munmap(hops, hops_size);
	net_follow_routers(datapath->net, routers, count);
	free(routers);
	return 0;
}
