/* SPDX-License-Identifier: MIT */
/*
 * XDP's fast path: the pipeline for plain TCP and UDP, with the family and the offsets as constants
 * and nothing copied out of the frame. It is compiled twice. The steady half sends the packets that
 * change no state. The other half takes those that do, and has track() decide all but the simplest.
 * At the first doubt either leaves the frame as it came to the slow path, with any decision.
 */
#ifndef RINGLB_FAST_PATH_H
#define RINGLB_FAST_PATH_H

#include "batch.h"
#include "match/service.h"
#include "send/xdp.h"

/* In place of an XDP verdict. Those for the slow path carry the decision so far. */
enum { NOT_STEADY = -1, BATCH_IS_DUE = -2, SLOW_PATH_BASE = -DROP_REASON_COUNT - 2 };

INLINE int slow_path(int decision)
{
	return SLOW_PATH_BASE - decision;
}

#define SLOW_PATH slow_path(UNDECIDED)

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

/* Right only for a packet that passes fast_check(), which may be asked afterwards. */
INLINE bool fast_flow(struct layout layout, bool is_reply, struct flow *flow)
{
	const __u32 *ports = frame_at(layout.frame, layout.offset + ip_header_bytes(layout.ipv6),
				      sizeof(*ports));
	struct packet packet;

	if (!ports || !fast_read(layout, &packet))
		return false;
	packet_flow(&packet, is_reply, flow);
	flow->ports = is_reply ? *ports << 16 | *ports >> 16 : *ports;
	return true;
}

INLINE void fast_ports(struct layout layout, struct packet *packet)
{
	const __be16 *ports = frame_at(layout.frame, packet->ip.payload_offset, 2 * sizeof(*ports));

	if (ports) {
		packet->source_port = ports[0];
		packet->destination_port = ports[1];
	}
}

/* Right on the same condition as fast_flow(). A datagram counts as a plain ACK. */
INLINE __u8 fast_tcp_flags(struct layout layout)
{
	struct packet packet;

	if (!fast_read(layout, &packet) || packet.ip.protocol != IPPROTO_TCP)
		return TCP_ACK;

	const struct tcp_header *tcp =
		frame_at(layout.frame, packet.ip.payload_offset, sizeof(*tcp));

	return LIKELY(tcp) ? tcp->flags : 0;
}

/* False unless the packet is plain, sound TCP or UDP. */
INLINE bool fast_check(struct layout layout, struct packet *packet)
{
	return LIKELY(fast_read(layout, packet)) && LIKELY(packet->ip.plain) &&
	       LIKELY(frame_starts_with(layout.frame, layout.offset + packet->ip.length)) &&
	       LIKELY(parse_transport(layout.frame, packet));
}

/* `service` is NULL for a reply. */
INLINE int fast_track(struct layout layout, const struct service_entry *service)
{
	struct plan *plan = array_at(&plans, PLAN_OF_PACKET);
	struct packet packet;

	if (!plan || !fast_check(layout, &packet))
		return UNDECIDED;
	plan_segment(plan, packet.tcp_flags, packet.sequence, packet.data_length);
	plan->packet.acknowledgement = packet.acknowledgement;
	fast_flow(layout, !service, &plan->flow);
	if (service)
		plan->service = *service;
	plan->now = clock_now();
	plan->batched = false;
	return track(layout.frame, plan, !service);
}

INLINE int fast_send_in_tunnel(struct layout layout, const struct backend_entry *backend, __u32 id,
			       bool ipv6, enum mode mode)
{
	struct packet packet;

	if (!fast_read(layout, &packet))
		return slow_path(id);
	/* IP in IPv4 has no field that needs the ports. */
	if (mode == MODE_GUE)
		parse_transport(layout.frame, &packet);
	else if (ipv6)
		fast_ports(layout, &packet);
	if (mode == MODE_GUE && ipv6 && !packet.checksum_covers_all)
		return slow_path(id);
	return xdp_send_in_tunnel(layout.frame, &packet, backend, id, ipv6, mode);
}

