// SPDX-License-Identifier: MIT
/* The balancer's programs. docs/bpf.md is the guide to this folder. */
#include "fast_path.h"
#include "hooks.h"
#include "queries.h"

/* A call, or Linux 6.1 would verify all this anew for many of the steady half's exits. */
VERIFIED_ONCE int xdp_unsteady(struct xdp_md *context, int verdict)
{
	if (verdict == BATCH_IS_DUE)
		batch_turn();
	if (verdict >= BATCH_IS_DUE)
		verdict = fast_path(context, false);
	OPAQUE(verdict);
	return verdict >= 0 ? verdict : xdp_receive(context, SLOW_PATH_BASE - verdict);
}

SEC("xdp.frags")
int ringlb(struct xdp_md *context)
{
	int verdict = constants.slow_path_only || cpu_is_left_to_tc() ? SLOW_PATH
								      : fast_path(context, true);

	return LIKELY(verdict >= 0) ? verdict : xdp_unsteady(context, verdict);
}

SEC("tc")
int ringlb_tc(struct __sk_buff *skb)
{
	return tc_receive(skb);
}

SEC("tc")
int ringlb_egress(struct __sk_buff *skb)
{
	return tc_leave(skb);
}

/* Run by hand, on a probe that has its backend's id in the place of a punt's decision. */
SEC("tc")
int ringlb_probe(struct __sk_buff *skb)
{
	return punt_mark_again(skb, FROM_PROBE) &&
	       !bpf_clone_redirect(skb, skb->ifindex, BPF_F_INGRESS);
}

SEC("xdp")
int ringlb_query(struct xdp_md *context __attribute__((unused)))
{
	return query_answer();
}

char LICENSE[] SEC("license") = "Dual MIT/GPL";
