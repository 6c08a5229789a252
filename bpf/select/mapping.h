/* SPDX-License-Identifier: MIT */
/*
 * Which new flows get a mapping, and the search for its port. Nothing is written here but a stamp.
 *
 * Ports are tried in an order that is secret and differs by flow, and the search grows less choosy
 * as it goes. A backend that holds a port in TIME_WAIT takes a new SYN whose sequence number is
 * ahead of the old FIN (RFC 1122, 4.2.2.13), unless its timestamp looks old. So such a port goes
 * only to a SYN that is ahead, and that connection goes without timestamps.
 */
#ifndef RINGLB_SELECT_MAPPING_H
#define RINGLB_SELECT_MAPPING_H

#include "flow/old_table.h"
#include "flow/request.h"
#include "flow/share.h"
#include "match/service.h"

/* With 95% of the ports taken, one search in 10^11 fails. */
enum { TRIES = 512, TRIES_FOR_UNUSED = 4, TRIES_FOR_FINISHED = 48, TRIES_WHEN_EXHAUSTED = 32 };
enum { TIME_WAIT_SECONDS = 60, TRY_AGAIN = -1 };

/* By backend id: the last second in which a search failed. */
__u32 exhausted_at[BACKEND_IDS];

INLINE __u32 *exhausted_at_of(const struct plan *plan)
{
	return &exhausted_at[at_most(plan->backend, BACKEND_IDS - 1)];
}

INLINE bool in_subnet(const struct ip_address *a, const struct ip_address *b, __s32 length)
{
#pragma unroll
	for (int i = 0; i < 4; i++, length -= 32) {
		const __u64 difference = bpf_ntohl(a->words[i] ^ b->words[i]);

		if (length > 0 && difference >> (length < 32 ? 32 - length : 0))
			return false;
	}
	return true;
}

/* Whether the backend would answer this client without passing through the gateway. */
INLINE bool is_hairpin(const struct flow *flow, const struct backend_entry *backend,
		       const struct snat_rule *rule)
{
	if (rule->subnet_length)
		return in_subnet(&flow->client, &backend->address, rule->subnet_length);

	const struct host *host = match_host(match_service_table(), &flow->client, flow->ipv6);
	const struct backend_entry *client = host ? backend_at(host->nat_backend) : NULL;

	return client && host->nat_backend &&
	       address_equal(&client->route.via, &backend->route.via);
}

/* Whether a new flow of `plan->backend` needs a mapping. The plan gets its flags, and its needs. */
VERIFIED_ONCE int select_translation(struct plan *plan)
{
	const struct backend_entry *backend = plan ? backend_at(plan->backend) : NULL;

	if (!backend)
		return 0;

	const struct snat_rule *rule = snat_rule_of(plan->backend);
	const bool direct = plan->service.flags & SERVICE_DIRECT;

	plan->needs_source =
		!direct && (plan->from_host || rule->snat == SNAT_ALL ||
			    (rule->snat == SNAT_HAIRPIN && is_hairpin(&plan->flow, backend, rule)));
	plan->needs_port = direct || plan->needs_source;
	plan->mapping = mapping_make(0, 0,
				     (rule->proxy_protocol && !direct ? MAPPING_HEADER_DUE : 0) |
					     (plan->from_host ? MAPPING_LOCAL : 0) |
					     (direct ? MAPPING_DIRECT : 0));
	return plan->needs_port || plan->mapping;
}

/* A cheap test that saves most flows the call to select_translation(). */
INLINE bool may_need_translation(const struct plan *plan, const struct backend_entry *backend)
{
	const struct snat_rule *rule = snat_rule_of(plan->backend);

	return plan->from_host || rule->proxy_protocol || rule->snat == SNAT_ALL ||
	       (rule->snat == SNAT_HAIRPIN &&
		(!rule->subnet_length || is_hairpin(&plan->flow, backend, rule)));
}

/* A client keeps to one source address while that has ports. */
INLINE __u32 mapping_to_try(const struct plan *plan, __u32 try)
{
	const struct snat_rule *rule = snat_rule_of(plan->backend);
	const __u32 flags = plan->mapping >> MAPPING_FLAGS_SHIFT & ~MAPPING_NO_TIMESTAMPS;
	const __u64 draw = (__u32)hash_mix(plan->request.key.hash + ((__u64)try << 32) +
					   plan->packet.sequence);
	const __u32 port = flags & MAPPING_DIRECT && try % 2 ? SNAT_PORTS + draw % SNAT_KEPT_PORTS
							     : draw * SNAT_PORTS >> 32;
	__u32 source = plan->needs_source ? rule->first_source : 0;

	if (source && rule->source_count > 1)
		source += ((__u32)hash_mix(
				   hash_address(settings.secret.client, &plan->flow.client, true)) +
			   try / 2) %
			  rule->source_count;
	return mapping_make(bpf_htons(SNAT_FIRST_PORT + port), source, flags);
}