INLINE int fast_send(struct layout layout, const struct backend_entry *backend, __u32 id)
{
	struct packet packet;

	if (UNLIKELY(!fast_read(layout, &packet) || packet.ip.length > backend->hop.room ||
		     route_may_loop(&packet.ip) ||
		     (path_mtus_known() && (__s32)packet.ip.length > route_room(&packet, backend))))
		return slow_path(id);
	if (mode_is_tunnel(backend->mode))
		return TUNNEL_SPECIALISED(backend, fast_send_in_tunnel, layout, backend, id);
	if (!fast_read(layout, &packet))
		return slow_path(id);
	rewrite_bare(layout.frame, &packet, backend, false);
	return xdp_send_rewritten(layout.frame, &packet, backend, id, &backend->hop, false, NULL);
}

/* For a request whose mapping needs no more than its address and port rewritten. */
INLINE int fast_send_mapped(struct layout layout, const struct backend_entry *backend, __u32 id,
			    __u32 mapping, const struct ip_address *client)
{
	const struct ip_address *source = mapping_address(mapping) ?: client;
	struct packet packet;

	if (UNLIKELY(!fast_read(layout, &packet) || packet.ip.length > backend->hop.room ||
		     route_may_loop(&packet.ip)))
		return slow_path(id);
	nat_client(layout.frame, &packet, source, mapping_port(mapping), false);
	nat_server(layout.frame, &packet, backend, false);
	return xdp_send_rewritten(layout.frame, &packet, backend, id, &backend->hop, false, client);
}

/* A backend that needs no plan, or none. */
struct choice {
	struct backend_entry *backend;
	__u32 id;
	__u32 mapping, position; /* of its record, if that has a mapping */
};

#define NO_CHOICE ((struct choice){})

INLINE struct choice fast_choice(const struct service_entry *service, __u32 id)
{
	OPAQUE(id);

	struct backend_entry *backend = backend_at(id);

	if (UNLIKELY(!backend || !id || backend->fast_service != service->id))
		return NO_CHOICE;
	return (struct choice){ .backend = backend, .id = id };
}

/* The copy of an established connection cannot be evicted. Any other must be looked up. */
INLINE bool fast_mapping_holds(struct choice choice, __u64 word)
{
	return LIKELY(!mapping_has(choice.mapping, MAPPING_HEADER_DUE | MAPPING_LOCAL)) &&
	       (LIKELY(record_state(word) == STATE_TCP_ESTABLISHED) ||
		mapping_is_held(choice.mapping, choice.id, choice.position));
}

/* Here and below the loads that may wait come first, and the packet is checked meanwhile. */
INLINE struct choice fast_by_record(struct layout layout, const struct service_entry *service,
				    __u32 now)
{
	struct packet packet;
	struct flow flow;
	const struct hit hit = fast_flow(layout, false, &flow)
				       ? table_find(TABLE_REQUESTS, flow_key(&flow))
				       : NO_HIT;

	if (UNLIKELY(!hit.record ||
		     !record_is_steady(hit.word, TABLE_REQUESTS, service->epoch_mask, now) ||
		     !fast_check(layout, &packet)))
		return NO_CHOICE;
	if (table_refresh(hit, now) && service->flags & SERVICE_BATCHED)
		count_active_flow(service->id, now);

	struct choice choice = fast_choice(service, record_backend(hit.word));

	if (choice.backend && UNLIKELY(READ_ONCE(hit.record->extra)) &&
	    choice.backend->mode == MODE_NAT) {
		choice.mapping = READ_ONCE(hit.record->extra);
		choice.position = hit.position;
		if (!fast_mapping_holds(choice, hit.word))
			return NO_CHOICE;
	}
	return choice;
}

/* The owner of a settled slot. In the moment of a change of mode that may be a nat backend. */
INLINE struct choice fast_by_ring(struct layout layout, const struct service_entry *service)
{
	struct flow flow;

	if (!fast_flow(layout, false, &flow))
		return NO_CHOICE;

	const struct slot slot = match_slot(service, &flow);

	if (UNLIKELY(slot.contested))
		return NO_CHOICE;

	const struct choice choice = fast_choice(service, slot.owner);

	return LIKELY(choice.backend && choice.backend->mode != MODE_NAT) ? choice : NO_CHOICE;
}

