/* SPDX-License-Identifier: MIT */
/* The fast path of a packet from a nat backend. */
#ifndef RINGLB_FAST_REPLY_H
#define RINGLB_FAST_REPLY_H

#include "fast/common.h"
#include "send/xdp.h"

/*
 * For a reply whose copy has a link. If the details hold a route for this very flow and second,
 * they are still its own, and the request record need not be read. So the route is read last.
 */
INLINE int fast_mapped_reply(struct layout layout, __u32 link, __u32 hash, int decision,
			     bool steady, __u32 now)
{
	const __u32 id = decision_backend(decision);
	const struct backend_entry *backend = backend_at(id);
	const struct flow_details *details = table_details(link_position(link));
	struct packet packet;

	if (UNLIKELY(!backend || !details))
		return slow_path(decision);

	const struct ip_address client = details->client;
	const __be16 port = details->client_port;
	const struct return_hop *next = return_hop_of_mapped(details, hash, now);

	/* No route is kept while a PROXY header is due, and only a tracked reply can end that. */
	if (UNLIKELY(!next))
		return steady && !details->return_route ? NOT_STEADY : slow_path(decision);
	if (UNLIKELY(!fast_read(layout, &packet) || packet.ip.length > next->hop.room ||
		     route_expires(&packet.ip, backend, true)))
		return slow_path(decision);
	nat_client(layout.frame, &packet, &client, port, true);
	nat_server(layout.frame, &packet, backend, true);
	return xdp_send_rewritten(layout.frame, &packet, backend, id, &next->hop, true, NULL);
}

INLINE int fast_reply(struct layout layout, bool steady)
{
	int decision = steady ? UNDECIDED : fast_track(layout, NULL);
	struct packet packet;
	struct flow flow;

	if ((!steady && !decision_forwards(decision)) || !fast_flow(layout, true, &flow))
		return slow_path(decision);

	const struct flow_key key = flow_key(&flow);
	const struct hit copy = table_find(TABLE_REPLIES, key);
	const __u32 now = clock_now();

	if (UNLIKELY(!fast_check(layout, &packet)))
		return slow_path(decision);
	if (UNLIKELY(!copy.record))
		return steady && !constants.old_buckets ? XDP_PASS : slow_path(decision);
	if (steady) {
		const __u8 epoch_mask = packet.ip.protocol == IPPROTO_TCP
						? settings.reply_epoch_masks[0]
						: settings.reply_epoch_masks[1];

		if (UNLIKELY(packet.tcp_flags & TCP_EVENTS ||
			     !record_is_steady(copy.word, TABLE_REPLIES, epoch_mask, now)))
			return NOT_STEADY;
		table_refresh(copy, now);
		decision = REPLY_FROM | (int)record_backend(copy.word);
	}

	const __u32 extra = READ_ONCE(copy.record->extra);

	if (UNLIKELY(is_link(extra)))
		return fast_mapped_reply(layout, extra, key.hash, decision, steady, now);

	const struct return_hop *next = return_hop_kept(copy.record, key.check, now);
	const __u32 id = decision_backend(decision);
	const struct backend_entry *backend = backend_at(id);

	if (UNLIKELY(!backend || !next || !fast_read(layout, &packet) ||
		     packet.ip.length > next->hop.room || route_expires(&packet.ip, backend, true)))
		return slow_path(decision);
	nat_server(layout.frame, &packet, backend, true);
	return xdp_send_rewritten(layout.frame, &packet, backend, id, &next->hop, true, NULL);
}

#endif
