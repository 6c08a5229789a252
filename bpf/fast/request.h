/* SPDX-License-Identifier: MIT */
/* The fast path of a packet to a service. */
#ifndef RINGLB_FAST_REQUEST_H
#define RINGLB_FAST_REQUEST_H

#include "batch.h"
#include "fast/common.h"
#include "match/service.h"
#include "send/xdp.h"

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

INLINE int fast_send_direct(struct layout layout, const struct backend_entry *backend, __u32 id)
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
	lower_ttl(layout.frame, &packet.ip);
	return xdp_send_rewritten(layout.frame, &packet, backend, id, &backend->hop, false, NULL);
}

/* `mapping` is 0, or needs no more than its address and port rewritten. */
INLINE int fast_send_nat(struct layout layout, const struct backend_entry *backend, __u32 id,
			 __u32 mapping, const struct ip_address *client)
{
	const struct ip_address *source = mapping_address(mapping) ?: client;
	struct packet packet;

	if (UNLIKELY(!fast_read(layout, &packet) || packet.ip.length > backend->hop.room ||
		     route_may_loop(&packet.ip)))
		return slow_path(id);
	if (mapping)
		nat_client(layout.frame, &packet, source, mapping_port(mapping), false);
	nat_server(layout.frame, &packet, backend, false);
	return xdp_send_rewritten(layout.frame, &packet, backend, id, &backend->hop, false, client);
}

/* A backend that needs no plan, or none. */
struct choice {
	struct backend_entry *backend;
	__u32 id;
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

/* The flow's record if that is steady. Loads that may wait come first, here and below. */
INLINE struct hit fast_steady_record(struct layout layout, const struct service_entry *service,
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
		return NO_HIT;
	if (table_refresh(hit, now) && service->flags & SERVICE_BATCHED)
		count_active_flow(service->id, now);
	return hit;
}

/* After a change of mode, a record or a slot may still name a nat backend. */
INLINE struct choice fast_direct_choice(const struct service_entry *service, __u32 id)
{
	const struct choice choice = fast_choice(service, id);

	return LIKELY(choice.backend && choice.backend->mode != MODE_NAT) ? choice : NO_CHOICE;
}

INLINE struct choice fast_by_record(struct layout layout, const struct service_entry *service,
				    __u32 now)
{
	const struct hit hit = fast_steady_record(layout, service, now);

	return LIKELY(hit.record) ? fast_direct_choice(service, record_backend(hit.word))
				  : NO_CHOICE;
}

/* Apart from direct return, so that mappings take none of its registers. */
INLINE int fast_steady_nat(struct layout layout, const struct service_entry *service, __u32 now)
{
	const struct hit hit = fast_steady_record(layout, service, now);
	const struct choice choice =
		LIKELY(hit.record) ? fast_choice(service, record_backend(hit.word)) : NO_CHOICE;

	if (UNLIKELY(!choice.backend || choice.backend->mode != MODE_NAT))
		return NOT_STEADY;

	const __u32 mapping = READ_ONCE(hit.record->extra);

	if (LIKELY(!mapping))
		return fast_send_nat(layout, choice.backend, choice.id, 0, NULL);

	const struct flow_details *details = table_details(hit.position);

	/* The copy of an established connection cannot be evicted. Any other must be looked up. */
	if (UNLIKELY(!details || mapping_has(mapping, MAPPING_HEADER_DUE | MAPPING_LOCAL)) ||
	    (record_state(hit.word) != STATE_TCP_ESTABLISHED &&
	     !mapping_is_held(mapping, choice.id, hit.position)))
		return NOT_STEADY;
	return fast_send_nat(layout, choice.backend, choice.id, mapping, &details->client);
}

/* The owner of a settled slot. */
INLINE struct choice fast_by_ring(struct layout layout, const struct service_entry *service)
{
	struct flow flow;

	if (!fast_flow(layout, false, &flow))
		return NO_CHOICE;

	const struct slot slot = match_slot(service, &flow);

	return UNLIKELY(slot.contested) ? NO_CHOICE : fast_direct_choice(service, slot.owner);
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
		if (UNLIKELY(service->flags & SERVICE_NAT))
			return fast_steady_nat(layout, service, now);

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
	return fast_send_direct(layout, choice.backend, choice.id);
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

/* For a PROXY header, for hidden timestamps, or for a SYN that is to go on as an ACK. */
INLINE bool mapping_needs_slow_path(const struct plan *plan)
{
	return mapping_has(plan->mapping, MAPPING_HEADER_DUE | MAPPING_LOCAL) ||
	       (plan_is_syn(plan) && (mapping_has(plan->mapping, MAPPING_NO_TIMESTAMPS) ||
				      state_is_connected(plan->state)));
}

INLINE int fast_request(struct layout layout, const struct service_entry *service)
{
	const int decision = fast_decide(layout, service);
	const struct backend_entry *backend = backend_at(decision);

	if (!decision_forwards(decision) || !backend)
		return slow_path(decision);
	if (backend->mode != MODE_NAT)
		return fast_send_direct(layout, backend, decision);

	const struct plan *plan = array_at(&plans, PLAN_OF_PACKET);

	if (!plan || (UNLIKELY(plan->mapping) && mapping_needs_slow_path(plan)))
		return slow_path(decision);
	return fast_send_nat(layout, backend, decision, plan->mapping, &plan->flow.client);
}

#endif
