/* SPDX-License-Identifier: MIT */
/* What the checks share: the thing examined, and the way to report on it. */
#ifndef RINGLB_DOCTOR_EXAM_H
#define RINGLB_DOCTOR_EXAM_H

#include "doctor/doctor.h"
#include "net/host.h"

/* A configured interface that exists. */
struct attachment {
	const struct link *named, *carrier;
	const struct interface_report *report; /* NULL without a daemon */
};

struct exam {
	const struct config *config;
	struct net *net;
	const struct report *report; /* NULL without a daemon */
	struct attachment attachments[MAX_INTERFACES];
	size_t attachment_count;

	struct findings findings;
	const char *check;    /* the one that is running */
	size_t first_finding; /* of that check */
	size_t unlisted;      /* its findings past the few that are worth reading */
	struct finding spare; /* where those are written */
};

/* Reports a warning or a failure of the running check. */
struct finding *exam_report(struct exam *exam, enum finding_level level, const char *format, ...)
	PRINTF(3);
/* Adds a command to the remedy. */
void finding_prescribe(struct finding *finding, const char *format, ...) PRINTF(2);
/* The same for the arguments of a ringlb command, and so only if a daemon runs. */
void exam_prescribe_ringlb(const struct exam *exam, struct finding *finding, const char *format,
			   ...) PRINTF(3);
void finding_concerns(struct finding *finding, const struct service *service);

/* Whether frames that arrive on this link pass through ringlb. */
bool exam_sees(const struct exam *exam, int ifindex);

/* Whether the link is `upper`, or carries its frames as a lower link, a member or a port. */
bool exam_is_under(const struct exam *exam, const struct link *link, const struct link *upper);

/* Whether it is this host's place on a subnet that ringlb listens to. */
bool exam_is_attached_subnet(const struct exam *exam, const struct host_address *own);
/* The one of those whose subnet holds the address, or NULL. */
const struct host_address *exam_find_subnet(const struct exam *exam,
					    const struct ip_address *address);
/* Whether this host answers ARP or neighbour discovery for the address there, or will announce it.
 */
bool exam_answers_for(const struct exam *exam, const struct ip_address *address, int ifindex);
/* NULL without a daemon. */
const struct service_report *exam_service_report(const struct exam *exam,
						 const struct service *service);

/* A backend with the way to it. */
struct path {
	const struct service *service;
	const struct backend *backend;
	struct next_hop hop;
	const struct link *link; /* NULL when there is no route */
};

/* Steps a zeroed path through every backend of every service. False after the last. */
bool exam_next_path(struct exam *exam, struct path *path);

/* Each reports what is wrong, and returns whether there was anything for it to check. */
bool check_kernel(struct exam *exam);
bool check_interfaces(struct exam *exam);
bool check_driver_mode(struct exam *exam);
bool check_driver_losses(struct exam *exam);
bool check_offloads(struct exam *exam);
bool check_veth_peers(struct exam *exam);
bool check_next_hops(struct exam *exam);
bool check_reply_routers(struct exam *exam);
bool check_neighbour_table(struct exam *exam);
bool check_forwarding(struct exam *exam);
bool check_mtu(struct exam *exam);
bool check_dsr_segment(struct exam *exam);
bool check_loops(struct exam *exam);
bool check_snat_ports(struct exam *exam);
bool check_nat_replies(struct exam *exam);
bool check_nat_clients(struct exam *exam);
bool check_snat_addresses(struct exam *exam);
bool check_service_addresses(struct exam *exam);
bool check_tc_filters(struct exam *exam);
bool check_firewall(struct exam *exam);

#endif
