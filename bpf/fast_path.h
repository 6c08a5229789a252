/* SPDX-License-Identifier: MIT */
/*
 * XDP's fast path: the pipeline for plain TCP and UDP, with the family and the offsets as constants
 * and nothing copied out of the frame. It decides nothing by itself. It calls the stages' own
 * predicates to see that a packet needs no plan, and else track(). At the first doubt it leaves the
 * frame as it came to the slow path, with the decision if there is one.
 */
#ifndef RINGLB_FAST_PATH_H
#define RINGLB_FAST_PATH_H

#include "batch.h"
#include "match/service.h"
#include "send/xdp.h"

/* In place of an XDP verdict. */
enum { SLOW_PATH = -1 };

/* Where the IP header is. Constant, as fast_path() spells out each case. */
struct layout {
	struct frame frame;
	__u32 offset;
	bool ipv6;
};

/*
 * Each step reads the headers afresh, and the compiler drops what that step does not use. This is
 * cheaper than carrying the fields along, for which BPF has too few registers.
 */
INLINE bool fast_read(struct layout layout, struct packet *packet)
{
	asm volatile("" ::: "memory");
	*packet = (struct packet){ .kind = PACKET_TRANSPORT };
	if (!parse_ip(layout.frame, layout.offset, layout.ipv6, &packet->ip))
		return false;
	packet->ip.payload_offset = layout.offset + ip_header_bytes(layout.ipv6);
	packet->ip.more_fragments = false;
	return true;
}

/* Trusts that the packet is plain. */
INLINE bool fast_flow(struct layout layout, bool is_reply, struct flow *flow)
{
	const __be16 *ports = frame_at(layout.frame, layout.offset + ip_header_bytes(layout.ipv6),
				       2 * sizeof(*ports));
	struct packet packet;

	if (!ports || !fast_read(layout, &packet))
		return false;
	packet.source_port = ports[0];
	packet.destination_port = ports[1];
	packet_flow(&packet, is_reply, flow);
	return true;
}

/* False unless the packet is plain, sound TCP or UDP. */
INLINE bool fast_check(struct layout layout, struct packet *packet)
{
	return LIKELY(fast_read(layout, packet) && packet->ip.plain &&
		      frame_starts_with(layout.frame, layout.offset + packet->ip.length) &&
		      parse_transport(layout.frame, packet));
}

/* For a packet that fast_check() has passed. */
INLINE bool fast_segment(struct layout layout, struct packet *packet)
{
	if (!fast_read(layout, packet))
		return false;
	parse_transport(layout.frame, packet);
	return true;
}

/* `service` is NULL for a reply. */
INLINE int fast_track(struct layout layout, const struct service_entry *service)
{
	struct plan *plan = array_at(&plans, PLAN_OF_PACKET);
	struct packet packet;

	if (!plan || !fast_segment(layout, &packet))
		return UNDECIDED;
	plan_segment(plan, packet.tcp_flags, packet.sequence, packet.data_length);
	fast_flow(layout, !service, &plan->flow);
	if (service)
		plan->service = *service;
	plan->now = clock_now();
	plan->batched = false;
	return track(plan, !service);
}

INLINE int fast_send_in_tunnel(struct layout layout, const struct backend_entry *backend, __u32 id,
			       bool ipv6, enum mode mode)
{
	struct packet packet;

	if (!fast_read(layout, &packet))
		return SLOW_PATH;
	/* IP in IPv4 has no field that needs the ports. */
	if (mode == MODE_GUE || ipv6)
		parse_transport(layout.frame, &packet);
	if (mode == MODE_GUE && ipv6 && !packet.checksum_covers_all)
		return SLOW_PATH;
	return xdp_send_in_tunnel(layout.frame, &packet, backend, id, ipv6, mode);
}

INLINE int fast_send(struct layout layout, const struct backend_entry *backend, __u32 id)
{
	struct packet packet;

	layout.frame = frame_hold(layout.frame);
	if (UNLIKELY(!fast_read(layout, &packet) || packet.ip.length > backend->hop.room ||
		     (path_mtus_known() && (__s32)packet.ip.length > route_room(&packet, backend))))
		return SLOW_PATH;
	if (mode_is_tunnel(backend->mode))
		return TUNNEL_SPECIALISED(backend, fast_send_in_tunnel, layout, backend, id);
	if (!fast_read(layout, &packet) || route_expires(&packet.ip, backend, false))
		return SLOW_PATH;
	return xdp_send_bare(layout.frame, &packet, backend, id, &backend->hop, false);
}