INLINE struct choice fast_without_record(struct layout layout, const struct service_entry *service,
					 bool syn, __u32 now)
{
	const struct choice choice = fast_by_ring(layout, service);
	struct packet packet;

	if (UNLIKELY(!choice.backend || !fast_check(layout, &packet)))
		return NO_CHOICE;
	commit_no_record(service, choice.backend, choice.id, syn, now);
	return choice;
}

INLINE struct choice fast_in_batch(struct layout layout, const struct service_entry *service,
				   struct batch *batch)
{
	const struct choice choice = fast_by_ring(layout, service);
	struct packet packet;
	struct flow flow;

	if (UNLIKELY(!choice.backend || !fast_check(layout, &packet)))
		return NO_CHOICE;
	batch_add_segment(batch, service, choice.id, &packet);
	if (fast_flow(layout, false, &flow))
		batch_add_flow(batch, &flow);
	return choice;
}

/* For a packet that changes no state, or whose commit can wait. */
INLINE int fast_steady_request(struct layout layout, const struct service_entry *service)
{
	const __u8 tcp_flags = fast_tcp_flags(layout);
	const __u32 now = clock_now();
	struct choice choice = NO_CHOICE;

	if (UNLIKELY(tcp_flags & TCP_SYN)) {
		if (is_syn(tcp_flags) && admits_all(service) && needs_no_record(service, true, now))
			choice = fast_without_record(layout, service, true, now);
	} else if (UNLIKELY(admits_all(service) && needs_no_record(service, false, now))) {
		choice = fast_without_record(layout, service, false, now);
	} else if (LIKELY((tcp_flags & (TCP_EVENTS | TCP_ACK)) == TCP_ACK)) {
		struct batch *batch = UNLIKELY(service_is_busy(service->id, now) &&
					       service->flags & SERVICE_BATCHED)
					      ? array_at(&batches, 0)
					      : NULL;

		if (batch && LIKELY(batch_takes_note(batch)))
			choice = fast_in_batch(layout, service, batch);
		else if (batch && READ_ONCE(batch->lock) != BATCH_HELD)
			return BATCH_IS_DUE;
		if (!choice.backend)
			choice = fast_by_record(layout, service, now);
	} else if (UNLIKELY(tcp_flags & TCP_RST || now - flooded_at <= FRESH_SECONDS) &&
		   batch_has_notes()) {
		return BATCH_IS_DUE;
	}
	if (UNLIKELY(!choice.backend))
		return NOT_STEADY;
	if (UNLIKELY(choice.mapping)) {
		const struct flow_details *details = table_details(choice.position);

		return details ? fast_send_mapped(layout, choice.backend, choice.id, choice.mapping,
						  &details->client)
			       : NOT_STEADY;
	}
	return fast_send(layout, choice.backend, choice.id);
}

/* Whether the sender is in the service table, as a nat backend is. */
INLINE bool fast_is_from_host(struct layout layout)
{
	struct packet packet;

	return fast_read(layout, &packet) &&
	       match_host(match_service_table(), &packet.ip.source, layout.ipv6);
}

/* The decision on a packet that changes its flow's state. */
INLINE int fast_decide(struct layout layout, const struct service_entry *service)
{
	struct packet packet;
	struct flow flow;

	if (service->flags & SERVICE_SECOND_CHANCE ||
	    (UNLIKELY(service->flags & SERVICE_ON_SOURCE) && fast_is_from_host(layout)))
		return UNDECIDED;
	if (fast_tcp_flags(layout) & TCP_SYN ||
	    service->flags & (SERVICE_NAT | SERVICE_BY_CLIENT) || !fast_flow(layout, false, &flow))
		return fast_track(layout, service);

	const struct flow_key key = flow_key(&flow);

	details_prefetch(key.hash);

	const struct hit hit = table_find(TABLE_REQUESTS, key);
	const struct choice choice = fast_choice(service, record_backend(hit.word));

	if (hit.record && choice.backend && choice.backend->mode != MODE_NAT &&
	    fast_check(layout, &packet) && commit_next_state(hit, &packet, false, clock_now()))
		return (int)choice.id;
	return fast_track(layout, service);
}

