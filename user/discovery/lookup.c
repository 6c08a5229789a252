// SPDX-License-Identifier: MIT
/*
 * An SRV name leads to targets; any other name is its own one target. Each target is asked for
 * each family. A query that fails makes the lookup fail, since part of a pool would drain the rest.
 *
 * Each lookup has a c-ares channel of its own, so it sees /etc/resolv.conf as it is now. The C
 * library reads the records, because c-ares before 1.22 does not tell an SRV record's TTL.
 */
#include "discovery/lookup.h"

#define CARES_NO_DEPRECATED /* what replaces ares_query() is newer than Debian 12 */
#include <ares.h>
#include <resolv.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/memory.h"
#include "config/hosts.h"

enum { FIRST_TIMEOUT_MS = 1000, TRIES = 2, MAX_IN_FLIGHT = 32, SRV_FIXED_SIZE = 6 };

struct query {
	struct lookup *lookup;
	char name[HOST_SIZE];
	ns_type type;
	struct member member; /* what the SRV record says of this target */
};

struct lookup {
	struct event_base *base;
	ares_channel channel;
	struct event *timer, **sockets;
	size_t socket_count;
	int family;
	struct query **queries;
	size_t query_count, sent, answered;
	struct outcome outcome;
	lookup_handler *handler;
	void *context;
};

static bool has_failed(const struct lookup *lookup)
{
	return *lookup->outcome.failure.text;
}

static void add_query(struct lookup *lookup, const char *name, ns_type type, struct member member)
{
	struct query *query = memory_zeroed(1, sizeof(*query));

	*query = (struct query){ .lookup = lookup, .type = type, .member = member };
	snprintf(query->name, sizeof(query->name), "%s", name);
	*ARRAY_APPEND(lookup->queries, lookup->query_count) = query;
}

static void add_target(struct lookup *lookup, const char *name, struct member member)
{
	if (lookup->family != AF_INET6)
		add_query(lookup, name, ns_t_a, member);
	if (lookup->family != AF_INET)
		add_query(lookup, name, ns_t_aaaa, member);
}

static int read_srv(struct lookup *lookup, const ns_msg *message, const ns_rr *record)
{
	const uint8_t *data = ns_rr_rdata(*record);
	char target[HOST_SIZE];

	if (ns_rr_rdlen(*record) <= SRV_FIXED_SIZE ||
	    dn_expand(ns_msg_base(*message), ns_msg_end(*message), data + SRV_FIXED_SIZE, target,
		      sizeof(target)) < 0)
		return -1;
	/* The root as a target says that there is no such service. */
	if (*target)
		add_target(lookup, target,
			   (struct member){ .priority = ns_get16(data),
					    .weight = ns_get16(data + 2),
					    .port = ns_get16(data + 4) });
	return 0;
}

static int read_address(const struct query *query, const ns_rr *record)
{
	struct answer *answer = &query->lookup->outcome.answer;
	const bool is_ipv4 = query->type == ns_t_a;
	struct member member = query->member;

	if (ns_rr_rdlen(*record) != (is_ipv4 ? NS_INADDRSZ : NS_IN6ADDRSZ))
		return -1;
	member.address = address_from_bytes(is_ipv4 ? AF_INET : AF_INET6, ns_rr_rdata(*record));
	*ARRAY_APPEND(answer->members, answer->count) = member;
	return 0;
}

/* The resolver has followed any CNAME records, so only their TTLs matter here. */
static int read_records(const struct query *query, const uint8_t *bytes, int size)
{
	struct outcome *outcome = &query->lookup->outcome;
	ns_msg message;
	ns_rr record;

	if (ns_initparse(bytes, size, &message))
		return -1;
	for (int i = 0; i < ns_msg_count(message, ns_s_an); i++) {
		if (ns_parserr(&message, ns_s_an, i, &record))
			return -1;
		outcome->ttl = MIN(outcome->ttl, ns_rr_ttl(record));
		if (ns_rr_type(record) == query->type &&
		    (query->type == ns_t_srv ? read_srv(query->lookup, &message, &record)
					     : read_address(query, &record)))
			return -1;
	}
	return 0;
}

static void on_reply(void *context, int status, int timeouts, unsigned char *bytes, int size)
{
	const struct query *query = context;
	struct lookup *lookup = query->lookup;
	struct error *failure = &lookup->outcome.failure;

	(void)timeouts;
	lookup->answered++;
	if (has_failed(lookup) || status == ARES_ENODATA ||
	    (status == ARES_ENOTFOUND && query->member.port))
		return;
	if (status == ARES_SUCCESS && read_records(query, bytes, size))
		status = ARES_EBADRESP;
	if (status != ARES_SUCCESS)
		fail(failure, "cannot resolve %s: %s", query->name, ares_strerror(status));
	else if (lookup->outcome.answer.count > MAX_BACKENDS)
		fail(failure, "the answer has more than the limit of %d addresses", MAX_BACKENDS);
}

