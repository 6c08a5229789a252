/* SPDX-License-Identifier: MIT */
/*
 * The route of a reply, which is the one that the kernel gives that very flow.
 *
 * A lookup costs more than the rest of a packet, so a nat flow keeps its answer until the second
 * ends: its reply record, or a mapped flow's details, have the second and an index into
 * `return_hops`. Flows share an entry only if all of it is equal, and no entry is overwritten while
 * a record may still name it.
 */
#ifndef RINGLB_ROUTE_RETURN_ROUTE_H
#define RINGLB_ROUTE_RETURN_ROUTE_H

#include "route/host_routes.h"

MAP(return_hops, ARRAY, __u32, struct return_hop, RETURN_HOPS, BPF_F_MMAPABLE);

/* A kept route, from the top: a zero, which tells it from a link, the index, and the second. */
enum { KEPT_TIME_BITS = 31 - RETURN_HOP_BITS, KEPT_TIME_MASK = (1 << KEPT_TIME_BITS) - 1 };

INLINE const struct return_hop *return_hop_at(__u32 kept, __u32 now)
{
	if (UNLIKELY((kept ^ now) & KEPT_TIME_MASK || !kept))
		return NULL;
	return array_at(&return_hops, kept >> KEPT_TIME_BITS);
}

INLINE const struct return_hop *return_hop_kept(struct flow_record *copy, __u32 check, __u32 now)
{
	const __u64 tail = READ_ONCE(*record_tail(copy));

	return LIKELY((__u32)tail == check) ? return_hop_at(tail >> 32, now) : NULL;
}

/* Details have no check of their own, so the route is kept xor the hash of the flow's copy. */
INLINE const struct return_hop *return_hop_of_mapped(const struct flow_details *details, __u32 hash,
						     __u32 now)
{
	asm volatile("" ::: "memory");

	const __u32 stored = READ_ONCE(details->return_route);
	const struct return_hop *kept = LIKELY(stored) ? return_hop_at(stored ^ hash, now) : NULL;

	return LIKELY(kept && kept->used_at == now) ? kept : NULL;
}

INLINE const struct ip_address *reply_destination(const struct plan *plan)
{
	return plan->end.mapping ? &plan->end.address : &plan->packet.ip.destination;
}

INLINE bool return_hop_is(const struct return_hop *shared, const struct plan *plan)
{
	const struct hop *a = &shared->hop, *b = &plan->hop;

	return a->macs[0] == b->macs[0] && a->macs[1] == b->macs[1] && a->macs[2] == b->macs[2] &&
	       a->ifindex == b->ifindex && a->vlan == b->vlan && a->room == b->room &&
	       shared->route.ifindex == plan->route.ifindex &&
	       shared->route.mtu == plan->route.mtu &&
	       address_equal(&shared->route.via, &plan->route.via);
}

/* True if this entry now holds the plan's next hop for the rest of the second. */
INLINE bool return_hop_share(__u32 index, const struct plan *plan)
{
	struct return_hop *shared = array_at(&return_hops, index);
	const bool is_router = !address_equal(&plan->route.via, reply_destination(plan));
	const __u32 now = plan->now;

	if (!shared)
		return false;

	const __u32 used_at = READ_ONCE(shared->used_at);

	if (used_at == RETURN_HOP_BUSY)
		return false;
	if (return_hop_is(shared, plan)) {
		if (used_at < now &&
		    __sync_val_compare_and_swap(&shared->used_at, used_at, now) != used_at)
			return false;
		/* A router may have been a client itself when the entry was made. */
		if (is_router && !shared->is_router)
			shared->is_router = true;
		return true;
	}
	if (used_at + 1 >= now ||
	    __sync_val_compare_and_swap(&shared->used_at, used_at, RETURN_HOP_BUSY) != used_at)
		return false;
	shared->hop = plan->hop;
	shared->route = plan->route;
	shared->is_router = is_router;
	__sync_lock_test_and_set(&shared->used_at, now);
	return true;
}

/*
 * Lists the next hop, so that the daemon checks that it answers, and returns what a record keeps of
 * it, or 0.
 */
VERIFIED_ONCE int return_hop_keep(const struct plan *plan)
{
	if (!plan)
		return 0;

	const __u64 hash = hash_address(settings.secret.server, &plan->route.via, true) +
			   settings.secret.ports * (plan->route.ifindex << 16 | plan->route.mtu);
	__u32 index = hash >> (64 - RETURN_HOP_BITS);

	if (!return_hop_share(index, plan) && !return_hop_share(index ^= 1, plan))
		return 0;
	return (int)(index << KEPT_TIME_BITS | (plan->now & KEPT_TIME_MASK));
}

/* Asks as the kernel would for the rewritten packet, so that every kind of rule and path applies.
 */
INLINE long fib_ask(struct frame frame, struct plan *plan, const struct backend_entry *backend,
		    __u16 length)
{
	const struct packet *packet = &plan->packet;
	const struct datagram *ip = &packet->ip;
	const __be32 *first_word = frame_at(frame, ip->offset, sizeof(*first_word));
	struct bpf_fib_lookup *fib = &plan->fib;

	*fib = (struct bpf_fib_lookup){ .family = ip->ipv6 ? FAMILY_IPV6 : FAMILY_IPV4,
					.l4_protocol = ip->protocol,
					.tot_len = length,
					.ifindex = backend->route.ifindex };
	if (packet->kind == PACKET_TRANSPORT && !ip->more_fragments) {
		fib->sport = backend->mode == MODE_NAT && backend->port ? backend->service_port
									: packet->source_port;
		fib->dport = plan->end.mapping ? plan->end.port : packet->destination_port;
	}
	if (ip->ipv6) {
		fib->flowinfo = first_word ? *first_word & bpf_htonl(0x0fffffff) : 0;
		*(struct ip_address *)fib->ipv6_src = backend->service_address;
		*(struct ip_address *)fib->ipv6_dst = *reply_destination(plan);
	} else {
		fib->tos = ip->traffic_class;
		fib->ipv4_src = backend->service_address.words[3];
		fib->ipv4_dst = reply_destination(plan)->words[3];
	}
	return bpf_fib_lookup(frame.context, fib, sizeof(*fib), 0);
}