INLINE int fast_request(struct layout layout, const struct service_entry *service)
{
	const int decision = fast_decide(layout, service);
	const struct backend_entry *backend = backend_at(decision);

	if (!decision_forwards(decision) || !backend)
		return slow_path(decision);

	const struct plan *plan =
		backend->mode == MODE_NAT ? array_at(&plans, PLAN_OF_PACKET) : NULL;

	if (LIKELY(!plan || !plan->mapping))
		return fast_send(layout, backend, decision);
	if (mapping_has(plan->mapping, MAPPING_HEADER_DUE | MAPPING_LOCAL) ||
	    (plan_is_syn(plan) && (mapping_has(plan->mapping, MAPPING_NO_TIMESTAMPS) ||
				   state_is_connected(plan->state))))
		return slow_path(decision);
	return fast_send_mapped(layout, backend, decision, plan->mapping, &plan->flow.client);
}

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

	if (UNLIKELY(!next))
		return steady ? NOT_STEADY : slow_path(decision);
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

/* For a packet to no service. */
INLINE int fast_by_source(struct layout layout, const struct service_table *table, bool steady)
{
	struct packet packet;
	const struct datagram *ip = &packet.ip;
	const struct host *host =
		fast_read(layout, &packet) ? match_host(table, &ip->source, ip->ipv6) : NULL;

	if (!host)
		return XDP_PASS;
	if (host_is_nat_backend(host, ip->protocol))
		return fast_reply(layout, steady);
	return host_ports(host, ip->protocol) ? SLOW_PATH : XDP_PASS;
}

/* One check for this length covers every header. The few shorter frames take the slow path. */
INLINE __u32 fast_reach(__u32 offset, bool ipv6)
{
	return offset + ip_header_bytes(ipv6) + sizeof(struct tcp_header);
}

INLINE int fast_ip(struct frame frame, struct service_table *table, __u32 offset, bool ipv6,
		   bool steady)
{
	if (fast_reach(offset, ipv6) > frame.checked &&
	    !frame_check(&frame, fast_reach(offset, ipv6)))
		return SLOW_PATH;

	const struct layout layout = { frame, offset, ipv6 };
	struct packet packet;
	const struct datagram *ip = &packet.ip;
	struct flow flow;
	const struct service_entry *service =
		LIKELY(fast_flow(layout, false, &flow)) ? match_single_port(table, &flow) : NULL;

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
	if (!service)
		return fast_by_source(layout, table, steady);
	return steady ? fast_steady_request(layout, service) : fast_request(layout, service);
}

INLINE int fast_ethernet(struct frame frame, const struct ethernet *ethernet, __u32 length,
			 bool steady)
{
	struct service_table *table = match_service_table();

	/* The other half gets only frames that have passed this. */
	if (steady && UNLIKELY(!match_ethernet(table, ethernet)))
		return SLOW_PATH;
	if (LIKELY(ethernet->type == ethernet_type(false)))
		return fast_ip(frame, table, length, false, steady);
	return ethernet->type == ethernet_type(true) ? fast_ip(frame, table, length, true, steady)
						     : XDP_PASS;
}

INLINE int fast_path(struct xdp_md *context, bool steady)
{
	struct frame frame = frame_hold(frame_of_xdp(context));
	struct ethernet ethernet;

	if (!frame_check(&frame, fast_reach(ETH_HLEN, false)) || !parse_ethernet(frame, &ethernet))
		return SLOW_PATH;
	return UNLIKELY(ethernet.tagged)
		       ? fast_ethernet(frame, &ethernet, ETH_HLEN + VLAN_TAG_BYTES, steady)
		       : fast_ethernet(frame, &ethernet, ETH_HLEN, steady);
}

#endif
