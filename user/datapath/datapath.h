/* SPDX-License-Identifier: MIT */
/*
 * The BPF programs and their pinned maps: the only code that calls libbpf.
 *
 * The caller says what should be, as a config. The data path remembers by itself what is on its
 * way out: a backend or service that a config no longer has keeps its flows until they end.
 */
#ifndef RINGLB_DATAPATH_DATAPATH_H
#define RINGLB_DATAPATH_DATAPATH_H

#include "abi/metrics.h"
#include "base/error.h"
#include "config/model.h"
#include "net/net.h"

struct datapath;

/*
 * Locks the pin directory, adopts or creates the maps, and loads the programs. Whatever forwards
 * now goes on until the first datapath_publish(). `verbose` logs libbpf and the verifier.
 * Needs root; every later call needs CAP_BPF, CAP_NET_ADMIN and CAP_PERFMON alone.
 */
struct datapath *datapath_open(const char *pin_dir, const struct config *config, struct net *net,
			       bool verbose, struct error *error);
/* Leaves forwarding as it is. */
void datapath_close(struct datapath *datapath);
/* Stops forwarding and removes every pin. Refused while a daemon holds the directory. */
int datapath_detach(const char *pin_dir, bool dry_run, struct error *error);

/* Whether a config could be published: its interfaces are there and free, and ids are left. */
int datapath_check(struct datapath *datapath, const struct config *config, struct error *error);
/*
 * Makes the data path follow the config and the network as they are now, and takes over the
 * interfaces. Does only the work that differs from the last time, so call it on any change.
 * `config` must stay valid until another is published. After a failure, publish the old one again.
 */
int datapath_publish(struct datapath *datapath, const struct config *config, struct error *error);
/* Call after net_receive() and net_tick(): passes on new routes and neighbours, for nat replies. */
int datapath_copy_routes(struct datapath *datapath, struct error *error);
/* Call once a second: ramps slow starts; forgets previous owners, lapsed flows and unused ids. */
int datapath_collect_garbage(struct datapath *datapath, struct error *error);
/*
 * Has a publish of many tables call this between them. The call may use datapath_report(), which
 * then shows the new config as far as it has got, and nothing else of the data path.
 */
void datapath_set_yield(struct datapath *datapath, void (*yield)(void *context), void *context);
/* Ends the flows of these backends now. None of them may be active. */
int datapath_cut(struct datapath *datapath, const uint16_t *ids, size_t count, struct error *error);
/* Opens the sockets that datapath_ask_ends() needs. Needs root. */
int datapath_start_asking(struct datapath *datapath, struct error *error);
/*
 * Takes a short step in resetting the ends of cut connections, and in asking the idle ones of a
 * drain whether they live. Call it again after `pause_ms`, which it lowers while there is more to
 * do.
 */
int datapath_ask_ends(struct datapath *datapath, uint32_t *pause_ms, struct error *error);
/* Whether this service, or this backend of it when not NULL, is being served already. */
bool datapath_serves(const struct datapath *datapath, const struct service *service,
		     const struct backend *backend);
/* The id of a backend of the published config. */
uint16_t datapath_backend_id(const struct datapath *datapath, const struct service *service,
			     const struct backend *backend);
/* Whether this backend of the published config has a next hop. */
bool datapath_reaches(const struct datapath *datapath, const struct service *service,
		      const struct backend *backend);
/* Of where the live table of a published service sends each flow; 0: nowhere. */
uint32_t datapath_fingerprint(const struct datapath *datapath, const struct service *service);
/* Whether a backend is still waiting for its next hop's first answer. */
bool datapath_is_resolving(const struct datapath *datapath);

struct snat_report {
	uint32_t used,
		ports;	/* of its source addresses; `ports` is 0 if there is nothing to tell */
	bool exhausted; /* a flow found none within the last minute */
};

