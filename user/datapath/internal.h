/* SPDX-License-Identifier: MIT */
/*
 * The data path's own state. All of it can be rebuilt from the pinned maps, which is how a new
 * daemon carries on where a killed one stopped.
 */
#ifndef RINGLB_DATAPATH_INTERNAL_H
#define RINGLB_DATAPATH_INTERNAL_H

#include <bpf/bpf.h>
#include <bpf/libbpf.h>

#include "abi/globals.h"
#include "abi/service_table.h"
#include "datapath/asking.h"
#include "datapath/datapath.h"
#include "datapath/rings.h"

#include "balancer.skel.h"

/* A backend id in use. */
struct pool_backend {
	const struct backend *config; /* NULL once it is removed */
	struct backend_label label;   /* as last written to `backends` */
	char *problem;		      /* why it has no next hop, or NULL */
	uint64_t endpoint_digest;
	uint32_t slots; /* that it owns */
	enum backend_health health;
	char *new_reason;		/* for `health`, until the label has it; else NULL */
	uint32_t joined_at, steps_left; /* of a slow start */
	bool to_cut;			/* it has gone down, under `on-down: cut` */
	bool resolving;			/* its next hop has yet to give a first answer */
	bool used;
	bool lost_hop;		/* as last logged */
	bool is_previous;	/* some slot remembers it */
	bool to_forget;		/* as a previous owner, in the next table */
	uint8_t unnamed_sweeps; /* in a row that found no record of it */
	uint8_t cut_rounds_left;
	bool in_drain_round;
	uint32_t drain_rounds; /* whole ones, since it began to drain */
};

/* A service, with every backend that still has flows of it. */
struct pool {
	struct pool_key key;
	const struct service *service; /* NULL once it is removed */
	bool resolving;		       /* a backend waits for its next hop's first answer */
	bool all_down;		       /* as last logged */
	char name[NAME_SIZE];
	uint16_t id;   /* 0 while it has no backends */
	uint16_t *ids; /* sorted by what they are known by */
	size_t backend_count;
	/* Of its published table. */
	bool has_table, by_client, contested;
	uint64_t ring_digest, key_digest;
	uint32_t fingerprint;
	bool has_candidates;
	uint64_t candidate_digest;
	struct pool_ring *ring, *last_ring; /* what it was built from, and the one before */
	uint64_t client_pins_reach;	    /* of the pins whose slots are known to be contested */
	uint64_t overlaps;	/* a digest of the services that shared its ports when it was last
				   published */
	uint32_t next_settling; /* when to look again for slots that no record contests */
	bool sampled;
	double packets_per_round; /* of sampling */
};

struct hook_choice {
	enum tc_cause cause; /* none for XDP */
	struct error reason;
	uint32_t other_program; /* the id of the one that owns the XDP hook, or 0 */
};

/* Of frames that XDP had sent. */
struct losses {
	bool counted;		   /* by the driver */
	uint64_t reading;	   /* of its counters */
	uint64_t ports;		   /* a digest of the links that were read */
	uint64_t total;		   /* since this daemon first looked */
	uint64_t read_at, rose_at; /* in microseconds */
};

struct attachment {
	int ifindex;
	int link_fd, claim_fd;	      /* each may be -1; see attachment.c */
	unsigned long long namespace; /* of the claim */
	bool native;		      /* it has a link, and not an earlier release's generic one */
	bool wanted;
	struct hook_choice choice; /* which holds from the next attach_take_over() */
	struct hook_choice refusal;
	uint64_t refused_in; /* a digest of the link as its driver refused XDP, or 0 */
	struct losses losses;
	bool xdp_sends;
	struct error limit; /* what XDP leaves to tc for its sake, or "" */
};

#define ATTACHMENT_OF(index)                                                                       \
	((struct attachment){ .ifindex = (index), .link_fd = -1, .claim_fd = -1 })

struct rule_set {
	const struct bpf_map *map;
	uint64_t digest;
	struct rule *keys;
	size_t key_count;
	bool whole;
	bool wanted;
};

struct snat_source {
	struct ip_address address; /* all zero while the index is free */
	uint8_t unnamed_sweeps;
};

