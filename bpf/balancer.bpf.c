// SPDX-License-Identifier: MIT
/* The balancer's programs. docs/architecture.md follows a packet through them. */
#include "express.h"
#include "queries.h"
#include "tc_road.h"
#include "xdp_road.h"

SEC("xdp.frags")
int ringlb(struct xdp_md *context)
{
	const int verdict = express(context);

	return LIKELY(verdict > FULL_ROAD) ? verdict : xdp_full_road(context, FULL_ROAD - verdict);
}

SEC("tc")
int ringlb_send(struct __sk_buff *skb)
{
	return tc_road(skb);
}

/* Run by hand, on a probe that has its backend's id in the place of a hand-over's decision. */
SEC("tc")
int ringlb_probe(struct __sk_buff *skb)
{
	return handover_mark_fragments(skb, STAGE_PROBE) &&
	       !bpf_clone_redirect(skb, skb->ifindex, BPF_F_INGRESS);
}

SEC("xdp")
int ringlb_query(struct xdp_md *context __attribute__((unused)))
{
	return query_answer();
}

char LICENSE[] SEC("license") = "Dual MIT/GPL";
