/* SPDX-License-Identifier: MIT */
/* The data path's side of health checks: it takes verdicts, and sends probes the way clients go. */
#ifndef RINGLB_DATAPATH_ELIGIBILITY_H
#define RINGLB_DATAPATH_ELIGIBILITY_H

#include "datapath/datapath.h"

/* Call before the first publish. Without it nobody probes, so every backend is unchecked. */
void datapath_expect_verdicts(struct datapath *datapath);

struct eligibility {
	uint16_t id;
	enum backend_health health;
	bool resolving; /* its next hop has yet to give a first answer */
	enum mode mode; /* a removed backend keeps the one that it had */
};

/* Of a backend of the published config. */
struct eligibility datapath_eligibility(const struct datapath *datapath,
					const struct service *service,
					const struct backend *backend);
/*
 * Steps through the removed backends that may still have flows, from a `cursor` of 0. Only the
 * address and port of `backend` are set. False at the end.
 */
bool datapath_next_removed(const struct datapath *datapath, const struct service *service,
			   size_t *cursor, struct backend *backend,
			   struct eligibility *eligibility);
/* Likewise for the removed services. Only the address, ports and protocol are set. */
bool datapath_next_removed_service(const struct datapath *datapath, size_t *cursor,
				   struct service *service);
/* Logs a change, for the next publish of either kind. Only up and down are verdicts. */
void datapath_set_health(struct datapath *datapath, uint16_t id, enum backend_health health,
			 const char *reason);
/* The part of datapath_publish() that verdicts need, for after one that succeeded. */
int datapath_publish_eligibility(struct datapath *datapath, struct error *error);

/* An address of this host at which a backend's direct-return answer can arrive. */
int datapath_probe_source(const struct datapath *datapath, uint16_t id, struct ip_address *source,
			  struct error *error);
/* Sends an IP packet for the service to this backend as a client's would go, but uncounted. */
int datapath_send_probe(struct datapath *datapath, uint16_t id, const void *packet, size_t size,
			struct error *error);
/* Those of a backend's counters that tell how its clients fare. `errors` are among the replies. */
void datapath_client_traffic(const struct datapath *datapath, uint16_t id, uint64_t *packets,
			     uint64_t *replies, uint32_t *errors);
/* Changes whenever a probe fails to leave this host. */
uint32_t datapath_probes_lost(const struct datapath *datapath);

#endif