struct datapath {
	struct net *net;
	const struct config *config; /* the last one published */
	char pin_dir[PATH_MAX];
	int lock_fd;
	struct identity identity;
	uint32_t clock_offset;
	enum xdp_trial trial;

	struct balancer_bpf *programs;
	struct backend_entry *entries; /* mapped; by backend id */
	struct rule_set *rule_sets;
	size_t rule_set_count;

	struct pool_backend *backends; /* by backend id */
	size_t backend_count;
	struct pool *pools; /* sorted by key */
	size_t pool_count;
	bool service_ids_used[SERVICE_IDS];
	uint16_t retired[SERVICE_IDS]; /* ids that only a table which is yet to be deleted holds */
	size_t retired_count;

	struct snat_source sources[SNAT_SOURCES];
	size_t last_source; /* none after it is in use */

	struct attachment *attachments;
	size_t attachment_count;

	bool has_nat;
	uint32_t routing_version; /* that the loaded programs have; 0 for none */

	bool expects_verdicts;
	bool ramping; /* some backend is in its slow start */
	uint32_t probes_injected;
	bool resolving;
	bool grace_owed; /* a packet may still be reading the spare service table */
	uint32_t last_sweep;
	bool batches_held;
	struct asking asking;

	void (*yield)(void *context);
	void *yield_context;
};

#define BACKENDS_FOREACH(backend, datapath, pool)                                                  \
	for (size_t index = 0; index < (pool)->backend_count; index++)                             \
		for (struct pool_backend *backend = &(datapath)->backends[(pool)->ids[index]];     \
		     backend; (backend) = NULL)

/* 0 unless the entry has a port of its own. */
static inline uint16_t entry_nat_port(const struct backend_entry *entry)
{
	return entry->mode == MODE_NAT ? ntohs(entry->port) : 0;
}

/* pins.c */
struct pin_path {
	char text[PATH_MAX + NAME_MAX];
};
struct pin_path pin_path(const char *pin_dir, const char *name);
int pins_lock(const char *pin_dir, bool create, struct error *error);
int pins_read_identity(const char *pin_dir, struct identity *identity, struct error *error);
/* A pinned flow table. It has no buckets if there is none. */
struct pinned_table {
	uint32_t buckets, blocks, block_bytes;
	bool format2;
};
struct pinned_table pins_flow_table(const char *pin_dir, const char *name);
void pins_assign(const char *pin_dir, struct balancer_bpf *programs);
int pins_remove(const char *pin_dir, struct error *error);

/* programs.c */
void programs_set_verbose(bool verbose);
int programs_load(struct datapath *datapath, uint32_t new_buckets, bool resize,
		  struct error *error);
void programs_share(void *place, const void *value, size_t size);
int programs_ask(struct datapath *datapath, enum question question, uint32_t argument);
bool programs_find_table(struct datapath *datapath, uint32_t table_id);
int programs_clock(struct datapath *datapath, uint32_t *now, struct error *error);
int programs_wait_for_packets(struct datapath *datapath, struct error *error);
struct bpf_prog_info program_info(int program_fd);
uint32_t buckets_for(uint32_t flows);

/* attach.c */
int attach_adopt(struct datapath *datapath, struct error *error);
int attach_check(struct datapath *datapath, const struct config *config, struct error *error);
int attach_new(struct datapath *datapath, const struct config *config, struct error *error);
int attach_take_over(struct datapath *datapath, struct error *error);
void attach_read_losses(struct datapath *datapath, uint32_t older_than_seconds);
bool attach_choice_is_stale(struct datapath *datapath);
int attach_restore_filters(struct datapath *datapath, struct error *error);
int attach_remove_all(const char *pin_dir, struct error *error);
const struct attachment *attach_find(const struct datapath *datapath, const struct link *link);

/* attachment.c */
int attachments_open(const char *pin_dir, struct attachment **attachments, size_t *count,
		     struct error *error);
void attachment_close(const struct attachment *attachment);
bool attachment_has_link(const struct attachment *attachment);
bool attachment_is_alive(const struct attachment *attachment);
bool attachment_is_here(const struct attachment *attachment);
int attachment_link(struct datapath *datapath, const struct link *link,
		    struct attachment *attachment, struct error *error);