INLINE void fib_take(struct plan *plan, bool resolved)
{
	const struct bpf_fib_lookup *fib = &plan->fib;
	const struct egress_link *link = resolved ? array_at(&egress_links, fib->ifindex) : NULL;

	plan->route.via = address_from_ipv4(fib->ipv4_dst);
	if (fib->family == FAMILY_IPV6)
		plan->route.via = *(const struct ip_address *)fib->ipv6_dst;
	plan->route.ifindex = fib->ifindex;
	/* Without a neighbour, the kernel says only that the length it was asked about fits. */
	plan->route.mtu = resolved ? fib->mtu_result : 0;
	plan->room = fib->mtu_result;
	plan->hop = (struct hop){};
	if (!link || !link->ifindex)
		return;
	plan->hop = (struct hop){ .ifindex = link->ifindex,
				  .vlan = link->vlan,
				  .room = fib->mtu_result };
	__builtin_memcpy(plan->hop.macs, fib->dmac, ETH_ALEN);
	__builtin_memcpy((__u8 *)plan->hop.macs + ETH_ALEN, fib->smac, ETH_ALEN);
}

/* Other kinds of packet may be routed otherwise than their flow. */
INLINE bool reply_keeps_route(const struct plan *plan, const struct backend_entry *backend)
{
	return backend->mode == MODE_NAT && plan->packet.kind == PACKET_TRANSPORT &&
	       !plan->packet.ip.more_fragments && plan->reply.position != NOWHERE;
}

INLINE const struct return_hop *return_route_recall(const struct plan *plan)
{
	const __u32 check = plan->reply.key.check;

	if (plan->end.mapping) {
		const struct flow_details *details = table_details(plan->request.position);

		return details ? return_hop_of_mapped(details, plan->reply.key.hash, plan->now)
			       : NULL;
	}

	struct flow_record *copy = table_record(TABLE_REPLIES, plan->reply.position);

	return copy ? return_hop_kept(copy, check, plan->now) : NULL;
}

/* Not while a PROXY header is due, whose replies the fast path must not send. */
INLINE void return_route_store_mapped(const struct plan *plan, __u32 route)
{
	struct flow_details *details = table_details(plan->request.position);
	const struct flow_record *record = table_record(TABLE_REQUESTS, plan->request.position);

	if (!details || !record || !route || mapping_has(plan->end.mapping, MAPPING_HEADER_DUE))
		return;
	__sync_lock_test_and_set(&details->return_route, route ^ (__u32)plan->reply.key.hash);
	/* Another flow has taken the place meanwhile. */
	if (READ_ONCE(record->extra) != plan->end.mapping)
		WRITE_ONCE(details->return_route, 0);
}

INLINE void return_route_store(const struct plan *plan, __u32 route)
{
	const __u32 check = plan->reply.key.check;
	struct flow_record *copy = table_record(TABLE_REPLIES, plan->reply.position);
	const __u32 old = copy ? READ_ONCE(copy->return_route) : 0;

	/* Only if no other flow has taken the record meanwhile. */
	if (copy && !is_link(old))
		__sync_val_compare_and_swap(record_tail(copy), tail_make(check, old),
					    tail_make(check, route));
}

/* Fills in the plan's hop, route and room for a reply of `length` bytes, or says why it cannot. */
INLINE enum drop_reason return_route(struct frame frame, struct plan *plan,
				     const struct backend_entry *backend, __u32 length)
{
	if (mapping_has(plan->end.mapping, MAPPING_LOCAL)) {
		plan->hop = (struct hop){};
		plan->route = (struct route){ .ifindex = LOOPBACK_IFINDEX };
		plan->room = (__s32)length;
		return DROP_none;
	}

	const bool keeps = reply_keeps_route(plan, backend);
	const struct return_hop *kept = keeps ? return_route_recall(plan) : NULL;

	if (kept) {
		plan->hop = kept->hop;
		plan->route = kept->route;
		plan->room = (__s32)kept->route.mtu;
		return DROP_none;
	}

	long result = fib_ask(frame, plan, backend, length);

	/* That answer has the MTU, but not the route. */
	if (result == BPF_FIB_LKUP_RET_FRAG_NEEDED)
		result = fib_ask(frame, plan, backend, plan->fib.mtu_result);
	if (result == BPF_FIB_LKUP_RET_FWD_DISABLED && backend->mode == MODE_NAT)
		result = host_route_lookup(&plan->fib);
	if (result == BPF_FIB_LKUP_RET_FWD_DISABLED)
		return DROP_forwarding_off;
	if (result != BPF_FIB_LKUP_RET_SUCCESS && result != BPF_FIB_LKUP_RET_NO_NEIGH)
		return DROP_no_route_to_client;
	fib_take(plan, result == BPF_FIB_LKUP_RET_SUCCESS);

	const __u32 route = return_hop_keep(plan);

	if (keeps && plan->route.mtu && plan->end.mapping)
		return_route_store_mapped(plan, route);
	else if (keeps && plan->route.mtu)
		return_route_store(plan, route);
	return DROP_none;
}

#endif
