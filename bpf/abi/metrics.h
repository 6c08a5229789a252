/* SPDX-License-Identifier: MIT */
/* The pinned maps that operators read with bpftool. Every name here shows in a dump. */
#ifndef RINGLB_ABI_METRICS_H
#define RINGLB_ABI_METRICS_H

#include "abi/types.h"

/* Of everything that is pinned. A change to any of it needs a new number and a migration. */
enum { PIN_FORMAT_VERSION = 3 };

/* `identity`: made once with the other pins, and read before any of them is trusted. */
struct identity {
	__u32 format_version;
	__u32 punt_mark;
	__u64 secret_seed;
};

enum backend_state { BACKEND_active, BACKEND_draining, BACKEND_no_next_hop, BACKEND_removed };

/* A pending backend is new, and gets no flows until its first probe has passed. */
enum backend_health { HEALTH_unchecked, HEALTH_pending, HEALTH_up, HEALTH_down };
enum { HEALTH_REASON_SIZE = 192 };

/* `backends`, by backend id: who it is. No program reads this; a restarted daemon does. */
struct backend_label {
	char service[NAME_SIZE];
	char backend[NAME_SIZE];
	char address[NAME_SIZE];
	enum backend_state state;
	struct port_range service_ports;
	__u32 since; /* when it got this id and its counters began, in Unix time */
	enum backend_health health;
	char health_reason[HEALTH_REASON_SIZE];
	__u32 joined_at; /* during a slow start, by the programs' clock; else 0 */
};

/* `backend_stats`, per CPU, by backend id. Bytes are those of the IP packet as it arrived. */
struct backend_counters {
	__u64 packets, bytes;
	__u64 reply_packets, reply_bytes; /* replies that came back through this gateway */
	__u64 new_flows;
};

/*
 * What a service is known by; its name and settings may change under its flows. `forgotten_stats`
 * has under it the sum of the counters of the backends whose ids are released. No program reads it.
 */
struct pool_key {
	struct ip_address address;
	struct port_range ports;
	__u32 protocol;
};

/* The key of `drop_stats`. Add new reasons at the end: the map outlives the binary. */
#define DROP_REASONS(X)                                                                            \
	X(malformed)		 /* truncated, or its headers contradict each other */             \
	X(denied)		 /* by the service's allow and deny prefixes */                    \
	X(no_active_backend)	 /* answered with a reset or port unreachable */                   \
	X(flow_cut)		 /* by --force or a deadline; answered with a reset */             \
	X(flow_table_full)	 /* a nat flow could not be recorded */                            \
	X(reply_tuple_taken)	 /* met in mid-connection, and another flow has its port */        \
	X(no_next_hop)		 /* the flow's backend cannot be reached */                        \
	X(no_route_to_client)	 /* for a nat reply */                                             \
	X(forwarding_off)	 /* a nat reply, with too many routes to copy */                   \
	X(too_big)		 /* answered with ICMP too big */                                  \
	X(ttl_expired)		 /* answered with ICMP time exceeded */                            \
	X(fragment_before_first) /* only the first fragment names the flow */                      \
	X(ping_rate_limited)	 /* more echo requests than are answered */                        \
	X(rewrite_failed)	 /* the driver's buffer has no room for the new headers */         \
	X(coalesced)		 /* merged by GRO, and cannot be sent in that form */              \
	X(forged_handover)	 /* a frame from the wire bore the mark of a punt */               \
	X(routed_back) /* no service took it, and the kernel sent it back to its router */         \
	X(snat_ports_exhausted) /* answered with a reset or port unreachable */                    \
	X(no_mapping) /* its connection's source NAT or PROXY state is gone; answered likewise */

#define DROP_ENUMERATOR(name) DROP_##name,
enum drop_reason { DROP_none, DROP_REASONS(DROP_ENUMERATOR) DROP_REASON_COUNT };

struct drop_counters {
	__u64 packets;
};

/* `event_stats`, per CPU: what happened besides forwarding and dropping. */
#define EVENTS(X)                                                                                  \
	X(flows_recorded)                                                                          \
	X(flows_evicted)       /* a record that was still remembered gave way to a new one */      \
	X(flows_unrecorded)    /* packets forwarded by the ring for want of room */                \
	X(syns_unrecorded)     /* SYNs that went without a record during a flood */                \
	X(sent_to_previous)    /* packets without a record that went to a previous owner */        \
	X(sent_through_kernel) /* packets that XDP could not send by itself */                     \
	X(packets_fragmented)                                                                      \
	X(answers_sent) /* resets and ICMP errors */                                               \
	X(answers_rate_limited)                                                                    \
	X(pings_answered)                                                                          \
	X(path_mtus_learnt)

#define EVENT_COUNTER(name) __u64 name;
struct event_counters {
	EVENTS(EVENT_COUNTER)
};

#endif