void attachment_update_link(struct datapath *datapath, const struct link *link,
			    struct attachment *attachment);
void attachment_unlink(const char *pin_dir, struct attachment *attachment);
int attachment_claim(const char *pin_dir, const struct link *link, struct attachment *attachment,
		     struct error *error);
void attachment_unclaim(const char *pin_dir, struct attachment *attachment);
void attachment_remove(const char *pin_dir, struct attachment *attachment);

/* hook.c */
struct hook_choice hook_choose(struct net *net, enum hook setting, const struct link *link,
			       const struct attachment *attachment);
#define EVERY_CPU UINT32_MAX
/* How many CPUs, from the first, can redirect to a link in XDP. Says why, unless all can. */
uint32_t hook_redirect_cpus(struct net *net, const struct link *link, struct error *limit);
void hook_read_losses(struct net *net, const struct link *link, struct losses *losses);
int hook_check_unowned(struct net *net, const struct link *link, struct error *error);
/* The driver is not asked again until the link changes. `cause` is an errno. */
void hook_note_refusal(struct net *net, const struct link *link, struct attachment *attachment,
		       const char *words, int cause);

/* filters.c */
enum filter { FILTER_SENDER = 0x726c62, FILTER_RECEIVER, FILTER_LOOP_GUARD }; /* their handles */
enum { LOOP_GUARD_PRIORITY = 0x726c };
int filter_install(const struct link *link, enum filter filter, int program, struct error *error);
uint32_t filter_program_id(int ifindex, enum filter filter);
void filter_remove(int ifindex, enum filter filter);

/* counters.c */
int counters_read(const struct datapath *datapath, struct backend_counters *backends,
		  struct report *report, struct error *error);
int counters_zero(const struct datapath *datapath, __u32 id, struct error *error);
void counters_keep(const struct datapath *datapath, const struct pool *pool, uint16_t id);
struct backend_counters counters_forgotten(const struct datapath *datapath,
					   const struct pool *pool);

/* registry.c */
int registry_adopt(struct datapath *datapath, struct error *error);
int registry_check(const struct datapath *datapath, const struct config *config,
		   struct error *error);
int registry_follow(struct datapath *datapath, const struct config *config, struct error *error);
int registry_write_labels(struct datapath *datapath, struct error *error);
void registry_release(struct datapath *datapath, struct pool *pool, size_t index);
void registry_release_empty_pools(struct datapath *datapath);
void registry_close(const struct datapath *datapath);
struct pool *registry_pool(const struct datapath *datapath, const struct service *service);
uint16_t registry_id(const struct datapath *datapath, const struct pool *pool,
		     const struct service *service, const struct backend *backend);

/* egress.c */
int egress_follow(struct datapath *datapath, struct error *error);

/* host_routes.c */
int host_routes_follow(struct datapath *datapath, struct error *error);

/* eligibility.c */
int eligibility_decide(struct datapath *datapath, struct error *error);
size_t eligibility_foresee(const struct datapath *datapath, const struct service *service,
			   struct ring_member *members, uint16_t *ids);

/* cut.c */
int cut_fallen(struct datapath *datapath, struct error *error);

/* tables.c */
int tables_read(struct datapath *datapath, const struct pool *pool, struct ring_table *table,
		struct error *error);
int tables_create(const struct pool *pool, const struct ring_table *table, struct error *error);
int tables_adopt(struct datapath *datapath, struct error *error);
int tables_publish(struct datapath *datapath, const struct config *config, bool first_only,
		   struct error *error);
int tables_contest(struct datapath *datapath, const struct config *config, struct error *error);
int tables_settle(struct datapath *datapath, struct pool *pool, struct error *error);

/* retired.c */
void retired_add(struct datapath *datapath, uint16_t id);
void retired_adopt(struct datapath *datapath);
int retired_delete_some(struct datapath *datapath, struct error *error);

/* candidates.c */
int candidates_publish(struct datapath *datapath, const struct config *config, struct error *error);