/* A backend that needs no plan, or none. */
struct choice {
	struct backend_entry *backend;
	__u32 id;
};

INLINE struct choice fast_choice(const struct service_entry *service, __u32 id)
{
	OPAQUE(id);

	struct backend_entry *backend = LIKELY(id) ? backend_at(id) : NULL;

	if (UNLIKELY(!backend || backend->fast_service != service->id))
		return (struct choice){};
	return (struct choice){ backend, id };
}

INLINE struct choice fast_by_record(struct layout layout, const struct service_entry *service)
{
	struct flow flow;
	__s32 position;
	struct flow_record *record = fast_flow(layout, false, &flow)
					     ? table_find(TABLE_REQUESTS, flow_key(&flow), &position)
					     : NULL;
	const __u64 word = record ? READ_ONCE(record->word) : 0;
	const __u32 now = clock_now();

	if (UNLIKELY(!record || !record_is_steady(word, TABLE_REQUESTS, service->epoch_mask, now)))
		return (struct choice){};
	table_refresh(record, word, now);
	return fast_choice(service, record_backend(word));
}

/* The owner of a settled slot. In the moment of a change of mode that may be a nat backend. */
INLINE struct choice fast_by_ring(struct layout layout, const struct service_entry *service)
{
	struct flow flow;

	if (!fast_flow(layout, false, &flow))
		return (struct choice){};

	const struct slot slot = match_slot(service, &flow);
	const struct choice choice = fast_choice(service, slot.contested ? 0 : slot.owner);

	return LIKELY(choice.backend && choice.backend->mode != MODE_NAT) ? choice
									  : (struct choice){};
}

INLINE struct choice fast_without_record(struct layout layout, const struct service_entry *service,
					 bool syn)
{
	const struct choice choice = fast_by_ring(layout, service);

	if (LIKELY(choice.backend))
		commit_no_record(service, choice.backend, choice.id, syn, clock_now());
	return choice;
}

INLINE struct choice fast_in_batch(struct layout layout, const struct service_entry *service)
{
	struct batch *batch = batch_open();
	struct packet packet;
	struct flow flow;

	if (!batch || !fast_segment(layout, &packet) || !fast_flow(layout, false, &flow))
		return (struct choice){};
	batch_prepare(batch, service, &flow, &packet);

	const struct choice choice = fast_by_ring(layout, service);

	if (LIKELY(choice.backend))
		batch_add(batch, choice.id);
	return choice;
}

INLINE struct choice fast_choose(struct layout layout, const struct service_entry *service,
				 __u8 tcp_flags)
{
	struct choice choice = {};

	if (UNLIKELY(tcp_flags & TCP_EVENTS)) {
		if (is_syn(tcp_flags) && admits_all(service) &&
		    needs_no_record(service, true, clock_now()))
			return fast_without_record(layout, service, true);
		return choice;
	}
	if (service->flags & SERVICE_BATCHED)
		choice = fast_in_batch(layout, service);
	else if (admits_all(service) && needs_no_record(service, false, 0))
		choice = fast_without_record(layout, service, false);
	return LIKELY(choice.backend) ? choice : fast_by_record(layout, service);
}

INLINE int fast_request(struct layout layout, const struct service_entry *service, int *decision)
{
	struct packet packet;

	if (!fast_check(layout, &packet))
		return SLOW_PATH;

	struct choice choice = fast_choose(layout, service, packet.tcp_flags);

	if (UNLIKELY(!choice.backend)) {
		if (service->flags & SERVICE_SECOND_CHANCE)
			return SLOW_PATH;
		*decision = fast_track(layout, service);
		if (!decision_forwards(*decision))
			return SLOW_PATH;
		choice = (struct choice){ backend_at(*decision), *decision };
		if (!choice.backend)
			return SLOW_PATH;
	}
	*decision = (int)choice.id;
	return fast_send(layout, choice.backend, choice.id);
}

