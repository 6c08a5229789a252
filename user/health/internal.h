/* SPDX-License-Identifier: MIT */
/* What the files of this module share. */
#ifndef RINGLB_HEALTH_INTERNAL_H
#define RINGLB_HEALTH_INTERNAL_H

#include <sys/queue.h>

#include "abi/flow_record.h"
#include "base/packet.h"
#include "health/health.h"
#include "health/verdict.h"
#include "http/http.h"

enum outcome {
	OUTCOME_PASSED,
	OUTCOME_FAILED,
	OUTCOME_REFUSED, /* a failure too: the host is there, and the port is closed */
	OUTCOME_UNABLE,	 /* for a reason on this host's side, which says nothing of the backend */
};

/* A packet that this module made itself, and whose answer it picks off the wire. */
struct question {
	uint32_t token;	  /* the sequence number, or the echo's data; 0 unless it is enrolled */
	bool short_token; /* of 16 bits, for an empty datagram's IP id or flow label */
	struct ip_address peer;
	/* Of a datagram, which an error must quote; else zero. */
	struct ip_address sender;
	uint16_t port;
	uint32_t losses; /* as they stood when it was sent */
	void (*answered)(struct question *question, bool refused);
};

struct probe_key {
	struct ip_address address;
	uint64_t digest; /* of the check, the port, and any one watch that it is for */
};

struct probe;
struct watch;

/* A run ends with probe_finish(), which stops it. To stop an idle probe does nothing. */
struct probe_kind {
	void (*start)(struct probe *probe);
	void (*stop)(struct probe *probe);
	void (*time_out)(struct probe *probe); /* NULL: that is a failure */
	/* NULL: path_hear_probe() */
	void (*hear)(struct watch *watch, enum outcome outcome, const char *reason);
};

struct probe {
	struct probe_key key;
	struct health *health;
	const struct check *check;
	const struct probe_kind *kind;
	enum check_type type;
	uint16_t port;
	bool by_path; /* it takes the real path of its one watch */
	bool proxied; /* its connection starts with a PROXY header */
	LIST_HEAD(, watch) watches;
	struct event *timer; /* for the next run, or for the end of this one */
	uint64_t next_turn;  /* in microseconds of the monotonic clock */
	uint64_t due;	     /* when the timer should fire, likewise */
	bool running;
	unsigned int parts_left; /* of a run's timeout */
	/* Of a run, by type. */
	struct event *socket;
	struct question question;
	uint64_t sent_at;
	bool asked_own_address;
	bool may_be_limited; /* the host had just sent an ICMP error */
	struct transfer *transfer;
	/* Of `udp-port`, from run to run. */
	uint64_t refused_since; /* 0 after a pass */
	bool confirmed;		/* by a second refusal */
	bool heard;		/* a datagram has come from the backend's own address */
};

struct watch {
	LIST_ENTRY(watch) link;
	struct probe *probe;
	const struct service *service;
	uint16_t id;
	enum mode mode;
	bool wanted, first;
	struct verdict verdict;
	uint64_t reason_digest; /* of the last that was reported */
	/* The real path. */
	struct question question;
	struct ip_address source;
	struct event *patience;
	bool last_attempt;
	bool refused; /* at its own address, so that only the real path can pass it */
	/* `udp-port` in nat. */
	struct client_traffic traffic; /* at the last refusal */
	bool refuses_only_us;
};

/* The sockets of one address family. */
struct wire {
	struct event *answers;
	int echoes;
	int port_holders[2]; /* TCP, UDP */
	uint16_t ports[2];
};

/* Of one host's closed UDP ports, in microseconds of the monotonic clock. */
struct refusals {
	uint64_t last_heard;
	uint64_t last_turn;  /* that any of them has been given for its next probe */
	uint64_t last_first; /* refusal of a port that had passed */
	uint64_t last_pair;  /* of two such within a second */
};

struct health {
	struct event_base *base;
	struct health_owner owner;
	struct watch *watches[BACKEND_IDS];
	size_t unsettled; /* watches that are `first` */
	void *probes;	  /* a tsearch tree */
	size_t running, most_running;
	uint32_t newcomers; /* probes hurried since the last sweep */
	/* The last check that was digested, since many backends in a row have the same. */
	const struct service *digested;
	uint64_t digest;

	struct wire wires[2]; /* IPv4, IPv6 */
	void *questions;      /* a tsearch tree */
	uint32_t answers_dropped;
	struct refusals refusals[MAX_BACKENDS]; /* by a hash of the address */

	struct http *http; /* NULL until a probe needs it: the TLS library takes megabytes */
};

#define CONTAINER_OF(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

/* sockets.c, udp_port.c, web.c */
extern const struct probe_kind socket_probes, echo_probes, udp_port_probes, web_probes;
int socket_ask(struct probe *probe, event_callback_fn on_ready);
int socket_greet(const struct probe *probe);
int socket_take(struct probe *probe);

/* probes.c */
struct probe *probe_find(struct health *health, const struct service *service,
			 const struct backend *backend, const struct probe_kind *kind,
			 uint16_t path_id);
void probe_hurry(struct probe *probe);
void probe_finish(struct probe *probe, enum outcome outcome, const char *format, ...) PRINTF(3);
void probe_abandon(struct probe *probe);
void probe_fail_by_errno(struct probe *probe, int number);
void probe_free(struct probe *probe);

/* path.c */
bool path_is_sole_probe(const struct service *service, enum mode mode);
void path_hear_probe(struct watch *watch, enum outcome outcome, const char *reason);
void path_stop(struct watch *watch);

/* watch.c */
void watch_count(struct watch *watch, enum outcome outcome, const char *cause);

/* wire.c */
int wire_open(struct health *health, struct error *error);
void wire_close(struct health *health);
void wire_enrol(struct health *health, struct question *question);
void wire_forget(struct health *health, struct question *question);
uint32_t wire_losses(struct health *health);
int wire_hold_port(struct health *health, const struct ip_address *peer, enum protocol protocol,
		   struct error *error);
int wire_send_echo(struct health *health, const struct question *question);

/* packets.c */
enum { ECHO_ID = 0x726c, ECHO_BYTES = 12 };

struct segment {
	uint16_t source_port, destination_port;
	uint32_t sequence;
	uint8_t flags;
};

struct answer {
	struct ip_address source;
	uint32_t token;
	bool refused;
	/* As in the question. */
	struct ip_address sender;
	uint16_t port;
};

struct packet packet_of_segment(const struct ip_address *source,
				const struct ip_address *destination, struct segment segment);
struct packet packet_of_echo(const struct ip_address *source, const struct ip_address *destination,
			     uint32_t token);
struct packet packet_of_datagram(const struct ip_address *source,
				 const struct ip_address *destination, uint16_t source_port,
				 uint16_t destination_port, uint16_t token);
bool packet_read_answer(const uint8_t *bytes, size_t size, struct answer *answer);

#endif
