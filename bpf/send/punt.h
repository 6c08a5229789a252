/* SPDX-License-Identifier: MIT */
/*
 * How XDP leaves a packet that it has decided on to the tc program on the same interface. Not every
 * driver has metadata, so the decision is written over the destination MAC, behind a mark that is
 * secret to this host. The first hook drops any frame that comes from the wire bearing it.
 */
#ifndef RINGLB_SEND_PUNT_H
#define RINGLB_SEND_PUNT_H

#include "count/counters.h"
#include "parse/frame.h"

/*
 * How a frame came to tc. The fragments that tc makes enter it again, also where there is no XDP
 * to punt. So they bear another mark, and prove where they come from by skb->mark, which the wire
 * cannot set. The daemon's probes come in the same way, and like fragments are not counted.
 */
enum origin {
	FROM_XDP,
	FROM_INNER_FRAGMENTING,
	FROM_OUTER_FRAGMENTING,
	FROM_PROBE,
	FROM_BEHIND_HEADER, /* see rewrite/proxy.h */
	FROM_WIRE,
};

INLINE __u32 punt_second_mark(void)
{
	return constants.punt_mark ^ bpf_htonl(1);
}

INLINE bool punt_is_forged(__u64 destination_mac)
{
	return (__u32)destination_mac == constants.punt_mark;
}

INLINE int punt_from_xdp(struct xdp_md *context, int decision, bool unmergeable)
{
	struct punt_header *header = frame_at(frame_of_xdp(context), 0, sizeof(*header));

	if (!header)
		return XDP_PASS;
	header->mark = constants.punt_mark;
	header->decision = decision;
	/* GRO leaves frames apart whose Ethernet headers differ. */
	if (unmergeable)
		*(__u32 *)&header->source_mac[1] = bpf_get_prandom_u32();
	COUNT_EVENT(sent_through_kernel);
	return XDP_PASS;
}

/* For a frame that is to enter tc once more, with its decision in place. */
INLINE bool punt_mark_again(struct __sk_buff *skb, enum origin origin)
{
	struct punt_header *header = frame_at(frame_of_skb(skb), 0, sizeof(*header));

	if (!header)
		return false;
	header->mark = punt_second_mark();
	skb->mark = constants.punt_mark + origin;
	return true;
}

INLINE enum origin punt_origin(struct __sk_buff *skb, const struct punt_header *header)
{
	if (header->mark == constants.punt_mark)
		return FROM_XDP;

	const __u32 origin = skb->mark - constants.punt_mark;

	if (header->mark != punt_second_mark() || origin == FROM_XDP || origin >= FROM_WIRE)
		return FROM_WIRE;
	skb->mark = 0;
	return origin;
}

#endif