INLINE int fast_reply(struct layout layout, int *decision)
{
	struct packet packet;
	struct flow flow;
	__s32 position;

	if (!fast_check(layout, &packet) || !fast_flow(layout, true, &flow))
		return SLOW_PATH;

	struct flow_record *copy = table_find(TABLE_REPLIES, flow_key(&flow), &position);

	if (!copy)
		return constants.old_buckets ? SLOW_PATH : XDP_PASS;

	const __u64 word = READ_ONCE(copy->word);
	const __u32 now = clock_now();

	if (LIKELY(fast_segment(layout, &packet) && !(packet.tcp_flags & TCP_EVENTS) &&
		   record_is_steady(word, TABLE_REPLIES,
				    packet.ip.protocol == IPPROTO_TCP ? settings.reply_epoch_masks[0]
								      : settings.reply_epoch_masks[1],
				    now))) {
		table_refresh(copy, word, now);
		*decision = REPLY_FROM | (int)record_backend(word);
	} else {
		*decision = fast_track(layout, NULL);
		if (!decision_forwards(*decision))
			return SLOW_PATH;
	}

	const __u32 id = decision_backend(*decision);
	const struct backend_entry *backend = backend_at(id);
	const struct return_hop *next = return_hop_kept(copy, clock_now());

	layout.frame = frame_hold(layout.frame);
	if (UNLIKELY(!backend || !next || !fast_read(layout, &packet) ||
		     packet.ip.length > next->hop.room || route_expires(&packet.ip, backend, true)))
		return SLOW_PATH;
	return xdp_send_bare(layout.frame, &packet, backend, id, &next->hop, true);
}

/* For a packet to no service. */
INLINE int fast_by_source(struct layout layout, const struct service_table *table, int *decision)
{
	struct packet packet;
	const struct datagram *ip = &packet.ip;
	const struct host *host =
		fast_read(layout, &packet) ? match_host(table, &ip->source, ip->ipv6) : NULL;

	if (!host)
		return XDP_PASS;
	if (host_is_nat_backend(host, ip->protocol))
		return fast_reply(layout, decision);
	return host_ports(host, ip->protocol) ? SLOW_PATH : XDP_PASS;
}

INLINE int fast_ip(struct frame frame, struct service_table *table, __u32 offset, bool ipv6,
		   int *decision)
{
	if (!frame_check(&frame, offset + ip_header_bytes(ipv6) + sizeof(struct udp_header)))
		return SLOW_PATH;

	const struct layout layout = { frame, offset, ipv6 };
	struct packet packet;
	const struct datagram *ip = &packet.ip;
	struct flow flow;
	const struct service_entry *service =
		LIKELY(fast_flow(layout, false, &flow)) ? match_shortcut(table, &flow) : NULL;

	if (UNLIKELY(!service)) {
		if (!fast_read(layout, &packet))
			return XDP_PASS;
		if (!is_tcp_or_udp(ip->protocol))
			return protocol_may_be_ours(ip->protocol, ipv6) ? SLOW_PATH : XDP_PASS;

		const struct host *host = match_host(table, &ip->destination, ipv6);

		if (host && fast_flow(layout, false, &flow))
			service = match_service(table, host, &flow);
		if (host && !service && !fast_check(layout, &packet))
			return SLOW_PATH;
	}
	return service ? fast_request(layout, service, decision)
		       : fast_by_source(layout, table, decision);
}

INLINE int fast_ethernet(struct frame frame, const struct ethernet *ethernet, __u32 length,
			 int *decision)
{
	struct service_table *table = match_service_table();

	if (UNLIKELY(match_ethernet(table, ethernet) != ARRIVAL_NATIVE))
		return SLOW_PATH;
	if (ethernet->type == ethernet_type(false))
		return fast_ip(frame, table, length, false, decision);
	return ethernet->type == ethernet_type(true) ? fast_ip(frame, table, length, true, decision)
						     : XDP_PASS;
}

INLINE int fast_path(struct xdp_md *context, int *decision)
{
	const struct frame frame = frame_hold(frame_of_xdp(context));
	struct ethernet ethernet;

	if (!parse_ethernet(frame, &ethernet))
		return XDP_PASS;
	return UNLIKELY(ethernet.tagged)
		       ? fast_ethernet(frame, &ethernet, ETH_HLEN + VLAN_TAG_BYTES, decision)
		       : fast_ethernet(frame, &ethernet, ETH_HLEN, decision);
}

#endif
