/* SPDX-License-Identifier: MIT */
/*
 * How XDP leaves a packet to the tc program on the same interface. Not every driver has metadata,
 * so the decision is written over the destination MAC, behind a mark that is secret to this host.
 * XDP drops any frame that comes from the wire bearing it.
 */
#ifndef RINGLB_HANDOVER_H
#define RINGLB_HANDOVER_H

#include "frame.h"
#include "maps.h"

/*
 * The fragments that tc makes enter it again, and generic XDP sees them on the way. So they bear
 * another mark, and prove where they come from by skb->mark, which the wire cannot set. The
 * daemon's probes come in the same way, and like fragments are not counted.
 */
enum stage { STAGE_WHOLE, STAGE_INNER_FRAGMENT, STAGE_OUTER_FRAGMENT, STAGE_PROBE, STAGE_FOREIGN };

INLINE __u32 handover_fragment_mark(void)
{
	return constants.handover_mark ^ bpf_htonl(1);
}

INLINE bool handover_is_forged(__u64 destination_mac)
{
	return (__u32)destination_mac == constants.handover_mark;
}

INLINE int handover_from_xdp(struct xdp_md *context, int decision, bool unmergeable)
{
	struct handover *header = frame_at(frame_of_xdp(context), 0, sizeof(*header));

	if (!header)
		return XDP_PASS;
	header->mark = constants.handover_mark;
	header->decision = decision;
	/* GRO leaves frames apart whose Ethernet headers differ. */
	if (unmergeable)
		*(__u32 *)&header->source_mac[1] = bpf_get_prandom_u32();
	COUNT_EVENT(sent_through_kernel);
	return XDP_PASS;
}

INLINE bool handover_mark_fragments(struct __sk_buff *skb, enum stage stage)
{
	struct handover *header = frame_at(frame_of_skb(skb), 0, sizeof(*header));

	if (!header)
		return false;
	header->mark = handover_fragment_mark();
	skb->mark = constants.handover_mark + stage;
	return true;
}

INLINE enum stage handover_stage(struct __sk_buff *skb, const struct handover *header)
{
	if (header->mark == constants.handover_mark)
		return STAGE_WHOLE;

	const __u32 stage = skb->mark - constants.handover_mark;

	if (header->mark != handover_fragment_mark() || stage == STAGE_WHOLE ||
	    stage >= STAGE_FOREIGN)
		return STAGE_FOREIGN;
	skb->mark = 0;
	return stage;
}

#endif