static void finish(struct lookup *lookup)
{
	static const char *const records[] = {
		[AF_UNSPEC] = "A or AAAA",
		[AF_INET] = "A",
		[AF_INET6] = "AAAA",
	};
	struct outcome outcome = lookup->outcome;

	lookup->outcome.answer = (struct answer){ 0 };
	if (has_failed(lookup))
		answer_clear(&outcome.answer);
	else if (!outcome.answer.count)
		fail(&outcome.failure, "%s leads to no %s record", lookup->queries[0]->name,
		     records[lookup->family]);
	answer_settle(&outcome.answer);
	lookup->handler(lookup->context, outcome);
}

/* Everything that c-ares may not be asked to do from within its own callbacks. */
static void on_event(int fd, short what, void *context)
{
	struct lookup *lookup = context;
	struct timeval wait;

	if (!has_failed(lookup))
		ares_process_fd(lookup->channel, what & EV_READ ? fd : ARES_SOCKET_BAD,
				what & EV_WRITE ? fd : ARES_SOCKET_BAD);
	while (!has_failed(lookup) && lookup->sent < lookup->query_count &&
	       lookup->sent - lookup->answered < MAX_IN_FLIGHT) {
		struct query *query = lookup->queries[lookup->sent++];

		ares_query(lookup->channel, query->name, ns_c_in, query->type, on_reply, query);
	}
	if (has_failed(lookup) || lookup->answered == lookup->query_count)
		finish(lookup);
	else
		event_add(lookup->timer, ares_timeout(lookup->channel, NULL, &wait));
}

static void on_socket_state(void *context, ares_socket_t fd, int readable, int writable)
{
	const short what = (readable ? EV_READ : 0) | (writable ? EV_WRITE : 0);
	struct lookup *lookup = context;
	struct event *event;

	for (size_t i = lookup->socket_count; i--;) {
		if (event_get_fd(lookup->sockets[i]) != fd)
			continue;
		event_free(lookup->sockets[i]);
		lookup->sockets[i] = lookup->sockets[--lookup->socket_count];
	}
	if (!what)
		return;
	event = event_new(lookup->base, fd, (short)(what | EV_PERSIST), on_event, lookup);
	event_add(event, NULL);
	*ARRAY_APPEND(lookup->sockets, lookup->socket_count) = event;
}

static int set_resolvers(ares_channel channel, const struct resolver_list *resolvers)
{
	struct ares_addr_port_node nodes[MAX_RESOLVERS] = { 0 };

	for (size_t i = 0; i < resolvers->count; i++) {
		const struct listen_address *resolver = &resolvers->items[i];

		nodes[i].next = i + 1 < resolvers->count ? &nodes[i + 1] : NULL;
		nodes[i].family = address_family(&resolver->address);
		nodes[i].udp_port = nodes[i].tcp_port = (int)resolver->port;
		memcpy(&nodes[i].addr, address_bytes(&resolver->address),
		       address_size(&resolver->address));
	}
	return ares_set_servers_ports(channel, nodes);
}

static int open_channel(struct lookup *lookup, const struct resolver_list *resolvers)
{
	/* Without EDNS, some servers leave records out rather than say that the answer is cut. */
	struct ares_options options = {
		.flags = ARES_FLAG_EDNS,
		.timeout = FIRST_TIMEOUT_MS,
		.tries = TRIES,
		.sock_state_cb = on_socket_state,
		.sock_state_cb_data = lookup,
	};
	const int status = ares_init_options(&lookup->channel, &options,
					     ARES_OPT_FLAGS | ARES_OPT_TIMEOUTMS | ARES_OPT_TRIES |
						     ARES_OPT_SOCK_STATE_CB);

	return status || !resolvers->count ? status : set_resolvers(lookup->channel, resolvers);
}

struct lookup *lookup_start(struct event_base *base, const struct question *question,
			    lookup_handler *handler, void *context)
{
	struct lookup *lookup = memory_zeroed(1, sizeof(*lookup));
	int status;

	*lookup = (struct lookup){
		.base = base,
		.timer = evtimer_new(base, on_event, lookup),
		.family = question->family,
		.outcome.ttl = UINT32_MAX,
		.handler = handler,
		.context = context,
	};
	status = open_channel(lookup, question->resolvers);
	if (status)
		fail(&lookup->outcome.failure, "cannot set up a resolver: %s",
		     ares_strerror(status));
	if (host_is_srv(question->host))
		add_query(lookup, question->host, ns_t_srv, (struct member){ 0 });
	else
		add_target(lookup, question->host, (struct member){ 0 });
	event_active(lookup->timer, EV_TIMEOUT, 0);
	return lookup;
}

void lookup_free(struct lookup *lookup)
{
	if (!lookup)
		return;
	if (lookup->channel)
		ares_destroy(lookup->channel);
	for (size_t i = 0; i < lookup->socket_count; i++)
		event_free(lookup->sockets[i]);
	for (size_t i = 0; i < lookup->query_count; i++)
		free(lookup->queries[i]);
	event_free(lookup->timer);
	answer_clear(&lookup->outcome.answer);
	free(lookup->sockets);
	free(lookup->queries);
	free(lookup);
}