struct backend_report {
	const struct backend *backend; /* NULL when it was removed and still has flows */
	uint16_t id;
	uint32_t since; /* when it got that id, in Unix time */
	char name[NAME_SIZE];
	struct ip_address address;
	uint16_t port;
	uint32_t slots;	  /* of RING_SLOTS */
	uint32_t flows;	  /* recorded, and open or still being asked */
	uint32_t sending; /* of those, UDP flows with a packet just now or since it lost slots */
	uint32_t half_closed; /* direct return: remembered flows whose client has sent its FIN */
	/* Seconds for which unrecorded flows may still be alive on a backend without slots. */
	uint32_t unrecorded_wait;
	struct backend_counters counters;
	struct snat_report snat;
	char problem[128];	    /* why it has no next hop; else "" */
	enum backend_health health; /* as published, so that it agrees with `slots` */
	char health_reason[HEALTH_REASON_SIZE];
	bool starting; /* slowly, and so below its share */
	bool loops;    /* it has sent the service's packets back within the last minute */
};

struct service_report {
	const struct service *service; /* NULL when it was removed and still has flows */
	char name[NAME_SIZE];
	struct ip_address address;
	struct port_range ports;
	enum protocol protocol;
	enum mode mode;
	struct backend_report *backends; /* in the config's order, then the removed ones */
	size_t backend_count;
	struct backend_counters counters; /* of all the backends that it has had */
};

/* Why an interface is in tc alone. The names are the values of a metric's label. */
#define TC_CAUSES(X)                                                                               \
	X(setting) X(driver) X(other_program) X(veth_peer) X(vlan_stripping) X(lro) X(mtu)

#define TC_CAUSE_ENUMERATOR(name) TC_CAUSE_##name,
enum tc_cause { TC_CAUSE_none, TC_CAUSES(TC_CAUSE_ENUMERATOR) };

struct interface_report {
	struct interface_name name;
	bool attached;
	enum tc_cause cause; /* none in XDP */
	struct error reason; /* why not in XDP, and the remedy; else "" */
	struct error limit;  /* in XDP: what is left to tc because of its driver; else "" */
	bool counts_losses;  /* its driver does */
	uint64_t lost;	     /* frames that XDP had sent, since the daemon started */
	bool loses;	     /* some of them within the last minute */
};

struct report {
	enum hook hook; /* the setting */
	struct interface_report *interfaces;
	size_t interface_count;
	struct service_report *services; /* in the config's order, then the removed ones */
	size_t service_count;
	uint32_t flow_capacity;
	uint32_t open_flows;
	uint32_t unconfirmed_flows; /* open, but with one packet seen: what a flood leaves */
	uint64_t drops[DROP_REASON_COUNT];
	struct event_counters events;
};

/* Visits every backend of a report. `break` leaves only the service. */
#define REPORT_FOREACH(service, backend, report)                                                   \
	for (const struct service_report *service = (report)->services;                            \
	     (service) && (service) < (report)->services + (report)->service_count; (service)++)   \
		for (const struct backend_report *backend = (service)->backends;                   \
		     (backend) && (backend) < (service)->backends + (service)->backend_count;      \
		     (backend)++)

/* Counts the flows and reads every counter. The report lasts until the next publish. */
int datapath_report(struct datapath *datapath, struct report *report, struct error *error);
/* The same as if no flow were open, which spares a walk of the flow table. */
int datapath_outline(struct datapath *datapath, struct report *report, struct error *error);
void report_free(struct report *report);

/* The ways through XDP that only tests ask for. */
enum xdp_trial { TRIAL_NONE, TRIAL_BATCHED /* however few the packets */, TRIAL_SLOW_PATH };

/* For tests, which run the programs on packets of their own and must not wait for timeouts. */
int datapath_xdp_program(const struct datapath *datapath);
int datapath_tc_program(const struct datapath *datapath);
void datapath_advance_clock(struct datapath *datapath, uint32_t seconds);
/* Loads the programs anew. Publish afterwards. */
int datapath_set_trial(struct datapath *datapath, enum xdp_trial trial, struct error *error);
/* For a CPU on which no packet is under way. */
void datapath_commit_own_batch(struct datapath *datapath, int cpu);

#endif
