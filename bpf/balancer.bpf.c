// SPDX-License-Identifier: MIT
/* The balancer's three programs. docs/architecture.md follows a packet through them. */
#include "express.h"
#include "queries.h"
#include "tc_road.h"
#include "xdp_road.h"

SEC("xdp.frags")
int ringlb(struct xdp_md *context)
{
	const int verdict = express(context);

	return LIKELY(verdict != FULL_ROAD) ? verdict : xdp_full_road(context);
}

SEC("tc")
int ringlb_send(struct __sk_buff *skb)
{
	return tc_road(skb);
}

SEC("xdp")
int ringlb_query(struct xdp_md *context __attribute__((unused)))
{
	return query_answer();
}

char LICENSE[] SEC("license") = "Dual MIT/GPL";