/* rings.c */
struct ring_plan {
	struct ring_spec spec;
	uint64_t digest; /* of all that decides the owners */
	struct ring_member members[MAX_SERVICE_BACKENDS];
	uint16_t ids[MAX_SERVICE_BACKENDS];
};
void rings_plan(const struct datapath *datapath, const struct config *config,
		const struct pool *pool, bool wide, struct ring_plan *plan);
void rings_remember(struct pool *pool, const struct ring_plan *plan, bool by_client);

/* previous.c */
uint32_t previous_unrecorded_until(const struct datapath *datapath, const struct pool *pool,
				   uint16_t id);
uint32_t previous_until(const struct datapath *datapath, const struct pool *pool, uint16_t id);

/* builder.c */
int service_table_publish(struct datapath *datapath, const struct config *config,
			  struct error *error);

/* batches.c */
int batches_hold(struct datapath *datapath, struct error *error);
void batches_release(struct datapath *datapath);
int batches_commit(struct datapath *datapath, struct error *error);
int batches_commit_leftovers(struct datapath *datapath, uint32_t now, struct error *error);

/* resize.c */
bool resize_is_needed(const struct datapath *datapath, const struct config *config);
int resize_check(struct datapath *datapath, const struct config *config, struct error *error);
int resize_copy_clients(struct datapath *datapath, struct error *error);
int resize_empty_old_table(struct datapath *datapath, struct error *error);

/* routers.c */
int routers_follow(struct datapath *datapath, struct error *error);
int routers_leave_to_tc(struct datapath *datapath, int ifindex, struct error *error);

/* rules.c */
struct rule_set *rules_begin(struct datapath *datapath, const struct bpf_map *map, uint64_t digest);
int rules_put(struct rule_set *set, const struct prefix_list *list, const void *value);
int rules_add(struct datapath *datapath, const struct pool *pool, __u64 *digest,
	      struct error *error);
void rules_adopt(struct datapath *datapath);
uint32_t rules_mapped_length(const struct prefix *prefix);
void rules_prune(struct datapath *datapath);
void rules_forget(struct datapath *datapath);

/* client_pins.c */
int client_pins_add(struct datapath *datapath, const struct config *config, const struct pool *pool,
		    __u64 *digest, struct error *error);
bool client_pins_spreads(const struct service *service);
uint64_t client_pins_reach(const struct service *service);
void client_pins_contest(const struct config *config, const struct service *service,
			 struct ring_table *table);

/* globals.c */
void globals_publish(struct datapath *datapath, const struct config *config);
void globals_publish_key(struct datapath *datapath, const struct config *config);
uint8_t globals_epoch_mask(const struct config *config, enum protocol protocol,
			   const struct service *service);

/* flows.c */
struct flow_census {
	uint32_t open[BACKEND_IDS], sending[BACKEND_IDS], half_closed[BACKEND_IDS];
	uint32_t total, unconfirmed;
	uint32_t mapped[BACKEND_IDS]; /* ports of source addresses that no new flow may take */
	uint16_t mapping_backends[BACKEND_IDS]; /* the ids that have any */
	size_t mapping_backend_count;
};
int flows_count(struct datapath *datapath, struct flow_census *census, struct error *error);
/* What the records name. */
struct flow_names {
	bool backends[BACKEND_IDS], sources[SNAT_SOURCES];
};
int flows_sweep(struct datapath *datapath, struct flow_names *named, struct error *error);
int flows_cut(struct datapath *datapath, const bool doomed[BACKEND_IDS], struct error *error);
int flows_mark_contested(struct datapath *datapath, const struct pool *pool,
			 struct ring_table *table, struct error *error);

/* snat.c */
void snat_adopt(struct datapath *datapath);
int snat_publish(struct datapath *datapath, struct error *error);
void snat_forget(const struct datapath *datapath, uint16_t id);
int snat_release_sources(struct datapath *datapath, bool named[SNAT_SOURCES], struct error *error);
bool snat_has_source(const struct datapath *datapath, const struct ip_address *address);
struct flow snat_flow_as_seen(const struct datapath *datapath, const struct flow *flow, uint16_t id,
			      uint32_t mapping);
struct snat_report snat_report(const struct datapath *datapath, const struct flow_census *census,
			       uint16_t id, uint32_t now);

#endif