/* Whether the search has gone on long enough to take the port from the copy that has it. */
INLINE bool port_gives_way(struct plan *plan, __u32 try)
{
	const struct flow_record *copy = table_record(TABLE_REPLIES, plan->reply.position);
	const __u64 word = plan->reply.word;
	const enum flow_state state = record_state(word);
	const __s64 age = record_age(word, plan->now);

	if (!copy || (!plan->reply.found && state != STATE_TIME_WAIT))
		return !state_lingers(state) || try >= TRIES_FOR_FINISHED;
	if (state == STATE_FINISHED || (state == STATE_TIME_WAIT && age > TIME_WAIT_SECONDS))
		return true;
	if (state == STATE_TIME_WAIT && try >= TRIES_FOR_UNUSED &&
	    link_fin_is_before(copy->extra, plan->packet.sequence - MAX_PROXY_HEADER_BYTES)) {
		plan->mapping |= mapping_make(0, 0, MAPPING_NO_TIMESTAMPS);
		return true;
	}
	return try >= TRIES_FOR_FINISHED && age > FRESH_SECONDS &&
	       (state_is_over(state) || state_is_half_open(state));
}

/* Whether a service has the port on the source address. */
INLINE bool port_is_served(const struct flow *seen)
{
	struct service_table *table = match_service_table();
	const struct host *host = match_host(table, &seen->client, seen->ipv6);
	const struct flow reply = { .server_port = seen->client_port, .protocol = seen->protocol };

	return host && match_service(table, host, &reply);
}

/* Puts the next mapping to try in the plan, with its flow. True if no other flow needs it. */
VERIFIED_ONCE int port_try(struct plan *plan, __u32 try)
{
	const struct backend_entry *backend = plan ? backend_at(plan->backend) : NULL;

	if (!backend)
		return false;
	plan->mapping = mapping_to_try(plan, try);
	plan->seen = flow_as_seen(&plan->flow, backend, plan->mapping);
	table_look_up(&plan->reply, TABLE_REPLIES, &plan->seen, plan->now);
	return port_gives_way(plan, try) && !port_is_served(&plan->seen);
}

/* Whether a socket of this host would get the replies of `plan->seen`. */
INLINE bool host_has_socket(void *context, struct plan *plan)
{
	const struct flow *seen = &plan->seen;
	struct bpf_sock_tuple *tuple = &plan->socket;
	struct bpf_sock *socket;

	if (seen->ipv6) {
		*(struct ip_address *)tuple->ipv6.saddr = seen->server;
		*(struct ip_address *)tuple->ipv6.daddr = seen->client;
		tuple->ipv6.sport = seen->server_port;
		tuple->ipv6.dport = seen->client_port;
	} else {
		tuple->ipv4.saddr = seen->server.words[3];
		tuple->ipv4.daddr = seen->client.words[3];
		tuple->ipv4.sport = seen->server_port;
		tuple->ipv4.dport = seen->client_port;
	}

	const __u32 size = seen->ipv6 ? sizeof(tuple->ipv6) : sizeof(tuple->ipv4);

	socket = plan_is_udp(plan)
			 ? bpf_sk_lookup_udp(context, tuple, size, BPF_F_CURRENT_NETNS, 0)
			 : bpf_skc_lookup_tcp(context, tuple, size, BPF_F_CURRENT_NETNS, 0);
	if (!socket)
		return false;
	bpf_sk_release(socket);
	return true;
}

/*
 * Defines `enum drop_reason NAME(context, plan)`, which fills in the plan's mapping and looks up
 * the place of its copy.
 */
#define DEFINE_PORT_SEARCH(name, context_type)                                                     \
	VERIFIED_ONCE int name##_once(context_type *context, struct plan *plan, __u32 try)         \
	{                                                                                          \
		if (!plan)                                                                         \
			return DROP_snat_ports_exhausted;                                          \
                                                                                                   \
		const bool hurry = *exhausted_at_of(plan) == plan->now;                            \
                                                                                                   \
		if (hurry && try >= TRIES_WHEN_EXHAUSTED)                                          \
			return DROP_snat_ports_exhausted;                                          \
		return port_try(plan, hurry ? TRIES + try : try) && !old_has_copy(plan) &&         \
				       !host_has_socket(context, plan)                             \
			       ? DROP_none                                                         \
			       : TRY_AGAIN;                                                        \
	}                                                                                          \
                                                                                                   \
	VERIFIED_ONCE int name(context_type *context, struct plan *plan)                           \
	{                                                                                          \
		if (!plan || !plan->needs_port)                                                    \
			return DROP_none;                                                          \
		if (plan->needs_source && !snat_rule_of(plan->backend)->source_count)              \
			return DROP_no_next_hop;                                                   \
		_Pragma("nounroll") for (__u32 try = 0; try < TRIES; try++)                        \
		{                                                                                  \
			const int result = name##_once(context, plan, try);                        \
                                                                                                   \
			if (result != TRY_AGAIN)                                                   \
				return result;                                                     \
		}                                                                                  \
		stamp(exhausted_at_of(plan), plan->now);                                           \
		return DROP_snat_ports_exhausted;                                                  \
	}

DEFINE_PORT_SEARCH(xdp_find_port, struct xdp_md)
DEFINE_PORT_SEARCH(skb_find_port, struct __sk_buff)

/* Finds room for the copy of a new mapping, which never counts an old one as its own. */
INLINE bool select_mapped_copy(struct plan *plan)
{
	if (!plan->needs_port) {
		plan->mapping |= plan->flow.client_port;
		plan->seen = plan->flow;
	}
	if (plan->state == STATE_SYN_PROTECTED)
		plan->state = STATE_SYN_UNANSWERED;
	plan->reply.found = false;
	return table_find_room(&plan->reply, TABLE_REPLIES, false) &&
	       share_allows(&plan->reply, TABLE_REPLIES, plan->service.id);
}

#endif
